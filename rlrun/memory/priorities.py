"""Sampling in proportion to a priority, at a cost that grows with the logarithm of the capacity."""

from itertools import pairwise

import numpy as np
import tensorflow as tf

from rlrun import noise
from rlrun.state import State

_FANOUT = 16  # a wide tree has few levels, and XLA handles a node's children as one vector


class Priorities:
    """A tree of sums. A parent is always summed afresh from its children, so no error builds up."""

    def __init__(self, state: State, size: int) -> None:
        self._levels: list[tf.Variable] = []  # each [parent, child], from the leaves up
        while size > 1 or not self._levels:
            size = -(-size // _FANOUT)
            # Zeros that take no room: `state.variable` would keep copies of the level for the next reset.
            zeros = np.broadcast_to(np.float32(0), (size, _FANOUT))
            level = tf.Variable(tf.zeros(zeros.shape), trainable=False)
            self._levels.append(state.track(f"priorities/{len(self._levels)}", level, follows=zeros))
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
        earlier = np.triu(np.ones((_FANOUT, _FANOUT), np.float32), 1)
        for level, own_seed in zip(reversed(self._levels), noise.split(seed, len(self._levels)), strict=True):
            children = tf.gather(level, slots)
            starts = children @ earlier  # running sums; under XLA a product is faster than `cumsum`
            point = noise.uniform(own_seed, [count, 1]) * (starts[:, -1:] + children[:, -1:])
            # Whatever the rounding, a child without a priority is never picked.
            child = tf.reduce_max(tf.where((children > 0) & (starts <= point), tf.range(_FANOUT), 0), axis=1)
            slots = slots * _FANOUT + child
        return slots, tf.gather(children, child, batch_dims=1)

    def leaves(self) -> np.ndarray:
        return self._levels[0].numpy().ravel()

    def add_up(self) -> bool:
        """Whether every parent is the sum of its children."""
        levels = [level.numpy() for level in self._levels]
        return all(
            np.allclose(children.sum(axis=1), parents.ravel()[: len(children)], rtol=1e-4, atol=0)
            for children, parents in pairwise(levels)
        )
