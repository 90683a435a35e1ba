"""The `--normalize` file, which puts the scores of different environments on one scale."""

import csv
import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from rlrun.errors import InputError, suggest

COLUMNS = ("env", "low", "high")
Ranges = dict[str, tuple[float, float]]


def _number(cell: str, where: str) -> float:
    try:
        if math.isfinite(value := float(cell)):
            return value
    except ValueError:
        pass
    raise InputError(f"{where}: {cell!r} should be a plain number, as in -1234.5")


def read_ranges(path: Path, envs: Iterable[str]) -> Ranges:
    """The scores that count as 0 and as 1, which the file must give for each of `envs`."""
    try:
        reader = csv.reader(path.read_text(encoding="utf-8-sig").splitlines(), skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader if "".join(row).strip()]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError, csv.Error:
        raise InputError(f"{path} is not a table in UTF-8 text; save it as 'CSV UTF-8'") from None
    header = [name.lower() for name in rows[0][1]] if rows else []
    if any(header.count(name) != 1 for name in COLUMNS):
        raise InputError(f"{path}: the first line should be env,low,high, with commas, not {','.join(header)[:80]!r}")

    ranges: Ranges = {}
    for line, row in rows[1:]:
        where = f"{path}: line {line}"
        if any(row[len(header) :]) or len(row) <= max(map(header.index, COLUMNS)):
            raise InputError(f"{where} has {len(row)} cells and the header {len(header)}: {','.join(row)!r}")
        env, low, high = (row[header.index(name)] for name in COLUMNS)
        limits = _number(low, where), _number(high, where)
        if limits[0] >= limits[1]:
            raise InputError(f"{where}: low ({low}) should be below high ({high})")
        if ranges.setdefault(env, limits) != limits:
            raise InputError(f"{where}: {env} is repeated, with other numbers")
    for env in envs:
        if env not in ranges:
            raise InputError(f"{path} has no row for {env}" + (f"; {suggest(env, ranges)}" if ranges else ""))
    return ranges


def normalized(scores: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    low, high = limits
    return (scores - low) / (high - low)
