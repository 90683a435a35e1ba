import numpy as np
import pytest
import tensorflow as tf
from scipy import stats

from rlrun import schedules
from rlrun.spec.document import load
from rlrun.training.plan import prepare
from rlrun.training.program import lease


def test_target_noise_is_drawn_for_each_sample_and_scaled_to_the_range():
    plan = prepare(load({"env": "Pendulum-v1", "agent": {"type": "td3", "network": [4]}, "steps": 100}))
    with lease(plan) as program:
        agent, numbers = program.agent, schedules.table(schedules.numbers(plan.settings), np.array(0))
        weights = {name: tf.zeros_like(value) for name, value in agent.state.weights().items()}
        actions = agent.target_actions(weights, {"observation": tf.zeros([4000, 3])}, program.acting.now(numbers), 0)
        torques = agent.to_samples(actions)["action"].numpy().ravel()
    # The torque's half-width is 2, so the deviation of 0.2 becomes 0.4 and the limit of 0.5 becomes 1.
    assert np.abs(torques).max() == pytest.approx(1)
    assert stats.kstest(torques[np.abs(torques) < 1], stats.truncnorm(-2.5, 2.5, scale=0.4).cdf).pvalue > 1e-4
