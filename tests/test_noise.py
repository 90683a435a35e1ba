import math

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal
from scipy import stats

from rlrun import noise

COUNT, UNLIKELY = 50_000, 1e-4


def assert_independent(first, second):
    table = np.histogram2d(first, second, bins=8, range=[[0, 1], [0, 1]])[0]
    assert stats.chisquare(table.ravel()).pvalue > UNLIKELY


def permutations(size, count):
    @tf.function(jit_compile=True, autograph=False)
    def shuffle(seeds):
        return tf.map_fn(lambda seed: noise.permutation(seed, size), seeds)

    return shuffle(tf.range(count)).numpy()


@pytest.mark.parametrize("dtype", [tf.float32, tf.float64])
def test_uniform_numbers_are_uniform_and_unrelated_to_their_neighbours(dtype):
    numbers = noise.uniform(0, [COUNT, 2], dtype)
    assert numbers.dtype == dtype
    assert stats.kstest(np.ravel(numbers), "uniform").pvalue > UNLIKELY
    assert_independent(*numbers.numpy().T)


def test_uniform_numbers_are_never_0_or_1():
    # There are 2²³ values, so 2²⁷ draws miss one of the two ends with probability 2e⁻¹⁶.
    @tf.function(jit_compile=True, autograph=False)
    def ends(seed):
        numbers = noise.uniform(seed, [2**22])
        return tf.reduce_min(numbers), tf.reduce_max(numbers)

    found = np.array([ends(tf.constant(seed)) for seed in range(32)])
    assert (found.min(), found.max()) == (2.0**-24, 1 - 2.0**-24)


def test_normal_numbers_are_normal():
    numbers = noise.normal(0, [COUNT]).numpy()
    assert stats.kstest(numbers, "norm").pvalue > UNLIKELY
    assert stats.binomtest(np.sum(np.abs(numbers) > 3), COUNT, 2 * stats.norm.sf(3)).pvalue > UNLIKELY


def test_related_seeds_give_independent_streams():
    seeds = [0, 1, *noise.split(0, 2), *noise.split(1, 2), noise.fold(noise.fold(0, 0), 0)]
    streams = [noise.uniform(seed, [COUNT]).numpy() for seed in seeds]
    for index, first in enumerate(streams):
        for second in streams[:index]:
            assert_independent(first, second)


def test_folded_seeds_do_not_collide():
    seeds = noise.fold(tf.range(300)[:, None], tf.range(300))
    assert np.unique(seeds).size == 300 * 300
    assert noise.fold(0, 2**32) != noise.fold(0, 0)


def test_numbers_are_the_same_when_compiled():
    function = tf.function(lambda seed: noise.uniform(seed, [3, 5]), jit_compile=True, autograph=False)
    assert_array_equal(function(tf.constant(2**40, tf.int64)), noise.uniform(2**40, [3, 5]))


@pytest.mark.parametrize("size", [1, 2, 7, 256, 1000])
def test_a_permutation_holds_every_number_once(size):
    assert_array_equal(np.sort(noise.permutation(0, size)), np.arange(size))


@pytest.mark.parametrize("size", [2, 4, 5])
def test_all_small_permutations_are_equally_likely(size):
    _, counts = np.unique(permutations(size, 6000), axis=0, return_counts=True)
    assert len(counts) == math.factorial(size)
    assert stats.chisquare(counts).pvalue > UNLIKELY


def test_a_large_permutation_scatters_neighbours():
    size = 256
    orders = permutations(size, 4000)
    assert stats.chisquare(np.bincount(orders[:, 0], minlength=size)).pvalue > UNLIKELY
    gaps = (orders[:, 1::2] - orders[:, ::2]) % size
    assert stats.chisquare(np.bincount(gaps.ravel())[1:]).pvalue > UNLIKELY
    assert abs(np.mean(np.sum(orders == np.arange(size), axis=1)) - 1) < 4 / math.sqrt(len(orders))
