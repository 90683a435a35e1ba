"""A value for each choice of a bool or an int action: the logits of a policy, or action values."""

import numpy as np
import tensorflow as tf

from rlrun.distributions import Categorical
from rlrun.policy.layers import Initializer, dense
from rlrun.policy.network import Observations
from rlrun.spaces import Part
from rlrun.state import Parameters, Weights


def grid(part: Part) -> tuple[int, int]:
    """The elements of an action, and the most choices that one of them has."""
    return part.size, int(part.choices.max())


def noise_size(part: Part) -> int:
    """One uniform number for each place on the grid: the largest allowed one is a uniform choice."""
    return part.size * grid(part)[1]


def _exists(part: Part) -> np.ndarray:
    return np.arange(grid(part)[1]) < part.choices.reshape(-1, 1)


def allowed(part: Part, observations: Observations) -> tf.Tensor | None:
    """`[batch, element, choice]`, or None if every choice on that grid is always allowed."""
    exists, mask = _exists(part), observations.get(part.mask)
    if mask is None:
        return None if exists.all() else tf.constant(exists[None])
    if exists.all():
        return tf.reshape(mask, [-1, *exists.shape])
    return tf.gather(mask, (np.cumsum(exists) - 1).reshape(exists.shape).astype(np.int32), axis=1) & exists


def best(part: Part, values: tf.Tensor, observations: Observations) -> tf.Tensor:
    """The allowed choice of highest value, `[batch, element]`."""
    return Categorical(values, allowed(part, observations)).mode()


def chosen(values: tf.Tensor, choices: tf.Tensor) -> tf.Tensor:
    """From `values[batch, element, choice]`, those of the given choices."""
    choices = tf.reshape(tf.cast(choices, tf.int32), [-1, values.shape[1], 1])
    return tf.reduce_sum(tf.where(tf.equal(choices, tf.range(values.shape[2])), values, 0.0), axis=2)


def as_sample(part: Part, values: tf.Tensor) -> tf.Tensor:
    """`[batch, element]` in the shape and type that `Layout.samples` gives the action."""
    return tf.reshape(tf.cast(values, tf.bool) if part.kind == "bool" else values, [-1, *part.shape])


class ChoiceValues:
    """`[batch, element, choice]` from an embedding. Dueling makes them V + (A − mean A) (Wang et al., 2016)."""

    def __init__(
        self,
        parameters: Parameters,
        name: str,
        part: Part,
        width: int,
        initializer: Initializer,
        dueling: bool,
    ) -> None:
        self._part = part
        self._values = dense(parameters, name, width, part.size * grid(part)[1], initializer)
        self._state_value = dense(parameters, f"{name}/state", width, 1, initializer) if dueling else None

    def __call__(self, weights: Weights, embedding: tf.Tensor) -> tf.Tensor:
        values = tf.reshape(self._values(weights, embedding), [-1, *grid(self._part)])
        if self._state_value is None:
            return values
        shares = (_exists(self._part) / self._part.choices.reshape(-1, 1)).astype(np.float32)
        centred = values - tf.reduce_sum(values * shares, axis=2, keepdims=True)
        return tf.reshape(self._state_value(weights, embedding), [-1, 1, 1]) + centred
