"""Probability distributions over actions. Each method gives one value for each action element."""

from rlrun.distributions.base import Distribution
from rlrun.distributions.beta import Beta
from rlrun.distributions.discrete import Bernoulli, Categorical
from rlrun.distributions.gaussian import ClippedGaussian, Gaussian, SquashedGaussian

__all__ = [
    "Bernoulli",
    "Beta",
    "Categorical",
    "ClippedGaussian",
    "Distribution",
    "Gaussian",
    "SquashedGaussian",
]
