"""Long-lived worker processes on this machine.

They are plain subprocesses, because a Dask worker is a daemon, which `multiprocessing` allows no children.
"""

import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Protocol

from rlrun.sweep.jobs import Event, Mode, NeedsMode, Outcome

ATTEMPTS = 2
"""A task that loses this many workers is taken for the cause."""


class Executor(Protocol):
    """Where a sweep's jobs run."""

    @property
    def slots(self) -> int:
        """How many can run at once."""

    def submit(self, task: Any) -> None: ...

    def poll(self, seconds: float) -> Event | None:
        """The next event, if there is one in that time."""

    def stop(self, reason: str) -> None:
        """Asks the running jobs to save and end. Each still gives its last event."""


class _Worker:
    def __init__(self, inbox: SimpleQueue[tuple[_Worker, Any]]) -> None:
        # -P keeps a user's file in the current folder from hiding a module.
        command = [sys.executable, "-P", "-m", "rlrun.sweep.worker"]
        self.process: Any = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.task: Any = None
        self.attempt = 0
        self.mode: Mode | None = None
        threading.Thread(target=self._listen, args=(inbox,), daemon=True).start()

    def _listen(self, inbox: SimpleQueue[tuple[_Worker, Any]]) -> None:
        with self.process.stdout as answers, suppress(EOFError, pickle.UnpicklingError):
            while True:
                inbox.put((self, pickle.load(answers)))
        inbox.put((self, None))

    def send(self, order: bytes | str) -> None:
        with suppress(BrokenPipeError):  # the listener reports its death
            self.process.stdin.write(pickle.dumps(order))
            self.process.stdin.flush()

    def end(self) -> str:
        """Returns how the process ended."""
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(2)
        self.process.kill()
        status = self.process.wait()
        return f"exit status {status}" if status >= 0 else f"signal {-status}, {signal.strsignal(-status)}"


class Pool:
    """A task has a `name`, and is called in a worker with a `Stop` and a function that reports."""

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self._inbox: SimpleQueue[tuple[_Worker, Any]] = SimpleQueue()
        self._workers: list[_Worker] = []
        self._is_stopping = False

    def submit(self, task: Any) -> None:
        self._is_stopping = False
        self._assign(task, attempt=1)

    def _assign(self, task: Any, attempt: int, mode: Mode | None = None) -> None:
        """A worker of another mode stays idle, as a later job may need it."""
        suited = (each for each in self._workers if not each.task and (not mode or each.mode in (None, mode)))
        worker = next(suited, None)
        if worker is None:
            self._workers.append(worker := _Worker(self._inbox))
        worker.task, worker.attempt = task, attempt
        worker.send(pickle.dumps(task))

    def poll(self, seconds: float | None) -> Event | None:
        try:
            worker, answer = self._inbox.get(timeout=seconds)
        except Empty:
            return None
        if answer is None:
            return self._bury(worker)
        task, (content, is_last, worker.mode) = worker.task, answer
        if is_last:
            worker.task = None
        if not isinstance(content, NeedsMode):
            return Event(task.name, content, is_last)
        if self._is_stopping:
            return Event(task.name, Outcome("interrupted"), True)
        self._assign(task, worker.attempt, content.mode)
        return None

    def _bury(self, worker: _Worker) -> Event | None:
        self._workers.remove(worker)
        task, cause = worker.task, f"its process died ({worker.end()})"
        if task is None:
            return None
        if self._is_stopping:
            return Event(task.name, Outcome("interrupted"), True)
        if worker.attempt >= ATTEMPTS:
            return Event(task.name, Outcome("failed", error=cause), True)
        self._assign(task, worker.attempt + 1)
        return Event(task.name, f"{cause}; trying again")

    def stop(self, reason: str) -> None:
        self._is_stopping = True
        for worker in self._workers:
            worker.send(reason)

    def close(self) -> None:
        for worker in self._workers:
            worker.process.kill()  # all at once, and whatever an environment is in the middle of
        while self._workers:
            self._workers.pop().end()
