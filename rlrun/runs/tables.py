"""A run's growing files: the three tables and TensorBoard's events. Each can be cut back to a size."""

import csv
import io
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from rlrun.runs.files import write_atomically

EPISODE_COLUMNS = ("step", "env", "episode", "length", "reward", "ended", "seconds")
EVAL_COLUMNS = ("step", "due", "kind", "episode", "length", "reward", "ended", "seconds")
METRIC_COLUMNS = ("step", "updates", "seconds")


def as_text(value: Any) -> Any:
    """Keeps a spreadsheet from running a user's text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def _encode(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode(errors="replace")


class GrowingFile:
    """A file that is only appended to, in whole records."""

    def __init__(self, path: Path, size: int) -> None:
        path.parent.mkdir(exist_ok=True)
        self._file = path.open("ab", buffering=0)
        self._file.truncate(size)
        self.size = size

    def write(self, content: bytes) -> None:
        try:
            rest = memoryview(content)
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError:
            self._file.truncate(self.size)  # a full disk leaves no half of a row
            raise
        self.size += len(content)

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()


class Table(GrowingFile):
    """A CSV file that keeps its first `rows` rows. Columns that it lacks are added, empty so far."""

    def __init__(self, path: Path, columns: Sequence[str], rows: int = 0) -> None:
        self.columns, self.rows = list(columns), rows
        size = self._keep(path) if rows else 0
        super().__init__(path, size)
        if not rows:
            self.write(_encode([self.columns]))

    def _keep(self, path: Path) -> int:
        with path.open("rb") as file:
            header = file.readline()
            old = next(csv.reader([header.decode("utf-8-sig")]))
            added = [column for column in self.columns if column not in old]
            self.columns = old + added
            if not added:
                return len(header) + sum(len(line) for _, line in zip(range(self.rows), file, strict=False))
            ending = b"," * len(added) + b"\n"
            lines = [line.rstrip() + ending for _, line in zip(range(self.rows), file, strict=False)]
        content = _encode([self.columns]) + b"".join(lines)
        write_atomically(path, content)
        return len(content)

    def append(self, rows: Sequence[Sequence[Any]]) -> None:
        self.write(_encode(rows))
        self.rows += len(rows)


def count_rows(path: Path) -> int:
    """The whole rows of a table. Each takes one line, as no cell that rlrun writes has a line break."""
    if not path.exists():
        return 0
    with path.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b"")) - 1


class Events(GrowingFile):
    """Scalars for TensorBoard."""

    def __init__(self, folder: Path, size: int = 0) -> None:
        from tensorboard.compat.proto.event_pb2 import Event  # slow to import, and readers do not need it

        self._event = Event
        path = folder / "events.out.tfevents.rlrun"
        size = size if path.exists() and path.stat().st_size >= size else 0
        super().__init__(path, size)
        if not size:
            self._record(Event(wall_time=time.time(), file_version="brain.Event:2"))

    def _record(self, event: Any) -> None:
        from tensorboard.summary.writer.record_writer import RecordWriter

        RecordWriter(self).write(event.SerializeToString())

    def append(self, step: int, scalars: Mapping[str, float]) -> None:
        values = [{"tag": tag, "simple_value": value} for tag, value in scalars.items()]
        self._record(self._event(wall_time=time.time(), step=step, summary={"value": values}))
