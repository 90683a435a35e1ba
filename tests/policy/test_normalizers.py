import numpy as np
import pytest
import tensorflow as tf

from rlrun.policy.normalizers import LIMIT, ObservationNormalizer, RewardScale
from rlrun.segment import GOING, Segment
from rlrun.state import State


def steps(rewards, ended):
    return Segment({}, None, {}, tf.constant(rewards, tf.float32), tf.constant(ended), {})


def test_observations_are_standardised_by_all_that_came_before():
    state, random = State(), np.random.default_rng(0)
    normalizer = ObservationNormalizer(state, "seen", (3,))
    rows = np.float32(random.normal([1e4, 0, -3], [10, 1e-2, 5], (40, 2, 3)) + np.arange(40)[:, None, None] * [1, 0, 1])
    assert normalizer(state.weights(), [[1.0, 2.0, 3.0]]).numpy().tolist() == [[1, 2, 3]]
    for start, end in [(0, 3), (3, 4), (4, 40)]:
        normalizer.update(tf.constant(rows[start:end]))
        known = np.float64(rows[:end]).reshape(-1, 3)
        expected = np.clip((rows - known.mean(0)) / known.std(0), -LIMIT, LIMIT)
        np.testing.assert_allclose(normalizer(state.weights(), rows), expected, rtol=1e-3, atol=1e-3)


def test_an_element_that_never_varied_stays_finite():
    normalizer = ObservationNormalizer(state := State(), "seen", ())
    normalizer.update(tf.fill([4, 2], 7.0))
    assert normalizer(state.weights(), [7.0, 8.0, -1e30]).numpy().tolist() == [0, LIMIT, -LIMIT]


def test_the_reward_scale_is_the_deviation_of_each_episodes_discounted_return():
    random = np.random.default_rng(0)
    rewards, ended = random.normal(size=(30, 3)), random.choice(3, (30, 3), p=[0.7, 0.15, 0.15])
    returns, running = [], np.zeros(3)
    for row, endings in zip(rewards, ended, strict=True):
        returns.append(0.9 * running + row)
        running = returns[-1] * (endings == GOING)
    scale = RewardScale(State(), 3, enabled=True)
    for end in range(5, 31, 5):
        found = scale.update(steps(rewards[end - 5 : end], ended[end - 5 : end]), tf.constant(0.9))
        assert float(found) == pytest.approx(np.std(returns[:end]), rel=1e-4)


@pytest.mark.parametrize(
    ("reward", "enabled", "expected"), [(0.0, True, 1), (50.0, True, 50 / LIMIT), (50.0, False, 1)]
)
def test_a_return_that_never_varies_is_not_blown_up(reward, enabled, expected):
    segment = steps(np.full((4, 2), reward), np.ones((4, 2), np.int32))
    assert RewardScale(State(), 2, enabled).update(segment, tf.constant(0.9)) == expected
