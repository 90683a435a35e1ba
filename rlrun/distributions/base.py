"""What every distribution offers."""

import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from rlrun import noise
from rlrun.errors import InputError

type Values = ArrayLike | tf.Tensor
type Seed = int | Sequence[int] | tf.Tensor


def as_tensor(values: Values, dtype: tf.DType = tf.float32) -> tf.Tensor:
    if not tf.is_tensor(values):
        values = np.asarray(values, dtype.as_numpy_dtype)
    return tf.cast(tf.convert_to_tensor(values), dtype)


def is_one(temperature: Values) -> bool:
    """Whether a temperature is known to be 1 while tracing, so that it need cost no operation."""
    return isinstance(temperature, int | float) and temperature == 1


def times(temperature: Values, values: tf.Tensor) -> tf.Tensor:
    return values if is_one(temperature) else as_tensor(temperature) * values


class Distribution(ABC):
    """Independent laws, one for each element of `shape`, computed in float32.

    A constructor only stores its parameters, so a graph that samples holds nothing that `log_prob` needs.
    `sample_from` and `mode` use only LiteRT's built-in operations, and allow an unknown batch size.
    A temperature is a number or a tensor that broadcasts to `shape`; tensors are not range-checked.
    """

    @property
    @abstractmethod
    def noise_size(self) -> int:
        """How many uniform numbers `sample_from` needs for each element."""

    @property
    def shape(self) -> tf.TensorShape:
        """The shape of a sample."""
        return functools.reduce(tf.broadcast_static_shape, map(tf.TensorShape, self._shapes()))

    @abstractmethod
    def mode(self) -> tf.Tensor:
        """The deterministic action, which is the sample at temperature 0."""

    @abstractmethod
    def log_prob(self, x: Values) -> tf.Tensor: ...

    @abstractmethod
    def entropy(self) -> tf.Tensor: ...

    @abstractmethod
    def summary(self) -> dict[str, tf.Tensor]:
        """The parameters, by name."""

    def kl(self, other: Self) -> tf.Tensor:
        """KL(self ‖ other), for a distribution of the same kind and bounds."""
        if type(other) is not type(self):
            raise InputError(f"KL needs two of a kind, not {type(self).__name__} and {type(other).__name__}")
        return self._kl(other)

    def prob(self, x: Values) -> tf.Tensor:
        return tf.exp(self.log_prob(x))

    def likelihood_ratio(self, x: Values, old: Self) -> tf.Tensor:
        """The probability of `x` here over its probability under `old`."""
        return tf.exp(self.log_prob(x) - old.log_prob(x))

    def tempered(self, temperature: Values) -> Self:
        """The law of the samples at a positive temperature."""
        if isinstance(temperature, int | float) and not temperature > 0:
            raise InputError(f"a tempered law needs a positive temperature, not {temperature}")
        return self if is_one(temperature) else self._tempered(temperature)

    def sample_from(self, uniforms: Values, temperature: Values = 1.0) -> tf.Tensor:
        """The sample given by `uniforms`, which are `[*shape, noise_size]` and strictly between 0 and 1."""
        if isinstance(temperature, int | float) and not temperature >= 0:
            raise InputError(f"a temperature must be 0 or more, not {temperature}")
        return self._sample_from(as_tensor(uniforms), temperature)

    def sample(self, seed: Seed, temperature: Values = 1.0) -> tf.Tensor:
        """A sample that depends only on `seed`: an integer, or a pair of them as in TensorFlow."""
        if not self.shape.is_fully_defined():
            raise InputError(f"sampling by seed needs a known shape, not {self.shape}; use sample_from")
        return self.sample_from(noise.uniform(_one_word(seed), [*self.shape, self.noise_size]), temperature)

    def draw(self, deterministic: Values, seed: Seed) -> tf.Tensor:
        """`mode()` where `deterministic` is true, and a sample elsewhere."""
        if isinstance(deterministic, bool):
            return self.mode() if deterministic else self.sample(seed)
        return self.sample(seed, tf.where(as_tensor(deterministic, tf.bool), 0.0, 1.0))

    @abstractmethod
    def _shapes(self) -> list[Sequence[int | None]]:
        """The shapes that broadcast to a sample's."""

    @abstractmethod
    def _sample_from(self, uniforms: tf.Tensor, temperature: Values) -> tf.Tensor: ...

    @abstractmethod
    def _tempered(self, temperature: Values) -> Self: ...

    @abstractmethod
    def _kl(self, other: Self) -> tf.Tensor: ...


def _one_word(seed: Any) -> int | tf.Tensor:
    shape = (len(seed),) if isinstance(seed, Sequence) else tuple(getattr(seed, "shape", ()))
    if shape not in ((), (2,)):
        raise InputError(f"a seed is an integer or a pair of integers, not an array of shape {shape}")
    if shape:
        return noise.fold(_one_word(seed[0]), _one_word(seed[1]))
    return seed if tf.is_tensor(seed) else operator.index(seed)
