"""The tables, and the evaluations in them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from run_folders import COMPILED, CYCLE, PPO, events, on, rows, state

import rlrun
from rlrun.training import evaluation
from rlrun.training.tracking import Tracker

KINDS = ("periodic", "final")
KNOWN = PPO | {"env.kwargs": {"length": 3, "reward": 2.5}}


@given(st.data())
def test_the_tracker_agrees_with_a_plain_loop_however_the_steps_are_split(data):
    count = data.draw(st.integers(1, 3))
    row = st.lists(st.tuples(st.floats(-1e6, 1e6), st.integers(0, 2)), min_size=count, max_size=count)
    tracker, running, finished = Tracker(count), [[] for _ in range(count)], [0] * count
    for part in data.draw(st.lists(st.lists(row, min_size=1, max_size=5), max_size=4)):
        expected = []
        for time, steps in enumerate(part):
            for env, (reward, ended) in enumerate(steps):
                running[env].append(reward)
                if ended:
                    expected.append((time, env, finished[env], len(running[env]), np.cumsum(running[env])[-1]))
                    running[env], finished[env] = [], finished[env] + 1
        found = tracker.advance(np.array(part)[..., 0], np.array(part)[..., 1].astype(int))
        assert list(zip(*found, strict=True)) == expected


def test_episodes_of_three_steps_have_their_own_length_and_reward(train):
    run = train(KNOWN)
    assert run.spec["agent"]["normalize"]["rewards"]
    assert [list(row.values()) for row in rows(run, "episodes")] == [
        [str(12 * (episode + 1)), str(env), str(episode), "3", "7.5", "terminated"]
        for episode in range(32)
        for env in range(4)
    ]
    assert run.score == 7.5


def test_a_time_limit_truncates(train):
    run = train(KNOWN | {"env.max_episode_steps": 2})
    assert {(row["length"], row["ended"]) for table in ("episodes", "evals") for row in rows(run, table)} == {
        ("2", "truncated")
    }


def test_a_period_fires_at_the_first_cycle_on_or_after_each_multiple(train):
    run = train(KNOWN | {"steps": 400, "eval.every": 100, "eval.episodes": 1, "log.every": 150})
    assert [(row["step"], row["due"], row["kind"]) for row in rows(run, "evals")] == [
        ("128", "100", "periodic"),
        ("224", "200", "periodic"),
        ("320", "300", "periodic"),
        ("384", "400", "final"),
    ]
    # 2 epochs of 2 batches in each cycle
    names = ("step", "updates", "step_reward", "episode_length", "episode_reward")
    assert [[float(row[name]) for name in names] for row in rows(run, "metrics")] == [
        [step, step // CYCLE * 4, 2.5, 3, 7.5] for step in (160, 320, 384)
    ]
    assert {(160, "episode_reward", 7.5), (128, "eval/reward", 7.5), (384, "eval/score", 7.5)} <= set(events(run))


def test_training_wrappers_change_learning_but_not_the_tables(train):
    plain = train(KNOWN)
    wrapped = train(KNOWN | {"env.train_wrappers": [{"ClipReward": {"min_reward": 0, "max_reward": 0}}]})
    assert (rows(wrapped, "episodes"), wrapped.score) == (rows(plain, "episodes"), 7.5)
    assert rows(wrapped, "metrics")[0]["value_loss"] != rows(plain, "metrics")[0]["value_loss"]


def test_a_training_wrapper_may_end_episodes_early(train):
    run = train(KNOWN | {"env.train_wrappers": [{"TimeLimit": {"max_episode_steps": 2}}]})
    assert {(row["length"], row["reward"], row["ended"]) for row in rows(run, "episodes")} == {
        ("2", "5.0", "truncated")
    }
    assert run.score == 7.5


def test_info_columns_hold_the_last_info_and_text_stays_text(train):
    run = train(KNOWN | {"env.info": ["time", "is_success", "note", "absent"], "env.kwargs.note": '=1+1,\n"x"'})
    for table in ("episodes", "evals"):
        assert {tuple(row.values())[-4:] for row in rows(run, table)} == {("3", "1", '\'=1+1, "x"', "")}
    assert rlrun.load_runs(run.path).episodes["info.is_success"].mean() == 1


def test_on_record_gets_every_row(train):
    seen = []
    run = train(PPO, on_record=seen.append)
    for table in ("episodes", "evals", "metrics"):
        own = [row for row in seen if row["table"] == table]
        written = rows(run, table)
        assert [{key: "" if row[key] is None else str(row[key]) for key in written[0]} for row in own] == written


@pytest.mark.parametrize("spec", [PPO, on("Global"), COMPILED], ids=["gymnasium", "global generator", "compiled"])
def test_evaluation_logging_and_saving_change_no_training_episode(spec, train):
    first = train(spec)
    for change in (
        {"eval.every": 0},
        {"eval.every": CYCLE, "eval.episodes": 3, "eval.stochastic": True},
        {"log.every": 1, "checkpoint.every": 0},
    ):
        other = train(spec | change)
        assert rows(other, "episodes") == rows(first, "episodes")
        np.testing.assert_equal(state(other)["agent"], state(first)["agent"])


def test_the_score_does_not_depend_on_earlier_evaluations(train):
    assert train(on("Curriculum")).score == train(on("Curriculum") | {"eval.every": 0}).score


def test_every_environment_and_evaluation_has_a_stream_of_its_own(train):
    # Without learning, two episodes have the same reward only if they have the same random numbers.
    runs = [train(PPO | {"seed": seed, "agent.learning_rate": 0.0, "env.kwargs.length": 2}) for seed in (0, 1)]
    rewards = [row["reward"] for run in runs for table in ("episodes", "evals") for row in rows(run, table)]
    assert len(set(rewards)) == len(rewards) == 2 * (192 + 8)


def test_stop_reward_ends_the_run_with_a_fresh_final_evaluation(train):
    run = train(PPO | {"stop.reward": -1e9})
    periodic, final = ([float(row["reward"]) for row in rows(run, "evals") if row["kind"] == kind] for kind in KINDS)
    assert (run.status, run.record["reason"], run.steps) == ("finished", "stop.reward", 4 * CYCLE)
    assert run.score == pytest.approx(np.mean(final)) and periodic != final
    assert [train(KNOWN | {"stop.reward": reward}).steps for reward in (7.5, 7.51)] == [4 * CYCLE, 12 * CYCLE]


def test_the_best_policy_is_that_of_the_best_evaluation(train):
    run = train(PPO | {"eval.every": CYCLE, "eval.episodes": 1})
    best = max(rows(run, "evals"), key=lambda row: float(row["reward"]))
    assert rlrun.load_policy(run, best=True).step == int(best["step"])


def test_an_endless_episode_is_cut_and_that_is_said_once(train, monkeypatch):
    monkeypatch.setattr(evaluation, "CAP", 70)
    endless = PPO | {"env.kwargs.length": -1}
    for change, length, notices in (({}, "70", 1), ({"eval.max_episode_steps": 90}, "90", 0)):
        run = train(endless | change)
        assert {(row["length"], row["ended"]) for row in rows(run, "evals")} == {(length, "truncated")}
        assert (run.path / "train.log").read_text().count("at the cap of 70 steps") == notices


def test_evaluation_can_have_another_environment(train):
    run = train(KNOWN | {"eval.env.kwargs.length": 4})
    assert (run.score, rows(run, "episodes")[0]["length"]) == (10.0, "3")
    other = train(KNOWN | {"eval.env.id": on("Opponent")["env.id"]})  # which takes no kwargs
    assert other.spec["eval"]["env"]["id"] == "code/faulty_envs.py:Opponent"
    with pytest.raises(rlrun.InputError, match=r"eval\.env: the observation space is"):
        train(KNOWN | {"eval.env": "CartPole-v1"})
