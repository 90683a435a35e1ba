"""From a step's observations to an embedding."""

import math
from collections.abc import Mapping
from typing import Annotated, Any

import keras
import numpy as np
import tensorflow as tf
from pydantic import AfterValidator, Field

from rlrun.errors import SettingError, suggest
from rlrun.loops import merge_axes
from rlrun.policy import images
from rlrun.policy.layers import Initializer, LayerList, Stack, is_recurrent, orthogonal
from rlrun.policy.normalizers import ObservationNormalizer
from rlrun.segment import Window
from rlrun.spaces import Layout, Part
from rlrun.spec.settings import AnyCase, Settings
from rlrun.state import Parameters, State, Weights

Observations = Mapping[str, tf.Tensor]


def _activation(name: str) -> str:
    names = [
        each for each in dir(keras.activations) if each[0] != "_" and each not in ("get", "serialize", "deserialize")
    ]
    if name not in names:
        raise ValueError(f"Keras has no activation '{name}'; {suggest(name, names)}")
    return name


class Normalize(Settings):
    """Running normalisation, saved with the policy. `normalize: false` turns both off."""

    observations: bool = False
    """Standardise each element of the observations, other than pixels and discrete values."""
    rewards: bool = False
    """Divide the rewards that learning sees by the deviation of the discounted return."""


class NetworkSettings(Settings):
    network: LayerList = [64, 64]
    """Widths, or Keras layers such as `{GRU: {units: 64}}`; a layer also takes an `l2` weight."""
    branches: dict[str, LayerList] = Field(default_factory=dict)
    """Layers for single keys of a Dict observation, ahead of `network`. Images get a CNN by default."""
    embeddings: dict[str, LayerList] = Field(default_factory=dict)
    """Layers for single actions by name, between `network` and the action's head."""
    activation: Annotated[str, AnyCase, AfterValidator(_activation)] = "tanh"
    """The activation of the layers that are given as widths."""
    channels: Annotated[images.Channels, AnyCase] = "auto"
    """Where an image's channels are, if its shape leaves that open."""
    normalize: Normalize = Normalize()


def branch_name(part: Part) -> str:
    return part.name.removeprefix("observation/")


def network_defaults(layout: Layout, given: NetworkSettings) -> dict[str, Any]:
    """A CNN for each image, unless the user's own `network` starts with layers for a lone image."""
    pictures = [part for part in layout.observations if images.is_image(part, layout.frames)]
    if not pictures:
        return {}
    first = given.network[0] if given.network else 0
    if len(layout.observations) == 1 and not (isinstance(first, int) or is_recurrent(first)):
        return {"activation": "relu"}
    branches = {
        branch_name(part): images.default_convolutions(part, layout.frames, given.channels) for part in pictures
    }
    large = any(part.size // layout.frames >= 36 * 36 for part in pictures)
    return {"branches": branches, "network": [512 if large else 128], "activation": "relu"}


def check_names(key: str, given: Mapping[str, Any], names: list[str]) -> None:
    for name in given:
        if name not in names:
            raise SettingError(f"{key}.{name}", f"the space has no such part; {suggest(name, names)}")


def feed_forward(key: str, items: list[Any]) -> list[Any]:
    if any(map(is_recurrent, items)):
        raise SettingError(key, "a recurrent layer belongs in agent.network")
    return items


def action_embeddings(
    parameters: Parameters, layout: Layout, settings: NetworkSettings, width: int, initializer: Initializer
) -> dict[str, Stack]:
    """The layers between the shared embedding and each action's head. Most actions have none."""
    check_names("agent.embeddings", settings.embeddings, [part.name for part in layout.actions])
    stacks = {}
    for part in layout.actions:
        key, name = f"agent.embeddings.{part.name}", f"{parameters.name}/embedding/{part.name}"
        items = feed_forward(key, settings.embeddings.get(part.name, []))
        stacks[part.name] = Stack(parameters, name, key, items, (width,), settings.activation, initializer)
    return stacks


class Encoder:
    """Turns observations into floats: one-hot choices, channels-last pixels in [0, 1], standardised numbers."""

    def __init__(self, state: State, layout: Layout, settings: NetworkSettings) -> None:
        self.parts = layout.observations
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.image_axes: dict[str, list[int]] = {}
        self._normalizers: dict[str, ObservationNormalizer] = {}
        for part in self.parts:
            shape = (int(part.choices.sum()),) if part.kind == "int" else part.shape or (1,)
            if images.is_image(part, layout.frames):
                self.image_axes[part.name] = axes = images.image_axes(part, layout.frames, settings.channels)
                shape = (shape[axes[0]], shape[axes[1]], math.prod(shape[axis] for axis in axes[2:]))
            self.shapes[part.name] = shape
            if settings.normalize.observations and part.kind == "float" and not images.is_pixels(part):
                self._normalizers[part.name] = ObservationNormalizer(state, part.name, part.shape)

    def __call__(self, weights: Weights, observations: Observations) -> dict[str, tf.Tensor]:
        return {part.name: self._encode(weights, part, observations[part.name]) for part in self.parts}

    def _encode(self, weights: Weights, part: Part, values: tf.Tensor) -> tf.Tensor:
        if part.kind == "int":
            values = _one_hot(part, values)
        if part.name in self._normalizers:
            values = self._normalizers[part.name](weights, tf.cast(values, tf.float32))
        if (axes := self.image_axes.get(part.name, [])) != sorted(axes):
            values = tf.transpose(values, [0, *(axis + 1 for axis in axes)])
        values = tf.cast(values, tf.float32)
        if images.is_pixels(part):
            values *= 1 / 255
        shape = self.shapes[part.name]
        return values if tuple(values.shape[1:]) == shape else tf.reshape(values, [-1, *shape])

    def update(self, observations: Observations) -> None:
        """Takes a segment's observations into the normalisers' statistics."""
        for name, normalizer in self._normalizers.items():
            normalizer.update(observations[name])


def _one_hot(part: Part, values: tf.Tensor) -> tf.Tensor:
    counts, lows = part.choices.ravel(), part.low.ravel()
    choices = np.concatenate([low + np.arange(count) for low, count in zip(lows, counts, strict=True)])
    values = tf.reshape(values, [-1, part.size])
    if part.size > 1:
        values = tf.gather(values, np.repeat(np.arange(part.size), counts), axis=1)
    return tf.equal(values, choices.astype(np.int32))


class Network:
    """The encoder, a branch for each part that has one, and the layers of `agent.network` over them all."""

    def __init__(
        self,
        parameters: Parameters,
        name: str,
        encoder: Encoder,
        settings: NetworkSettings,
        initializer: Initializer | None = None,
        extra_inputs: int = 0,
    ) -> None:
        """`extra_inputs` is the width of what joins the observations, such as a critic's action."""
        style = (settings.activation, initializer or orthogonal())
        check_names("agent.branches", settings.branches, [branch_name(part) for part in encoder.parts])
        self._encoder, self._branches = encoder, {}
        self._direct = len(encoder.parts) == 1 and not settings.branches and not extra_inputs
        for part in encoder.parts:
            key = f"agent.branches.{branch_name(part)}"
            items = feed_forward(key, settings.branches.get(branch_name(part), []))
            shape = encoder.shapes[part.name]
            self._branches[part.name] = Stack(
                parameters, f"{name}/branch/{branch_name(part)}", key, items, shape, *style
            )
        if not self._direct:
            shape = (sum(stack.width for stack in self._branches.values()) + extra_inputs,)
        self._stack = Stack(parameters, name, "agent.network", settings.network, shape, *style)
        self.width, self.carry_size = self._stack.width, self._stack.carry_size

    def __call__(
        self,
        weights: Weights,
        observations: Observations,
        carry: tf.Tensor | None = None,
        starts: tf.Tensor | None = None,
        extra: tf.Tensor | None = None,
        training: bool = False,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The embedding `[rows, width]` and the carry after it. `Stack` describes `carry` and `starts`."""
        encoded = self._encoder(weights, observations)
        if self._direct:
            (values,) = encoded.values()
        else:
            joined = [stack(weights, encoded[name], training=training)[0] for name, stack in self._branches.items()]
            values = tf.concat(joined if extra is None else [*joined, extra], axis=1)
        return self._stack(weights, values, carry, starts, training)

    def unroll(self, weights: Weights, window: Window, training: bool = False) -> tf.Tensor:
        """The embedding of every step, `[sequence · time, width]`."""
        return self(weights, merge_axes(window.observations), window.carry, window.starts, training=training)[0]
