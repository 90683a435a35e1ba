"""Real processes, real signals and a real limit on files. Each is resumed here, and ends as an undisturbed run."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from run_folders import COMPILED, CYCLE, DQN, PPO, assert_same, documented, fault, state, wait_for, write_spec

import rlrun
from rlrun.runs.folder import Run

WORKERS = PPO | {"env.workers": 2}


def members(process):
    """The live processes of the session that `process` leads."""
    found = []
    for other in psutil.process_iter():
        with contextlib.suppress(ProcessLookupError, psutil.NoSuchProcess):
            if os.getsid(other.pid) == process.pid and other.status() != psutil.STATUS_ZOMBIE:
                found.append(other)
    return found


@pytest.fixture
def start(tmp_path):
    """Starts `rlrun train` into `run`, in a session of its own."""
    started = []

    def start(spec, *words, command=None, environment=(), **options):
        write_spec(tmp_path / "lander.yaml", spec)
        command = command or [sys.executable, "-m", "rlrun", "train", "lander.yaml", "--out", "run", "--json", *words]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        options |= {"cwd": tmp_path, "env": os.environ | dict(environment), "start_new_session": True}
        started.append(subprocess.Popen(command, **pipes, **options))
        return started[-1]

    yield start
    for process in started:
        for member in members(process):
            member.kill()


def finish(process):
    """The exit status and the output, once nothing of the session is left."""
    output, errors = process.communicate(timeout=200)
    wait_for(lambda: not members(process), 30)
    return process.returncode, output, errors


@pytest.mark.parametrize(
    ("name", "status", "spec", "when", "step"),
    [
        ("SIGINT", 130, WORKERS, {"at": 35, "env": 1}, 4 * CYCLE),
        ("SIGTERM", 75, DQN, {"at": 11, "env": 1}, CYCLE),
        ("SIGUSR1", 75, PPO | {"eval.env.kwargs.role": "evaluation"}, {"at": 1, "role": "evaluation"}, 4 * CYCLE),
    ],
    ids=["ctrl-c with workers", "sigterm in warm-up", "sigusr1 in evaluation"],
)
def test_a_signal_to_every_process_brings_a_checkpoint(name, status, spec, when, step, start, train, tmp_path):
    found, output, errors = finish(start(spec, environment={"FAULT": fault("signal", name=name, **when)}))
    assert (found, json.loads(output)["reason"]) == (status, name), errors
    assert "Traceback" not in errors
    saved = state(tmp_path / "run")["position"]["cycles"] * CYCLE
    # Workers hear of the signal through their parent, and may finish some short segments first.
    assert Run(tmp_path / "run").steps == saved and (saved >= step if "env.workers" in spec else saved == step)
    alone = spec | {"env.workers": 0}
    assert_same(train(alone, tmp_path / "run"), train(alone))


def test_max_time_stops_a_compiled_run(start, tmp_path):
    status, output, errors = finish(start(COMPILED | {"steps": 10**12}, "--max-time", "1s"))
    assert (status, json.loads(output)["reason"]) == (75, "max-time"), errors
    assert state(tmp_path / "run")["position"]["cycles"] * CYCLE == Run(tmp_path / "run").steps


def test_a_second_ctrl_c_leaves_even_native_code(start, train, tmp_path):
    marker = tmp_path / "stuck"
    process = start(PPO, environment={"FAULT": fault("hang natively", 35, env=0, marker=str(marker))})
    wait_for(marker.exists)
    wait_for(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None)
    assert finish(process)[0] in (130, -signal.SIGINT)
    assert_same(train(PPO, tmp_path / "run"), train(PPO))


def test_a_live_run_is_locked_and_a_killed_one_lets_go(start, train, tmp_path):
    marker, out = tmp_path / "stuck", tmp_path / "run"
    process = start(WORKERS, environment={"FAULT": fault("hang", 35, env=3, marker=str(marker))})
    wait_for(marker.exists)
    assert Run(out).status == "running" and len(members(process)) >= 3
    with pytest.raises(rlrun.InputError, match="in use by another rlrun process"):
        train(PPO, out)
    process.kill()
    finish(process)
    assert Run(out).status == "dead"
    assert_same(train(PPO, out), train(PPO))


def test_a_save_that_the_system_refuses_fails_the_run_and_loses_nothing(start, train, tmp_path):
    # The memory's block grows by 9 kB from one checkpoint to the next, and is the first file to reach the limit.
    spec = DQN | {"agent.memory": {"capacity": 5000}, "steps": 4096, "checkpoint.every": 512, "log.every": 2048}
    spec |= {"eval.every": 0, "env.count": 1, "env.kwargs.length": 100, "env.max_episode_steps": 100}
    process = start(spec, environment={"FAULT": fault("limit files", 100, size=40_000)})
    status, output, errors = finish(process)
    assert (status, json.loads(output)["status"]) == (1, "failed"), errors
    assert "a file cannot be written: File too large" in errors and "Traceback" not in errors
    assert state(tmp_path / "run")["position"]["cycles"] * 8 == Run(tmp_path / "run").steps - 512 > 0
    assert_same(train(spec, tmp_path / "run"), train(spec))


def test_the_documented_slurm_script_requeues(start, tmp_path):
    scontrol, out = tmp_path / "bin/scontrol", tmp_path / "results/lander-7"
    scontrol.parent.mkdir()
    scontrol.write_text('#!/bin/sh\necho "scontrol $*"\n')
    scontrol.chmod(0o755)
    path = os.pathsep.join([str(scontrol.parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    (script,) = documented("resuming.md", "bash")
    spec = {"env": "CartPole-v1", "agent": "random", "steps": 10**12}
    process = start(spec, command=["bash", "-c", script], environment={"PATH": path, "SLURM_JOB_ID": "7"})
    wait_for((out / "episodes.csv").exists)
    process.send_signal(signal.SIGUSR1)
    status, output, errors = finish(process)
    assert status == 0 and output.endswith("scontrol requeue 7\n"), errors
    assert Run(out).status == "interrupted"


def test_in_python_ctrl_c_saves_and_then_interrupts(train, tmp_path):
    def press_once(row, pressed=[]):  # noqa: B006
        if not pressed:
            pressed.append(signal.raise_signal(signal.SIGINT))

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            train(PPO, tmp_path / "run", on_record=press_once)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert state(tmp_path / "run")["position"]["cycles"] * CYCLE == Run(tmp_path / "run").steps > 0
