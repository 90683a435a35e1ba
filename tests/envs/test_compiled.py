"""Each twin against Gymnasium's own environment, from the same states."""

import gymnasium
import numpy as np
import pytest
import tensorflow as tf
from numpy import pi
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from rlrun import noise
from rlrun.envs.compiled import find_twin

# Boxes of states: all that can be reached, then the surroundings of each wall, limit and threshold.
TILT = np.radians(12)
CART_POLE = [
    ([-2.4, -3, -TILT, -3], [2.4, 3, TILT, 3]),
    ([2.39, -1, 0, 0], [2.4, 1, 0, 0]),
    ([-2.4, -1, 0, 0], [-2.39, 1, 0, 0]),
    ([0, 0, TILT - 0.002, -0.2], [0, 0, TILT, 0.2]),
    ([0, 0, -TILT, -0.2], [0, 0, 0.002 - TILT, 0.2]),
]
ACROBOT = [
    ([-pi, -pi, -6, -12], [pi, pi, 6, 12]),
    ([-pi, -pi, -4 * pi, -9 * pi], [pi, pi, 4 * pi, 9 * pi]),
    ([3.1, -pi, -1, -1], [pi, -3.1, 1, 1]),
    ([2.05, -0.05, -0.1, -0.1], [2.35, 0.05, 0.1, 0.1]),
]
MOUNTAIN_CAR = [
    ([-1.2, -0.07], [0.6, 0.07]),
    ([-1.2, -0.01], [-1.19, 0.005]),
    ([0.59, -0.005], [0.6, 0.03]),
    ([0.445, -0.005], [0.455, 0.005]),
    ([0.495, -0.005], [0.505, 0.005]),
    ([-1.0, 0.069], [0.4, 0.07]),
    ([-1.0, -0.07], [0.4, -0.069]),
]
PENDULUM = [([-pi, -8], [pi, 8]), ([3.1, 0], [pi, 8]), ([-pi, -8], [-3.1, 0]), ([-pi, 7.9], [pi, 8])]
CASES = [
    ("CartPole-v0", {}, CART_POLE),
    ("CartPole-v1", {"sutton_barto_reward": True}, CART_POLE),
    ("CartPole-v1", {}, CART_POLE),
    ("Acrobot-v1", {}, ACROBOT),
    ("MountainCar-v0", {}, MOUNTAIN_CAR),
    ("MountainCar-v0", {"goal_velocity": 0.02}, MOUNTAIN_CAR),
    ("MountainCarContinuous-v0", {}, MOUNTAIN_CAR),
    ("MountainCarContinuous-v0", {"goal_velocity": 0.02}, MOUNTAIN_CAR),
    ("Pendulum-v1", {}, PENDULUM),
    ("Pendulum-v1", {"g": 3}, PENDULUM),
]
each_id = pytest.mark.parametrize("env_id", sorted({env_id for env_id, _, _ in CASES}))
pytestmark = pytest.mark.filterwarnings("ignore:.*out of date")


def make(env_id, kwargs):
    env, twin = gymnasium.make(env_id, **kwargs).unwrapped, find_twin(env_id, kwargs)
    env.action_space.seed(0)

    @tf.function(jit_compile=True, autograph=False)
    def step(state, action):
        state, reward, terminated = twin.step(state, action)
        return state, twin.observe(state), reward, terminated

    return env, twin, step


def random_actions(env, count):
    actions = np.array([env.action_space.sample() for _ in range(count)])
    return actions.astype(np.int32) if actions.ndim == 1 else actions


def step_from(env, state, action):
    env.reset()
    env.state = np.float64(state)
    return env.step(action)[:3]


@pytest.mark.parametrize(("env_id", "kwargs", "boxes"), CASES)
def test_a_step_is_gymnasiums(env_id, kwargs, boxes):
    env, _, step = make(env_id, kwargs)
    random = np.random.default_rng(0)
    states = np.concatenate([random.uniform(low, high, (200, len(low))) for low, high in boxes], dtype="f4")
    actions = random_actions(env, len(states))
    expected = [step_from(env, *each) for each in zip(states, actions, strict=True)]
    observations, rewards, terminated = map(np.array, zip(*expected, strict=True))

    state, *actual = step(states, actions)
    assert [each.dtype for each in (state, *actual)] == [tf.float32] * 3 + [tf.bool]
    # At top speed, Acrobot's coarse integration magnifies rounding.
    assert_allclose(actual[0], observations, atol=2e-3 if env_id == "Acrobot-v1" else 1e-6, strict=True)
    assert_allclose(actual[1], np.float32(rewards), rtol=1e-6, atol=1e-6, strict=True)
    assert_array_equal(actual[2], terminated, strict=True)
    assert env_id == "Pendulum-v1" or 0 < terminated.mean() < 1
    if angles := {"Acrobot-v1": 2, "Pendulum-v1": 1}.get(env_id):
        assert np.abs(state[:, :angles]).max() <= pi + 1e-5


@each_id
def test_an_episode_stays_with_gymnasiums(env_id):
    env, twin, step = make(env_id, {})
    observation, _ = env.reset(seed=0)
    state = np.float32([env.state])
    assert_allclose(twin.observe(state)[0], observation, atol=1e-6)
    for action in random_actions(env, 100):
        state, *actual = step(state, action[None])
        expected = env.step(action)[:3]
        for ours, theirs in zip(actual, expected, strict=True):
            assert_allclose(ours[0], theirs, atol=1e-3)
        if expected[2]:
            break


@each_id
def test_start_states_have_gymnasiums_law(env_id):
    env, twin, _ = make(env_id, {})
    count = 3000
    env.reset(seed=0)
    theirs = np.array([(env.reset(), env.state)[1] for _ in range(count)])
    ours = twin.start(noise.uniform(0, [count, twin.noise_size])).numpy()
    assert (ours.shape, ours.dtype) == (theirs.shape, np.float32)
    for our_column, their_column in zip(ours.T, theirs.T, strict=True):
        assert stats.ks_2samp(our_column, their_column).pvalue > 1e-4
        ends = [np.quantile(each, [0, 1]) for each in (our_column, their_column)]
        assert_allclose(*ends, atol=0.005 * np.ptp(their_column))
    correlations = np.corrcoef(ours[:, : twin.noise_size].T)
    assert_allclose(correlations, np.eye(twin.noise_size), atol=4 / np.sqrt(count))


@pytest.mark.parametrize(
    ("env_id", "kwargs"),
    [
        ("LunarLander-v3", {}),
        ("CartPole-v1", {"render_mode": "rgb_array"}),
        ("CartPole-v1", {"g": 10}),
        ("Acrobot-v1", {"noise_size": 4}),
        ("Pendulum-v1", {"g": "heavy"}),
        ("Pendulum-v1", {"g": 9.8, "max_episode_steps": 10}),
    ],
)
def test_anything_else_has_no_twin(env_id, kwargs):
    assert find_twin(env_id, kwargs) is None
