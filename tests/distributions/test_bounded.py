"""The particulars of the distributions with bounds."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

from rlrun import noise
from rlrun.distributions import Beta, ClippedGaussian, Gaussian, SquashedGaussian

each_bounded = pytest.mark.parametrize("make", [SquashedGaussian, ClippedGaussian, Beta])


@each_bounded
def test_bounds_differ_by_element_and_zero_width_adds_nothing(make):
    low, high = [0.1, 3.0, -7.0], [0.7, 3.0, 2.0]
    parameters = [tf.Variable([1.5] * 3), tf.Variable([1.2] * 3)]
    with tf.GradientTape() as tape:
        distribution = make(*parameters, low, high)
        values = (
            distribution.log_prob([0.3, 3, 1]),
            distribution.entropy(),
            distribution.kl(make(2, 1, low, high)),
        )
    for index, x in ((0, 0.3), (2, 1.0)):
        alone, other = make(1.5, 1.2, low[index], high[index]), make(2, 1, low[index], high[index])
        assert_allclose(np.array(values)[:, index], [alone.log_prob(x), alone.entropy(), alone.kl(other)], 1e-5)
    assert_array_equal(np.array(values)[:, 1], 0)
    gradients = np.array(tape.gradient(values, parameters))
    assert np.isfinite(gradients).all()
    assert_array_equal(gradients[:, 1], 0)
    assert distribution.sample(0)[1] == distribution.mode()[1] == 3


@each_bounded
def test_samples_reach_the_bounds_and_never_leave_them(make):
    low, high = np.sort(np.random.default_rng(0).normal(size=(2, 200)).astype(np.float32), axis=0)
    parameters = ([[1], [1e12]], [[1e12], [1]]) if make is Beta else ([[-50], [50]], 0)
    distribution = make(*parameters, low, high)
    samples = distribution.sample(0).numpy()
    assert np.all((low <= samples) & (samples <= high))
    assert_allclose(samples, [low, high], atol=1e-6)
    assert np.isfinite(distribution.log_prob(samples)).all()


@pytest.mark.parametrize("bounds", [(0, 1), (-np.inf, np.inf)])
def test_bounds_alone_can_give_the_shape(bounds):
    distribution = ClippedGaussian(0, 0, *np.tile(bounds, (3, 1)).T)
    assert distribution.mode().shape == distribution.sample(0).shape == distribution.entropy().shape == (3,)


@pytest.mark.parametrize("concentrations", [(1, 1), (7, 1), (900, 1100), (2e7, 1e7)])
def test_beta_samples_and_entropy_at_any_concentration(concentrations):
    alpha, beta = concentrations
    law = stats.beta(alpha, beta)
    assert stats.kstest(Beta(np.full(20_000, alpha), beta, 0, 1).sample(0).numpy(), law.cdf).pvalue > 1e-4
    assert_allclose(Beta(alpha, beta, 0, 1).entropy(), law.entropy(), rtol=1e-5, atol=1e-6)


def test_beta_falls_back_when_every_try_fails():
    # These numbers give the most negative normal variate, which every try must reject.
    uniforms = np.repeat([2.0**-24, 0.5, 2.0**-24], Beta.noise_size // 3)
    assert_allclose(Beta(1, 1, 0, 1).sample_from(uniforms), 0.5)
    assert 0.1 < Beta(1, 2, 0, 1).sample_from(uniforms) < 1 / 3


@pytest.mark.parametrize(("mean", "log_std", "error"), [(30, 0, 1e-4), (0, -8, 1e-5), (1, 1, 1e-4), (0, 2, 0.07)])
def test_squashed_entropy_at_saturation(mean, log_std, error):
    def weighted_log_slope(z):
        return -2 * np.log(np.cosh(mean + np.exp(log_std) * z)) * stats.norm.pdf(z)

    expected = stats.norm.entropy() + log_std + integrate.quad(weighted_log_slope, -9, 9)[0]
    assert_allclose(SquashedGaussian(mean, log_std, -1, 1).entropy(), expected, atol=error)


def test_a_squashed_sample_has_an_exact_density_and_gradients():
    mean, log_std = tf.Variable([0.3, -40.0, 1.0]), tf.Variable([-0.5, 0.0, 0.0])
    uniforms, half = noise.uniform(0, [3, 2]), np.array([2.0, 2.0, 0.0])
    with tf.GradientTape(persistent=True) as tape:
        distribution = SquashedGaussian(mean, log_std, 1 - half, 1 + half)
        sample, log_prob = distribution.sample_with_log_prob(uniforms)
        unsquashed = Gaussian(mean, log_std).sample_from(uniforms)
    u, wide = np.float64(unsquashed), half > 0
    assert_array_equal(sample, distribution.sample_from(uniforms))
    expected = stats.norm.logpdf(u, mean, np.exp(log_std)) - np.log(2 / np.cosh(u) ** 2)
    assert_allclose(log_prob, wide * expected, rtol=1e-5)
    assert_allclose(tape.gradient(unsquashed, log_std), u - mean, atol=1e-5)
    assert_allclose(tape.gradient(sample, mean), half / np.cosh(u) ** 2, atol=1e-5)
    assert_allclose(tape.gradient(log_prob, mean), wide * 2 * np.tanh(u), atol=1e-5)


def test_a_clipped_value_beyond_a_bound_has_that_tail_as_its_mass():
    distribution = ClippedGaussian(30, 0, -1, 1)
    expected = stats.norm.logcdf([-31, -31, 29, 29])
    assert_allclose(distribution.log_prob([-np.inf, -1, 1, 5]), expected, rtol=1e-6, atol=1e-30)
    assert distribution.mode() == 1


def bandit_estimates(make, mean, std):
    """The mean and variance of the score-function gradient for (μ, log σ), by quadrature."""
    z = np.linspace(-8, 8, 32_001)
    action, weights = mean + std * z, stats.norm.pdf(z) / stats.norm.pdf(z).sum()
    parameters = [tf.Variable(np.full(z.shape, each, np.float32)) for each in (mean, np.log(std))]
    with tf.GradientTape() as tape:
        log_prob = make(*parameters).log_prob(action)
    estimates = -np.abs(np.clip(action, -1, 1)) * np.array(tape.gradient(log_prob, parameters))
    return estimates @ weights, estimates**2 @ weights - (estimates @ weights) ** 2


@pytest.mark.parametrize(
    ("mean", "std", "ratios"),
    [
        (0, 0.316, (1.00, 0.99)),
        (0, 1, (0.93, 0.44)),
        (1, 1, (0.73, 0.41)),
        (1.5, 1, (0.48, 0.32)),
        (0, 3.162, (0.77, 0.07)),
    ],
)
def test_clipping_keeps_the_policy_gradient_and_lowers_its_variance(mean, std, ratios):
    plain_mean, plain_variance = bandit_estimates(Gaussian, mean, std)
    clipped_mean, clipped_variance = bandit_estimates(lambda *each: ClippedGaussian(*each, -1, 1), mean, std)
    assert_allclose(clipped_mean, plain_mean, atol=3e-4)
    assert_allclose(clipped_variance / plain_variance, ratios, atol=0.006)
    if (mean, std) == (1, 1):
        assert_allclose(clipped_mean, [-0.2054, -0.0310], atol=2e-4)
