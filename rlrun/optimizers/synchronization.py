"""Target networks."""

from typing import Annotated

import tensorflow as tf
from pydantic import Field

from rlrun.loops import averaged
from rlrun.spec.settings import NUMERIC, Count, Settings
from rlrun.state import Parameters


class TargetSettings(Settings):
    """How the target networks follow the learning ones."""

    period: Annotated[Count, NUMERIC] = 1
    """Gradient steps between two moves."""
    tau: Annotated[float, Field(gt=0, le=1)] = 0.005
    """The fraction of the way that a move goes; 1 copies."""


class Target:
    """A lagging copy of a group of weights."""

    def __init__(self, source: Parameters) -> None:
        self._source = source
        self._vector = tf.Variable(source.vector.read_value(), trainable=False)
        source.state.track(f"target/{source.name}", self._vector, follows=source.vector)

    def weights(self) -> dict[str, tf.Tensor]:
        """The copied weights, under the names that they have in the source."""
        return self._source.unpack(self._vector)

    def synchronize(self, now: TargetSettings, updates: tf.Tensor) -> tf.Tensor:
        """Call after every gradient step, with the count of them so far. Returns the change."""

        def move(_: tf.Tensor) -> dict[str, tf.Tensor]:
            # In this form a tau of 1 copies exactly, and XLA finds no term to compute when no move is due.
            self._vector.assign(self._source.vector - (1 - now.tau) * (self._source.vector - self._vector))
            return {}

        before = self._vector.read_value()
        averaged(tf.cast(tf.equal(updates % tf.cast(now.period, tf.int64), 0), tf.int32), move)
        return self._vector - before
