"""Writing `run.json` and `train.log` while a run is live."""

import os
import platform
import subprocess
import threading
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from rlrun import machine
from rlrun.runs.files import write_json
from rlrun.runs.folder import FORMAT, HEARTBEAT_SECONDS, host, timestamp

_PACKAGES = ("rlrun", "tensorflow", "keras", "ai-edge-litert", "gymnasium", "numpy")


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


@cache
def git_commit(folder: Path) -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "rev-parse", "HEAD"]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True, timeout=5).stdout.strip()
    return None


class Status:
    """Keeps `run.json` up to date. A thread renews the heartbeat, so that a slow step is not taken for death."""

    def __init__(self, folder: Path, record: dict[str, Any]) -> None:
        self._folder, self._lock, self._ended = folder, threading.Lock(), threading.Event()
        first = {
            "format": FORMAT,
            "status": "running",
            "steps": 0,
            "seconds": 0.0,
            "score": None,
            "error": None,
            "reason": None,
        }
        where = {"host": host(), "pid": os.getpid(), "processor": machine.processor(), "cores": machine.cores()}
        self.record: dict[str, Any] = first | {"started": timestamp(), "resumes": []} | record
        self.write(status="running", score=None, error=None, reason=None, versions=versions(), machine=where)
        threading.Thread(target=self._beat, daemon=True).start()

    def _beat(self) -> None:
        while not self._ended.wait(HEARTBEAT_SECONDS):
            with suppress(OSError):  # the run meets a full disk by itself
                self.write()

    def write(self, **changes: Any) -> None:
        with self._lock:
            if changes or not self._ended.is_set():
                self.record.update(changes, heartbeat=timestamp())
                write_json(self._folder / "run.json", dict(self.record))

    def end(self, status: str, **changes: Any) -> None:
        self._ended.set()
        self.write(status=status, **changes)

    def close(self) -> None:
        """Stops the heartbeat, so that a run whose end could not be written is soon seen to be dead."""
        self._ended.set()

    def log(self, message: str) -> None:
        with (self._folder / "train.log").open("a", encoding="utf-8") as file:
            file.write(f"{timestamp()} {message}\n")
