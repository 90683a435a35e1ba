"""With `network: []` and no normalisation, each head is an affine map of the observation that NumPy can repeat."""

import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from policy.building import Built
from scipy import special, stats

from rlrun.errors import InputError
from rlrun.training.acting import to_environment

BARE = {"network": [], "normalize": {"observations": False}}
UNEVEN = spaces.MultiDiscrete([2, 4, 3])
FLOAT_HEADS = ["gaussian", "squashed_gaussian", "clipped_gaussian", "beta"]


def box(low, high):
    return spaces.Box(np.float32(low), np.float32(high))


def outputs(built, seen):
    carry = tf.zeros([len(seen["observation"]), 0])
    return built.agent.model.step(built.weights(), tf.nest.map_structure(tf.constant, seen), carry)[0]


def affine(built, name, inputs):
    weights = built.weights()
    return np.float64(inputs) @ weights[f"{name}/kernel"].numpy() + weights[f"{name}/bias"].numpy()


def draw(built, seen, deterministic=False):
    samples = outputs(built, seen).law(built.now).sample(built.noise(len(seen["observation"])), deterministic)
    return {name: each.numpy() for name, each in samples.items()}


def by_element(built, name, seen):
    """For each element of UNEVEN, the head's values of the choices that it has, and their mask."""
    values = affine(built, name, seen["observation"]).reshape(-1, 3, 4)
    masks = np.split(seen.get("mask/action", np.ones((len(values), 9), bool)), [2, 6], axis=1)
    return [(values[:, element, : mask.shape[1]], mask) for element, mask in enumerate(masks)]


@pytest.mark.parametrize("masked", [False, True])
def test_uneven_choices_follow_the_softmax_over_what_is_allowed(masked):
    built = Built(BARE | {"temperature": 0.7}, actions=UNEVEN, masked=masked).scramble()
    seen = built.observations(6)
    elements = by_element(built, "policy/head/action", seen)
    laws = [special.softmax(np.where(mask, values / 0.7, -np.inf), axis=1) for values, mask in elements]
    law, sample = outputs(built, seen).law(built.now), draw(built, seen)
    log_probs = sum(np.log(each[np.arange(6), sample["action"][:, index]]) for index, each in enumerate(laws))
    np.testing.assert_allclose(law.log_prob(sample), log_probs, atol=1e-5)
    np.testing.assert_allclose(law.entropies()["action"], sum(stats.entropy(each, axis=1) for each in laws), atol=1e-5)
    assert draw(built, seen, True)["action"].T.tolist() == [each.argmax(axis=1).tolist() for each in laws]
    many = draw(built, {name: np.repeat(each, 4000, axis=0) for name, each in seen.items()})["action"].reshape(6, -1, 3)
    for index, expected in enumerate(laws):
        shares = (many[:, :, index, None] == np.arange(expected.shape[1])).mean(axis=1)
        assert ((shares == 0) == (expected == 0)).all()
        np.testing.assert_allclose(shares, expected, atol=0.035)


def test_a_bool_with_one_allowed_value_is_certain_and_has_finite_gradients():
    built = Built(BARE | {"temperature": 3.0}, actions=spaces.MultiBinary(3), masked=True).scramble()
    seen = built.observations(200) | {"mask/action": np.tile([True, False, False, True, True, True], (200, 1))}
    sample, vector = draw(built, seen), built.agent.state.groups[0].vector
    assert [set(each) for each in sample["action"].T] == [{False}, {True}, {False, True}]
    free = stats.bernoulli(special.expit(affine(built, "policy/head/action", seen["observation"])[:, 2] / 3))
    with tf.GradientTape() as tape:
        tape.watch(vector)
        law = outputs(built, seen).law(built.now)
        measures = [law.log_prob(sample), law.entropies()["action"], law.kls(law)["action"]]
    np.testing.assert_allclose(measures, [free.logpmf(sample["action"][:, 2]), free.entropy(), [0] * 200], atol=1e-5)
    assert np.isfinite(tape.gradient(measures, vector)).all()


def reach(built):
    """What the environment gets from a new policy, after checking that learning from it is finite."""
    seen, vector = built.observations(5000), built.agent.state.groups[0].vector
    sample, old = draw(built, seen), outputs(built, seen).law(built.now)
    with tf.GradientTape() as tape:
        tape.watch(vector)
        law = outputs(built, seen).law(built.now)
        measures = [law.log_prob(sample), law.entropies()["action"], old.kls(law)["action"]]
    assert np.isfinite(measures).all() and np.isfinite(tape.gradient(measures, vector)).all()
    return to_environment(built.layout.actions[0], sample["action"]).numpy()


@pytest.mark.parametrize("head", FLOAT_HEADS)
def test_each_element_reaches_the_whole_of_its_own_range(head):
    space = box([0, -300, 5, 1e-3], [1, -100, 5, 2e-3])
    actions = reach(Built(BARE | {"distribution": head}, actions=space))
    slack = 0.05 * (space.high - space.low)
    assert (space.low <= actions.min(0)).all() and (actions.min(0) <= space.low + slack).all()
    assert (space.high >= actions.max(0)).all() and (actions.max(0) >= space.high - slack).all()
    assert (abs(actions.mean(0, dtype=float) - (space.low + space.high) / 2) <= slack).all()


@pytest.mark.parametrize("head", ["gaussian", "clipped_gaussian"])
@pytest.mark.parametrize("endless", [np.inf, np.finfo(np.float32).max])
def test_with_one_bound_a_policy_starts_inside_it(head, endless):
    actions = reach(Built(BARE | {"distribution": head}, actions=box([10, -endless, -endless], [endless, -5, endless])))
    assert (actions[:, 0].min(), actions[:, 1].max()) == (10, -5)
    assert np.median(actions, axis=0) == pytest.approx([11, -6, 0], abs=0.1)


@pytest.mark.parametrize("head", ["squashed_gaussian", "beta"])
def test_a_head_that_needs_bounds_says_so(head):
    with pytest.raises(InputError, match=r"needs finite bounds.*clipped_gaussian take any"):
        Built({"distribution": head}, actions=box([0], [np.inf]))


@pytest.mark.parametrize("head", FLOAT_HEADS)
def test_an_element_of_zero_width_adds_nothing(head):
    built = Built(BARE | {"distribution": head}, actions=box([2], [2])).scramble()
    seen = built.observations(4)
    law, other = outputs(built, seen).law(built.now), outputs(built.scramble(), seen).law(built.now)
    assert not np.any([law.log_prob(draw(built, seen)), law.entropies()["action"], law.kls(other)["action"]])


@pytest.mark.parametrize("predict", [False, True])
def test_measures_add_up_over_elements_and_names(predict):
    actions = spaces.Dict(
        move=box([[0, 0], [0, 0]], [[4, 4], [4, 4]]), aim=box([1, 1], [3, 5]), fire=spaces.MultiBinary(2)
    )
    settings = {"distribution": {"aim": "beta"}, "temperature": 0.5, "deviation": 0.3, "predict_deviation": predict}
    built = Built(BARE | settings, actions=actions).scramble()
    seen = built.observations(5)
    move, aim, fire = (affine(built, f"policy/head/{name}", seen["observation"]) for name in ("move", "aim", "fire"))
    log_std = move[:, 4:] if predict else built.weights()["policy/head/move/log_std"].numpy()
    alpha, beta = np.split((1 + special.softplus(aim)) / 0.5, 2, axis=1)
    expected = {
        "move": stats.norm(2 + 2 * move[:, :4], 2 * 0.3 * 0.5 * np.exp(log_std)),
        "aim": stats.beta(alpha, beta, 1, [2, 4]),
        "fire": stats.bernoulli(special.expit(fire / 0.5)),
    }
    law, sample = outputs(built, seen).law(built.now), draw(built, seen)
    assert sample["move"].shape == (5, 2, 2)
    log_probs = [
        (each.logpmf if name == "fire" else each.logpdf)(sample[name].reshape(5, -1)).sum(axis=1)
        for name, each in expected.items()
    ]
    np.testing.assert_allclose(law.log_prob(sample), sum(log_probs), atol=1e-4)
    for name, entropy in law.entropies().items():
        np.testing.assert_allclose(entropy, expected[name].entropy().sum(axis=1), atol=1e-4)
    greedy = draw(built, seen, True)
    for name in ("move", "aim"):
        np.testing.assert_allclose(greedy[name].reshape(5, -1), expected[name].mean(), atol=1e-5)


@pytest.mark.parametrize("learned", ["global", "predicted"])
def test_a_learned_temperature_scales_the_policy_and_its_soft_value(learned):
    built = Built(BARE | {"learned_temperature": learned, "state_value": True}, actions=UNEVEN, masked=True)
    seen, name = built.observations(6), "policy/head/action"
    assert float(outputs(built, seen).temperatures(built.now)["temperature"]) == pytest.approx(1, abs=0.01)
    built.scramble()
    raw = (
        built.weights()[f"{name}/temperature"].numpy()
        if learned == "global"
        else affine(built, f"{name}/temperature", seen["observation"])
    )
    temperatures, entropies, soft_values = (special.softplus(raw) + 0.2) / (np.log(2) + 0.2), [], []
    for (advantages, mask), tau in zip(by_element(built, name, seen), temperatures.T, strict=True):
        values = affine(built, f"{name}/state", seen["observation"]) + advantages - advantages.mean(1, keepdims=True)
        logits = np.where(mask, values / tau[:, None], -np.inf)
        entropies.append(stats.entropy(special.softmax(logits, axis=1), axis=1))
        soft_values.append(tau * special.logsumexp(logits, axis=1))
    found = outputs(built, seen)
    np.testing.assert_allclose(found.law(built.now).entropies()["action"], sum(entropies), atol=1e-5)
    np.testing.assert_allclose(found.values(), np.mean(soft_values, axis=0), atol=1e-5)


def test_dueling_centres_only_the_advantages_of_choices_that_exist():
    built = Built(BARE | {"type": "dqn", "dueling": True}, actions=UNEVEN).scramble()
    seen = built.observations(4)
    (values,) = built.agent.values(built.weights(), tf.constant(seen["observation"])).values()
    state = affine(built, "q/head/action/state", seen["observation"])
    for element, (advantages, _) in enumerate(by_element(built, "q/head/action", seen)):
        expected = state + advantages - advantages.mean(axis=1, keepdims=True)
        np.testing.assert_allclose(values[:, element, : expected.shape[1]], expected, atol=1e-5)


def test_an_action_with_an_embedding_reads_it_and_the_others_do_not():
    actions = spaces.Dict(own=spaces.MultiBinary(2), plain=spaces.MultiBinary(2))
    built = Built(BARE | {"embeddings": {"own": [5]}}, actions=actions).scramble()
    seen = built.observations(4)
    inputs = {
        "plain": seen["observation"],
        "own": np.tanh(affine(built, "policy/embedding/own/0", seen["observation"])),
    }
    for part, law in outputs(built, seen).law(built.now).distributions.items():
        np.testing.assert_allclose(law.logits, affine(built, f"policy/head/{part.name}", inputs[part.name]), atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"embeddings": {"stear": [4]}}, "did you mean 'steer'"),
        ({"distribution": {"stear": "beta"}}, "did you mean 'steer'"),
        ({"state_value": True}, "categorical heads"),
        ({"temperature": {"from": 1, "to": 0}}, "above 0"),
        ({"temperature": 2.0, "distribution": "beta"}, "at most 1"),
    ],
)
def test_settings_that_do_not_fit_the_actions_are_refused(settings, words):
    with pytest.raises(InputError, match=words):
        Built(settings, actions=spaces.Dict(steer=box([0], [1])))
