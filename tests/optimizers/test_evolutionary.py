import numpy as np
import pytest
import tensorflow as tf

from rlrun.optimizers.evolutionary import Evolutionary
from rlrun.optimizers.problem import Problem

SLOPE = np.float32([3, -4, 0])


def changes(step, loss, seeds):
    problem = Problem(lambda vector, _: (tf.stop_gradient(loss(vector)), {}), ())
    run = tf.function(lambda seed: step(problem, tf.zeros([3]), seed)[0], jit_compile=True, autograph=False)
    return np.array([run(tf.constant(seed)) for seed in range(seeds)])


def plane(vector):
    return tf.reduce_sum(SLOPE * vector)


def test_one_perturbation_is_taken_whole_and_downhill():
    found = changes(Evolutionary(samples=1, deviation=0.5), plane, 500)
    assert (found @ SLOPE < 0).all()
    assert np.sqrt((found**2).mean(axis=0)) == pytest.approx([0.5] * 3, rel=0.15)


def test_many_perturbations_average_to_the_mean_of_a_half_normal_down_the_slope():
    (found,) = changes(Evolutionary(samples=20_000, deviation=0.5), plane, 1)
    assert found == pytest.approx(-0.5 * np.sqrt(2 / np.pi) * SLOPE / 5, abs=0.015)


def test_a_flat_loss_gives_no_step():
    assert not changes(Evolutionary(), lambda vector: tf.constant(1.0), 1).any()
