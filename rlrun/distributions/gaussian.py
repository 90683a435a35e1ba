"""The Gaussian distribution, and two ways of keeping it within bounds."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from rlrun import noise
from rlrun.distributions import normal
from rlrun.distributions.base import Distribution, Values, as_tensor, times
from rlrun.distributions.bounds import Bounds

# Gauss–Hermite quadrature. A high order puts the nodes close together; most then weigh too little to keep.
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(100)
_NODES, _WEIGHTS = _NODES[_WEIGHTS > 1e-8], _WEIGHTS[_WEIGHTS > 1e-8] / _WEIGHTS.sum()

# A bound this many deviations away has no mass or density in float32, so it can stand for an infinite one.
_OUT_OF_REACH = 20.0


class Gaussian(Distribution):
    """An unbounded Gaussian. Samples are differentiable in `mean` and `log_std`."""

    noise_size = 2

    def __init__(self, mean: Values, log_std: Values) -> None:
        self.mean, self.log_std = as_tensor(mean), as_tensor(log_std)

    def mode(self) -> tf.Tensor:
        return self.mean if self.mean.shape == self.shape else self.mean + tf.zeros_like(self.log_std)

    def log_prob(self, x: Values) -> tf.Tensor:
        return normal.log_density(self.standardize(x)) - self.log_std

    def entropy(self) -> tf.Tensor:
        return self.log_std + (0.5 + normal.LOG_SQRT_TWO_PI) + tf.zeros_like(self.mean)

    def summary(self) -> dict[str, tf.Tensor]:
        return {"mean": self.mode(), "deviation": tf.exp(self.log_std) + tf.zeros_like(self.mean)}

    def standardize(self, x: Values) -> tf.Tensor:
        return (as_tensor(x) - self.mean) * tf.exp(-self.log_std)

    def _shapes(self) -> list[Sequence[int | None]]:
        return [self.mean.shape, self.log_std.shape]

    def _sample_from(self, uniforms: tf.Tensor, temperature: Values) -> tf.Tensor:
        return self.mean + times(temperature, tf.exp(self.log_std)) * _standard_normal(uniforms)

    def _tempered(self, temperature: Values) -> Self:
        return type(self)(self.mean, self.log_std + tf.math.log(as_tensor(temperature)))

    def _kl(self, other: Self) -> tf.Tensor:
        log_ratio = self.log_std - other.log_std
        return 0.5 * (tf.math.expm1(2.0 * log_ratio) + tf.square(other.standardize(self.mean))) - log_ratio


class _BoundedGaussian(Distribution):
    """A Gaussian seen through a function that keeps it within bounds."""

    noise_size = 2

    def __init__(self, mean: Values, log_std: Values, low: ArrayLike, high: ArrayLike) -> None:
        self.gaussian, self.bounds = Gaussian(mean, log_std), Bounds(low, high)
        self.mean, self.log_std = self.gaussian.mean, self.gaussian.log_std

    def summary(self) -> dict[str, tf.Tensor]:
        return self.gaussian.summary()

    def _shapes(self) -> list[Sequence[int | None]]:
        return [self.gaussian.shape, self.bounds.shape]

    def _tempered(self, temperature: Values) -> Self:
        log_std = self.gaussian.tempered(temperature).log_std
        return type(self)(self.mean, log_std, self.bounds.low, self.bounds.high)


class SquashedGaussian(_BoundedGaussian):
    """tanh of a Gaussian, scaled to finite bounds. Samples are differentiable.

    `mean` and `log_std` describe the Gaussian before tanh. Samples and densities are in the bounds' units.
    """

    def __init__(self, mean: Values, log_std: Values, low: ArrayLike, high: ArrayLike) -> None:
        super().__init__(mean, log_std, low, high)
        self.bounds.require_finite("squashed_gaussian")

    def mode(self) -> tf.Tensor:
        return self._squash(self.gaussian.mode())

    def log_prob(self, x: Values) -> tf.Tensor:
        log_below, log_above = self.bounds.log_fractions(as_tensor(x))
        log_slope = log_below + log_above + np.log(2 * self.bounds.width)
        return self.bounds.where_wide(self.gaussian.log_prob(0.5 * (log_below - log_above)) - log_slope)

    def sample_with_log_prob(self, uniforms: Values) -> tuple[tf.Tensor, tf.Tensor]:
        """A sample and its log-density, which stays exact where tanh saturates and cannot be inverted."""
        z = _standard_normal(as_tensor(uniforms))
        unsquashed = self.mean + tf.exp(self.log_std) * z
        log_slope = _log_tanh_slope(unsquashed) + np.log(self.bounds.width / 2)
        log_prob = normal.log_density(z) - self.log_std - log_slope
        return self._squash(unsquashed), self.bounds.where_wide(log_prob)

    def entropy(self) -> tf.Tensor:
        points = self.mean[..., None] + tf.exp(self.log_std)[..., None] * as_tensor(_NODES)
        log_slope = tf.reduce_sum(_log_tanh_slope(points) * as_tensor(_WEIGHTS), -1)
        return self.bounds.where_wide(self.gaussian.entropy() + log_slope + np.log(self.bounds.width / 2))

    def _sample_from(self, uniforms: tf.Tensor, temperature: Values) -> tf.Tensor:
        return self._squash(self.gaussian.sample_from(uniforms, temperature))

    def _kl(self, other: Self) -> tf.Tensor:
        # One invertible map applied to both laws leaves their KL as it was.
        self.bounds.require_same(other.bounds)
        return self.bounds.where_wide(self.gaussian.kl(other.gaussian))

    def _squash(self, unsquashed: tf.Tensor) -> tf.Tensor:
        return self.bounds.scale(tf.tanh(unsquashed))


class ClippedGaussian(_BoundedGaussian):
    """A Gaussian clipped to bounds, which may be infinite (Fujita and Maeda, 2018).

    Each bound is an atom with the mass of the tail beyond it. `mean` and `log_std` describe the Gaussian
    before clipping, in the bounds' units.
    """

    def mode(self) -> tf.Tensor:
        mode = self.bounds.clip(self.gaussian.mode())
        return mode if mode.shape == self.shape else mode + np.zeros(self.bounds.shape, np.float32)

    def log_prob(self, x: Values) -> tf.Tensor:
        x = self.bounds.clip(as_tensor(x))
        at_low, at_high = x <= self.bounds.low, x >= self.bounds.high
        z = self.gaussian.standardize(x)
        log_tail = normal.log_cdf(tf.where(at_low, z, -z))
        return self.bounds.where_wide(tf.where(at_low | at_high, log_tail, self.gaussian.log_prob(x)))

    def entropy(self) -> tf.Tensor:
        atoms = sum(-tf.exp(log_mass) * log_mass for log_mass in self._log_atoms())
        mass, _, second_moment = self._inner_moments()
        inside = mass * (self.log_std + normal.LOG_SQRT_TWO_PI) + 0.5 * second_moment
        return self.bounds.where_wide(atoms + inside)

    def _sample_from(self, uniforms: tf.Tensor, temperature: Values) -> tf.Tensor:
        return self.bounds.clip(self.gaussian.sample_from(uniforms, temperature))

    def _kl(self, other: Self) -> tf.Tensor:
        self.bounds.require_same(other.bounds)
        atoms = sum(
            tf.exp(log_mass) * (log_mass - other_log_mass)
            for log_mass, other_log_mass in zip(self._log_atoms(), other._log_atoms(), strict=True)
        )
        # Between the bounds, the log of the densities' ratio is a quadratic in z.
        log_ratio, shift = self.log_std - other.log_std, other.gaussian.standardize(self.mean)
        mass, first_moment, second_moment = self._inner_moments()
        inside = (
            mass * (0.5 * tf.square(shift) - log_ratio)
            + first_moment * shift * tf.exp(log_ratio)
            + second_moment * 0.5 * tf.math.expm1(2.0 * log_ratio)
        )
        return self.bounds.where_wide(atoms + inside)

    def _standard_bounds(self) -> tuple[tf.Tensor, tf.Tensor]:
        def standardize(bound: np.ndarray, if_infinite: float) -> tf.Tensor:
            finite = np.isfinite(bound)
            return tf.where(finite, self.gaussian.standardize(np.where(finite, bound, 0)), if_infinite)

        return standardize(self.bounds.low, -_OUT_OF_REACH), standardize(self.bounds.high, _OUT_OF_REACH)

    def _log_atoms(self) -> tuple[tf.Tensor, tf.Tensor]:
        low, high = self._standard_bounds()
        return normal.log_cdf(low), normal.log_cdf(-high)

    def _inner_moments(self) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The integrals of φ(z), z·φ(z) and z²·φ(z) between the bounds."""
        low, high = self._standard_bounds()
        # Mirrored where both bounds are in the upper tail, in which Φ rounds to 1.
        sign = tf.where(low > 0, -1.0, 1.0)
        mass = sign * (normal.cdf(sign * high) - normal.cdf(sign * low))
        at_low, at_high = tf.exp(normal.log_density(low)), tf.exp(normal.log_density(high))
        return mass, at_low - at_high, mass + low * at_low - high * at_high


def _standard_normal(uniforms: tf.Tensor) -> tf.Tensor:
    return noise.to_normal(*tf.unstack(uniforms, 2, axis=-1))


def _log_tanh_slope(x: tf.Tensor) -> tf.Tensor:
    """log(1 − tanh² x), in a form that stays finite where tanh rounds to ±1."""
    return 2.0 * (math.log(2.0) - x - tf.nn.softplus(-2.0 * x))
