"""The gradient step: any Keras optimizer, by name."""

import inspect
from typing import Any, Self

import keras
import tensorflow as tf
from pydantic import ConfigDict, model_validator

from rlrun.errors import suggest
from rlrun.optimizers.modifiers import Modified
from rlrun.optimizers.problem import Change, Problem, capped
from rlrun.spec.settings import Positive
from rlrun.state import Parameters

KERAS = {
    name.lower(): kind
    for name, kind in vars(keras.optimizers).items()
    if isinstance(kind, type)
    and issubclass(kind, keras.Optimizer)
    and "learning_rate" in inspect.signature(kind).parameters
}
# These treat each weight alone, so one flat variable serves, which is faster than one for each layer.
_ELEMENTWISE = {"adadelta", "adagrad", "adam", "adamax", "adamw", "ftrl", "lion", "nadam", "rmsprop", "sgd"}
_SCHEDULE_FREE = "schedulefreeadamw"  # its momentum starts as a copy of the weights
RATE_FACTORS = {
    "sgd": 100.0,
    "adagrad": 20.0,
    "ftrl": 50.0,
    "adadelta": 1000.0,
    "lion": 0.2,
    "lamb": 5.0,
    "adafactor": 5.0,
}
"""A default learning rate for each of these, as a multiple of one that suits Adam."""


class Gradient(Modified):
    """A Keras optimizer. Any other key, such as `beta_1`, is an argument of its constructor."""

    model_config = ConfigDict(extra="allow")

    type: str = "adam"
    """adam, rmsprop, sgd, or any other Keras optimizer."""
    clip_norm: Positive | None = None
    """The largest Euclidean norm of a gradient."""

    @model_validator(mode="after")
    def _builds(self) -> Self:
        accepted = [
            *(name for name in inspect.signature(KERAS[self.type]).parameters if name != "kwargs"),
            "clip_norm",
            "modifiers",
        ]
        for name in self.model_extra or {}:
            if name == "learning_rate":
                raise ValueError("give the learning rate as agent.learning_rate")
            if name not in accepted:
                raise ValueError(f"{self.type} has no setting '{name}'; {suggest(name, accepted)}")
            if isinstance(getattr(self, name), str | list | dict):
                raise ValueError(f"{name} should be a number, true or false, not {getattr(self, name)!r}")
        return self


class GradientStep:
    def __init__(self, parameters: Parameters, settings: Gradient) -> None:
        self._parameters, self._rate = parameters, tf.constant(0.0)
        state, name = parameters.state, f"optimizer/{parameters.name}"
        # Keras changes variables in place, so it works on these and the change is read from them.
        self._flat = settings.type in (*_ELEMENTWISE, _SCHEDULE_FREE)
        self._variables = (
            [parameters.vector]
            if self._flat
            else [keras.Variable(tf.zeros(shape)) for shape in parameters.shapes.values()]
        )
        self._keras = KERAS[settings.type](learning_rate=lambda: self._rate, **(settings.model_extra or {}))
        self._keras.build(self._variables)
        for index, variable in enumerate(self._keras.variables):
            is_copy = settings.type == _SCHEDULE_FREE and "momentum" in variable.name
            state.track(f"{name}/{index}", variable.value, follows=parameters.vector if is_copy else None)

    def __call__(self, now: Any, rate: tf.Tensor, problem: Problem, vector: tf.Tensor, seed: tf.Tensor) -> Change:
        gradient, extras = problem.gradient(vector)
        if now.clip_norm is not None:
            gradient = capped(gradient, now.clip_norm)
        for variable, value in zip(self._variables, self._pieces(vector), strict=True):
            variable.assign(value)
        self._rate = rate
        self._keras.apply(self._pieces(gradient), self._variables)
        return tf.concat([tf.reshape(variable, [-1]) for variable in self._variables], 0) - vector, extras

    def _pieces(self, vector: tf.Tensor) -> list[tf.Tensor]:
        return [vector] if self._flat else list(self._parameters.unpack(vector).values())
