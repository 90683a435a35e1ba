"""Runs of the command line that can be killed, and comparing what they leave.

Each is a fork of a process that has imported TensorFlow but not started it. That saves seconds a run.
"""

import csv
import json
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from rlrun import backend
from rlrun.cli import main
from rlrun.runs.folder import Run
from rlrun.training.checkpoints import Checkpoints

FORK = multiprocessing.get_context("fork")


def prepare() -> None:
    backend.claim_process()
    backend.import_tensorflow()


def two_at_a_time(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """Each of the two has its own TensorFlow to fork, since a process's folder for compilations is private."""
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), prepare) as pool:
        yield from pool.map(function, items)


def _train(spec: dict[str, Any], out: Path) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.dup2(1, 2)
    main(["train", *(f"{key}={json.dumps(value)}" for key, value in spec.items()), "--out", str(out)])


def start(spec: dict[str, Any], out: Path) -> Any:
    sys.stdout.flush()
    process = FORK.Process(target=_train, args=(spec, out))
    process.start()
    return process


def finish(spec: dict[str, Any], out: Path) -> int:
    """Trains to the end, and returns the exit status."""
    process = start(spec, out)
    process.join()
    return process.exitcode


def wait_for(process: Any, condition: Callable[[], Any], pause: float = 0.002) -> None:
    """Or until the process ends."""
    while process.is_alive() and not condition():
        time.sleep(pause)


def kill(process: Any) -> bool:
    """Whether the process was still there to be killed."""
    process.kill()
    process.join()
    return process.exitcode == -signal.SIGKILL


def log(out: Path) -> str:
    return (out / "train.log").read_text() if (out / "train.log").exists() else ""


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return [row | {"seconds": ""} for row in csv.DictReader(file)]


def differences(out: Path, alone: Path) -> list[str]:
    """The tables and the variables in which two finished runs differ."""
    if unfinished := [Run(each) for each in (out, alone) if Run(each).status != "finished"]:
        return [f"{run.path.name} is {run.status}: {run.record['error']}" for run in unfinished]
    tables = [name for name in ("episodes.csv", "evals.csv", "metrics.csv") if _rows(out / name) != _rows(alone / name)]
    ours, theirs = (Checkpoints(Run(each)).load(print)["agent"] for each in (out, alone))
    return tables + [name for name in theirs if not np.array_equal(ours[name], theirs[name])]
