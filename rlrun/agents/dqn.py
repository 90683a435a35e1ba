"""Deep Q-learning (Mnih et al., 2015), with double, dueling, n-step, prioritized and recurrent options."""

from typing import Annotated, Any

import tensorflow as tf
from pydantic import AfterValidator, Field

from rlrun.agents.agent import Acted, Task
from rlrun.agents.replay import MemorySettings, ReplayAgent, ReplaySettings, Transitions
from rlrun.optimizers.optimizer import Optimizer
from rlrun.optimizers.synchronization import Target, TargetSettings
from rlrun.policy import choices
from rlrun.policy.layers import fan_in
from rlrun.policy.network import Network, Normalize, Observations, action_embeddings
from rlrun.policy.policy import summarize
from rlrun.segment import Window
from rlrun.spaces import Part
from rlrun.spec.settings import Count, Positive, Scheduled, at_most_one, with_defaults
from rlrun.state import Metrics, Weights


@with_defaults(
    network=[128, 128],
    activation="relu",
    normalize=Normalize(observations=True, rewards=True),
    horizon=32,
    batch_size=128,
    learning_rate=1e-3,
    memory=MemorySettings(n_step=3),
    target=TargetSettings(period=1, tau=0.02),
)
class DQNSettings(ReplaySettings):
    epsilon: Annotated[Scheduled, AfterValidator(at_most_one)] = 0.05
    """The probability of a random action. Default: from 1 to 0.05 over a fifth of the budget."""
    double: bool = True
    """The learning network chooses the action that the target network values (van Hasselt et al., 2016)."""
    dueling: bool = False
    """Action values are a state value plus centred advantages."""
    huber: Positive | None = None
    """The error beyond which the loss is linear. That plays down rare endings, so the default is never."""
    burn_in: Annotated[Count, Field(le=1000)] = 8
    """Steps that recurrent layers replay, from their stored state, before each step that is learnt from."""


class DQN(ReplayAgent):
    """With several action elements, each has its own values, and their mean is the value of the whole."""

    Settings = DQNSettings
    action_kinds = ("bool", "int")
    updates_per_step = 0.25

    @classmethod
    def defaults(cls, given: Any, task: Task) -> dict[str, Any]:
        return super().defaults(given, task) | {"epsilon": {"from": 1.0, "to": 0.05, "over": max(task.steps // 5, 1)}}

    def build_networks(self) -> list[Target]:
        parameters, settings = self.state.parameters("q"), self.settings
        self.network = Network(parameters, "q", self.encoder, settings, fan_in)
        self.own = action_embeddings(parameters, self.layout, settings, self.network.width, fan_in)
        self.heads = {
            part: choices.ChoiceValues(
                parameters, f"q/head/{part.name}", part, self.own[part.name].width, fan_in, settings.dueling
            )
            for part in self.layout.actions
        }
        self.carry_size = self.network.carry_size
        self.burn_in = settings.burn_in if self.carry_size else 0
        self.noise_size = 1 + sum(map(choices.noise_size, self.heads))
        self.optimizer = Optimizer(parameters, settings.optimizer, self.summaries)
        self.target = Target(parameters)
        return [self.target]

    def values(self, weights: Weights, embedding: tf.Tensor) -> dict[Part, tf.Tensor]:
        return {part: head(weights, self.own[part.name](weights, embedding)[0]) for part, head in self.heads.items()}

    def last_values(self, weights: Weights, window: Window, training: bool = False) -> dict[Part, tf.Tensor]:
        embeddings = tf.reshape(self.network.unroll(weights, window, training), [*window.starts.shape, -1])
        return self.values(weights, embeddings[:, -1])

    def act(
        self,
        weights: Weights,
        observations: Observations,
        carry: tf.Tensor,
        noise: tf.Tensor,
        now: Any,
        deterministic: tf.Tensor,
    ) -> Acted:
        embedding, carry = self.network(weights, observations, carry)
        coin, *draws = tf.split(noise, [1, *map(choices.noise_size, self.heads)], axis=1)
        epsilon = tf.where(self.warming_up(now, deterministic), 1.0, tf.where(deterministic, 0.0, now.epsilon))
        explore, actions = tf.reshape(coin < epsilon, [-1, 1, 1]), {}
        for (part, values), draw in zip(self.values(weights, embedding).items(), draws, strict=True):
            scores = tf.where(explore, tf.reshape(draw, [-1, *choices.grid(part)]), values)
            actions[part.name] = choices.as_sample(part, choices.best(part, scores, observations))
        return actions, carry

    def update(self, batch: Transitions, now: Any, seed: tf.Tensor) -> Metrics:
        weights = self.state.weights()
        ahead = self.last_values(weights | self.target.weights(), batch.after)
        chooser = self.last_values(weights, batch.after) if now.double else ahead
        masks = {name: array[:, -1] for name, array in batch.after.observations.items()}
        best = {part.name: choices.chosen(ahead[part], choices.best(part, chooser[part], masks)) for part in ahead}
        targets = batch.returns + batch.discounts * _mean(best)

        def loss(weights: Weights, batch: Any) -> tuple[tf.Tensor, Metrics]:
            window, actions, targets, importance = batch
            values = self.last_values(weights, window, training=True)
            taken = {part.name: choices.chosen(each, actions[part.name]) for part, each in values.items()}
            errors = _mean(taken) - targets
            slopes = errors if now.huber is None else tf.clip_by_value(errors, -now.huber, now.huber)
            mean = tf.reduce_mean(importance * slopes * (errors - 0.5 * slopes))
            summary = summarize("action_value", taken) if "action-value" in self.summaries else {}
            return mean, {"value_loss": mean, "errors": errors} | summary

        examples = (batch.before, batch.actions, targets, batch.importance)
        return self.optimizer.minimize(loss, examples, now.optimizer, now.learning_rate, seed)


def _mean(by_action: dict[str, tf.Tensor]) -> tf.Tensor:
    return tf.reduce_mean(tf.concat(list(by_action.values()), axis=1), axis=1)
