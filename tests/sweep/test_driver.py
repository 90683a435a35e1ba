"""Real sweeps, on real workers."""

import json
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from sweep.real_sweeps import Gate, is_gone, run_tables, started, sweep_tables, wait_for, write_project

import rlrun
from rlrun.runs.folder import Run
from rlrun.sweep import journal


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """The project's sweep with one job, undisturbed: its folder and its JSON."""
    folder = tmp_path_factory.mktemp("reference")
    with started("rlrun", "sweep", write_project(folder), "--jobs", 1, "--out", "out", "--json", cwd=folder) as process:
        printed = json.load(process.stdout)
        assert process.wait() == 0
    return folder / "out", printed


def test_a_diverging_trial_is_recorded_and_the_sweep_goes_on(reference):
    _, printed = reference
    assert [trial["status"] for trial in printed["trials"]] == ["failed", "finished", "finished"] * 2
    assert "at step" in printed["trials"][0]["error"]
    assert printed["status"] == "finished"


def test_the_best_trial_has_the_highest_mean_score_and_one_from_a_fresh_seed(reference):
    out, printed = reference
    means = {n: sum(Run(out / f"trial-00{n}-seed-{seed}").score for seed in (0, 1)) / 2 for n in (1, 2, 4, 5)}
    best = printed["best"]
    assert best["score"] == means[best["trial"]] == max(means.values())
    fresh = Run(out.parent / best["confirmation"]["runs"][0])
    assert best["confirmation"]["score"] == fresh.score
    assert fresh.spec["seed"] not in (0, 1)


def test_a_trials_spec_repeats_it(reference, tmp_path):
    trial = reference[0] / "trial-004-seed-1"  # its worker had diverged just before
    assert run_tables(rlrun.train(trial / "spec.yaml", out=tmp_path / "again").path) == run_tables(trial)
    assert Run(trial).spec["checkpoint"]["keep_memory"] is False


def test_the_written_spec_repeats_the_winner_without_the_sweep(reference, command, tmp_path):
    out, printed = reference
    shutil.copytree(out, tmp_path / "moved")
    (tmp_path / "printed.yaml").write_text(command("best", "moved", "--write", "tuned/best.yaml").stdout)
    expected = run_tables(out.parent / printed["best"]["runs"][0])
    assert run_tables(rlrun.train(tmp_path / "printed.yaml", out=tmp_path / "first").path) == expected
    shutil.rmtree(tmp_path / "moved")
    assert run_tables(rlrun.train(tmp_path / "tuned/best.yaml", out=tmp_path / "second").path) == expected


def test_compare_keeps_the_confirmation_apart_from_the_trials(reference, command):
    groups = json.loads(command("compare", reference[0], "--json").stdout)["groups"]
    assert sorted(group["runs"] for group in groups if group["runs"]) == [1, 2, 2, 2, 2]


def test_a_killed_sweep_goes_on_with_two_jobs_to_the_same_tables(reference, command, tmp_path):
    spec, gate, out = write_project(tmp_path / "project"), Gate(tmp_path / "gate"), tmp_path / "out"
    with started("rlrun", "sweep", spec, "--jobs", 1, "--out", out, env=gate.environment) as process:
        (worker,) = gate.held()
        process.kill()
        wait_for(lambda: is_gone(worker))
    ended = {file: file.stat().st_mtime_ns for file in out.glob("trial-00[012]-*/*")}
    assert len({file.parent for file in ended}) == 6

    assert command("sweep", spec, "--jobs", 2, "--out", out).returncode == 0
    assert {file: file.stat().st_mtime_ns for file in ended} == ended
    assert sweep_tables(out) == sweep_tables(reference[0])
    entries = map(json.loads, (out / journal.JOURNAL).read_text().splitlines())
    assert sorted(entry["run"] for entry in entries if "run" in entry) == sorted(sweep_tables(out))


def test_a_cluster_that_loses_a_worker_gives_the_tables_of_the_local_sweep(reference, tmp_path):
    spec, gate, out = write_project(tmp_path / "project"), Gate(tmp_path / "gate"), tmp_path / "out"
    contact, local = tmp_path / "scheduler.json", ["--host", "127.0.0.1", "--no-dashboard"]
    local += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", contact]
    with ExitStack() as stack:

        def dask(role, *words, name):
            (home := tmp_path / name).mkdir()
            options = {"cwd": home, "env": gate.environment | {"DASK_TEMPORARY_DIRECTORY": str(home)}}
            return stack.enter_context(started("dask", role, *local, *words, stderr=subprocess.DEVNULL, **options))

        dask("scheduler", "--port", 0, name="scheduler")
        wait_for(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
        workers = [dask("worker", "--nthreads", 1, "--no-nanny", name=name) for name in ("first", "second")]
        address = json.loads(contact.read_text())["address"]
        sweep = stack.enter_context(started("rlrun", "sweep", spec, "--cluster", address, "--out", out))
        trainer = gate.held(2)[0]
        assert Path(trainer.cwd()).name in ("first", "second")
        shutil.rmtree(spec.parent)
        next(worker for worker in workers if worker.pid == trainer.ppid()).kill()
        wait_for(lambda: is_gone(trainer))
        gate.open()
        assert sweep.wait(200) == 0
    assert sweep_tables(out) == sweep_tables(reference[0])


def test_trials_that_raise_or_kill_their_worker_are_recorded(command, tmp_path):
    (tmp_path / "faults.yaml").write_text(
        "{env: 'guess.py:Guess', agent: {type: random, horizon: 8}, steps: 128, "
        "sweep: {confirm: 0, parameters: {env.kwargs.fault: [raise, die, null]}}}"
    )
    write_project(tmp_path)
    done = command("sweep", "faults.yaml", "--jobs", 1, "--json")
    raised, died, healthy = json.loads(done.stdout)["trials"]
    assert done.returncode == 0
    assert "the wheel came off" in raised["error"]
    assert "exit status 7" in died["error"]
    assert healthy["status"] == "finished"


def test_each_trial_gets_the_threads_of_its_spec(command, tmp_path):
    words = ["env=CartPole-v1", "agent=random", "steps=2048", "sweep.confirm=0", "eval.every=0"]
    command("sweep", *words, "sweep.parameters={agent.horizon: [8, 16], threads: [1, 2]}", "--jobs", 1, "--out", "out")
    runs = [Run(tmp_path / "out" / f"trial-00{number}-seed-0") for number in range(4)]
    assert [run.spec["threads"] for run in runs] == [1, 2, 1, 2]
    assert len({run.record["machine"]["pid"] for run in runs}) == 2
