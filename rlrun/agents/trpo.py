"""Trust region policy optimization (Schulman et al., 2015)."""

from typing import Any

import tensorflow as tf

from rlrun.agents.policy_gradient import PolicyGradient, PolicyGradientSettings
from rlrun.optimizers.modifiers import LineSearch
from rlrun.optimizers.natural_gradient import NaturalGradient
from rlrun.optimizers.optimizer import OptimizerSettings


class TRPO(PolicyGradient):
    class Settings(PolicyGradientSettings):
        optimizer: OptimizerSettings = NaturalGradient(modifiers=[LineSearch()])
        """A natural gradient with a line search, which keeps each step within the trust region."""

    def objective(self, now: Any, log_probs: tf.Tensor, ratios: tf.Tensor, advantages: tf.Tensor) -> tf.Tensor:
        return ratios * advantages
