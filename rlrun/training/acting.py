"""An agent's `act` in the forms that run: inside a graph, as a TensorFlow function, and as a LiteRT model."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import tensorflow as tf

from rlrun import backend, schedules
from rlrun.agents.agent import Agent
from rlrun.policy.actor import Actor, Held, LiteActor, Model
from rlrun.spaces import Part


def to_environment(part: Part, sample: tf.Tensor) -> tf.Tensor:
    """A sample as the environment gets it: within its bounds, and counted from its start."""
    if part.kind == "int":
        return sample + part.low.astype(np.int32) if part.low.any() else sample
    if part.kind == "float":
        return tf.minimum(tf.maximum(sample, part.low.astype(np.float32)), part.high.astype(np.float32))
    return sample


def _outputs_first(rank: int) -> list[int]:
    """LiteRT keeps a kernel's last axis first. Given in that order, it is not transposed at every step."""
    return [rank - 1, *range(rank - 1)] if rank > 1 else list(range(rank))


def _reachable(tensors: Sequence[tf.Tensor]) -> set[str]:
    seen, pending = set(), [tensor.op for tensor in tensors]
    while pending:
        if (operation := pending.pop()).name not in seen:
            seen.add(operation.name)
            pending += [tensor.op for tensor in operation.inputs]
    return seen


def convert(converter: Any) -> bytes:
    with backend.quiet():
        return converter.convert()


class Acting:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.numbers = ["step", *schedules.numbers(agent.settings)]
        """The columns of `schedules.table`."""
        weights = agent.state.weights()
        self._weights = {
            name: [value.shape[axis] for axis in _outputs_first(value.shape.rank)] for name, value in weights.items()
        }
        self.specs = {
            **{name: tf.TensorSpec([None, *shape], dtype) for name, (shape, dtype) in agent.layout.inputs.items()},
            "carry": tf.TensorSpec([None, agent.carry_size]),
            "noise": tf.TensorSpec([None, agent.noise_size]),
            "deterministic": tf.TensorSpec([], tf.bool),
            **{f"now/{name}": tf.TensorSpec([]) for name in self.numbers},
            **{f"weights/{name}": tf.TensorSpec(shape, weights[name].dtype) for name, shape in self._weights.items()},
        }
        whole = self._trace(list(self.specs))
        used = _reachable(whole.outputs)
        self.inputs = [name for name, tensor in zip(self.specs, whole.inputs, strict=False) if tensor.op.name in used]
        self._weights = {name: shape for name, shape in self._weights.items() if f"weights/{name}" in self.inputs}
        ends = np.cumsum([0, *map(math.prod, self._weights.values())]).tolist()
        self._places = [
            (f"weights/{name}", slice(*ends[index : index + 2]), shape)
            for index, (name, shape) in enumerate(self._weights.items())
        ]
        self._used_numbers = [
            (f"now/{name}", index) for index, name in enumerate(self.numbers) if f"now/{name}" in self.inputs
        ]

    def now(self, numbers: Sequence[tf.Tensor]) -> Any:
        """The agent's settings, with the tensors of one row of `schedules.table` for the numeric ones."""
        values = dict(zip(self.numbers, numbers, strict=True))
        now = schedules.replace_numbers(self.agent.settings, lambda key, _: values[key])
        now._step = values["step"]
        return now

    def apply(self, given: Mapping[str, tf.Tensor]) -> list[tf.Tensor]:
        """What `Actor` describes, from inputs by name. One that is left out must be one that is not used."""
        agent, layout = self.agent, self.agent.layout
        inputs = {
            name: given[name]
            if name in given
            else tf.zeros([1 if size is None else size for size in spec.shape], spec.dtype)
            for name, spec in self.specs.items()
        }
        weights = {
            name.removeprefix("weights/"): tf.transpose(value, np.argsort(_outputs_first(value.shape.rank)))
            if value.shape.rank > 1
            else value
            for name, value in inputs.items()
            if name.startswith("weights/")
        }
        now = self.now([inputs[f"now/{name}"] for name in self.numbers])
        observations = {name: inputs[name] for name in layout.inputs}
        samples, carry = agent.act(
            weights, observations, inputs["carry"], inputs["noise"], now, inputs["deterministic"]
        )
        for name, (shape, dtype) in layout.samples.items():
            if name not in samples or samples[name].dtype != dtype or samples[name].shape[1:] != shape:
                raise TypeError(
                    f"act should return '{name}' as {dtype} of shape [batch, *{shape}], not {samples.get(name)}"
                )
        actions = [to_environment(part, samples[part.name]) for part in layout.actions]
        return [*actions, *(samples[name] for name in layout.samples), *([carry] if agent.carry_size else [])]

    def _trace(self, names: list[str]) -> Any:
        function = tf.function(lambda *values: self.apply(dict(zip(names, values, strict=True))), autograph=False)
        return function.get_concrete_function(*(self.specs[name] for name in names))

    @cached_property
    def function(self) -> Any:
        return self._trace(self.inputs)

    @cached_property
    def model(self) -> Model | None:
        """None if a layer needs an operation that LiteRT lacks."""
        try:
            content = convert(tf.lite.TFLiteConverter.from_concrete_functions([self.function]))
        except Exception as error:
            if type(error).__name__ != "ConverterError":  # TensorFlow does not export the class
                raise
            return None
        return Model(content, self.inputs, self.agent.carry_size, self.agent.noise_size)

    def actor_maker(self) -> Any:
        """Makes an `Actor` for a number of environments. With a LiteRT model, it can go to a worker."""
        return partial(LiteActor, self.model, self.agent.layout) if self.model else lambda _: FunctionActor(self)

    def packed_weights(self) -> tf.Tensor:
        """The weights that acting needs, in one vector."""
        weights = self.agent.state.weights()
        arrays = [tf.transpose(weights[name], _outputs_first(len(shape))) for name, shape in self._weights.items()]
        return tf.concat([tf.zeros([0]), *(tf.reshape(array, [-1]) for array in arrays)], 0)

    def held(self, packed: np.ndarray, numbers: np.ndarray) -> dict[str, np.ndarray]:
        """What an actor holds, but for `deterministic`, from packed weights and a row of `schedules.table`."""
        held = {name: packed[place].reshape(shape) for name, place, shape in self._places}
        return held | {name: numbers[index, ...] for name, index in self._used_numbers}


class FunctionActor(Actor):
    """Some seventy times slower than LiteRT on a small network."""

    def __init__(self, acting: Acting) -> None:
        self._acting, self._held = acting, {"deterministic": tf.constant(False)}

    def hold(self, values: Held) -> None:
        self._held |= {name: tf.constant(value) for name, value in values.items()}

    def __call__(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        given = self._held | dict(zip([*self._acting.agent.layout.inputs, "carry", "noise"], inputs, strict=True))
        return [output.numpy() for output in self._acting.function(*(given[name] for name in self._acting.inputs))]
