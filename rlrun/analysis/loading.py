"""Finding runs, and their tables as pandas tables."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rlrun.analysis import monitor
from rlrun.analysis.result import Result, read_run
from rlrun.analysis.selection import select, setting_text
from rlrun.errors import InputError


@dataclass
class Runs:
    """Runs as tidy tables. Each has the folder in `run`, and a column for each setting."""

    results: list[Result]
    problems: list[str]
    """A message for each folder or table that could not be read."""

    def __len__(self) -> int:
        return len(self.results)

    def __repr__(self) -> str:
        return f"<{len(self)} runs: .summary, .episodes, .evals, .metrics>"

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each run."""
        facts = pd.DataFrame([result.facts() for result in self.results])
        facts = facts.astype({"score": float, "speed": float})
        return facts.join(self._settings.drop(columns=facts.columns, errors="ignore"))

    @cached_property
    def episodes(self) -> pd.DataFrame:
        """A row for each training episode."""
        return self._tidy("episodes")

    @cached_property
    def evals(self) -> pd.DataFrame:
        """A row for each evaluation episode."""
        return self._tidy("evals")

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """A row for each logging period."""
        return self._tidy("metrics")

    @cached_property
    def _settings(self) -> pd.DataFrame:
        def cell(value: Any) -> Any:  # pandas cannot group by a list
            return setting_text(value) if isinstance(value, list | dict) else value

        return pd.DataFrame(
            {"run": str(result.path), "budget": result.budget}
            | {key: cell(value) for key, value in result.settings.items()}
            | {"label": result.label}
            for result in self.results
        )

    def _tidy(self, name: str) -> pd.DataFrame:
        tables = []
        for result in self.results:
            try:
                tables.append(result.table(name))
            except InputError as error:
                tables.append(pd.DataFrame())
                self.problems.append(str(error))
                warnings.warn(str(error), stacklevel=4)
        rows = pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)
        settings = self._settings.drop(columns=rows.columns, errors="ignore")
        # As categories, texts take a byte a row.
        settings = settings.astype(dict.fromkeys(settings.select_dtypes(["str", "object"]), "category"))
        owners = np.repeat(settings.index, [len(table) for table in tables])
        repeated = settings.take(owners).reset_index(drop=True)
        return pd.concat([repeated.pop("run"), rows, repeated], axis="columns")


def _natural(name: str) -> list[Any]:
    """Puts seed-2 before seed-10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]


def _search(folder: Path, seen: set[tuple[int, int]]) -> Iterator[Result | str]:
    """The runs in and under a folder, and messages about what cannot be read."""
    try:
        status = folder.stat()
        if (status.st_dev, status.st_ino) in seen:  # by another path, or through a link
            return
        seen.add((status.st_dev, status.st_ino))
        names = [name for name in os.listdir(folder) if not name.startswith(".")]
        if "run.json" in names:
            yield read_run(folder)
            return
        if "episodes.csv" in names or "evals.csv" in names:
            yield f"{folder} has a run's tables but no run.json"
        elif any(name.endswith(monitor.ENDING) for name in names):
            yield monitor.read_monitors(folder)
            return
    except InputError as error:
        yield str(error)
        return
    except OSError as error:
        yield f"{folder}: {error.strerror}"
        return
    for name in sorted(names, key=_natural):
        if os.path.isdir(folder / name):
            yield from _search(folder / name, seen)


def find_runs(
    paths: Iterable[str | os.PathLike[str]], where: Iterable[str] = (), monitor_env: str | None = None
) -> Runs:
    """As `load_runs`, but it leaves reporting `problems` to the caller."""
    results, problems = [], []
    seen: set[tuple[int, int]] = set()
    folders = [Path(path) for path in paths] or [Path("results")]
    for folder in folders:
        if not folder.exists():
            raise InputError(f"{folder}: no such folder")
    for folder in folders:
        found = list(_search(folder, seen))
        results += [item for item in found if isinstance(item, Result)]
        problems += [item for item in found if isinstance(item, str)]
        if not found and not any(result.path.resolve().is_relative_to(folder.resolve()) for result in results):
            problems.append(f"{folder} holds no run: no folder in it has a run.json or a monitor.csv")
    if not results:
        raise InputError("\n".join(problems))
    if monitor_env:
        monitor.rename_env(results, monitor_env)
    return Runs(select(results, where), problems)


def load_runs(
    *paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]], where: str | Iterable[str] = ()
) -> Runs:
    """The runs in and under the folders (default: `results`) that meet each condition, such as `seed<5`.

    What cannot be read gives a warning, and the rest still loads.
    """
    folders = [each for path in paths for each in ([path] if isinstance(path, str | os.PathLike) else path)]
    if paths and not folders:
        raise InputError("the list of folders is empty")
    runs = find_runs(folders, [where] if isinstance(where, str) else where)
    for problem in runs.problems:
        warnings.warn(problem, stacklevel=2)
    return runs


def find_run(path: Path) -> Result:
    """The one run in or under a folder."""
    runs = find_runs([path])
    if (count := len(runs) + len(runs.problems)) > 1:
        raise InputError(f"{path} holds {count:,} runs; give one, such as {runs.results[0].path}")
    return runs.results[0]
