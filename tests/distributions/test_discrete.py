import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

from rlrun.distributions import Bernoulli, Categorical

LOGITS, MASK = np.array([50.0, 0.5, -0.5, 1.0]), np.array([False, True, True, False])
PROBS = np.array([0, *special.softmax(LOGITS[MASK]), 0])


@pytest.mark.parametrize(
    "distribution",
    [
        lambda: Categorical(LOGITS, MASK),
        lambda: Categorical(LOGITS, MASK.astype(np.int8)),
        lambda: Categorical(np.where(MASK, LOGITS, -np.inf)),
        lambda: Categorical(2 * LOGITS, MASK).tempered(2),
        lambda: Categorical.from_probs(PROBS),
    ],
    ids=["mask", "int mask", "infinite logits", "tempered", "probs"],
)
def test_a_masked_action_has_no_probability(distribution):
    distribution, other = distribution(), Categorical([0, 1, 2, 3])
    assert distribution.mode() == 1
    assert_allclose(distribution.prob([0, 1, 2, 3]), PROBS, rtol=1e-6)
    assert_allclose(distribution.summary()["probabilities"], PROBS, rtol=1e-6)
    assert_allclose(distribution.entropy(), stats.entropy(PROBS), rtol=1e-6)
    assert_allclose(distribution.kl(other), stats.entropy(PROBS, special.softmax([0, 1, 2, 3])), rtol=1e-6)
    assert other.kl(distribution) == np.inf
    assert_array_equal(distribution.likelihood_ratio([0, 1, 2, 3], distribution), MASK)
    assert_array_equal(distribution.prob([-1, 4]), 0)


def test_a_masked_action_is_never_sampled():
    distribution = Categorical(LOGITS, np.tile(MASK, (10_000, 1)))
    assert set(distribution.sample(0, temperature=1e6).numpy()) == {1, 2}
    assert stats.binomtest(np.sum(distribution.sample(0) == 1), 10_000, PROBS[1]).pvalue > 1e-4
    assert Categorical([0, -1e30], [False, True]).sample(0) == 1


@pytest.mark.parametrize("temperature", [1e-4, 0.3, 5.0])
def test_soft_value_and_its_gradient(temperature):
    logits = tf.Variable(np.float32(LOGITS))
    with tf.GradientTape() as tape:
        value = Categorical(logits, MASK).soft_value(temperature)
    scaled = np.where(MASK, LOGITS / temperature, -np.inf)
    assert_allclose(value, temperature * special.logsumexp(scaled), rtol=1e-6)
    assert_allclose(tape.gradient(value, logits), special.softmax(scaled), atol=1e-6)
    assert Categorical(LOGITS, MASK).soft_value(0) == 0.5


@pytest.mark.parametrize("jit_compile", [False, True])
def test_masked_actions_and_empty_rows_have_no_gradient(jit_compile):
    mask = np.array([MASK, [False] * 4])

    @tf.function(jit_compile=jit_compile, autograph=False)
    def everything(logits, temperature):
        distribution, old = Categorical(logits, mask).tempered(temperature), Categorical(-LOGITS, mask)
        values = [
            distribution.log_prob(1),
            distribution.entropy(),
            distribution.kl(old),
            old.kl(distribution),
            distribution.soft_value(temperature),
        ]
        first = tf.gradients([*values, distribution.likelihood_ratio(1, old)], [logits, temperature])
        return tf.stack(values), first, tf.gradients(first[0] ** 2, logits)[0], distribution.sample(0)

    values, first, second, sample = everything(np.float32([LOGITS, LOGITS]), np.float32(0.5))
    assert all(np.isfinite(each).all() for each in (values, *first, second))
    for zeros in (values[:, 1], first[0][~mask], second[~mask], sample[1]):
        assert_array_equal(zeros, 0)


def test_a_zero_probability_has_a_finite_gradient():
    probs = tf.Variable(np.float32(PROBS))
    with tf.GradientTape() as tape:
        entropy = Categorical.from_probs(probs).entropy()
    assert np.isfinite(tape.gradient(entropy, probs)).all()


@pytest.mark.parametrize("make", [Categorical, Bernoulli])
def test_a_nan_logit_is_not_hidden(make):
    assert np.isnan(make([np.nan, 0.0]).log_prob(1)).any()
    assert np.isnan(make([np.nan, 0.0]).entropy()).any()


def test_temperature_divides_a_bernoulli_logit():
    cold = Bernoulli(special.logit(0.6)).tempered(0.03)
    assert_allclose(cold.prob(False), 1 / (1 + 1.5 ** (1 / 0.03)), rtol=1e-4)
    assert_array_equal(Bernoulli([-np.inf, np.inf]).entropy(), 0)
