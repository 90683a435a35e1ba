"""A run that is stopped or killed ends as one that was left alone."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from run_folders import COMPILED, CYCLE, DQN, ENVS, PPO, RECURRENT, assert_same, contents, interrupt, on, rows, state

import rlrun
from rlrun.envs import tape
from rlrun.runs.folder import Run
from rlrun.training.api import launch, own_document
from rlrun.training.checkpoints import Checkpoints
from rlrun.training.options import Options

SPECS = {
    "ppo": PPO,
    "draws from its action space": on("Opponent"),
    "state outlives an episode": on("Curriculum"),
    "get_state means something else": on("OnlyGetter"),
    "training wrappers": PPO | {"env.train_wrappers": [{"ClipReward": {"min_reward": 0, "max_reward": 1}}]},
    "schedule": PPO | {"agent.learning_rate": {"from": 0.01, "to": 0}},
    "compiled": COMPILED,
    "recurrent and masked": RECURRENT,
    "mujoco": PPO | {"env.id": "Hopper-v5", "env.max_episode_steps": 30},
    "prioritized dqn": DQN,
}


@pytest.mark.parametrize("name", SPECS)
def test_a_resumed_run_is_exact(name, train, tmp_path):
    alone, out = train(SPECS[name]), tmp_path / "disturbed"
    for cycle, abruptly in ((1, True), (1, False), (4, False), (7, True), (8, False)):
        interrupt(SPECS[name], out, cycle * CYCLE, abruptly)
    run = rlrun.resume(out)
    assert_same(run, alone)
    assert run.record["resumes"] and all(resume["exact"] for resume in run.record["resumes"])
    assert rlrun.load_policy(run, best=True).step == rlrun.load_policy(alone, best=True).step


def test_a_kill_at_any_change_of_a_file_loses_nothing(train, tmp_path, monkeypatch):
    spec, out, copies = DQN | {"steps": 10 * CYCLE, "checkpoint.every": 5 * CYCLE}, tmp_path / "alone", []

    def copying(change):
        def changed(path, *arguments, **options):
            # The heartbeat's thread would change run.json in the middle of a copy.
            if path.exists() and "run.json" not in path.name and "tensorboard" not in path.name:
                ignore = shutil.ignore_patterns(".run.json.partial")
                copies.append(shutil.copytree(out, tmp_path / f"killed-{len(copies)}", ignore=ignore))
            return change(path, *arguments, **options)

        return changed

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copying(Path.replace))
        patch.setattr(Path, "unlink", copying(Path.unlink))
        train(spec, out)
    assert len(copies) > 15
    for copy in copies:
        assert_same(train(spec, copy), out)
        assert not list(copy.rglob("*.partial"))


def test_a_stop_during_replay_keeps_the_checkpoint(train, tmp_path):
    out, options = interrupt(PPO, tmp_path / "run", 4 * CYCLE), Options()
    options.stop.request("SIGTERM")
    run = launch(own_document(Run(out)), out, options, resuming=True)
    assert (run.status, run.record["reason"], run.steps) == ("interrupted", "SIGTERM", 4 * CYCLE)
    assert_same(rlrun.resume(out), train(PPO))


@pytest.mark.parametrize("spec", [PPO, DQN | {"agent.epsilon": 0.3}], ids=["ppo", "dqn"])
def test_a_larger_budget_gives_the_run_that_had_it_from_the_start(spec, train):
    short = train(spec | {"steps": 7 * CYCLE})
    assert_same(rlrun.resume(short, {"steps": spec["steps"]}), train(spec))


def test_a_memory_that_was_not_kept_cannot_be_gone_on_with(train):
    spec = DQN | {"checkpoint.keep_memory": False}
    run, early = train(spec), train(spec | {"stop.reward": -1e9})
    assert not (run.path / "checkpoints/memory").exists()
    rlrun.resume(run, {"steps": spec["steps"] + 1, "checkpoint.keep_memory": True})
    for folder, change in ((run, {"steps": 1000}), (early, {"stop.reward": 1e9})):
        before = contents(folder)
        with pytest.raises(rlrun.InputError, match="did not keep its replay memory"):
            rlrun.resume(folder, change)
        assert contents(folder) == before


def test_a_replay_that_differs_starts_new_episodes_and_says_so(tmp_path):
    spec = on("Unseeded", DQN) | {"env.kwargs.length": 5}
    run = rlrun.resume(interrupt(spec, tmp_path / "run", 4 * CYCLE), debug=True)  # which checks the memory
    (resume,) = run.record["resumes"]
    assert not resume["exact"] and "its replay gave other observations" in resume["reason"]
    assert "not exactly" in (run.path / "train.log").read_text()
    assert {row["length"] for row in rows(run, "episodes")} == {"5"}


def test_a_nondeterministic_environment_keeps_the_state_that_it_offers(tmp_path):
    spec = on("Declared-v0") | {"env.kwargs.length": 5, "env.info": ["level"]}
    run = rlrun.resume(interrupt(spec, tmp_path / "run", 4 * CYCLE))
    assert "registered as nondeterministic" in run.record["resumes"][0]["reason"]
    assert all(int(row["info.level"]) == int(row["episode"]) + 1 for row in rows(run, "episodes"))


def test_an_episode_past_the_limit_is_not_replayed(tmp_path, monkeypatch):
    monkeypatch.setattr(tape, "MAX_STEPS", 20)
    run = rlrun.resume(interrupt(PPO | {"env.kwargs.length": 50}, tmp_path / "run", 4 * CYCLE))
    assert "past the limit of 20 steps" in run.record["resumes"][0]["reason"]


def test_a_finished_run_is_left_alone(train):
    run = train(PPO)
    before = contents(run)
    assert train(PPO, run.path).score == rlrun.resume(run).score == run.score
    assert contents(run) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"agent.gamma": 0.5}, "agent.gamma is 0.99 there and 0.5 here"),
        ({"seed": 1}, "seed is 0 there and 1 here"),
        ({"env.kwargs.length": 3}, "env.kwargs.length is None there and 3 here"),
        ({"steps": CYCLE}, "less than the 128 that the run has done"),
    ],
)
def test_other_settings_are_refused_and_change_nothing(change, message, train, tmp_path):
    out = interrupt(PPO, tmp_path / "run", 4 * CYCLE)
    before = contents(out)
    for attempt in (lambda: train(PPO | change, out), lambda: rlrun.resume(out, change)):
        with pytest.raises(rlrun.InputError, match=message):
            attempt()
    assert contents(out) == before


def test_other_workers_do_not_change_the_default_count_of_a_run(train):
    spec = {key: value for key, value in DQN.items() if key != "env.count"}
    run = train(spec | {"env.count": 4})
    assert train(spec | {"env.workers": 2}, run.path).spec == run.spec


def test_changed_code_is_refused_and_resume_uses_the_copy(train, tmp_path):
    own = Path(shutil.copy(ENVS, tmp_path / "my_walk.py"))
    spec = PPO | {"env.id": f"{own}:Walk"}
    out = interrupt(spec, tmp_path / "run", 4 * CYCLE)
    own.write_text(own.read_text().replace("- 0.5", "- 0.4"))
    with pytest.raises(rlrun.InputError, match=r"code/my_walk\.py has changed"):
        train(spec, out)
    assert_same(rlrun.resume(out.rename(tmp_path / "moved")), train(PPO))


@pytest.mark.parametrize("file", ["run.json", "checkpoints/state-2.json"])
def test_a_newer_format_is_refused_and_changes_nothing(file, tmp_path):
    out = interrupt(PPO, tmp_path / "run", 4 * CYCLE)
    (out / file).write_text(json.dumps(json.loads((out / file).read_text()) | {"format": 2}))
    before = contents(out)
    with pytest.raises(rlrun.InputError, match=r"format 2.*upgrade"):
        rlrun.resume(out)
    assert contents(out) == before


def test_a_folder_of_other_files_is_not_overwritten(train, tmp_path):
    (tmp_path / "metrics.csv").write_text("mine")
    with pytest.raises(rlrun.InputError, match=r"not a run, but holds metrics\.csv"):
        train(PPO, tmp_path)
    assert (tmp_path / "metrics.csv").read_text() == "mine"


def test_a_table_that_lost_rows_is_refused(tmp_path):
    out = interrupt(PPO, tmp_path / "run", 4 * CYCLE)
    (out / "episodes.csv").unlink()
    with pytest.raises(rlrun.InputError, match=r"episodes\.csv has 0 rows"):
        rlrun.resume(out)


def test_a_learning_rate_that_has_reached_zero_needs_a_new_one(train):
    run = train(SPECS["schedule"])
    with pytest.raises(rlrun.InputError, match="learning rate is 0 from step 384 on"):
        rlrun.resume(run, {"steps": 640})
    before = state(run)["agent"]
    longer = rlrun.resume(run, {"steps": 640, "agent.learning_rate": 1e-3})
    assert longer.record["resumes"][0]["changes"] == {"steps": 640, "agent.learning_rate": 1e-3}
    assert any(not np.array_equal(before[name], value) for name, value in state(longer)["agent"].items())


def test_a_run_that_reached_its_reward_goes_on_for_a_higher_one(train):
    run = train(PPO | {"stop.reward": -1e9})
    assert rlrun.resume(run).steps == 4 * CYCLE
    assert_same(rlrun.resume(run, {"stop.reward": 1e9}), train(PPO))


def test_a_summary_that_is_added_on_resume_gets_its_column(train, tmp_path):
    run = train(PPO | {"summaries": ["entropy", "reward"]}, interrupt(PPO | {"summaries": []}, tmp_path / "run", 128))
    found = [bool(row["entropy"]) for row in rows(run, "metrics")]
    assert found == [False] + [True] * 4
    assert rows(run, "episodes") == rows(train(PPO), "episodes")


def test_steps_are_counted_past_2_to_the_31(tmp_path):
    budget, quiet = (
        2**32 + 4 * CYCLE,
        {"eval.every": 2**32, "agent.learning_rate": {"from": 1e-3, "to": 0, "over": 2**33}},
    )
    out = interrupt(COMPILED | quiet | {"steps": budget}, tmp_path / "run", CYCLE)
    store = Checkpoints(Run(out))
    saved = store.load(print)
    saved["position"]["cycles"] = 2**32 // CYCLE
    store.save(saved, None)
    run = rlrun.resume(out)
    last = rows(run, "metrics")[-1]
    assert run.steps == int(last["step"]) == budget
    assert float(last["learning_rate"]) == pytest.approx(5e-4)
    assert 2**32 < int(rows(run, "episodes")[-1]["step"]) <= budget
