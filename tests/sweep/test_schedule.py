import shutil
from statistics import median

import pytest
from sweep.fake_sweeps import FakeExecutor, Killed, document, fake_sweep

from rlrun.errors import InputError
from rlrun.sweep import journal
from rlrun.sweep.checking import Bundle
from rlrun.sweep.jobs import Outcome

RANGES = {"x": {"uniform": [0, 1]}, "kind": ["a", "b"], "size": {"log_integer": [1, 100]}}
GRID = {"x": [0.1, 0.3, 0.6]}
searches = pytest.mark.parametrize(
    "section", [{"method": "tpe"}, {"method": "tpe", "prune": True}, {"method": "random", "prune": True, "lag": 1}]
)


def history(sweep):
    return [trial.point for trial in sweep.trials], sweep.outcomes


@searches
def test_neither_the_jobs_nor_the_order_of_endings_changes_a_result(tmp_path, section):
    spec = document(RANGES, trials=24, seeds=2, confirm=2, **section)
    alone = fake_sweep(spec, tmp_path / "alone")
    for slots in (2, 3, 50):
        assert history(fake_sweep(spec, tmp_path / str(slots), FakeExecutor(slots, order=slots))) == history(alone)


@searches
def test_a_sweep_that_is_killed_again_and_again_runs_everything_once(tmp_path, section):
    spec, ran = document(RANGES, trials=20, seeds=2, confirm=2, **section), []
    whole = fake_sweep(spec, tmp_path / "whole")
    while len(ran) < len(whole.outcomes):
        executor = FakeExecutor(3, order=len(ran), dies_after=7)
        try:
            fake_sweep(spec, tmp_path / "killed", executor)
        except Killed:
            with (tmp_path / "killed" / journal.JOURNAL).open("a") as file:
                file.write('{"run": "tri')
        ran += [job.name for job in executor.ran]
    assert sorted(ran) == sorted(whole.outcomes)
    assert history(journal.read(tmp_path / "killed")) == history(whole)


def test_the_lag_is_how_many_trials_overlap(tmp_path):
    fake_sweep(document(RANGES, trials=10, lag=3), tmp_path)
    executor = FakeExecutor(50)
    fake_sweep(document(RANGES, trials=20, lag=3), tmp_path, executor)
    assert (executor.most, len(executor.ran)) == (3, 10)


def test_tpe_gathers_near_the_optimum(tmp_path):
    sweep = fake_sweep(document({"x": {"uniform": [0, 1]}}, trials=60), tmp_path)
    # At random, the median distance from 0.3 is 0.25.
    assert median(abs(trial.point["x"] - 0.3) for trial in sweep.trials[20:]) < 0.125


@pytest.mark.parametrize("method", ["random", "tpe"])
def test_a_small_space_is_used_up_without_a_repeat(tmp_path, method):
    sweep = fake_sweep(document({"x": [0.1, 0.3, 0.6], "n": {"integer": [1, 6]}}, method=method, trials=99), tmp_path)
    found = sorted((trial.point["x"], trial.point["n"]) for trial in sweep.trials)
    assert found == [(x, n) for x in range(3) for n in range(1, 7)]


def test_a_trial_below_the_median_is_pruned_and_skips_its_other_seeds(tmp_path):
    spec = document({"x": [1, 2, 3, 4, 5, 2.9, 3.1]}, prune=True, lag=1, seeds=2)
    sweep = fake_sweep(spec, tmp_path, FakeExecutor(score=lambda spec: spec["x"]))
    assert [trial.status for trial in sweep.trials] == ["finished"] * 5 + ["pruned", "finished"]
    assert [len(trial.outcomes) for trial in sweep.trials[5:]] == [1, 2]


def test_the_winner_is_confirmed_on_seeds_that_the_search_did_not_use(tmp_path):
    executor = FakeExecutor(2)
    fake_sweep(document(GRID, {"seed": 7}, seeds=2, confirm=3), tmp_path, executor)
    specs = [job.document.data for job in executor.ran]
    search, fresh = specs[:6], specs[6:]
    assert {spec["seed"] for spec in search} == {7, 8}
    assert len({spec["seed"] for spec in fresh} - {7, 8}) == 3
    assert {spec["x"] for spec in fresh} == {0.3}
    assert {spec["label"] for spec in fresh}.isdisjoint(spec["label"] for spec in search)


def test_a_trial_with_a_failed_seed_cannot_win(tmp_path):
    def score(spec):
        return Outcome("failed", error="no") if (spec["x"], spec["seed"]) == (0.6, 1) else spec["x"]

    sweep = fake_sweep(document(GRID, seeds=2), tmp_path, FakeExecutor(score=score))
    assert [trial.number for trial in sweep.leaders(3)] == [1, 0]


def test_the_fewest_steps_win_and_those_that_miss_go_by_score(tmp_path):
    outcomes = [Outcome("finished", score=s, value=v) for s, v in [(1, None), (9, 800), (2, None), (5, 300)] * 4]
    spec = document({"x": {"integer": [0, 15]}}, trials=16, objective="steps_to_target", target=5)
    sweep = fake_sweep(spec, tmp_path, FakeExecutor(score=lambda spec: outcomes[spec["x"]]))
    assert [trial.score for trial in sweep.leaders(16)[::4]] == [5, 9, 2, 1]


def test_only_a_run_whose_folder_was_deleted_runs_again(tmp_path):
    fake_sweep(document(GRID), tmp_path, FakeExecutor(score=lambda _: Outcome("failed", error="no")))
    shutil.rmtree(tmp_path / "trial-001-seed-0")
    fake_sweep(document(GRID), tmp_path, executor := FakeExecutor())
    assert [job.name for job in executor.ran] == ["trial-001-seed-0"]


def test_more_seeds_add_only_the_missing_runs(tmp_path):
    fake_sweep(document(GRID), tmp_path)
    fake_sweep(document(GRID, {"notes": "again"}, seeds=2), tmp_path, executor := FakeExecutor())
    assert [job.name for job in executor.ran] == [f"trial-00{number}-seed-1" for number in range(3)]


@pytest.mark.parametrize(
    ("other", "code", "message"),
    [
        (document({"x": [0.1, 0.3]}, seeds=2), b"a", "sweep.parameters.x is"),
        (document(GRID, {"seed": 1}, seeds=2), b"a", "seed is None there and 1 here"),
        (document(GRID, {"agent.learning_rate": 0.1}, seeds=2), b"a", "learning_rate"),
        (document(GRID, seeds=2, trials=3), b"a", "grid there and tpe here"),
        (document(GRID, {"steps": 1000}, seeds=2), b"a", "2,000 steps"),
        (document(GRID), b"a", "2 seeds"),
        (document(GRID, seeds=2), b"b", "code/own.py has changed"),
    ],
)
def test_another_experiment_leaves_the_folder_as_it_was(tmp_path, other, code, message):
    def content():
        return {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}

    fake_sweep(document(GRID, seeds=2), tmp_path, bundle=Bundle(files={"code/own.py": b"a"}))
    before = content()
    with pytest.raises(InputError, match=message):
        fake_sweep(other, tmp_path, bundle=Bundle(files={"code/own.py": code}))
    assert content() == before


@pytest.mark.parametrize("name", ["run.json", "sweep.yaml", "code/mine.py", "other/run.json"])
def test_a_folder_with_someone_elses_files_is_refused(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="choose another folder"):
        fake_sweep(document(GRID), tmp_path)


def test_a_damaged_journal_is_named(tmp_path):
    fake_sweep(document(GRID), tmp_path)
    file = tmp_path / journal.JOURNAL
    file.write_text(file.read_text().replace('"point"', "point", 1))
    with pytest.raises(InputError, match=r"sweep\.jsonl, line 2"):
        journal.read(tmp_path)
