import multiprocessing
import os
import signal

import pytest
from run_folders import CYCLE, PPO, RECURRENT, assert_same, fault, interrupt, rows

import rlrun
from rlrun.envs import workers
from rlrun.runs.folder import Run


@pytest.mark.parametrize(
    ("spec", "count"),
    [(PPO | {"env.info": ["time"], "env.train_wrappers": [{"ClipReward": {"max_reward": 0}}]}, 3), (RECURRENT, 2)],
    ids=["uneven shares", "recurrent and masked"],
)
def test_workers_give_the_same_run_as_none_also_across_a_resume(spec, count, train, tmp_path):
    out = interrupt(spec, tmp_path / "run", 4 * CYCLE)
    assert_same(rlrun.resume(out, {"env.workers": count}), train(spec))
    assert f"in {count} workers" in (out / "train.log").read_text()
    assert not multiprocessing.active_children()


def test_workers_survive_signals_as_they_start_and_never_import_tensorflow(train, monkeypatch):
    spawn = workers._Worker.spawn

    def spawn_and_signal(*arguments):
        worker = spawn(*arguments)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
            os.kill(worker.process.pid, number)
        return worker

    monkeypatch.setattr(workers._Worker, "spawn", spawn_and_signal)
    run = train(PPO | {"env.workers": 1, "env.info": ["tensorflow"]})
    assert {row["info.tensorflow"] for row in rows(run, "episodes")} == {"0"}
    assert {row["info.tensorflow"] for row in rows(run, "evals")} == {"1"}


@pytest.mark.parametrize(
    ("what", "message"),
    [
        ("raise", r"raised ZeroDivisionError: the simulator broke(?s:.*)faulty_envs\.py.*in misbehave"),
        ("reward", "gave NaN in its reward"),
        ("die", "was running when its worker died, with the exit status 3"),
        ("crash", r"was running when its worker died, with the signal 11 (?s:.*)faulty_envs\.py.*in misbehave"),
        ("hang natively", r"hung for longer than env\.timeout, 2 s(?s:.*)faulty_envs\.py.*in misbehave"),
    ],
)
def test_a_faulty_worker_fails_the_run_and_leaves_no_process(what, message, train, tmp_path, monkeypatch):
    monkeypatch.setenv("FAULT", fault(what, 35, env=3, value="nan", marker=str(tmp_path / "stuck")))
    monkeypatch.chdir(tmp_path)  # for a core file
    timeout = 2 if "hang" in what else 60
    with pytest.raises(rlrun.RunError, match=f"at step 140, environment 3 {message}"):
        train(PPO | {"env.workers": 2, "env.timeout": timeout}, tmp_path / "run")
    assert Run(tmp_path / "run").status == "failed"
    assert 'File "/' not in Run(tmp_path / "run").record["error"]
    assert not multiprocessing.active_children()
