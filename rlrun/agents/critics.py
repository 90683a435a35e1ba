"""What SAC and TD3 have in common: bounded float actions, and critics that take them as input."""

from typing import Any

import numpy as np
import tensorflow as tf

from rlrun.agents.replay import ReplayAgent, ReplaySettings, Transitions
from rlrun.errors import SettingError
from rlrun.loops import merge_axes
from rlrun.optimizers.optimizer import Optimizer
from rlrun.optimizers.synchronization import Target
from rlrun.policy.heads import require_bounds, unit_scale
from rlrun.policy.layers import dense, fan_in, flatten, is_recurrent
from rlrun.policy.network import Network, Observations, action_embeddings
from rlrun.spec.settings import Count, with_defaults
from rlrun.state import Metrics, Parameters, Weights


@with_defaults(network=[256, 256], activation="relu", horizon=8, learning_rate=1e-3)
class CriticSettings(ReplaySettings):
    critics: Count = 2
    """How many. Targets take the least of their values."""


class CriticAgent(ReplayAgent):
    """Works on all the action elements as one vector in [−1, 1], which `to_samples` maps to the bounds."""

    action_kinds = ("float",)

    def build_actor(self, outputs: int) -> Parameters:
        """An actor with `outputs` numbers for each action element."""
        if any(map(is_recurrent, self.settings.network)):
            raise SettingError(
                "agent.network",
                "this agent takes no recurrent layer; ppo and dqn do, and env.frame_stack works here",
            )
        for part in self.layout.actions:
            require_bounds(part, "agent.type", self.settings.type, "ppo, vpg, a2c and trpo take any bounds")
        self.sizes = [part.size for part in self.layout.actions]
        self.centre, self.half = map(np.concatenate, zip(*map(unit_scale, self.layout.actions), strict=True))
        self.free = np.concatenate([(part.low != part.high).ravel() for part in self.layout.actions]).astype(np.float32)
        parameters = self.state.parameters("actor")
        self.trunk = Network(parameters, "actor", self.encoder, self.settings, fan_in)
        self.own = action_embeddings(parameters, self.layout, self.settings, self.trunk.width, fan_in)
        self.heads = {
            part.name: dense(
                parameters, f"actor/head/{part.name}", self.own[part.name].width, outputs * part.size, fan_in
            )
            for part in self.layout.actions
        }
        return parameters

    def actor(self, weights: Weights, observations: Observations, training: bool = False) -> list[tf.Tensor]:
        """Each of the actor's outputs, `[batch, element]`."""
        embedding, _ = self.trunk(weights, observations, training=training)
        results = [head(weights, self.own[name](weights, embedding)[0]) for name, head in self.heads.items()]
        pieces = [tf.split(each, each.shape[1] // size, axis=1) for each, size in zip(results, self.sizes, strict=True)]
        return [tf.concat(output, axis=1) for output in zip(*pieces, strict=True)]

    def to_samples(self, actions: tf.Tensor) -> dict[str, tf.Tensor]:
        pieces = tf.split(self.centre + self.half * self.free * actions, self.sizes, axis=1)
        return {
            part.name: tf.reshape(each, [-1, *part.shape])
            for part, each in zip(self.layout.actions, pieces, strict=True)
        }

    def build_critics(self) -> Target:
        parameters, self.critics = self.state.parameters("critics"), []
        for index in range(self.settings.critics):
            network = Network(parameters, f"critic{index}", self.encoder, self.settings, fan_in, sum(self.sizes))
            self.critics.append((network, dense(parameters, f"critic{index}/head", network.width, 1, fan_in)))
        self.critic_optimizer = Optimizer(parameters, self.settings.optimizer, self.summaries)
        return Target(parameters)

    def values(
        self, weights: Weights, observations: Observations, actions: tf.Tensor, training: bool = False
    ) -> list[tf.Tensor]:
        """Each critic's, `[batch]`."""
        return [
            tf.reshape(
                head(weights, network(weights, observations, extra=actions * self.free, training=training)[0]),
                [-1],
            )
            for network, head in self.critics
        ]

    def update_critics(self, batch: Transitions, next_values: tf.Tensor, now: Any, seed: tf.Tensor) -> Metrics:
        def loss(weights: Weights, batch: Any) -> tuple[tf.Tensor, Metrics]:
            observations, actions, targets, importance = batch
            values = tf.stack(self.values(weights, observations, actions, training=True))
            squared = tf.reduce_mean(importance * tf.square(values - targets))
            metrics = {"value_loss": squared, "errors": tf.reduce_mean(tf.abs(values - targets), axis=0)}
            return squared, metrics | (
                {"action_value": tf.reduce_mean(values)} if "action-value" in self.summaries else {}
            )

        taken = tf.concat([flatten(batch.actions[part.name]) for part in self.layout.actions], axis=1)
        targets = batch.returns + batch.discounts * next_values
        examples = (
            merge_axes(batch.before.observations),
            (taken - self.centre) / self.half,
            targets,
            batch.importance,
        )
        return self.critic_optimizer.minimize(loss, examples, now.optimizer, now.learning_rate, seed)
