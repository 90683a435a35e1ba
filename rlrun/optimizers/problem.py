"""The one interface: a step takes a problem, a vector of weights and a seed, and returns the change."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from rlrun.optimizers.derivatives import gradient_of
from rlrun.state import Metrics


class Problem(NamedTuple):
    loss: Callable[[tf.Tensor, Any], tuple[tf.Tensor, Metrics]]
    """Of a vector on a batch, with whatever else the agent wants to know of that pass."""
    batch: Any
    """A nest of arrays whose first axis counts samples. A recurrent window is one sample."""
    divergence: Callable[[tf.Tensor, Any], Callable[[tf.Tensor], tf.Tensor]] | None = None
    """From a vector and a batch, to the mean KL of that policy from the policy of another vector."""
    radius: tf.Tensor | None = None
    """The KL that the step aims at, if it does."""

    def at(self, vector: tf.Tensor) -> tuple[tf.Tensor, Metrics]:
        return self.loss(vector, self.batch)

    def gradient(self, vector: tf.Tensor) -> tuple[tf.Tensor, Metrics]:
        return gradient_of(self.at, vector)


Change = tuple[tf.Tensor, Metrics]  # what to add to the vector; the loss's extras from before the change
Step = Callable[[Problem, tf.Tensor, tf.Tensor], Change]


def dot(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    return tf.tensordot(first, second, 1)


def capped(vector: tf.Tensor, limit: tf.Tensor) -> tf.Tensor:
    """The vector, shrunk if its norm is above the limit."""
    return vector * (limit / tf.maximum(tf.sqrt(dot(vector, vector)), limit))
