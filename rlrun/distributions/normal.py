"""Functions of the standard normal law."""

import math

import tensorflow as tf

LOG_SQRT_TWO_PI = 0.5 * math.log(2 * math.pi)

# In float32, erfc underflows near −13, and the 1/Φ² in a second derivative overflows near −9.
_SERIES_BELOW = -8.0


def log_density(z: tf.Tensor) -> tf.Tensor:
    return -0.5 * tf.square(z) - LOG_SQRT_TWO_PI


def cdf(z: tf.Tensor) -> tf.Tensor:
    return 0.5 * tf.math.erfc(z * -math.sqrt(0.5))


def log_cdf(z: tf.Tensor) -> tf.Tensor:
    """log Φ(z), with a small relative error in both tails."""
    far, positive = z < _SERIES_BELOW, z > 0
    # Each branch sees only arguments that suit it: a NaN in the one not taken would reach the gradient.
    distance = -tf.where(far, z, _SERIES_BELOW)
    step = tf.square(1.0 / distance)
    correction = tf.math.log1p(-step * (1.0 - 3.0 * step * (1.0 - 5.0 * step * (1.0 - 7.0 * step))))
    series = log_density(distance) - tf.math.log(distance) + correction
    tail = cdf(tf.where(positive, -z, tf.where(far, 0.0, z)))
    near = tf.where(positive, tf.math.log1p(-tail), tf.math.log(tf.where(positive, 1.0, tail)))
    return tf.where(far, series, near)
