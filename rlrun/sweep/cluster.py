"""Jobs on Dask. No disk is shared: the user's files go out with each job, and its run folder comes back."""

import hashlib
import logging
import shutil
import tempfile
import threading
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from rlrun.errors import InputError, RunError, needs_extra
from rlrun.runs.files import write_atomically
from rlrun.runs.folder import LOCK
from rlrun.sweep.jobs import Event, Job, Outcome
from rlrun.sweep.journal import own_files
from rlrun.sweep.pool import Pool
from rlrun.training.options import Progress

try:
    import distributed
except ModuleNotFoundError:
    raise InputError(f"--cluster {needs_extra('cluster')}") from None

Files = dict[str, bytes]

_CONNECT_SECONDS = 10
_CONTACT_SECONDS = 1.0  # between a job's reports, and between looks at the cluster's size

_thread = threading.local()  # each thread of a Dask worker has a process that trains


def _pack(folder: Path) -> Files:
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != LOCK)
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def _unpack(files: Mapping[str, bytes], folder: Path) -> None:
    """Replaces the folder, so that a kill never leaves a mix of two states or half of one."""
    new, old = (folder.with_name(f".{folder.name}.{ending}") for ending in ("new", "old"))
    for leftover in (new, old):
        shutil.rmtree(leftover, ignore_errors=True)
    for name, content in files.items():
        write_atomically(new / name, content)
    if files:
        if folder.exists():
            folder.rename(old)
        new.rename(folder)
        shutil.rmtree(old, ignore_errors=True)


def _attend(pool: Pool, topic: str) -> Outcome:
    """Passes a job's reports on to the driver, and the driver's wish to stop on to the job."""
    worker, stop, contact = distributed.get_worker(), distributed.Event(topic), time.monotonic()
    task, progress = worker.state.tasks[worker.get_current_task()], None
    while True:
        event = pool.poll(_CONTACT_SECONDS)
        if event and event.is_last:
            return event.content
        if event and isinstance(event.content, str):
            worker.log_event(topic, [event.name, event.content])
        elif event:
            progress = [event.name, list(event.content)]
        if time.monotonic() - contact >= _CONTACT_SECONDS:
            contact = time.monotonic()
            if progress:
                worker.log_event(topic, progress)
            if task.state == "cancelled" or stop.is_set():  # a driver that dies cancels its tasks
                pool.stop("the sweep's end")


def run_job(job: Job, copies: Files, earlier: Files, topic: str) -> tuple[Outcome, Files]:
    """On a Dask worker. Training has a process of its own, so that a crash or a thread count stays there."""
    if distributed.Event(topic).is_set():
        return Outcome("interrupted"), {}
    home = Path(distributed.get_worker().local_directory) / f"rlrun-{threading.get_ident()}"
    # The same code keeps its path, so it is imported once, and an agent in it is compiled once.
    base = home / hashlib.sha256(repr(sorted(copies.items())).encode()).hexdigest()[:16]
    if not base.exists():
        _unpack(copies, base)
        base.mkdir(parents=True, exist_ok=True)
    pool = vars(_thread).setdefault("pool", Pool(1))
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        folder = Path(scratch) / job.name
        _unpack(earlier, folder)
        pool.submit(replace(job, document=replace(job.document, base=base), folder=folder))
        try:
            return _attend(pool, topic), _pack(folder)
        except BaseException:
            pool.close()  # or the next job would get this one's events
            raise


class Cluster:
    def __init__(self, address: str) -> None:
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # its errors reach us as exceptions too
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"--cluster: no Dask scheduler answers at {address}: {error}") from None
        self._topic = f"rlrun-{uuid.uuid4().hex}"
        self._inbox: SimpleQueue[Any] = SimpleQueue()  # events, and futures that are done
        self._pending: dict[Any, Job] = {}
        self._threads: int | None = None
        self._counted, self._is_stopping = -_CONTACT_SECONDS, False
        self._client.subscribe_topic(self._topic, self._hear)

    def _hear(self, logged: tuple[float, Any]) -> None:
        name, content = logged[1]
        self._inbox.put(Event(name, content if isinstance(content, str) else Progress(*content)))

    def _lost(self) -> RunError:
        return RunError("the Dask scheduler is lost; the same command goes on from the runs that came back")

    @property
    def slots(self) -> int:
        """Twice the threads: a worker has its next job at hand, and a waiting job makes an adaptive cluster grow."""
        return 2 * (self._threads or 1)

    def submit(self, task: Job) -> None:
        arguments = (task, own_files(task.folder.parent), _pack(task.folder), self._topic)
        # In a lambda, Dask does not look into the arguments for other tasks.
        future = self._client.submit(lambda: run_job(*arguments), key=f"{task.name}-{self._topic}")
        self._pending[future] = task
        future.add_done_callback(self._inbox.put)

    def _count_threads(self) -> None:
        if self._client.status != "running":
            raise self._lost()
        before, self._counted = self._threads, time.monotonic()
        try:
            self._threads = sum(self._client.nthreads().values())
        except OSError:
            raise self._lost() from None
        if not self._threads and self._is_stopping:
            self._client.cancel(list(self._pending))
        elif not self._threads and before != 0:
            self._inbox.put(Event("cluster", "waiting for a worker"))

    def poll(self, seconds: float) -> Event | None:
        if time.monotonic() - self._counted > _CONTACT_SECONDS:
            self._count_threads()
        try:
            item = self._inbox.get(timeout=seconds)
        except Empty:
            return None
        if isinstance(item, Event):
            return item
        job = self._pending.pop(item)
        return Event(job.name, self._collect(item, job), True)

    def _collect(self, future: Any, job: Job) -> Outcome:
        try:
            outcome, files = future.result()
        except distributed.KilledWorker:
            return Outcome("failed", error="each Dask worker that took it died")
        except Exception as error:
            if not future.cancelled():
                raise RunError(f"a Dask worker cannot run {job.name}; has it the same rlrun? {error!r}") from None
            if not self._is_stopping:
                raise self._lost() from None
            return Outcome("interrupted")
        finally:
            future.release()
        _unpack(files, job.folder)
        return outcome

    def stop(self, reason: str) -> None:
        self._is_stopping = True
        with self._client.as_current():
            distributed.Event(self._topic).set()

    def close(self) -> None:
        with suppress(OSError):
            self._client.close()
