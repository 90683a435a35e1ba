"""A run's whole state on disk.

A checkpoint is a manifest, `state-N.json`, and the files that it lists with their hashes: the state,
and the blocks of the replay memory. No file is ever changed, and the manifest is renamed into place
last, so a kill or a full disk at any moment leaves the checkpoint before it whole.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from rlrun.errors import InputError
from rlrun.runs.files import write_atomically, write_json
from rlrun.runs.folder import FORMAT, Run
from rlrun.runs.packing import pack, unpack

FOLDER = "checkpoints"
_STATE = "state"


class Checkpoints:
    def __init__(self, run: Run) -> None:
        run.check()
        self._folder = run.path / FOLDER
        self._manifest: Path | None = None  # of the latest whole checkpoint
        self._files: dict[str, dict[str, str]] = {}  # its files and hashes: the state's, and each block's

    def _manifests(self) -> list[Path]:
        """The newest first."""
        return sorted(
            (path for path in self._folder.glob("state-*.json") if re.fullmatch(r"state-\d+", path.stem)),
            key=_serial,
            reverse=True,
        )

    def _verified(self, manifest: Path, memory: bool) -> dict[str, dict[str, str]]:
        try:
            content = json.loads(manifest.read_bytes())
            newer, files = content["format"] > FORMAT, content.get("files")
            if not newer:
                listed = [(each["file"], each["sha256"]) for key, each in files.items() if memory or key == _STATE]
                if content["sha256"] != _hash(json.dumps(files).encode()):
                    raise ValueError
        except ValueError, KeyError, TypeError, AttributeError:
            raise ValueError(f"{FOLDER}/{manifest.name} is cut off or altered") from None
        if newer:
            raise InputError(
                f"{manifest} has format {content['format']}, and this rlrun reads up to {FORMAT}; upgrade rlrun"
            )
        for file_name, expected in listed:
            path, name = self._folder / file_name, f"{FOLDER}/{file_name}"
            if not path.is_file():
                raise ValueError(f"{name} is missing")
            with path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != expected:
                    raise ValueError(f"{name} is cut off or altered")
        return files

    def load(self, warn: Callable[[str], Any], memory: bool = True) -> dict[str, Any] | None:
        """The state in the latest whole checkpoint, or None if the run has never saved one.

        Without `memory`, the replay memory need not be whole, and is not to be read.
        """
        problems: list[str] = []
        for manifest in self._manifests():
            try:
                self._files, self._manifest = self._verified(manifest, memory), manifest
            except InputError:
                raise
            except ValueError as error:
                problems.append(str(error))
                continue
            for problem in problems:
                warn(f"{problem}; using the checkpoint before it")
            return self._read(_STATE)
        if problems:
            raise InputError(f"{self._folder.parent} has no whole checkpoint: {'; '.join(dict.fromkeys(problems))}")
        return None

    def _read(self, key: str) -> Any:
        return unpack((self._folder / self._files[key]["file"]).read_bytes())

    def blocks(self) -> Iterator[tuple[int, Any]]:
        """The memory's blocks in the checkpoint that was loaded, one at a time."""
        return ((int(key), self._read(key)) for key in self._files if key != _STATE)

    def save(self, state: dict[str, Any], blocks: Iterable[tuple[int, Any]] | None) -> None:
        """`blocks` are those that changed since the last checkpoint; None leaves the memory out."""
        serial = max(map(_serial, self._manifests()), default=0) + 1
        files, manifest = {} if blocks is None else dict(self._files), self._folder / f"state-{serial}.json"
        try:
            for index, block in blocks or ():
                files[str(index)] = self._write(f"memory/{index}-{serial}.safetensors", block)
            files[_STATE] = self._write(f"state-{serial}.safetensors", state)
            write_json(manifest, {"format": FORMAT, "files": files, "sha256": _hash(json.dumps(files).encode())})
        except OSError:
            for path in self._folder.glob(f"**/*-{serial}.safetensors"):
                path.unlink()
            raise
        # Without the memory the earlier checkpoint cannot be used either, if it had one.
        kept = [] if blocks is None and len(self._files) > 1 else [(self._manifest, self._files)]
        self._manifest, self._files = manifest, files
        self._prune([*kept, (manifest, files)])

    def _write(self, name: str, tree: Any) -> dict[str, str]:
        content = pack(tree)
        write_atomically(self._folder / name, content)
        return {"file": name, "sha256": _hash(content)}

    def _prune(self, kept: list[tuple[Path | None, dict[str, dict[str, str]]]]) -> None:
        needed = {manifest for manifest, _ in kept} | {
            self._folder / entry["file"] for _, files in kept for entry in files.values()
        }
        stale = [
            *self._manifests(),
            *self._folder.glob("state-*.safetensors"),
            *self._folder.glob("memory/*"),
            *self._folder.glob(".*.partial"),
        ]
        for path in stale:
            if path not in needed:
                path.unlink()
        with suppress(OSError):
            (self._folder / "memory").rmdir()  # only if it is empty


def _serial(manifest: Path) -> int:
    return int(manifest.stem.removeprefix("state-"))


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
