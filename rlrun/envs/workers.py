"""A rollout spread over processes, with one exchange for each segment."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from multiprocessing.connection import Connection, wait
from typing import Any

import numpy as np

from rlrun.envs.rollout import Job, Rolled, Rollout
from rlrun.errors import RlrunError, RunError, Stopped
from rlrun.policy.actor import Held
from rlrun.segment import Segment
from rlrun.stopping import SIGNALS

_START_SECONDS = 60  # added to `env.timeout` while a worker imports and builds its environments


def exit_with_parent() -> None:
    """Ends this spawned process once its parent has gone, whatever it is in the middle of."""
    parent: Any = multiprocessing.parent_process()
    threading.Thread(target=lambda: (parent.join(), os._exit(1)), daemon=True).start()


def _serve(connection: Connection, job: Job, indices: range, stop: Any, position: Any) -> None:
    # A terminal or a scheduler signals every process of the job. The parent decides what follows.
    for number in SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    exit_with_parent()
    os.dup2(2, 1)  # standard output is for results
    rollout = Rollout(job, indices, stop, position)
    try:
        while True:
            name, arguments = connection.recv()
            try:
                connection.send(getattr(rollout, name)(*arguments))
            except (RlrunError, Stopped) as error:
                connection.send(error)
    except (EOFError, ConnectionError):
        rollout.close()


@dataclass
class _Worker:
    process: Any
    connection: Connection
    indices: range
    position: Any

    @property
    def share(self) -> slice:
        return slice(self.indices.start, self.indices.stop)


class Workers:
    """Has the methods of a `Rollout`, and gives the same results."""

    def __init__(self, job: Job, count: int, stop: Any) -> None:
        context = multiprocessing.get_context("spawn")  # TensorFlow's threads do not survive a fork
        self._job, self._stop, self._shared_stop = job, stop, context.RawValue("b")
        self._workers, self._step = [], 0
        for start, end in pairwise(job.count * index // count for index in range(count + 1)):
            (ours, theirs), indices, position = context.Pipe(), range(start, end), context.RawArray("q", 1)
            process = context.Process(
                target=_serve, args=(theirs, job, indices, self._shared_stop, position), daemon=True
            )
            process.start()
            theirs.close()
            self._workers.append(_Worker(process, ours, indices, position))

    def _call(self, name: str, arguments: Sequence[tuple[Any, ...]], grace: float = 0) -> list[Any]:
        waiting, answers = {worker.connection: worker for worker in self._workers}, {}
        moved = {worker.connection: (-1, time.monotonic()) for worker in self._workers}
        worker = self._workers[0]
        try:
            for worker, own in zip(self._workers, arguments, strict=True):
                worker.connection.send((name, own))
            while waiting:
                self._shared_stop.value = bool(self._stop.value)
                for connection in wait(list(waiting), timeout=0.1):
                    worker = waiting.pop(connection)  # type: ignore[call-overload]
                    answers[connection] = answer = worker.connection.recv()
                    if isinstance(answer, RlrunError):
                        raise answer
                for connection, worker in waiting.items():
                    if moved[connection][0] != worker.position[0]:
                        moved[connection] = (worker.position[0], time.monotonic())
                    elif time.monotonic() - moved[connection][1] > self._job.recipe.settings.timeout + grace:
                        raise self._failure(
                            worker,
                            f"hung for longer than env.timeout, {self._job.recipe.settings.timeout:g} s",
                        )
        except (EOFError, ConnectionError):
            worker.process.join(1)
            raise self._failure(
                worker, f"was running when its worker died, with exit code {worker.process.exitcode}"
            ) from None
        if any(isinstance(answer, Stopped) for answer in answers.values()):
            raise Stopped
        return [answers[worker.connection] for worker in self._workers]

    def _failure(self, worker: _Worker, what: str) -> RunError:
        row, place = divmod(worker.position[0], len(worker.indices))
        return RunError(
            f"at step {self._step + (row + 1) * self._job.count}, environment {worker.indices[place]} {what}"
        )

    def start(self, step: int, snapshots: Sequence[Any] | None) -> list[str | None]:
        self._step = step
        arguments = [(step, snapshots and snapshots[worker.share]) for worker in self._workers]
        return [problem for problems in self._call("start", arguments, _START_SECONDS) for problem in problems]

    def snapshot(self, abandoned: bool) -> list[Any]:
        return [each for own in self._call("snapshot", [(abandoned,)] * len(self._workers)) for each in own]

    def roll(self, step: int, held: Held, noise: np.ndarray) -> Rolled:
        self._step = step
        shares = self._call("roll", [(step, held, noise[:, worker.share].copy()) for worker in self._workers])
        segments, rewards, ended, infos = zip(*shares, strict=True)
        merged = {where: cells for own in infos for where, cells in own.items()}
        return Rolled(Segment(*map(_join, zip(*segments, strict=True))), _join(rewards), _join(ended), merged)

    def close(self) -> None:
        for worker in self._workers:
            worker.connection.close()
        for worker in self._workers:
            worker.process.join(1)
            worker.process.kill()
            worker.process.join()


def _join(shares: Sequence[Any]) -> Any:
    if isinstance(shares[0], dict):
        return {name: _join([share[name] for share in shares]) for name in shares[0]}
    return np.concatenate(shares, axis=1)
