"""A run on disk: where it goes, who may write to it, and what `run.json` says of it."""

import json
import os
import re
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import psutil

from rlrun.errors import InputError
from rlrun.spec import text

FORMAT = 1
RESULTS = Path("results")
LOCK = ".lock"
HEARTBEAT_SECONDS = 5
SILENT_SECONDS = 60  # after which a run that says it is running is taken for dead


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def folder_name(name: str) -> str:
    """A user's text as one harmless part of a path."""
    return re.sub(r"[^\w.+=-]+", "_", name).strip(".")[:60] or "_"


def new_folder(name: str) -> Path:
    """Creates `results/NAME/RUN-ID`, apart from any other that is created in the same second."""
    started = time.strftime("%Y%m%d-%H%M%S")
    for attempt in count(1):
        path = RESULTS / folder_name(name) / (started if attempt == 1 else f"{started}-{attempt}")
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            if not path.is_dir():
                raise
        else:
            break
    return path


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other writers out of a folder. The system releases the lock if the process dies."""
    from filelock import FileLock, Timeout  # slow to import, and readers do not need it

    try:
        lock = FileLock(path / LOCK, timeout=0.5, thread_local=False).acquire()
    except Timeout:
        raise InputError(f"{path} is in use by another rlrun process") from None
    with lock:
        yield


@dataclass(frozen=True)
class Run:
    """A run folder, as it was when it was first read. Reading runs none of its code."""

    path: Path

    @staticmethod
    def exists(path: Path) -> bool:
        return (path / "run.json").is_file()

    @cached_property
    def record(self) -> dict[str, Any]:
        """The content of `run.json`."""
        file = self.path / "run.json"
        try:
            record = json.loads(file.read_bytes())
        except FileNotFoundError, NotADirectoryError:
            raise InputError(f"{self.path} is not a run folder: it has no run.json") from None
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"{file} cannot be read: {error}") from None
        if not isinstance(record, dict) or not isinstance(record.get("format"), int) or "status" not in record:
            raise InputError(f"{file} was not written by rlrun")
        if record["format"] > FORMAT:
            raise InputError(
                f"{self.path} has format {record['format']}, and this rlrun reads up to {FORMAT}; upgrade rlrun"
            )
        return record

    def check(self) -> None:
        """Refuses what is not a run, or is of a newer format."""
        self.record  # noqa: B018

    @cached_property
    def spec(self) -> dict[str, Any]:
        """The content of `spec.yaml`, as plain data."""
        spec = text.read(self.path / "spec.yaml")
        if not isinstance(spec, dict):
            raise InputError(f"{self.path / 'spec.yaml'} is not a spec")
        return spec

    @property
    def status(self) -> str:
        """`running`, `finished`, `interrupted` or `failed`; or `dead`, if it was killed while running."""
        if self.record["status"] != "running":
            return self.record["status"]
        try:
            beat = datetime.fromisoformat(self.record["heartbeat"]).timestamp()
        except KeyError, TypeError, ValueError:
            beat = (self.path / "run.json").stat().st_mtime  # each heartbeat writes the file
        # The heartbeat works from any host. On the run's own, a process that is gone settles it sooner.
        match self.record.get("machine"):
            case {"host": name, "pid": int(pid)} if name == host() and not _is_alive(pid):
                return "dead"
        return "dead" if time.time() - beat > SILENT_SECONDS else "running"

    @property
    def steps(self) -> int:
        return self.record["steps"]

    @property
    def seconds(self) -> float:
        return self.record["seconds"]

    @property
    def score(self) -> float | None:
        """The mean reward of the final evaluation."""
        return self.record["score"]

    def __fspath__(self) -> str:
        return str(self.path)


def _is_alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess, ValueError:
        return False


def host() -> str:
    """Names the space that a process id belongs to: containers may share a host's name but not its ids."""
    namespace = Path("/proc/self/ns/pid")
    return socket.gethostname() + (f":{os.stat(namespace).st_ino}" if namespace.exists() else "")
