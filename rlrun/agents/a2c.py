"""Advantage actor-critic (Mnih et al., 2016): one update on each short stretch of steps."""

from typing import Any

import tensorflow as tf

from rlrun.agents.policy_gradient import PolicyGradient, Tuned


class A2C(PolicyGradient):
    tuned = Tuned(horizon=16, learning_rate=1e-3)

    def objective(self, now: Any, log_probs: tf.Tensor, ratios: tf.Tensor, advantages: tf.Tensor) -> tf.Tensor:
        return log_probs * advantages
