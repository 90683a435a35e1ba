"""Both collectors hand an agent the same kind of segment."""

import pandas as pd
import pytest

WITNESS = '''
import tensorflow as tf

from rlrun.agents.baselines import Random


class Witness(Random):
    """Counts its episode's steps in its carry, and measures its segments against Pendulum's equations."""

    carry_size = 1

    def act(self, weights, observations, carry, noise, now, deterministic):
        return super().act(weights, observations, carry, noise, now, deterministic)[0], carry + 1

    def learn(self, segment, now, seed):
        before, after = segment.observations["observation"], segment.next_observations["observation"]
        cos, sin, spin = tf.unstack(before, axis=2)
        torque = segment.actions["action"][..., 0]
        expected = tf.clip_by_value(spin + 0.05 * (15 * sin + 3 * torque), -8, 8)
        cost = tf.atan2(sin, cos) ** 2 + 0.1 * spin**2 + 0.001 * torque**2
        going = tf.cast(segment.ended[:-1] == 0, tf.float32)[..., None]
        return {
            "dynamics": tf.reduce_max(tf.abs(after[..., 2] - expected)),
            "payment": tf.reduce_max(tf.abs(segment.rewards + cost)),
            "gaps": tf.reduce_max(going * tf.abs(after[:-1] - before[1:])),
            "miscounts": tf.math.count_nonzero((segment.carry[..., 0] == 6) != (segment.ended == 2)),
            "spread": tf.math.reduce_std(torque),
        }
'''


@pytest.mark.parametrize("backend", ["compiled", "gymnasium"])
def test_a_segment_holds_true_final_observations_and_the_carry_from_before_each_step(train, tmp_path, backend):
    (tmp_path / "witness.py").write_text(WITNESS)
    env = {"id": "Pendulum-v1", "max_episode_steps": 7, "backend": backend}
    run = train({"env": env, "agent": f"{tmp_path}/witness.py:Witness", "steps": 5120, "log.every": 1})
    metrics, episodes = (pd.read_csv(run.path / f"{name}.csv") for name in ("metrics", "episodes"))
    assert (metrics[["dynamics", "payment", "gaps", "miscounts"]] < 1e-4).all().all()
    assert metrics.spread.mean() == pytest.approx(4 / 12**0.5, abs=0.05)
    assert set(zip(episodes.length, episodes.ended, strict=True)) == {(7, "truncated")}
    assert len(episodes) == 8 * (640 // 7)


@pytest.mark.parametrize("backend", ["compiled", "gymnasium"])
def test_a_seed_repeats_its_tables_and_shares_no_stream_with_another(train, backend):
    settings = {"env": {"id": "Pendulum-v1", "count": 4, "backend": backend}, "agent": "ppo", "steps": 4096}
    first, other, again = (train(settings | {"seed": seed}) for seed in (0, 1, 0))

    def read(run, name):
        return pd.read_csv(run.path / f"{name}.csv").drop(columns="seconds")

    for name in ("episodes", "evals", "metrics"):
        pd.testing.assert_frame_equal(read(first, name), read(again, name), check_exact=True)
    assert pd.concat([read(run, name).reward for run in (first, other) for name in ("episodes", "evals")]).is_unique


def test_a_run_after_others_in_one_process_equals_a_run_in_its_own(train, command, tmp_path):
    """The process reuses one compiled program for every number, so none may be left over in it."""
    settings = {"env": "CartPole-v1", "agent": "dqn", "agent.warm_up": 100, "steps": 640}
    train(settings | {"seed": 5, "agent.gamma": 0.5, "agent.target.period": 7, "agent.learning_rate": 0.1})
    reused = train(settings)
    assert command("train", reused.path / "spec.yaml", "--out", "fresh").returncode == 0
    tables = [pd.read_csv(path / "metrics.csv").drop(columns="seconds") for path in (reused.path, tmp_path / "fresh")]
    pd.testing.assert_frame_equal(*tables, check_exact=True)
