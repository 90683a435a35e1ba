"""Habits of real environments that silently spoil a run elsewhere."""

import pandas as pd
import pytest

ENVS = '''
import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Counter(gym.Env):
    """Counts to 3 in one array, which it changes in place."""

    observation_space, action_space = spaces.Box(0, 3, (1,)), spaces.Discrete(2)

    def __init__(self, nested=False):
        self.count = self.shown = np.zeros(1, np.float32)
        if nested:
            self.observation_space, self.shown = spaces.Dict(count=self.observation_space), {"count": self.count}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.count[:] = 0
        return self.shown, {}

    def step(self, action):
        self.count += 1
        return self.shown, float(self.count[0]), self.count[0] == 3, False, {}


class Uneven(Counter):
    """Half of its episodes take 1 step, and half take 20."""

    def reset(self, seed=None, options=None):
        result = super().reset(seed=seed)
        self.left = self.np_random.choice([1, 20])
        return result

    def step(self, action):
        self.left -= 1
        return self.shown, 1.0, self.left == 0, False, {}


class Narrow(Counter):
    """Allows one of -1, 0 and 1 at a time, and does not show which."""

    action_space = spaces.Discrete(3, start=-1)

    def action_masks(self):
        return np.arange(3) == self.count[0]

    def step(self, action):
        assert action == self.count[0] - 1
        return super().step(action)
'''

WITNESS = '''
import tensorflow as tf

from rlrun.agents.baselines import Random


class Witness(Random):
    """A step's reward is the count after it."""

    def learn(self, segment, now, seed):
        (before,), (after,) = segment.observations.values(), segment.next_observations.values()
        return {
            "before": tf.reduce_max(tf.abs(before[..., 0] + 1 - segment.rewards)),
            "after": tf.reduce_max(tf.abs(after[..., 0] - segment.rewards)),
        }
'''


@pytest.fixture
def on(tmp_path):
    (tmp_path / "awkward.py").write_text(ENVS)
    return lambda name: {"env.id": f"{tmp_path}/awkward.py:{name}", "env.count": 4, "agent.horizon": 8, "steps": 128}


@pytest.mark.parametrize("nested", [False, True])
def test_an_array_that_is_changed_in_place_is_stored_as_it_was_seen(nested, on, train, tmp_path):
    (tmp_path / "witness.py").write_text(WITNESS)
    run = train(on("Counter") | {"env.kwargs.nested": nested, "agent": f"{tmp_path}/witness.py:Witness"})
    metrics = pd.read_csv(run.path / "metrics.csv")
    assert set(metrics["before"]) == set(metrics["after"]) == {0}


def test_evaluation_does_not_favour_short_episodes(on, train):
    run = train(on("Uneven") | {"agent": "random", "env.count": 16, "eval.episodes": 100})
    assert run.score == pytest.approx(10.5, abs=4 * 9.5 / 100**0.5)
    assert list(pd.read_csv(run.path / "evals.csv").episode) == list(range(100))


@pytest.mark.parametrize("agent", ["random", "vpg", "a2c", "trpo", {"type": "dqn", "warm_up": 64}], ids=str)
def test_a_mask_holds_in_warm_up_exploration_and_sampled_evaluation(agent, on, train):
    assert train(on("Narrow") | {"agent": agent, "eval.stochastic": True}).score == 1 + 2 + 3


def test_normalised_rewards_do_not_reach_the_tables(on, train):
    run = train(on("Counter") | {"agent": "a2c", "agent.normalize.rewards": True})
    assert set(pd.read_csv(run.path / "episodes.csv").reward) == {run.score} == {1 + 2 + 3}
