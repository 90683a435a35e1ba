"""Every step and modifier, through `Optimizer`, on the least squares of a linear Gaussian policy."""

from itertools import product

import keras
import numpy as np
import pytest
import tensorflow as tf

from rlrun.errors import SettingError
from rlrun.optimizers.gradient import KERAS, RATE_FACTORS
from rlrun.optimizers.modifiers import NAMES
from rlrun.optimizers.optimizer import Optimizer, OptimizerSettings
from rlrun.spec.settings import Settings, validate
from rlrun.state import State

RANDOM = np.random.default_rng(0)
INPUTS = RANDOM.normal(size=(32, 3)).astype(np.float32)
BATCH = (INPUTS, INPUTS @ RANDOM.normal(size=(3, 2)).astype(np.float32) + 1)
FIRST = {"kernel": RANDOM.normal(size=(3, 2)).astype(np.float32), "bias": np.float32([0.1, -0.2])}
STEPS = {
    "adam": {"type": "adam"},
    "lamb": {"type": "lamb"},
    "natural_gradient": {"type": "natural_gradient"},
    "evolutionary": {"type": "evolutionary", "deviation": 0.1},
}


class Section(Settings):
    optimizer: OptimizerSettings


def settings_of(given):
    return validate(Section, {"optimizer": given}, "agent").optimizer


def means(weights, inputs):
    return inputs @ weights["kernel"] + weights["bias"]


def loss(weights, batch):
    value = tf.reduce_mean(tf.square(means(weights, batch[0]) - batch[1]))
    return value, {"error": value}


def divergence(old, batch):
    return lambda new: tf.reduce_mean(tf.reduce_sum(tf.square(means(new, batch[0]) - means(old, batch[0])), 1)) / 2


class Fit:
    def __init__(self, given, summaries=(), rate=0.05):
        self.state, self.settings, self.rate = State(), settings_of(given), rate
        self.parameters = self.state.parameters("line")
        for name, value in FIRST.items():
            self.parameters.add_weight(name, value)
        self.optimizer = Optimizer(self.parameters, self.settings, summaries, has_kl=True)
        self.state.reset(0)
        self.update = tf.function(self.trace, autograph=False)

    def trace(self, seed):
        batch, rate = tf.nest.map_structure(tf.constant, BATCH), tf.constant(self.rate)
        return self.optimizer.minimize(loss, batch, self.settings, rate, seed, divergence)

    def weights(self):
        return {name: value.numpy() for name, value in self.state.weights().items()}

    def loss(self):
        return float(loss(self.weights(), BATCH)[0])


@pytest.mark.parametrize(
    ("step", "modifiers"), list(product(STEPS, [[], *([name] for name in NAMES), NAMES[::-1]])), ids=str
)
def test_every_step_with_every_modifier_lowers_the_loss_and_reports_the_change_made(step, modifiers):
    fit = Fit(STEPS[step] | {"modifiers": modifiers}, ["loss", "update-norm", "updates"])
    # The stack of all modifiers shows that each compiles around each step.
    update = tf.function(fit.trace, jit_compile=len(modifiers) != 1, autograph=False)
    first = fit.loss()
    for seed in range(12):
        before, error = fit.weights(), fit.loss()
        metrics = update(tf.constant(seed))
        changes = {name: value - before[name] for name, value in fit.weights().items()}
        expected = {"loss": error, "error": error, "update_norm": np.sqrt(sum((c**2).sum() for c in changes.values()))}
        for name, change in changes.items():
            expected |= {f"update_mean/{name}": change.mean(), f"update_variance/{name}": change.var()}
        assert {name: float(value) for name, value in metrics.items()} == pytest.approx(expected, rel=1e-4, abs=1e-7)
    assert fit.loss() < 0.9 * first


def test_a_change_that_rounding_swallows_is_reported_as_none():
    fit = Fit({"type": "natural_gradient", "radius": 1e-24}, ["update-norm"])
    assert fit.update(0)["update_norm"] == 0


def test_summaries_that_are_off_are_not_computed():
    assert list(Fit("sgd").update(0)) == ["error"]


@pytest.mark.parametrize("name", KERAS)
def test_every_keras_optimizer_agrees_with_keras_on_separate_variables(name):
    rate = 1e-3 * RATE_FACTORS.get(name, 1)
    fit, own = Fit(name, rate=rate), KERAS[name](learning_rate=rate)
    variables = {key: keras.Variable(value) for key, value in FIRST.items()}
    update = tf.function(fit.trace, jit_compile=True, autograph=False)
    for _ in range(4):
        with tf.GradientTape() as tape:
            value, _ = loss({key: each.value for key, each in variables.items()}, (tf.constant(INPUTS), BATCH[1]))
        own.apply(tape.gradient(value, [each.value for each in variables.values()]), list(variables.values()))
        update(0)
    for key, value in fit.weights().items():
        assert (value != FIRST[key]).all()
        np.testing.assert_allclose(value - FIRST[key], variables[key].numpy() - FIRST[key], rtol=2e-3, atol=1e-6)


def test_a_reset_forgets_the_moments():
    fit, results = Fit({"type": "adam", "beta_1": 0.5}), []
    for _ in range(2):
        fit.state.reset(0)
        for seed in range(3):
            fit.update(seed)
        results.append(fit.parameters.vector.numpy().tolist())
    assert results[0] == results[1]


@pytest.mark.parametrize("limit", [0.5, 100.0])
def test_clip_norm_caps_the_whole_gradient(limit):
    fit = Fit({"type": "sgd", "clip_norm": limit}, rate=1.0)
    errors = (means(FIRST, INPUTS) - BATCH[1]) / len(INPUTS)
    gradient = np.concatenate([(INPUTS.T @ errors).ravel(), errors.sum(0)])
    before = fit.parameters.vector.numpy()
    fit.update(0)
    expected = before - gradient * min(1, limit / np.linalg.norm(gradient))
    np.testing.assert_allclose(fit.parameters.vector, expected, atol=1e-5)


def test_modifiers_are_listed_innermost_first():
    def norm(*modifiers):
        return float(Fit({"type": "sgd", "modifiers": list(modifiers)}, ["update-norm"]).update(0)["update_norm"])

    clip, repeat = {"clip_update": {"norm": 1e-3}}, {"repeat": {"count": 3}}
    assert norm(clip, repeat) == pytest.approx(3e-3, rel=1e-2)
    assert norm(repeat, clip) == pytest.approx(1e-3, rel=1e-2)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("adamm", "did you mean 'adam'"),
        ({"type": "adam", "beta1": 0.5}, "did you mean 'beta_1'"),
        ({"type": "adam", "learning_rate": 0.5}, "agent.learning_rate"),
        ({"type": "adam", "beta_1": "half"}, "should be a number"),
        ({"type": "evolutionary", "sample": 3}, "did you mean 'samples'"),
        ({"type": "evolutionary", "samples": 0}, "agent.optimizer.samples"),
        ({"type": "natural_gradient", "radius": -1}, "agent.optimizer.radius"),
        ({"modifiers": ["linesearch"]}, "did you mean 'line_search'"),
        ({"modifiers": [{"repeat": 3}]}, "should be a mapping"),
        ({"modifiers": [{"subsample": {"fraction": 1.5}}]}, "agent.optimizer.modifiers.0.fraction"),
    ],
)
def test_bad_settings_are_named(given, words):
    with pytest.raises(SettingError, match=words):
        settings_of(given)


@pytest.mark.parametrize("given", ["natural_gradient", {"modifiers": [{"line_search": {"radius": 0.1}}]}])
def test_a_radius_is_refused_without_a_kl(given):
    with pytest.raises(SettingError, match="needs the KL divergence"):
        Optimizer(State().parameters("q"), settings_of(given))
