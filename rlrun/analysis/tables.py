"""Reading a CSV table that a run may still be writing, or that a spreadsheet has saved."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from rlrun.errors import InputError


def read_table(path: Path, numbers: Sequence[str], growing: bool = False, skip: int = 0) -> pd.DataFrame:
    """A table that has the columns `numbers`, with a number in each of their cells.

    If it is `growing`, a last row without a line ending is half written, and is left out.
    `skip` lines stand above the header.
    """
    try:
        content = path.read_bytes()
        if growing:
            content = content[: content.rfind(b"\n") + 1]
            if content.count(b"\n") <= skip:
                return pd.DataFrame(columns=list(numbers), dtype=float)
        table = pd.read_csv(io.BytesIO(content), skiprows=skip, skipinitialspace=True, low_memory=False)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from None
    except ValueError as error:
        cause = str(error).removeprefix("Error tokenizing data. C error: ").strip()
        raise InputError(f"{path} is not CSV with commas and decimal points: {cause}") from None

    if missing := [name for name in numbers if name not in table.columns]:
        raise InputError(
            f"{path} has no column '{missing[0]}'. Its header should be names with commas between them, "
            f"and is {','.join(table.columns)[:80]!r}"
        )
    if not isinstance(table.index, pd.RangeIndex):
        raise InputError(f"{path} has more cells in a row than in its header; are there decimal commas?")
    if b"\n," in content:  # a spreadsheet saves an empty row as commas
        table = table.dropna(how="all")
    for name in numbers:
        cells = table[name].to_numpy()
        if cells.dtype.kind != "i" and (cells.dtype.kind != "f" or not np.isfinite(cells).all()):
            table[name] = as_numbers(table[name], path, first_line=skip + 2)
    return table


def as_numbers(column: pd.Series, path: Path, first_line: int = 2) -> pd.Series:
    values = pd.to_numeric(column, errors="coerce")
    if not (finite := np.isfinite(values)).all():
        row = finite.idxmin()
        found = "is empty or NaN" if pd.isna(column[row]) else f"is {str(column[row])!r}"
        raise InputError(f"{path}: line {row + first_line}: {column.name} {found}, not a plain number such as 1234.5")
    return values.astype(float)
