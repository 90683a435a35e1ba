"""The interval of a bounded distribution. It is static, so all that follows from it is a constant."""

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from rlrun.errors import InputError

# Half the step of float32 next to the end of [−1, 1], as a fraction of the width.
_EDGE = 2.0**-26


class Bounds:
    """`low` and `high` for each element. They may be equal, and then the element has nothing to choose."""

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        self.low, self.high = np.broadcast_arrays(np.asarray(low, np.float32), np.asarray(high, np.float32))
        if not np.all((self.low <= self.high) & (self.low < np.inf) & (self.high > -np.inf)):
            raise InputError(f"no number lies between low = {self.low} and high = {self.high}")
        self.shape = self.low.shape
        self.has_width = self.low < self.high

    def require_finite(self, name: str) -> None:
        if not np.isfinite([self.low, self.high]).all():
            raise InputError(
                f"a {name} distribution needs finite bounds, not {self.low} to {self.high}; "
                "use gaussian or clipped_gaussian"
            )

    def require_same(self, other: Bounds) -> None:
        if np.any(self.low != other.low) or np.any(self.high != other.high):
            raise InputError("KL needs two distributions with the same bounds")

    @property
    def width(self) -> np.ndarray:
        """The width, with 1 in place of 0, so that it can be divided by."""
        return np.where(self.has_width, self.high - self.low, np.float32(1))

    def clip(self, x: tf.Tensor) -> tf.Tensor:
        if np.isfinite(self.low).any():
            x = tf.maximum(x, self.low)
        if np.isfinite(self.high).any():
            x = tf.minimum(x, self.high)
        return x

    def scale(self, x: tf.Tensor) -> tf.Tensor:
        """Map [−1, 1] to the bounds. Rounding alone could step over them."""
        return self.clip(x * (self.high / 2 - self.low / 2) + (self.high / 2 + self.low / 2))

    def log_fractions(self, x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The logarithms of the parts of the width below and above `x`.

        A sample can be rounded onto a bound, so a value on or past one counts as just inside it.
        """
        x = self.clip(x)
        below, above = (
            tf.math.log(tf.where(part > np.finfo(np.float32).tiny, part, _EDGE))
            for part in ((x - self.low) / self.width, (self.high - x) / self.width)
        )
        return below, above

    def where_wide(self, values: tf.Tensor) -> tf.Tensor:
        """`values`, broadcast against the bounds, with 0 for the elements of zero width."""
        return tf.where(self.has_width, values, 0.0)
