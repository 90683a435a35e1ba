"""The vanilla policy gradient, REINFORCE (Williams, 1992)."""

from typing import Any

import tensorflow as tf

from rlrun.agents.agent import Task
from rlrun.agents.policy_gradient import PolicyGradient, PolicyGradientSettings, Tuned


class VPG(PolicyGradient):
    """Learns from whole-episode returns. The critic completes those that a cycle or a time limit cuts off."""

    tuned = Tuned(horizon=128, learning_rate=5e-3)

    class Settings(PolicyGradientSettings):
        baseline: bool = True
        """Subtract the critic's value from each return."""

    def objective(self, now: Any, log_probs: tf.Tensor, ratios: tf.Tensor, advantages: tf.Tensor) -> tf.Tensor:
        return log_probs * advantages

    def advantages(self, returns: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
        return returns - values if self.settings.baseline else returns

    @classmethod
    def defaults(cls, given: Any, task: Task) -> dict[str, Any]:
        return super().defaults(given, task) | {"gae_lambda": 1.0}
