"""What holds for every distribution, checked against SciPy's laws and quadrature."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

from rlrun.distributions import Bernoulli, Beta, Categorical, ClippedGaussian, Gaussian, SquashedGaussian
from rlrun.errors import InputError

LOW, HIGH = -0.5, 2.0
compiled = partial(tf.function, jit_compile=True, autograph=False)


@dataclass
class Law:
    """A reference law: atoms, and a density on an interval."""

    atoms: dict
    log_density: object = None
    cdf: object = None
    interval: tuple = ()

    def log_prob(self, x):
        return np.log(self.atoms[x]) if x in self.atoms else self.log_density(x)

    def expect(self, function):
        total = sum(mass * function(x) for x, mass in self.atoms.items())
        if self.interval:
            weighted = lambda x: np.exp(self.log_density(x)) * function(x)  # noqa: E731
            total += integrate.quad(weighted, *self.interval, epsabs=1e-7)[0]
        return total


def categorical(logits, temperature):
    return Law(dict(enumerate(special.softmax(np.divide(logits, temperature)))))


def bernoulli(logit, temperature):
    return Law({False: special.expit(-logit / temperature), True: special.expit(logit / temperature)})


def gaussian(mean, log_std, temperature):
    law = stats.norm(mean, np.exp(log_std) * temperature)
    return Law({}, law.logpdf, law.cdf, law.interval(1 - 1e-12))


def clipped(mean, log_std, temperature, low=LOW, high=HIGH):
    law = stats.norm(mean, np.exp(log_std) * temperature)
    atoms = {x: mass for x, mass in ((low, law.cdf(low)), (high, law.sf(high))) if np.isfinite(x)}
    return Law(atoms, law.logpdf, law.cdf, np.clip(law.interval(1 - 1e-12), low, high).tolist())


def squashed(mean, log_std, temperature):
    law, middle, half = stats.norm(mean, np.exp(log_std) * temperature), (LOW + HIGH) / 2, (HIGH - LOW) / 2

    def log_density(x):
        unit = (x - middle) / half
        return law.logpdf(np.arctanh(unit)) - np.log(half * (1 - unit**2))

    return Law({}, log_density, lambda x: law.cdf(np.arctanh((x - middle) / half)), (LOW, HIGH))


def beta(alpha, beta, temperature):
    law = stats.beta(alpha / temperature, beta / temperature, LOW, HIGH - LOW)
    return Law({}, law.logpdf, law.cdf, (LOW, HIGH))


@dataclass
class Case:
    make: object
    law: object
    parameters: tuple
    others: tuple
    extremes: tuple
    points: list
    mode: object
    dtype: tf.DType = tf.float32

    def tiled(self, *shape):
        return [np.broadcast_to(np.float32(each), shape + np.shape(each)).copy() for each in self.parameters]


def gaussian_case(make, law, points, mode, **bounds):
    extremes = [each.ravel() for each in np.meshgrid([-1e3, -30, LOW, 0, 12, 1e3], [-12, -3, 0, 6])]
    return Case(partial(make, **bounds), law, (0.4, -0.1), (-0.3, 0.3), extremes, points, mode)


def clipped_case(low, high):
    points = [x for x in (low, 0.1, 1.9, high) if np.isfinite(x)]
    law = partial(clipped, low=low, high=high)
    return gaussian_case(ClippedGaussian, law, points, 0.4, low=low, high=high)


CASES = {
    "categorical": Case(
        Categorical,
        categorical,
        parameters=([0.2, 1.0, -1.0],),
        others=([1.0, 0.0, 0.5],),
        extremes=([[1e4, 0, -1e4], [90, 90, -90], [0, 0, 0]],),
        points=[0, 1, 2],
        mode=1,
        dtype=tf.int32,
    ),
    "bernoulli": Case(Bernoulli, bernoulli, (0.7,), (-1.0,), ([-1e4, -90, 0, 1e4],), [False, True], True, tf.bool),
    "gaussian": gaussian_case(Gaussian, gaussian, [-4.0, 0.1, 3.0], 0.4),
    "squashed": gaussian_case(
        SquashedGaussian, squashed, [-0.49, 0.1, 1.99], 0.75 + 1.25 * np.tanh(0.4), low=LOW, high=HIGH
    ),
    "clipped": clipped_case(LOW, HIGH),
    "clipped below": clipped_case(LOW, np.inf),
    "clipped above": clipped_case(-np.inf, HIGH),
    "clipped nowhere": clipped_case(-np.inf, np.inf),
    "beta": Case(
        partial(Beta, low=LOW, high=HIGH),
        beta,
        parameters=(1.0, 2.5),
        others=(3.0, 1.5),
        extremes=([1, 1, 1e6, 1e6], [1, 1e6, 1, 1e6]),
        points=[-0.49, 0.1, 1.99],
        mode=LOW + (HIGH - LOW) / 3.5,
    ),
}
each_class = pytest.mark.parametrize(
    "case", [pytest.param(case, id=name) for name, case in CASES.items() if " " not in name]
)
each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
each_temperature = pytest.mark.parametrize("temperature", [1, 0.5])


def uniforms_for(distribution):
    shape = [*distribution.shape, distribution.noise_size]
    return np.random.default_rng(0).uniform(1e-6, 1 - 1e-6, shape).astype(np.float32)


@each_case
@each_temperature
def test_samples_follow_the_law(case, temperature):
    count, law = 40_000, case.law(*case.parameters, temperature)
    samples = case.make(*case.tiled(count)).sample(0, temperature)
    assert samples.dtype == case.dtype
    samples = samples.numpy()
    for x, mass in law.atoms.items():
        assert stats.binomtest(np.sum(samples == x), count, mass).pvalue > 1e-4
    rest = samples[~np.isin(samples, list(law.atoms))]
    if law.interval:
        start, end = law.cdf(np.add(law.interval, [1e-12, -1e-12]))
        assert stats.kstest(law.cdf(rest), stats.uniform(start, end - start).cdf).pvalue > 1e-4
    else:
        assert rest.size == 0


@each_case
@each_temperature
def test_log_prob_entropy_and_kl(case, temperature):
    law, other_law = case.law(*case.parameters, temperature), case.law(*case.others, 1)
    distribution, other = case.make(*case.parameters).tempered(temperature), case.make(*case.others)
    log_probs, other_log_probs = (np.array([*map(each.log_prob, case.points)]) for each in (law, other_law))
    close = partial(assert_allclose, rtol=1e-4, atol=1e-5)
    close(distribution.log_prob(case.points), log_probs)
    close(distribution.prob(np.float64(case.points)), np.exp(log_probs))
    close(distribution.likelihood_ratio(case.points, other), np.exp(log_probs - other_log_probs))
    close(distribution.entropy(), -law.expect(law.log_prob))
    close(distribution.kl(other), law.expect(lambda x: law.log_prob(x) - other_law.log_prob(x)))
    assert distribution.kl(distribution) == 0


@each_class
def test_temperature_zero_is_the_mode(case):
    assert_allclose(case.make(*case.parameters).mode(), case.mode, rtol=1e-6)
    for distribution in (case.make(*case.tiled(50)), case.make(*case.extremes)):
        for sample in (
            distribution.sample(1, 0),
            distribution.sample(1, tf.constant(0.0)),
            distribution.draw(True, 1),
            distribution.draw(tf.constant(True), 1),
        ):
            assert_array_equal(sample, distribution.mode())
        for flag in (False, tf.constant(False)):
            assert_array_equal(distribution.draw(flag, 1), distribution.sample(1))


@each_class
def test_each_element_can_have_its_own_temperature(case):
    distribution, cold = case.make(*case.tiled(40)), np.arange(40) % 2 == 0
    assert_array_equal(distribution.draw(cold, 0), np.where(cold, distribution.mode(), distribution.sample(0)))


@each_class
def test_leading_axes_and_broadcasting(case):
    single, other = case.make(*case.parameters), case.make(*case.others)
    for index, tiled in enumerate(case.tiled(4, 3, 2)):
        parameters = list(case.parameters)
        parameters[index] = tiled.astype(np.float64)
        many = case.make(*parameters)
        assert many.sample(0).shape == many.shape == (4, 3, 2)
        assert all(tf.is_tensor(each) for each in many.summary().values())
        for method in (
            lambda each: each.mode(),
            lambda each: each.entropy(),
            lambda each: each.kl(other),
            lambda each: each.log_prob(case.points[0]),
        ):
            assert_allclose(method(many), np.full((4, 3, 2), method(single)), rtol=1e-5, strict=True)


def test_a_seed_decides_the_sample():
    sample = Gaussian(np.zeros(4), 0).sample
    for seed in (np.int64(7), np.array(7), tf.constant(7), tf.constant(7, tf.uint64)):
        assert_array_equal(sample(seed), sample(7))
    for seed in ([1, 2], np.array([1, 2]), tf.constant([1, 2]), (tf.constant(1), 2)):
        assert_array_equal(sample(seed), sample((1, 2)))
    assert_array_equal(compiled(sample)(tf.constant([1, 2])).shape, [4])
    assert len({float(sample(seed)[0]) for seed in (1, 2, (1, 2), (2, 1), (1, 3))}) == 5


@each_case
def test_values_and_gradients_are_finite_at_extremes(case):
    parameters = [tf.Variable(np.float32(each)) for each in case.extremes]
    points = case.points + ([LOW, HIGH, LOW - 1, HIGH + 1] if case.dtype == tf.float32 else [])
    with tf.GradientTape() as tape:
        distribution, other = case.make(*parameters), case.make(*case.others)
        values = [
            distribution.log_prob(np.array(points)[:, None]),
            distribution.log_prob(distribution.sample(0)),
            distribution.entropy(),
            distribution.kl(other),
            other.kl(distribution),
        ]
    for each in values + tape.gradient(values, parameters):
        assert np.isfinite(each).all()


@each_class
def test_compiled_kl_has_the_fisher_information_as_its_curvature(case):
    # Row 0 is ordinary, and the others are extreme.
    parameters = [
        tf.constant(np.concatenate([[ordinary], extreme]), tf.float32)
        for ordinary, extreme in zip(case.parameters, case.extremes, strict=True)
    ]
    direction = [np.random.default_rng(0).normal(size=np.shape(each)) + 1 for each in case.parameters]

    @compiled
    def learn(parameters):
        old, new = case.make(*map(tf.stop_gradient, parameters)), case.make(*parameters)

        def slope(values):
            return sum(g * np.float32(d) for g, d in zip(tf.gradients(values, parameters), direction, strict=True))

        curvatures = [slope(slope(kl)) for kl in (old.kl(new), new.kl(old))]
        return curvatures, slope(new.log_prob(case.points[0]) + new.entropy())

    def law_at(step):
        return case.law(*(each + step * d for each, d in zip(case.parameters, direction, strict=True)), 1)

    before, after = law_at(-1e-4), law_at(1e-4)
    fisher = law_at(0).expect(lambda x: ((after.log_prob(x) - before.log_prob(x)) / 2e-4) ** 2)
    curvatures, slopes = learn(parameters)
    assert np.isfinite(slopes).all()
    for curvature in curvatures:
        assert np.isfinite(curvature).all()
        assert_allclose(np.sum(curvature[0]), fisher, rtol=1e-3)


@pytest.mark.parametrize("shape", [(), (2, 3)])
@each_class
def test_xla_and_litert_act_as_tensorflow_does(case, shape):
    parameters = case.tiled(30, *shape)
    inputs = [uniforms_for(case.make(*parameters)), *parameters]
    if case.make is Categorical:
        inputs.append(np.random.default_rng(1).random(parameters[0].shape) < 0.6)

    def act(temperature, uniforms, *parameters):
        distribution = case.make(*parameters)
        sample = partial(distribution.sample_from, uniforms)
        return {"mode": distribution.mode(), "sample": sample(), "tempered": sample(temperature)}

    signature = [tf.TensorSpec([], name="temperature")] + [
        tf.TensorSpec([None, *each.shape[1:]], each.dtype, f"input{index}") for index, each in enumerate(inputs)
    ]
    function = tf.function(act, autograph=False).get_concrete_function(*signature)
    assert not {"Shape", "Erfc", "Lgamma", "Softplus"} & {op.type for op in function.graph.get_operations()}
    model = tf.lite.TFLiteConverter.from_concrete_functions([function], tf.Module()).convert()
    litert, xla = Interpreter(model_content=model).get_signature_runner(), compiled(act)
    for temperature in (0.5, 0.0):
        arguments = [np.array(temperature, np.float32), *inputs]
        named = {spec.name: each for spec, each in zip(signature, arguments, strict=True)}
        for actions in (litert(**named), xla(*arguments)):
            for name, expected in act(*arguments).items():
                assert_allclose(actions[name], expected, atol=1e-5, strict=True)
            if temperature == 0:
                assert_array_equal(actions["tempered"], actions["mode"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SquashedGaussian(0, 0, 0, np.inf), "finite bounds"),
        (lambda: Beta(1, 1, [0, -np.inf], 1), "finite bounds"),
        (lambda: ClippedGaussian(0, 0, 1, 0), "no number lies between"),
        (lambda: Beta(0.5, 1, 0, 1), "alpha of at least 1"),
        (lambda: Beta(1, 1, 0, 1).sample(0, 2), "at most 1"),
        (lambda: Beta(1, 1, 0, 1).kl(Beta(1, 1, 0, 2)), "same bounds"),
        (lambda: Categorical(1.0), "last axis"),
        (lambda: Gaussian(0, 0).kl(Bernoulli(0)), "two of a kind"),
        (lambda: Gaussian(0, 0).sample(0, -1), "0 or more"),
        (lambda: Gaussian(0, 0).tempered(0), "positive"),
        (lambda: Gaussian(0, 0).sample([1, 2, 3]), "pair"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
