"""A sweep's folder: its spec, the copies of the user's files, and a journal that is only appended to."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rlrun.errors import InputError
from rlrun.runs.tables import GrowingFile
from rlrun.spec import text
from rlrun.spec.document import Document
from rlrun.sweep.jobs import Outcome
from rlrun.sweep.space import Point
from rlrun.sweep.trials import Sweep

FORMAT = 1
SPEC = "sweep.yaml"
JOURNAL = "sweep.jsonl"
COPIES = ("code", "start")


def holds_sweep(path: Path) -> bool:
    return (path / JOURNAL).is_file() and (path / SPEC).is_file()


def own_document(path: Path) -> Document:
    if not holds_sweep(path):
        raise InputError(f"{path} is not a sweep's folder: it has no {JOURNAL} with a {SPEC}")
    data = text.read(path / SPEC)
    if not isinstance(data, dict):
        raise InputError(f"{path / SPEC} is not a spec")
    return Document(data, path.resolve(), str(path / SPEC))


def own_files(path: Path) -> dict[str, bytes]:
    """The folder's copies of the user's files, by their path in it."""
    files = (file for name in COPIES for file in sorted((path / name).rglob("*")))
    wanted = (file for file in files if file.suffix in (".py", ".safetensors"))
    return {file.relative_to(path).as_posix(): file.read_bytes() for file in wanted}


def _whole_lines(path: Path) -> bytes:
    """A kill can leave half of the last line."""
    content = (path / JOURNAL).read_bytes()
    return content[: content.rfind(b"\n") + 1]


def read(path: Path, document: Document | None = None) -> Sweep:
    """The sweep in a folder, as far as it has come. Reading runs none of its code."""
    sweep, points = Sweep(document or own_document(path)), []
    sweep.path = path
    for number, line in enumerate(_whole_lines(path).splitlines(), 1):
        try:
            entry = json.loads(line)
            if "format" in entry:
                if entry["format"] > FORMAT:
                    raise ValueError(f"its format is {entry['format']}, and this rlrun reads up to {FORMAT}")
                sweep.label, sweep.first_budget = entry["label"], entry["first_budget"]
            elif "point" in entry:
                sweep.space.values(entry["point"])
                points.append(entry["point"])
            elif "revised" in entry:
                sweep.is_revised = True
                sweep.outcomes = {name: old for name, old in sweep.outcomes.items() if old.status != "finished"}
            else:
                name = entry.pop("run")
                sweep.outcomes[name] = Outcome(**entry)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{path / JOURNAL}, line {number}, is damaged or does not fit {SPEC}: {error}") from None
    for point in points:
        sweep.add(point)
    return sweep


class Journal(GrowingFile):
    """It is not synced: what a power cut takes from its end is found again in the runs' own folders."""

    def __init__(self, path: Path, is_new: bool) -> None:
        super().__init__(path / JOURNAL, 0 if is_new else len(_whole_lines(path)))

    def _append(self, **entry: Any) -> None:
        self.write(json.dumps(entry).encode() + b"\n")

    def begin(self, sweep: Sweep) -> None:
        self._append(format=FORMAT, label=sweep.label, first_budget=sweep.first_budget)
        self.sync()

    def revise(self, keys: list[str]) -> None:
        """The finished runs have to go on with the new settings."""
        self._append(revised=keys)
        self.sync()

    def trial(self, number: int, point: Point) -> None:
        self._append(trial=number, point=point)

    def outcome(self, name: str, outcome: Outcome) -> None:
        self._append(run=name, **{key: value for key, value in asdict(outcome).items() if value not in (None, [])})
