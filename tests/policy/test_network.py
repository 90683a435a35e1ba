import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from policy.building import Built
from scipy import signal

from rlrun.errors import SettingError
from rlrun.policy.network import Encoder, Network, NetworkSettings
from rlrun.segment import Segment, Window
from rlrun.spaces import Layout
from rlrun.spec.settings import validate
from rlrun.state import State

RANDOM = np.random.default_rng(0)
VECTOR = spaces.Box(-1, 1, (3,))


def floats(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def pixels(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


def make(space=VECTOR, frames=1, **given):
    """The network, its group of parameters and its weights."""
    state, settings = State(), validate(NetworkSettings, given, "agent")
    parameters = state.parameters("net")
    network = Network(
        parameters, "net", Encoder(state, Layout(space, spaces.Discrete(2), frames=frames), settings), settings
    )
    state.reset(0)
    parameters.vector.assign(0.5 * floats(*parameters.vector.shape))
    return network, parameters, {name: value.numpy() for name, value in state.weights().items()}


def embed(network, weights, seen, carry=None):
    seen = seen if isinstance(seen, dict) else {"observation": seen}
    return network(*tf.nest.map_structure(tf.constant, (weights, seen)), carry)


def affine(weights, name, inputs):
    return inputs @ weights[f"{name}/kernel"] + weights[f"{name}/bias"]


def test_widths_and_keras_layers_compute_what_they_say():
    layers = [
        4,
        {"layernormalization": {"epsilon": 0.01}},
        {"Dense": {"units": 2}},
        {"LeakyReLU": {"negative_slope": 0.5}},
    ]
    (network, _, weights), seen = make(network=layers), floats(5, 3)
    hidden = np.tanh(affine(weights, "net/0", seen))
    hidden = (hidden - hidden.mean(1, keepdims=True)) / np.sqrt(hidden.var(1, keepdims=True) + 0.01)
    hidden = affine(weights, "net/2", hidden * weights["net/1/gamma"] + weights["net/1/beta"])
    np.testing.assert_allclose(embed(network, weights, seen)[0], np.maximum(hidden, hidden / 2), atol=1e-5)


def test_l2_weighs_the_kernels_of_the_layers_that_ask():
    _, parameters, weights = make(network=[4, {"Dense": {"units": 2, "l2": 0.3}}, {"GRU": {"units": 2, "l2": 0.1}}])
    squares = {name: (value**2).sum() for name, value in weights.items()}
    expected = 0.3 * squares["net/1/kernel"] + 0.1 * (squares["net/2/kernel"] + squares["net/2/recurrent_kernel"])
    assert float(parameters.penalty(weights)) == pytest.approx(expected, rel=1e-5)


def test_branches_and_one_hot_choices_join_in_the_order_of_their_keys():
    space = spaces.Dict(
        [("c", VECTOR), ("b", spaces.MultiBinary(2)), ("a", spaces.MultiDiscrete([2, 3], start=[-1, 5]))]
    )
    network, _, weights = make(space, network=[], branches={"c": [4]})
    seen = {"c": floats(2, 3), "b": np.int8([[1, 0], [0, 1]]), "a": np.int32([[-1, 7], [0, 5]])}
    one_hot, branch = [[1, 0, 0, 0, 1], [0, 1, 1, 0, 0]], np.tanh(affine(weights, "net/branch/c/0", seen["c"]))
    found, _ = embed(network, weights, {f"observation/{key}": value for key, value in seen.items()})
    np.testing.assert_allclose(found, np.hstack([one_hot, seen["b"], branch]), atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "frames", "channels", "order"),
    [
        ((6, 7), 1, "auto", "hw->hw"),
        ((6, 7, 3), 1, "auto", "hwc->hwc"),
        ((3, 6, 7), 1, "auto", "chw->hwc"),
        ((6, 6, 9), 1, "auto", "hwc->hwc"),
        ((9, 6, 6), 1, "auto", "chw->hwc"),
        ((5, 6, 7), 1, "first", "chw->hwc"),
        ((5, 6, 7), 1, "last", "hwc->hwc"),
        ((6, 6, 7), 6, "auto", "fhw->hwf"),
        ((2, 6, 7, 3), 2, "auto", "fhwc->hwfc"),
        ((2, 3, 6, 7), 2, "auto", "fchw->hwfc"),
    ],
)
def test_images_reach_a_convolution_channels_last_and_scaled(shape, frames, channels, order):
    layers = [{"Conv2D": {"filters": 1, "kernel_size": 3}}]
    network, _, weights = make(pixels(*shape), frames, network=layers, channels=channels)
    image = RANDOM.integers(256, size=shape, dtype=np.uint8)
    arranged = np.einsum(order, image)
    arranged = arranged.reshape(*arranged.shape[:2], -1) / 255
    expected = signal.correlate(arranged, weights["net/0/kernel"][..., 0], "valid") + weights["net/0/bias"]
    np.testing.assert_allclose(embed(network, weights, image[None])[0][0], expected.ravel(), atol=1e-4)


@pytest.mark.parametrize("shape", [(5, 6, 7), (8, 8, 8), (3, 20, 3)])
def test_an_ambiguous_image_is_refused(shape):
    with pytest.raises(SettingError, match=r"agent\.channels.*first or last"):
        make(pixels(*shape))


@pytest.mark.parametrize("cells", [["GRU"], ["LSTM"], ["SimpleRNN"], ["LSTM", "GRU"]], ids="+".join)
def test_unrolling_equals_stepping_with_a_reset_at_each_episodes_start(cells):
    network, _, weights = make(network=[4, *({cell: {"units": 3}} for cell in cells), 2])
    seen, first = floats(3, 5, 3), floats(3, network.carry_size)
    starts = np.array([[0, 0, 0, 0, 0], [1, 0, 0, 1, 1], [0, 0, 1, 0, 0]], bool)
    carry, stepped = first, []
    for time in range(5):
        output, carry = embed(network, weights, seen[:, time], np.where(starts[:, time, None], np.float32(0), carry))
        stepped.append(output)
    unroll = tf.function(network.unroll, autograph=False)
    unrolled = unroll(weights, Window({"observation": seen}, first, starts)).numpy().reshape(3, 5, 2)
    np.testing.assert_allclose(unrolled, np.stack(stepped, axis=1), atol=1e-5)
    forgetful, _ = embed(network, weights, seen[:, 1], np.zeros_like(first))
    assert (abs(forgetful - stepped[1]).numpy().max(axis=1) > 1e-4).all()


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"network": ["Dens"]}, r"agent.network.0: Keras has no layer 'Dens'; did you mean 'Dense'"),
        ({"network": [4, {"Dense": {"unit": 3}}]}, r"agent.network.1: .* did you mean 'units'"),
        ({"network": ["Dense"]}, "cannot be built.*units"),
        ({"network": [{"Dense": {"units": 3, "activation": "rellu"}}]}, "rellu"),
        ({"network": [{"Dense": {"units": 3, "l2": -1}}]}, "l2 should be"),
        ({"network": [{"Dense": {"units": 3, "kernel_regularizer": "l2"}}]}, "give l2"),
        ({"network": [{"Conv2D": {"filters": 3, "kernel_size": 3}}]}, r"inputs of shape \(3,\)"),
        ({"network": [{"Conv1D": {"filters": 3, "kernel_size": 4}}]}, r"inputs of shape \(3, 1\)"),
        ({"network": [{"GRU": {"units": 3, "dropout": 0.1}}]}, "Dropout layer"),
        ({"network": ["Bidirectional"]}, "cannot carry state"),
        ({"network": ["Add"]}, "agent.network.0"),
        ({"network": [0]}, "agent.network.0"),
        ({"activation": "rellu"}, "did you mean 'relu'"),
        ({"branches": {"observatio": [4]}}, "did you mean 'observation'"),
        ({"branches": {"observation": [{"GRU": {"units": 2}}]}}, "belongs in agent.network"),
    ],
)
def test_a_bad_layer_is_named(given, words):
    with pytest.raises(SettingError, match=words):
        make(**given)


@pytest.mark.parametrize("layer", [{"Dropout": {"rate": 0.5}}, "BatchNormalization", {"GaussianNoise": {"stddev": 1}}])
@pytest.mark.parametrize("agent", ["ppo", "trpo"])
def test_a_policy_gradient_refuses_layers_that_differ_in_training(agent, layer):
    with pytest.raises(SettingError, match="likelihood ratio"):
        Built({"type": agent, "network": [4, layer]})


def test_dropout_is_on_only_in_training_and_differs_from_call_to_call():
    network, _, weights = make(network=[{"Dropout": {"rate": 0.25}}])
    ones = {"observation": tf.ones([1000, 3])}
    train = tf.function(lambda: network(weights, ones, training=True)[0], jit_compile=True, autograph=False)
    first, second = train().numpy(), train().numpy()
    assert np.unique(first) == pytest.approx([0, 4 / 3])
    assert ((first == 0) & (second == 0)).mean() == pytest.approx(1 / 16, abs=0.02)
    assert (network(weights, ones)[0].numpy() == 1).all()


@pytest.mark.parametrize(("agent", "actions"), [("dqn", spaces.Discrete(2)), ("sac", spaces.Box(-1, 1, (1,)))])
def test_replay_agents_learn_with_dropout_and_batch_statistics(agent, actions):
    layers = [{"BatchNormalization": {"momentum": 0.5}}, 4, {"Dropout": {"rate": 0.1}}]
    settings = {"type": agent, "network": layers, "warm_up": 0, "updates": 20, "memory": {"capacity": 100}}
    built = Built(settings | {"normalize": {"observations": False}}, spaces.Box(4.9, 5.1, (3,)), actions)
    ((shape, dtype),), seen, zeros = built.layout.samples.values(), built.observations(8, 2), np.zeros((8, 2), np.int32)
    taken = {"action": np.zeros((8, 2, *shape), dtype)}
    segment = Segment(seen, np.zeros((8, 2, 0), np.float32), taken, np.float32(zeros + 1), zeros, seen)
    before = built.weights()
    report, packed = built.program.learn_segment(segment, built.numbers, 0, 0)
    after = built.weights()
    assert np.isfinite(report).all()
    means = [value[:3] for name, value in after.items() if name.endswith("moving_mean")]
    assert means and np.allclose(means, 5, atol=0.1)
    assert all((after[name] != before[name]).numpy().any() for name in after if name.endswith("1/kernel"))
    actor = built.acting.actor_maker()(2)
    actor.hold(built.acting.held(packed, built.numbers))
    inputs = [*built.observations(2).values(), np.zeros((2, 0), np.float32), built.noise(2)]
    assert np.array_equal(actor(inputs), actor(inputs))
