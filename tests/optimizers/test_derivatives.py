import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from rlrun.optimizers.derivatives import gradient_of


@pytest.mark.parametrize("flip_left", [False, True])
@pytest.mark.parametrize("flip_right", [False, True])
@pytest.mark.parametrize("columns", [2, 5])
def test_a_compiled_product_has_the_gradient_of_the_textbook(flip_left, flip_right, columns):
    random = np.random.default_rng(0)
    left, right, weights = (random.normal(size=shape) for shape in [(4, 3), (3, columns), (4, columns)])

    def stored(first, second):
        return [first.T if flip_left else first, second.T if flip_right else second]

    def weighted_sum(vector):
        pieces = tf.split(vector, [left.size, right.size])
        first, second = (tf.reshape(piece, each.shape) for piece, each in zip(pieces, stored(left, right), strict=True))
        return tf.reduce_sum(weights * tf.matmul(first, second, flip_left, flip_right)), {}

    vector = np.concatenate([each.ravel() for each in stored(left, right)])
    gradient, _ = tf.function(lambda at: gradient_of(weighted_sum, at), jit_compile=True, autograph=False)(vector)
    assert_allclose(gradient, np.concatenate([each.ravel() for each in stored(weights @ right.T, left.T @ weights)]))
