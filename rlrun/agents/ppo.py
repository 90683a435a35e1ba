"""Proximal policy optimization (Schulman et al., 2017)."""

from typing import Any

import tensorflow as tf
from gymnasium.spaces import Discrete

from rlrun.agents.agent import Task, gradient_defaults
from rlrun.agents.policy_gradient import PolicyGradient, PolicyGradientSettings, Tuned
from rlrun.optimizers.gradient import Gradient
from rlrun.spec.settings import Scheduled


class PPO(PolicyGradient):
    tuned = Tuned(horizon=128, learning_rate=5e-4, epochs=10, batch_size=256)

    class Settings(PolicyGradientSettings):
        clip_range: Scheduled = 0.2
        """How far from 1 a likelihood ratio may go before the objective stops rewarding it."""

    def objective(self, now: Any, log_probs: tf.Tensor, ratios: tf.Tensor, advantages: tf.Tensor) -> tf.Tensor:
        clipped = tf.clip_by_value(ratios, 1 - now.clip_range, 1 + now.clip_range)
        return tf.minimum(ratios * advantages, clipped * advantages)

    @classmethod
    def defaults(cls, given: Any, task: Task) -> dict[str, Any]:
        chosen = super().defaults(given, task)
        if isinstance(task.layout.observation_space, Discrete) and isinstance(given.optimizer, Gradient):
            # A state of a table shares nothing with its neighbours, so a rare one needs larger, less noisy steps.
            chosen |= {"network": [64], "epochs": 4, "gae_lambda": 0.8, "entropy_weight": 0.02}
            chosen |= gradient_defaults(given.optimizer, 2e-3, clip_norm=0.5)
        return chosen
