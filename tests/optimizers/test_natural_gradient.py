"""On a linear softmax policy, whose Fisher matrix is the mean of x·xᵀ ⊗ (diag p − p·pᵀ)."""

import numpy as np
import pytest
import tensorflow as tf
from scipy import special, stats

from rlrun.distributions import Categorical
from rlrun.optimizers.modifiers import LineSearch
from rlrun.optimizers.natural_gradient import NaturalGradient, conjugate_gradient
from rlrun.optimizers.problem import Problem

RANDOM = np.random.default_rng(0)
STATES, ADVANTAGES, WEIGHTS = (RANDOM.normal(size=shape).astype(np.float32) for shape in [(20, 2), (20, 3), 6])


def probabilities(vector):
    return special.softmax(np.float64(STATES) @ np.reshape(vector, (2, 3)), axis=1)


def mean_kl(change):
    return stats.entropy(probabilities(WEIGHTS), probabilities(WEIGHTS + change), axis=1).mean()


def law(vector):
    return Categorical(STATES @ tf.reshape(vector, [2, 3]))


def problem(scale=1.0, sign=1.0, radius=None):
    return Problem(
        lambda vector, _: (
            -scale * tf.reduce_mean(tf.reduce_sum(tf.nn.softmax(law(vector).logits) * ADVANTAGES, 1)),
            {},
        ),
        (),
        lambda old, _: lambda new: sign * tf.reduce_mean(law(old).kl(law(new))),
        radius,
    )


def change_of(step, problem):
    return tf.function(lambda vector: step(problem, vector, 0)[0], autograph=False)(WEIGHTS).numpy()


@pytest.mark.parametrize(("damping", "scale"), [(0.1, 1.0), (1e-3, 1.0), (0.0, 1.0), (0.1, 1e-6), (0.1, 1e6)])
def test_the_step_solves_the_explicit_fisher_matrix(damping, scale):
    curvatures = [np.diag(p) - np.outer(p, p) for p in probabilities(WEIGHTS)]
    fisher = np.mean([np.kron(np.outer(x, x), each) for x, each in zip(STATES, curvatures, strict=True)], 0)
    ascent = np.mean([np.kron(x, each @ a) for x, each, a in zip(STATES, curvatures, ADVANTAGES, strict=True)], 0)
    direction = np.linalg.pinv(fisher + damping * np.eye(6), rcond=1e-6) @ ascent
    expected = direction * np.sqrt(2 * 0.02 / (direction @ ascent))
    found = change_of(NaturalGradient(radius=0.02, damping=damping), problem(scale))
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_small_step_lands_on_the_radius():
    assert mean_kl(change_of(NaturalGradient(radius=1e-4, damping=1e-5), problem())) == pytest.approx(1e-4, rel=0.02)


@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_a_line_search_keeps_a_large_step_within_the_radius(sign):
    step = NaturalGradient(radius=0.5, damping=1e-5)
    searched = change_of(lambda *arguments: LineSearch()(step, *arguments), problem(sign, radius=0.2))
    assert 0.1 < mean_kl(searched) <= 0.2 < mean_kl(change_of(step, problem(sign)))


def test_no_gradient_gives_no_step():
    assert not change_of(NaturalGradient(skip_without_gain=False), problem(scale=0.0)).any()


@pytest.mark.parametrize("skip", [True, False])
def test_a_step_without_predicted_gain_can_be_skipped(skip):
    assert change_of(NaturalGradient(damping=0.0, skip_without_gain=skip), problem(sign=-1.0)).any() != skip


def test_conjugate_gradient_is_exact_after_as_many_steps_as_there_are_eigenvalues():
    diagonal, target = tf.constant([1.0, 1.0, 4.0, 9.0]), tf.constant([1.0, 2.0, 3.0, 4.0])
    rough, image = conjugate_gradient(lambda x: diagonal * x, target, 2)
    np.testing.assert_allclose(image, diagonal * rough, rtol=1e-5)
    assert not np.allclose(image, target, rtol=1e-2)
    for iterations in (3, 50):
        found, _ = conjugate_gradient(lambda x: diagonal * x, target, iterations)
        np.testing.assert_allclose(found, target / diagonal, rtol=1e-4)
