"""A rollout spread over processes, with one exchange for each segment."""

import faulthandler
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from typing import Any

import numpy as np

from rlrun.envs.rollout import Job, Rolled, Rollout
from rlrun.errors import RlrunError, RunError, Stopped, describe_dump
from rlrun.policy.actor import Actor, Held
from rlrun.segment import Segment
from rlrun.stopping import SIGNALS

_START_SECONDS = 60  # added to `env.timeout` while a worker imports and builds its environments
_POLL_SECONDS = 0.1


def exit_with_parent() -> None:
    """Ends this spawned process once its parent has gone, whatever it is in the middle of."""
    parent: Any = multiprocessing.parent_process()
    threading.Thread(target=lambda: (parent.join(), os._exit(1)), daemon=True).start()


class _ShareActor:
    """Acts for some environments from their places in a batch of all.

    Vector instructions round otherwise than the scalar ones that finish an array, so a row's last bits
    depend on the batch's size and on its place in it.
    """

    def __init__(self, actor: Actor, count: int, indices: range) -> None:
        self._actor, self._count, self._share = actor, count, slice(indices.start, indices.stop)
        self._batch: list[np.ndarray] = []

    def hold(self, values: Held) -> None:
        self._actor.hold(values)

    def __call__(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        self._batch = self._batch or [np.repeat(each[:1], self._count, axis=0) for each in inputs]
        for whole, own in zip(self._batch, inputs, strict=True):
            whole[self._share] = own
        return [output[self._share] for output in self._actor(self._batch)]


def _serve(connection: Connection, dump: Connection, job: Job, indices: range, stop: Any, position: Any) -> None:
    # A terminal or a scheduler signals every process of the job, and the parent decides what follows.
    # Unlike SIG_IGN, a handler is not inherited by a simulator that the environment starts.
    for number in SIGNALS:
        signal.signal(number, lambda *_: None)
        signal.siginterrupt(number, False)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
    faulthandler.enable(dump.fileno(), all_threads=False)
    faulthandler.register(signal.SIGUSR2, dump.fileno(), all_threads=False, chain=True)
    exit_with_parent()
    os.dup2(2, 1)  # standard output is for results
    actor = _ShareActor(job.make_actor(job.count), job.count, indices)
    rollout = Rollout(replace(job, make_actor=lambda _: actor), indices, stop, position)
    try:
        while True:
            name, arguments = connection.recv()
            try:
                connection.send(getattr(rollout, name)(*arguments))
            except (RlrunError, Stopped) as error:
                connection.send(error)
    except EOFError, ConnectionError:
        rollout.close()


@dataclass
class _Worker:
    process: Any
    connection: Connection
    dump: Connection
    """Gets the stack of a worker that crashes, or is sent SIGUSR2."""
    indices: range
    position: Any
    last_position: int = -1
    still_seconds: float = 0.0

    @staticmethod
    def spawn(job: Job, indices: range, stop: Any) -> _Worker:
        context = multiprocessing.get_context("spawn")  # TensorFlow's threads do not survive a fork
        (ours, theirs), (dump, dumping), position = context.Pipe(), context.Pipe(False), context.RawArray("q", 1)
        process = context.Process(target=_serve, args=(theirs, dumping, job, indices, stop, position))
        # The worker inherits the mask, so no signal ends it before it has its handlers.
        resource_tracker.ensure_running()  # which would undo the mask
        before = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        try:
            with theirs, dumping:
                process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        return _Worker(process, ours, dump, indices, position)

    @property
    def share(self) -> slice:
        return slice(self.indices.start, self.indices.stop)

    def note_silence(self) -> None:
        """Counts polls and not the clock, which runs on while a job is suspended."""
        self.still_seconds = self.still_seconds + _POLL_SECONDS if self.position[0] == self.last_position else 0.0
        self.last_position = self.position[0]


class Workers:
    """Has the methods of a `Rollout`, and gives the same results."""

    def __init__(self, job: Job, count: int, stop: Any) -> None:
        self._job, self._stop, self._step = job, stop, 0
        self._shared_stop = multiprocessing.RawValue("b")
        bounds = pairwise(job.count * index // count for index in range(count + 1))
        self._workers = [_Worker.spawn(job, range(*each), self._shared_stop) for each in bounds]

    def _call(self, name: str, arguments: Sequence[tuple[Any, ...]], grace: float = 0) -> list[Any]:
        waiting: dict[Any, _Worker] = {worker.connection: worker for worker in self._workers}
        answers, timeout, worker = {}, self._job.recipe.settings.timeout, self._workers[0]
        try:
            for worker, own in zip(self._workers, arguments, strict=True):
                worker.last_position = -1
                worker.connection.send((name, own))
            while waiting:
                self._shared_stop.value = bool(self._stop.value)
                ready = wait(list(waiting), _POLL_SECONDS)
                for connection in ready:
                    worker = waiting.pop(connection)
                    answers[connection] = answer = worker.connection.recv()
                    if isinstance(answer, RlrunError):
                        raise answer
                for worker in () if ready else waiting.values():
                    worker.note_silence()
                    if worker.still_seconds > timeout + grace:
                        os.kill(worker.process.pid, signal.SIGUSR2)
                        raise self._failure(worker, f"hung for longer than env.timeout, {timeout:g} s")
        except EOFError, ConnectionError:
            worker.process.join(5)
            code = worker.process.exitcode or 0
            cause = f"the signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"the exit status {code}"
            raise self._failure(worker, f"was running when its worker died, with {cause}") from None
        if any(isinstance(answer, Stopped) for answer in answers.values()):
            raise Stopped
        return [answers[worker.connection] for worker in self._workers]

    def _failure(self, worker: _Worker, what: str) -> RunError:
        worker.process.join(5)
        stack = os.read(worker.dump.fileno(), 2**16).decode() if worker.dump.poll() else ""
        row, place = divmod(worker.position[0], len(worker.indices))
        step = self._step + (row + 1) * self._job.count
        return RunError(f"at step {step}, environment {worker.indices[place]} {what}{describe_dump(stack)}")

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
        """Workers get a moment to close their environments."""
        self._shared_stop.value, deadline = True, time.monotonic() + 1
        for worker in self._workers:
            worker.connection.close()
        for worker in self._workers:
            worker.process.join(max(deadline - time.monotonic(), 0))
            worker.process.kill()
            worker.process.join()
            worker.dump.close()


def _join(shares: Sequence[Any]) -> Any:
    if isinstance(shares[0], dict):
        return {name: _join([share[name] for share in shares]) for name in shares[0]}
    return np.concatenate(shares, axis=1)
