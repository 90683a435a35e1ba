"""Runs an agent's `act` as a LiteRT model, without TensorFlow.

The model's inputs are the observations, `carry`, `noise`, and the values that hold for many steps:
weights, numeric settings and `deterministic`. It has only the inputs that its outputs depend on.
Its outputs are the actions as the environment gets them, the same as learning sees them, and the carry.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from rlrun import backend
from rlrun.spaces import Layout

Held = Mapping[str, np.ndarray]


class Actor(Protocol):
    def hold(self, values: Held) -> None: ...

    def __call__(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """From `Layout.inputs`, the carry and the noise, to the actions, the samples and any carry."""


@dataclass(frozen=True)
class Model:
    """A converted `act`, for any number of environments."""

    content: bytes
    inputs: list[str]
    carry_size: int
    noise_size: int


class LiteActor:
    def __init__(self, model: Model, layout: Layout, count: int) -> None:
        # The XNNPACK delegate packs weights once, so it has nothing to offer when they are inputs.
        resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        with backend.quiet():  # LiteRT warns of the converter's unaligned constants, which it then copies
            lite = Interpreter(model_content=model.content, num_threads=1, experimental_op_resolver_type=resolver)
        details = dict(zip(model.inputs, lite.get_input_details(), strict=True))
        names = [*layout.inputs, "carry", "noise"]
        self._stepped = [(details[name]["index"], position) for position, name in enumerate(names) if name in details]
        for name in details.keys() & names:
            lite.resize_tensor_input(details[name]["index"], [count, *details[name]["shape"][1:]])
        lite.allocate_tensors()
        self._held = {name: detail["index"] for name, detail in details.items() if name not in names}
        self._outputs = [detail["index"] for detail in lite.get_output_details()]
        self._set, self._invoke, self._get = lite.set_tensor, lite.invoke, lite.get_tensor
        self.hold({"deterministic": np.array(False)})

    def hold(self, values: Held) -> None:
        for name, value in values.items():
            if name in self._held:
                self._set(self._held[name], value)

    def __call__(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        for index, position in self._stepped:
            self._set(index, inputs[position])
        self._invoke()
        return list(map(self._get, self._outputs))


def uniforms(generator: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """An actor's noise: strictly between 0 and 1 in float32, and one draw of the generator for each number."""
    return np.clip(generator.random(shape), 2.0**-25, 1 - 2.0**-24).astype(np.float32)
