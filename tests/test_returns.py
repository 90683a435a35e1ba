import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from rlrun.returns import generalized_advantages, n_step_returns
from rlrun.segment import GOING, TERMINATED, TRUNCATED

advantages_of = tf.function(generalized_advantages, jit_compile=True, autograph=False)


@pytest.mark.parametrize(
    ("middle", "expected"),
    [
        # The errors are 1 + 2 − 2, 2 + 3 − 4 and 3 + 4 − 6, and each step back weighs by γλ = 1/4.
        (GOING, [1.3125, 1.25, 1]),
        (TRUNCATED, [1.25, 1, 1]),
        (TERMINATED, [0.5, -2, 1]),
    ],
)
def test_advantages_of_worked_numbers(middle, expected):
    columns = np.float32([[1, 2, 3], [2, 4, 6], [4, 6, 8]])[..., None]
    ended = np.int32([[GOING], [middle], [GOING]])
    assert advantages_of(*columns, ended, np.float32(0.5), np.float32(0.5)).numpy().ravel().tolist() == expected


@given(
    arrays(np.int32, (6, 2), elements=st.sampled_from([GOING, GOING, TERMINATED, TRUNCATED])),
    st.sampled_from([0.0, 0.9, 1.0]),
    st.sampled_from([0.0, 0.7, 1.0]),
)
def test_advantages_are_the_weighted_mean_of_n_step_returns_less_the_value(ended, gamma, weight):
    rewards, values, ahead = np.random.default_rng(0).normal(size=(3, 6, 2)).astype(np.float32)
    ahead[:-1] = np.where(ended[:-1] == GOING, values[1:], ahead[:-1])
    found = advantages_of(rewards, values, ahead, ended, np.float32(gamma), np.float32(weight)).numpy()
    for time, env in np.ndindex(6, 2):
        last = next((each for each in range(time, 6) if ended[each, env] != GOING), 5)
        returns = [
            np.polyval([ahead[end, env] * (ended[end, env] != TERMINATED), *rewards[time : end + 1, env][::-1]], gamma)
            for end in range(time, last + 1)
        ]
        shares = weight ** np.arange(len(returns))
        shares[:-1] *= 1 - weight
        assert found[time, env] == pytest.approx(shares @ returns - values[time, env], abs=1e-5)


@pytest.mark.parametrize(
    ("gamma", "returns", "discounts"), [(0.5, [1, 2, 3, 2], [0.5, 0.25, 0.125, 0]), (0.0, [1] * 4, [0] * 4)]
)
def test_n_step_returns_count_only_their_own_rewards(gamma, returns, discounts):
    rewards = tf.constant([[1, np.nan, np.inf], [1, 2, 4], [1, 2, 4], [1, 2, 4]], tf.float32)
    found = n_step_returns(rewards, tf.constant([1, 2, 3, 2]), tf.constant([False, False, False, True]), gamma)
    assert np.array(found).tolist() == [returns, discounts]
