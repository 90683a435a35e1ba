"""The natural gradient (Kakade, 2001), scaled to a KL radius as in TRPO (Schulman et al., 2015)."""

from collections.abc import Callable
from typing import Any, Literal

import tensorflow as tf

from rlrun.optimizers.modifiers import Modified
from rlrun.optimizers.problem import Change, Problem, dot
from rlrun.spec.settings import Count, Scheduled, Weight


def conjugate_gradient(
    product: Callable[[tf.Tensor], tf.Tensor], target: tf.Tensor, iterations: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """An approximate x with `product(x) = target`, and `product(x)`."""
    negligible = 1e-12 * dot(target, target)

    def iterate(turn: tf.Tensor, x: tf.Tensor, residual: tf.Tensor, direction: tf.Tensor, error: tf.Tensor) -> Any:
        image = product(direction)
        size = tf.math.divide_no_nan(error, dot(direction, image))
        residual -= size * image
        new_error = dot(residual, residual)
        return turn + 1, x + size * direction, residual, residual + new_error / error * direction, new_error

    start = (0, tf.zeros_like(target), target, target, dot(target, target))
    _, x, residual, _, _ = tf.while_loop(
        lambda turn, *rest: (turn < iterations) & (rest[-1] > negligible), iterate, start
    )
    return x, target - residual


class NaturalGradient(Modified):
    """Steps along F⁻¹g, where F is the Fisher matrix: the Hessian of the policy's mean KL."""

    type: Literal["natural_gradient"] = "natural_gradient"
    radius: Scheduled = 0.01
    """The mean KL between the old and the new policy that a step aims at."""
    iterations: Count = 10
    """Of conjugate gradient."""
    damping: Weight = 0.1
    """Added to the Fisher matrix's diagonal."""
    skip_without_gain: bool = True
    """Skip a step whose predicted gain is not positive."""

    def __call__(self, problem: Problem, vector: tf.Tensor, seed: tf.Tensor) -> Change:
        assert problem.divergence is not None
        gradient, extras = problem.gradient(vector)
        divergence = problem.divergence(vector, problem.batch)

        def fisher_product(direction: tf.Tensor) -> tf.Tensor:
            # Nested tapes would hide a recurrent layer's loop bound, and XLA would compile anew for every batch.
            point = tf.identity(vector)
            (slope,) = tf.gradients(divergence(point), point)
            return tf.gradients(slope, point, direction)[0] + self.damping * direction

        direction, image = conjugate_gradient(fisher_product, -gradient, self.iterations)
        curvature = dot(direction, image)
        change = direction * tf.sqrt(tf.math.divide_no_nan(self.radius, tf.abs(curvature) / 2))
        return tf.where(dot(gradient, change) >= 0, 0.0, change) if self.skip_without_gain else change, extras
