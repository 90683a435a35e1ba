"""A policy and its critic, on one trunk or on two."""

from dataclasses import dataclass
from typing import Any, Self

import tensorflow as tf
from pydantic import model_validator

from rlrun.errors import SettingError
from rlrun.loops import merge_axes
from rlrun.policy.heads import HeadSettings
from rlrun.policy.layers import dense, orthogonal
from rlrun.policy.network import Encoder, Network, Observations
from rlrun.policy.policy import Heads, Law, summarize
from rlrun.segment import Window
from rlrun.spaces import Layout
from rlrun.spec.settings import extremes
from rlrun.state import Metrics, Parameters, Weights


class ActorCriticSettings(HeadSettings):
    shared_trunk: bool = False
    """Policy and critic share `network`. The default for images."""

    @model_validator(mode="after")
    def _temperature_fits(self) -> Self:
        least, most = extremes(self.temperature)
        if least == 0:
            raise ValueError("temperature should stay above 0: a policy gradient learns from its samples")
        heads = self.distribution.values() if isinstance(self.distribution, dict) else [self.distribution]
        if most > 1 and "beta" in heads:
            raise ValueError("temperature should be at most 1 with a beta distribution")
        return self


class ActorCritic:
    def __init__(self, policy: Parameters, critic: Parameters, layout: Layout, settings: ActorCriticSettings) -> None:
        if settings.state_value and any(part.kind != "int" for part in layout.actions):
            raise SettingError("agent.state_value", "this is for categorical heads, and not every action is an int")
        self.encoder = Encoder(policy.state, layout, settings)
        self.trunks = [Network(policy, "policy", self.encoder, settings)]
        self.heads = Heads(policy, layout, self.trunks[0].width, settings)
        if not (settings.shared_trunk or settings.state_value):
            self.trunks.append(Network(critic, "critic", self.encoder, settings))
        self.value = (
            None if settings.state_value else dense(critic, "critic/head", self.trunks[-1].width, 1, orthogonal(1.0))
        )
        self.carry_size = sum(trunk.carry_size for trunk in self.trunks)
        for layer in policy.layers:
            if layer.differs_in_training:
                raise SettingError(
                    "agent.network",
                    f"{type(layer.keras).__name__} acts differently in learning, which would break the "
                    "likelihood ratio of a policy gradient; LayerNormalization or an l2 weight would work",
                )

    def _carries(self, carry: tf.Tensor) -> list[tf.Tensor]:
        return tf.split(carry, len(self.trunks), axis=1) if self.carry_size else [carry] * len(self.trunks)

    def step(self, weights: Weights, observations: Observations, carry: tf.Tensor) -> tuple[Outputs, tf.Tensor]:
        pairs = zip(self.trunks, self._carries(carry), strict=True)
        embeddings, carries = zip(*(trunk(weights, observations, own) for trunk, own in pairs), strict=True)
        return Outputs(self, weights, observations, embeddings), tf.concat(carries, 1) if self.carry_size else carry

    def unroll(self, weights: Weights, window: Window) -> Outputs:
        pairs = zip(self.trunks, self._carries(window.carry), strict=True)
        embeddings = tuple(trunk.unroll(weights, window._replace(carry=own)) for trunk, own in pairs)
        return Outputs(self, weights, merge_axes(window.observations), embeddings)


@dataclass(frozen=True)
class Outputs:
    """The trunks' embeddings of a batch of steps. What is not asked for is never computed."""

    model: ActorCritic
    weights: Weights
    observations: Observations
    embeddings: tuple[tf.Tensor, ...]

    def law(self, now: Any) -> Law:
        return self.model.heads(self.weights, self.embeddings[0], self.observations, now)

    def values(self) -> tf.Tensor:
        if self.model.value:
            return tf.reshape(self.model.value(self.weights, self.embeddings[-1]), [-1])
        soft_values, _ = self.model.heads.categorical(self.weights, self.embeddings[0], self.observations)
        return tf.reduce_mean(tf.concat(list(soft_values.values()), axis=1), axis=1)

    def temperatures(self, now: Any) -> Metrics:
        _, learned = self.model.heads.categorical(self.weights, self.embeddings[0], self.observations)
        return summarize("temperature", {name: now.temperature * each for name, each in learned.items()})
