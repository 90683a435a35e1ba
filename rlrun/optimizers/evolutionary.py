"""A step that needs no gradient."""

from typing import Literal

import tensorflow as tf

from rlrun import noise
from rlrun.loops import averaged
from rlrun.optimizers.modifiers import Modified
from rlrun.optimizers.problem import Change, Problem
from rlrun.spec.settings import Count, Scheduled


class Evolutionary(Modified):
    """Moves by the mean of Gaussian perturbations, each signed by whether it lowered the loss."""

    type: Literal["evolutionary"] = "evolutionary"
    samples: Count = 32
    """Perturbations in one step."""
    deviation: Scheduled = 0.01
    """Their standard deviation, which takes the place of the learning rate."""

    def __call__(self, problem: Problem, vector: tf.Tensor, seed: tf.Tensor) -> Change:
        before, extras = problem.at(vector)

        def attempt(index: tf.Tensor) -> dict[str, tf.Tensor]:
            perturbation = self.deviation * noise.normal(noise.fold(seed, index), vector.shape)
            return {"change": tf.sign(before - problem.at(vector + perturbation)[0]) * perturbation}

        return averaged(self.samples, attempt)["change"], extras
