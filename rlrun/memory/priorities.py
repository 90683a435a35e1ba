"""Sampling in proportion to a priority, at a cost that grows with the logarithm of the capacity."""

import numpy as np
import tensorflow as tf

from rlrun import noise
from rlrun.state import State

_FANOUT = 32  # a wide tree has few levels, and XLA handles a node's children as one vector


class Priorities:
    """A tree of sums. A parent is always summed afresh from its children, so no error builds up."""

    def __init__(self, state: State, size: int) -> None:
        self._levels: list[tf.Variable] = []  # each [parent, child], from the leaves up
        while size > 1 or not self._levels:
            size = -(-size // _FANOUT)
            self._levels.append(
                state.variable(f"priorities/{len(self._levels)}", np.zeros((size, _FANOUT), np.float32))
            )
        self.highest = state.variable("priorities/highest", np.float32(1))

    def set(self, slots: tf.Tensor, values: tf.Tensor) -> None:
        self.highest.assign(tf.maximum(self.highest, tf.reduce_max(values)))
        for level in self._levels:
            level.scatter_nd_update(tf.stack([slots // _FANOUT, slots % _FANOUT], axis=1), values)
            slots //= _FANOUT
            values = tf.reduce_sum(tf.gather(level, slots), axis=1)

    def sample(self, count: int, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Slots, and their priorities."""
        slots = tf.zeros([count], tf.int32)
        for level, own_seed in zip(reversed(self._levels), noise.split(seed, len(self._levels)), strict=True):
            children = tf.gather(level, slots)
            # A race of exponential clocks: unlike a search in running sums, it never picks a zero.
            speeds = children / -tf.math.log(noise.uniform(own_seed, children.shape))
            child = tf.argmax(speeds, axis=1, output_type=tf.int32)
            slots = slots * _FANOUT + child
        return slots, tf.gather(children, child, batch_dims=1)

    def leaves(self) -> np.ndarray:
        return self._levels[0].numpy().ravel()
