"""Everything about an agent that changes as it learns, by name, so that it can be saved and reset.

Networks are pure functions of a dict of weights. Each group of trainable weights lives in one flat
vector, which is all that an optimizer sees.
"""

import inspect
import math
import random
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import keras
import numpy as np
import tensorflow as tf

Weights = Mapping[str, tf.Tensor]
Metrics = dict[str, tf.Tensor]


class State:
    def __init__(self) -> None:
        self.variables: dict[str, tf.Variable] = {}
        self.groups: list[Parameters] = []
        self._fixed: dict[str, tf.Variable] = {}
        self._initial: dict[str, np.ndarray | tf.Variable] = {}

    def track(self, name: str, variable: tf.Variable, follows: tf.Variable | None = None) -> tf.Variable:
        """Adds a variable that starts each run at its present value, or at that of `follows`."""
        if name in self.variables:
            raise ValueError(f"the agent has two variables called '{name}'")
        self.variables[name] = variable
        self._initial[name] = variable.numpy() if follows is None else follows
        return variable

    def variable(self, name: str, initial: Any) -> tf.Variable:
        return self.track(name, tf.Variable(initial, trainable=False))

    def fixed_weight(self, name: str, initial: Any) -> tf.Variable:
        """A weight that no optimizer moves, such as a normaliser's mean."""
        self._fixed[name] = self.variable(f"weights/{name}", initial)
        return self._fixed[name]

    def parameters(self, name: str) -> Parameters:
        """A new group of trainable weights."""
        self.groups.append(Parameters(self, name))
        return self.groups[-1]

    def weights(self) -> dict[str, tf.Tensor]:
        """The present value of every weight."""
        weights = {name: variable.read_value() for name, variable in self._fixed.items()}
        for group in self.groups:
            weights |= group.unpack(group.vector)
        return weights

    def reset(self, seed: int) -> None:
        """Back to the start of a run, with weights drawn from `seed`."""
        outer = random.getstate()
        random.seed(seed)  # Keras seeds each new initializer from Python's generator
        try:
            for group in self.groups:
                self._initial |= group.draw()
        finally:
            random.setstate(outer)
        for name, initial in self._initial.items():
            self.variables[name].assign(initial)

    def restore(self, values: Mapping[str, np.ndarray]) -> None:
        """Sets the given variables. A target network that is not among them follows its source."""
        for name, initial in self._initial.items():
            if name in values or isinstance(initial, tf.Variable):
                self.variables[name].assign(values.get(name, initial))


class Layer:
    """A Keras layer as a function of weights."""

    def __init__(self, state: State, name: str, make: Callable[[], keras.Layer], l2: float) -> None:
        self.name, self.make, self.l2 = name, make, l2
        self.keras = make()
        self.trainable = _named(name, self.keras.trainable_variables)
        self.fixed = {
            key: state.fixed_weight(key, value.numpy())
            for key, value in _named(name, self.keras.non_trainable_variables).items()
        }

    @property
    def differs_in_training(self) -> bool:
        """As dropout and batch normalisation do. A recurrent cell has a seed for dropout, but uses none."""
        has_mode = "training" in inspect.signature(self.keras.call).parameters
        return bool(self.fixed) and has_mode and not hasattr(self.keras, "state_size")

    def __call__(self, weights: Weights, *inputs: Any, training: bool = False) -> Any:
        """With `training`, dropout is on and batch normalisation updates its statistics."""
        trainable, fixed = [weights[key] for key in self.trainable], [weights[key] for key in self.fixed]
        if not (training and self.differs_in_training):
            return self.keras.stateless_call(trainable, fixed, *inputs)[0]
        fixed = [variable.read_value() for variable in self.fixed.values()]
        outputs, updated = self.keras.stateless_call(trainable, fixed, *inputs, training=True)
        for variable, value in zip(self.fixed.values(), updated, strict=True):
            variable.assign(value)
        return outputs


def _named(prefix: str, variables: list[Any]) -> dict[str, Any]:
    names = [variable.name for variable in variables]
    return {
        f"{prefix}/{name}{index if names.count(name) > 1 else ''}": variables[index] for index, name in enumerate(names)
    }


class Parameters:
    """Trainable weights that one optimizer moves together. Add them all before making the optimizer."""

    def __init__(self, state: State, name: str) -> None:
        self.state, self.name = state, name
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.layers: list[Layer] = []
        self._constants: dict[str, np.ndarray] = {}

    def _declare(self, name: str, shape: tuple[int, ...]) -> None:
        if "vector" in vars(self):
            raise ValueError(f"add '{name}' before making the optimizer or the target of '{self.name}'")
        if any(name in group.shapes for group in self.state.groups):
            raise ValueError(f"the agent has two weights called '{name}'")
        self.shapes[name] = tuple(shape)

    def add_layer(self, name: str, make: Callable[[], keras.Layer], l2: float = 0.0) -> Layer:
        """`make` returns a new, built layer. It is called again for each run's first weights."""
        self.layers.append(Layer(self.state, name, make, l2))
        for key, variable in self.layers[-1].trainable.items():
            self._declare(key, variable.shape)
        return self.layers[-1]

    def add_weight(self, name: str, initial: Any) -> str:
        """A weight outside any layer. Returns its key in the weights."""
        self._constants[name] = np.asarray(initial, np.float32)
        self._declare(name, self._constants[name].shape)
        return name

    @cached_property
    def vector(self) -> tf.Variable:
        size = sum(map(math.prod, self.shapes.values()))
        return self.state.variable(f"weights/{self.name}", np.zeros(size, np.float32))

    def unpack(self, vector: tf.Tensor) -> dict[str, tf.Tensor]:
        pieces = tf.split(vector, [math.prod(shape) for shape in self.shapes.values()]) if self.shapes else []
        return {
            name: tf.reshape(piece, shape) for (name, shape), piece in zip(self.shapes.items(), pieces, strict=True)
        }

    def penalty(self, weights: Weights) -> tf.Tensor | float:
        """The L2 terms that the layers ask for, on their kernels."""
        return sum(
            layer.l2 * tf.reduce_sum(tf.square(weights[name]))
            for layer in self.layers
            for name in layer.trainable
            if layer.l2 and len(self.shapes[name]) > 1 and not name.endswith("bias")
        )

    def draw(self) -> dict[str, np.ndarray]:
        """Fresh first values, by the names of their variables."""
        trainable, drawn = dict(self._constants), {}
        for layer in self.layers:
            fresh = layer.make()
            for name, variable in zip(layer.trainable, fresh.trainable_variables, strict=True):
                trainable[name] = variable.numpy()
            for name, variable in zip(layer.fixed, fresh.non_trainable_variables, strict=True):
                drawn[f"weights/{name}"] = variable.numpy()
        pieces = [trainable[name].ravel() for name in self.shapes]
        return drawn | {f"weights/{self.name}": np.concatenate([self.vector.numpy()[:0], *pieces])}
