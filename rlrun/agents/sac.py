"""Soft actor-critic with a tuned temperature (Haarnoja et al., 2018)."""

from typing import Any

import tensorflow as tf

from rlrun import noise
from rlrun.agents.agent import Acted
from rlrun.agents.critics import CriticAgent, CriticSettings
from rlrun.agents.replay import Transitions
from rlrun.distributions import SquashedGaussian
from rlrun.loops import merge_axes
from rlrun.optimizers.gradient import Gradient
from rlrun.optimizers.optimizer import Optimizer
from rlrun.optimizers.synchronization import Target
from rlrun.policy.heads import LOG_STD_RANGE
from rlrun.policy.network import Observations
from rlrun.spec.settings import Positive
from rlrun.state import Metrics, Weights


class SAC(CriticAgent):
    class Settings(CriticSettings):
        entropy_weight: Positive = 1.0
        """The temperature α at the start."""
        tune_entropy: bool = True
        """Adjust α so that the policy's entropy approaches `target_entropy`."""
        target_entropy: float = -1.0
        """For each action element, on the scale of [−1, 1]."""

    def build_networks(self) -> list[Target]:
        self.optimizer = Optimizer(self.build_actor(outputs=2), self.settings.optimizer, self.summaries)
        self.noise_size = SquashedGaussian.noise_size * sum(self.sizes)
        if self.settings.tune_entropy:
            temperature = self.state.parameters("temperature")
            temperature.add_weight("log_temperature", 0.0)
            self.temperature_optimizer = Optimizer(temperature, Gradient())
        self.target = self.build_critics()
        return [self.target]

    def law(self, weights: Weights, observations: Observations, training: bool = False) -> SquashedGaussian:
        mean, log_std = self.actor(weights, observations, training)
        return SquashedGaussian(mean, tf.clip_by_value(log_std, *LOG_STD_RANGE), -self.free, self.free)

    def act(
        self,
        weights: Weights,
        observations: Observations,
        carry: tf.Tensor,
        noise: tf.Tensor,
        now: Any,
        deterministic: tf.Tensor,
    ) -> Acted:
        uniforms = tf.reshape(noise, [-1, sum(self.sizes), SquashedGaussian.noise_size])
        actions = self.law(weights, observations).sample_from(uniforms, 1.0 - tf.cast(deterministic, tf.float32))
        return self.to_samples(tf.where(self.warming_up(now, deterministic), 2 * uniforms[:, :, 0] - 1, actions)), carry

    def soft_values(
        self,
        weights: Weights,
        law: SquashedGaussian,
        observations: Observations,
        alpha: tf.Tensor,
        seed: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """min Q − α·log π for an action drawn from the law, and that log π."""
        actions, log_probs = law.sample_with_log_prob(noise.uniform(seed, [*law.shape, law.noise_size]))
        log_probs = tf.reduce_sum(log_probs, axis=1)
        return tf.reduce_min(self.values(weights, observations, actions), axis=0) - alpha * log_probs, log_probs

    def update(self, batch: Transitions, now: Any, seed: tf.Tensor) -> Metrics:
        seeds, weights = noise.split(seed, 4), self.state.weights()
        alpha = now.entropy_weight * tf.exp(weights.get("log_temperature", 0.0))
        after = merge_axes(batch.after.observations)
        next_values, _ = self.soft_values(
            weights | self.target.weights(), self.law(weights, after), after, alpha, seeds[0]
        )
        metrics = self.update_critics(batch, next_values, now, seeds[1])

        def policy_loss(weights: Weights, observations: Observations) -> tuple[tf.Tensor, Metrics]:
            law = self.law(weights, observations, training=True)
            values, log_probs = self.soft_values(weights, law, observations, alpha, seeds[2])
            extras = {"policy_loss": -tf.reduce_mean(values), "entropy": -tf.reduce_mean(log_probs)}
            if "distribution" in self.summaries:
                extras |= {name: tf.reduce_mean(each) for name, each in law.summary().items()}
            return extras["policy_loss"], extras

        observations = merge_axes(batch.before.observations)
        metrics |= self.optimizer.minimize(policy_loss, observations, now.optimizer, now.learning_rate, seeds[3])
        if now.tune_entropy:
            excess = metrics["entropy"] - now.target_entropy * self.free.sum()
            self.temperature_optimizer.minimize(
                lambda weights, _: (weights["log_temperature"] * excess, {}),
                (),
                Gradient(),
                now.learning_rate,
                seed,
            )
        if "entropy" not in self.summaries:
            del metrics["entropy"]
        return metrics | {"temperature": alpha}
