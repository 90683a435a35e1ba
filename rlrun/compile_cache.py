"""Keeps XLA's compilations from one command to the next, which saves a second or two of each start.

TensorFlow runs whatever machine code it finds in its cache folder. So each process gives it a folder of
its own, and a file reaches that folder from the shared cache only if it matches its hash.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

KEPT = 200
_ROOM = 2**28  # bytes; a compilation takes a few megabytes


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class CompileCache:
    def __init__(self, compatibility: str) -> None:
        """`compatibility` names all that machine code depends on: the processor, the version and the flags."""
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        self._folder, self._compatibility = Path(home) / "rlrun", compatibility
        self._private = tempfile.TemporaryDirectory(prefix="rlrun-", ignore_cleanup_errors=True)
        self.staging = Path(self._private.name)
        """The folder for TensorFlow."""

    def has_room(self) -> bool:
        """TensorFlow fails a call whose compilation it cannot save, as on a full disk or under `ulimit -f`."""
        with suppress(OSError), tempfile.TemporaryFile(dir=self.staging) as file:
            return file.truncate(_ROOM) <= shutil.disk_usage(self.staging).free
        return False

    @contextmanager
    def compiling(self, hint: str) -> Iterator[None]:
        """Around a function's first call. TensorFlow names a file by its program, so a wrong hint is only a miss."""
        entry, offered = self._folder / _hash(f"{self._compatibility} {hint}".encode()), None
        with suppress(OSError, ValueError):
            digest, rest = entry.read_bytes().split(b"\n", 1)
            name, content = rest.split(b"\n", 1)
            if digest.decode() == _hash(rest):
                (offered := self.staging / name.decode()).write_bytes(content)
                entry.touch()
        yield
        with suppress(OSError):  # a cache that cannot be written costs only time
            for file in self.staging.iterdir():
                rest = file.name.encode() + b"\n" + file.read_bytes()
                file.unlink()
                if file != offered:
                    self._store(entry, _hash(rest).encode() + b"\n" + rest)

    def _store(self, entry: Path, content: bytes) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        entry.write_bytes(content)  # a reader who sees a part of it finds the wrong hash
        for old in sorted(self._folder.iterdir(), key=os.path.getmtime)[:-KEPT]:
            old.unlink()
