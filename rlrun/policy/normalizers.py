"""Running statistics that bring observations and rewards to a scale of about 1."""

import numpy as np
import tensorflow as tf

from rlrun.returns import discounted_sums
from rlrun.segment import GOING, Segment
from rlrun.state import State, Weights

LIMIT = 10.0  # in deviations
_LEAST_VARIANCE = 1e-8


class Moments:
    """The mean and variance of all rows so far, merged in float64 (Chan, Golub and LeVeque, 1979)."""

    def __init__(self, state: State, name: str, shape: tuple[int, ...]) -> None:
        self._moments = state.variable(f"weights/{name}/moments", np.zeros((3, *shape)))  # count, mean, variance

    def update(self, rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Takes in `[time, env, …]`, and returns the new mean and variance."""
        count, mean, variance = tf.unstack(self._moments)
        added = rows.shape[0] * rows.shape[1]
        rows_mean, rows_variance = tf.nn.moments(tf.cast(rows, tf.float64), axes=[0, 1])
        share, shift = added / (count + added), rows_mean - mean
        mean += share * shift
        variance = (1 - share) * variance + share * rows_variance + share * (1 - share) * tf.square(shift)
        self._moments.assign(tf.stack([count + added, mean, variance]))
        return tf.cast(mean, tf.float32), tf.cast(variance, tf.float32)


class ObservationNormalizer:
    """Its mean and scale are weights, so they go wherever the policy goes."""

    def __init__(self, state: State, name: str, shape: tuple[int, ...]) -> None:
        self._name = f"normalizer/{name}"
        self._moments = Moments(state, self._name, shape)
        self._mean = state.fixed_weight(f"{self._name}/mean", np.zeros(shape, np.float32))
        self._scale = state.fixed_weight(f"{self._name}/scale", np.ones(shape, np.float32))

    def __call__(self, weights: Weights, values: tf.Tensor) -> tf.Tensor:
        scaled = (values - weights[f"{self._name}/mean"]) * weights[f"{self._name}/scale"]
        return tf.clip_by_value(scaled, -LIMIT, LIMIT)

    def update(self, values: tf.Tensor) -> None:
        mean, variance = self._moments.update(values)
        self._mean.assign(mean)
        self._scale.assign(tf.math.rsqrt(variance + _LEAST_VARIANCE))


class RewardScale:
    """Divides rewards by the running deviation of the discounted return, or by 1 if it is not enabled."""

    def __init__(self, state: State, count: int, enabled: bool) -> None:
        self._enabled = enabled
        if enabled:
            self._moments = Moments(state, "normalizer/return", ())
            self._returns = state.variable("normalizer/returns", np.zeros(count, np.float32))

    def update(self, segment: Segment, gamma: tf.Tensor) -> tf.Tensor:
        """Takes in a segment, and returns the divisor."""
        if not self._enabled:
            return tf.constant(1.0)
        going = tf.cast(tf.equal(segment.ended, GOING), tf.float32)
        discounts = gamma * tf.concat([tf.ones_like(going[:1]), going[:-1]], 0)
        returns = discounted_sums(segment.rewards, discounts, self._returns.read_value(), reverse=False)
        self._returns.assign(returns[-1] * going[-1])
        mean, variance = self._moments.update(returns)
        # Where the return hardly varies, its size sets the scale: dividing by the deviation would blow up.
        deviation = tf.maximum(tf.sqrt(variance), tf.abs(mean) / LIMIT)
        return tf.where(deviation > 0, deviation, 1.0)
