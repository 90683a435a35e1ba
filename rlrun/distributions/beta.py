"""The Beta distribution, scaled to bounds."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from rlrun import noise
from rlrun.distributions.base import Distribution, Values, as_tensor, is_one
from rlrun.distributions.bounds import Bounds
from rlrun.errors import InputError

# A try succeeds at least 95 times in 100, so all six fail less than twice in 10⁸ draws.
_TRIES = 6
# From this concentration on, fewer than 3 tries in 10⁵ should fail, and rounding would fail more.
_ALWAYS_ACCEPTED = 1e3
# Keeps α and β finite in the sample that temperature 0 discards.
_COLDEST = 1e-20


class Beta(Distribution):
    """Beta(`alpha`, `beta`), with both at least 1, scaled to finite bounds. Samples have no gradient.

    The deterministic action is the mean. A temperature divides both parameters, so it is at most 1:
    a larger number is refused, and a larger tensor counts as 1.
    """

    # Two gamma variates; a try at one takes two numbers for a normal variate and one for the test.
    noise_size = 2 * _TRIES * 3

    def __init__(self, alpha: Values, beta: Values, low: ArrayLike, high: ArrayLike) -> None:
        for name, values in (("alpha", alpha), ("beta", beta)):
            if not tf.is_tensor(values) and not np.all(np.asarray(values) >= 1):
                raise InputError(f"a beta distribution needs {name} of at least 1, not {values!r}")
        self.alpha, self.beta, self.bounds = as_tensor(alpha), as_tensor(beta), Bounds(low, high)
        self.bounds.require_finite("beta")

    def mode(self) -> tf.Tensor:
        return self._share(self.alpha, self.beta)

    def log_prob(self, x: Values) -> tf.Tensor:
        alpha, beta = self._precise()
        log_below, log_above = (tf.cast(each, tf.float64) for each in self.bounds.log_fractions(as_tensor(x)))
        log_density = (alpha - 1) * log_below + (beta - 1) * log_above - _log_beta(alpha, beta)
        return self.bounds.where_wide(as_tensor(log_density) - np.log(self.bounds.width))

    def entropy(self) -> tf.Tensor:
        entropy = as_tensor(self._cross_entropy(self))
        return self.bounds.where_wide(entropy + np.log(self.bounds.width))

    def summary(self) -> dict[str, tf.Tensor]:
        return {"alpha": self.alpha, "beta": self.beta}

    def _shapes(self) -> list[Sequence[int | None]]:
        return [self.alpha.shape, self.beta.shape, self.bounds.shape]

    def _sample_from(self, uniforms: tf.Tensor, temperature: Values) -> tf.Tensor:
        if is_one(temperature):
            return tf.stop_gradient(self._share(*_gamma_pair(self.alpha, self.beta, uniforms)))
        law = self._tempered(temperature)
        first, second = _gamma_pair(law.alpha, law.beta, uniforms)
        warm = as_tensor(temperature) > 0
        sample = self._share(tf.where(warm, first, self.alpha), tf.where(warm, second, self.beta))
        return tf.stop_gradient(sample)

    def _tempered(self, temperature: Values) -> Self:
        if isinstance(temperature, int | float) and temperature > 1:
            raise InputError(f"a beta distribution's temperature is at most 1, not {temperature}")
        divisor = tf.minimum(tf.maximum(as_tensor(temperature), _COLDEST), 1.0)
        return type(self)(self.alpha / divisor, self.beta / divisor, self.bounds.low, self.bounds.high)

    def _kl(self, other: Self) -> tf.Tensor:
        self.bounds.require_same(other.bounds)
        return self.bounds.where_wide(as_tensor(self._cross_entropy(other) - self._cross_entropy(self)))

    def _share(self, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        """The point that divides the bounds in the ratio `first` to `second`."""
        return self.bounds.scale((first - second) / (first + second))

    def _precise(self) -> tuple[tf.Tensor, tf.Tensor]:
        """α and β in float64: terms that grow as α·log α cancel, and float32 would lose a small KL."""
        return tf.cast(self.alpha, tf.float64), tf.cast(self.beta, tf.float64)

    def _cross_entropy(self, other: Self) -> tf.Tensor:
        """−E[log other(x)] on [0, 1], in float64."""
        (alpha, beta), (other_alpha, other_beta) = self._precise(), other._precise()
        total = tf.math.digamma(alpha + beta)
        return (
            _log_beta(other_alpha, other_beta)
            - (other_alpha - 1) * (tf.math.digamma(alpha) - total)
            - (other_beta - 1) * (tf.math.digamma(beta) - total)
        )


def _log_beta(alpha: tf.Tensor, beta: tf.Tensor) -> tf.Tensor:
    return tf.math.lgamma(alpha) + tf.math.lgamma(beta) - tf.math.lgamma(alpha + beta)


def _gamma_pair(alpha: tf.Tensor, beta: tf.Tensor, uniforms: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Gamma(α) and Gamma(β) variates (Marsaglia and Tsang, 2000), with all tries on one last axis."""
    first, second, test = tf.split(uniforms, 3, axis=-1)  # each [..., 2 * tries]
    is_alpha = np.arange(2 * _TRIES) < _TRIES
    scale = tf.where(is_alpha, tf.expand_dims(alpha, -1), tf.expand_dims(beta, -1)) - 1 / 3
    z = noise.to_normal(first, second)
    # A root of 0 or less must be rejected. This floor is low enough to fail the test, without a NaN.
    root = tf.maximum(1.0 + z * tf.math.rsqrt(9.0 * scale), 1e-10)
    cube = root * root * root
    log_acceptance = 0.5 * tf.square(z) + scale * (1.0 - cube + tf.math.log(cube))
    accepted = (tf.math.log(test) < log_acceptance) | (scale > _ALWAYS_ACCEPTED)
    # Where every try fails, `scale` stands in: it lies between the mode and the mean.
    values = tf.unstack(scale * tf.where(accepted, cube, 1.0), axis=-1)
    flags = tf.unstack(accepted, axis=-1)

    def last_accepted(start: int) -> tf.Tensor:
        value = values[start]
        for index in range(start + 1, start + _TRIES):
            value = tf.where(flags[index], values[index], value)
        return value

    return last_accepted(0), last_accepted(_TRIES)
