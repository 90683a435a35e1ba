"""TD3 (Fujimoto et al., 2018), and DDPG (Lillicrap et al., 2016), which is TD3 without its three additions."""

from typing import Any

import tensorflow as tf

from rlrun import noise as random
from rlrun.agents.agent import Acted
from rlrun.agents.critics import CriticAgent, CriticSettings
from rlrun.agents.replay import Transitions
from rlrun.loops import averaged, merge_axes
from rlrun.optimizers.optimizer import Optimizer
from rlrun.optimizers.synchronization import Target, TargetSettings
from rlrun.policy.network import Observations
from rlrun.spec.settings import Count, Scheduled, Weight, with_defaults
from rlrun.state import Metrics, Weights


@with_defaults(target=TargetSettings(period=2, tau=0.01))
class TD3Settings(CriticSettings):
    exploration: Scheduled = 0.1
    """The deviation of the noise on actions, in half-widths of their range."""
    target_noise: Weight = 0.2
    """The deviation of the noise on the target's actions, in the same unit."""
    target_noise_limit: Weight = 0.5
    """Where that noise is clipped."""
    policy_delay: Count = 2
    """Updates of the critics for each update of the actor."""


class TD3(CriticAgent):
    Settings = TD3Settings

    def build_networks(self) -> list[Target]:
        actor = self.build_actor(outputs=1)
        self.optimizer = Optimizer(actor, self.settings.optimizer, self.summaries)
        self.noise_size = 2 * sum(self.sizes)
        return [Target(actor), self.build_critics()]

    def policy(self, weights: Weights, observations: Observations, training: bool = False) -> tf.Tensor:
        return tf.tanh(self.actor(weights, observations, training)[0])

    def act(
        self,
        weights: Weights,
        observations: Observations,
        carry: tf.Tensor,
        noise: tf.Tensor,
        now: Any,
        deterministic: tf.Tensor,
    ) -> Acted:
        first, second = tf.split(noise, 2, axis=1)
        jitter = tf.where(deterministic, 0.0, now.exploration) * random.to_normal(first, second)
        actions = tf.clip_by_value(self.policy(weights, observations) + jitter, -1.0, 1.0)
        return self.to_samples(tf.where(self.warming_up(now, deterministic), 2 * first - 1, actions)), carry

    def target_actions(self, weights: Weights, observations: Observations, now: Any, seed: tf.Tensor) -> tf.Tensor:
        actions = self.policy(weights, observations)
        jitter = now.target_noise * random.normal(seed, actions.shape)
        return tf.clip_by_value(
            actions + tf.clip_by_value(jitter, -now.target_noise_limit, now.target_noise_limit), -1.0, 1.0
        )

    def update(self, batch: Transitions, now: Any, seed: tf.Tensor) -> Metrics:
        seeds, after = random.split(seed, 3), merge_axes(batch.after.observations)
        lagging = self.state.weights() | self.targets[0].weights() | self.targets[1].weights()
        next_values = self.values(lagging, after, self.target_actions(lagging, after, now, seeds[0]))
        metrics = self.update_critics(batch, tf.reduce_min(next_values, axis=0), now, seeds[1])

        def policy_loss(weights: Weights, observations: Observations) -> tuple[tf.Tensor, Metrics]:
            loss = -tf.reduce_mean(
                self.values(weights, observations, self.policy(weights, observations, training=True))[0]
            )
            return loss, {"policy_loss": loss}

        def improve_actor(_: tf.Tensor) -> Metrics:
            observations = merge_axes(batch.before.observations)
            return self.optimizer.minimize(policy_loss, observations, now.optimizer, now.learning_rate, seeds[2])

        due = tf.cast(tf.equal(self.updates % now.policy_delay, 0), tf.int32)
        # An update that skips the actor reports 0 for it, so this scale keeps the mean over updates right.
        return metrics | {name: value * now.policy_delay for name, value in averaged(due, improve_actor).items()}


class DDPG(TD3):
    @with_defaults(critics=1, target_noise=0.0, policy_delay=1, target=TargetSettings())
    class Settings(TD3Settings):
        pass
