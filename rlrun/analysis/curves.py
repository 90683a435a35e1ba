"""One run's score, or any other column, as it goes on; and the figures that sum a curve up."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rlrun.analysis.result import Result
from rlrun.analysis.tables import as_numbers

WINDOW = 100  # training episodes in a score


@dataclass(frozen=True)
class Curve:
    due: np.ndarray
    """The steps at which runs are compared, ascending. A final evaluation may repeat the last one."""
    steps: np.ndarray
    """The steps really taken, which pass `due` by up to a cycle."""
    seconds: np.ndarray
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def take(self, points: slice | np.ndarray) -> Curve:
        return Curve(self.due[points], self.steps[points], self.seconds[points], self.values[points])

    def until(self, step: float) -> Curve:
        return self.take(slice(np.searchsorted(self.due, step, side="right")))

    def thinned(self, points: int) -> Curve:
        return self.take(np.linspace(0, len(self) - 1, min(points, len(self))).round().astype(int))

    def area(self, end: float | None = None) -> float:
        """The area from step 0 to `end` (default: the last point), divided by `end`: the mean score.

        Points are joined by straight lines, and the curve is level before the first and after the last.
        """
        end = self.due[-1] if end is None else end
        x = np.concatenate([[0], self.due, [end]])
        y = np.concatenate([self.values[:1], self.values, self.values[-1:]])
        beyond = np.searchsorted(self.due, end, side="right") + 1
        x, y = np.append(x[:beyond], end), np.append(y[:beyond], np.interp(end, x[:-1], y[:-1]))
        return float(np.trapezoid(y, x) / end if end else y[-1])

    def time_to(self, score: float) -> tuple[float, float]:
        """The steps and the seconds at which it first reaches the score; infinite if it never does."""
        (reached,) = np.nonzero(self.values >= score)
        if not len(reached):
            return np.inf, np.inf
        return float(self.steps[reached[0]]), float(self.seconds[reached[0]])


def _column(table: pd.DataFrame, name: str, result: Result, file: str) -> np.ndarray:
    """NaN where a cell is empty, or the table has no such column."""
    if name not in table.columns:
        return np.full(len(table), np.nan)
    column = table[name]
    if column.dtype.kind not in "ifb":
        column = as_numbers(column.dropna(), result.path / file).reindex(column.index)
    return column.to_numpy(float)


def evaluation_curve(result: Result, column: str = "reward") -> Curve:
    """The mean of each evaluation."""
    table = result.table("evals")
    due, steps, seconds = (table[name].to_numpy(float) for name in ("due", "step", "seconds"))
    final = np.asarray(table["kind"].array) == "final" if "kind" in table.columns else np.zeros(len(table), bool)
    if not result.complete or result.reason == "stop.reward":
        due = np.minimum(due, steps)  # a final evaluation is due at the budget, even if that was not spent
    values = _column(table, column, result, "evals.csv")
    rows = np.flatnonzero(np.isfinite(values))
    # NumPy, as a pandas groupby would take longer than reading the file does.
    _, first, member = np.unique(2 * due[rows] + final[rows], return_index=True, return_inverse=True)
    means = np.bincount(member, values[rows]) / np.bincount(member)
    points = np.stack([due[rows][first], steps[rows][first], seconds[rows][first], means])
    if result.complete and result.score is not None and column == "reward":
        # The score in run.json stands, whatever has become of the table. After an early stop, it
        # holds from there on.
        points = points[:, ~(final[rows][first] & (points[1] >= result.steps))]
        end = result.steps if result.reason == "stop.reward" else result.budget
        points = np.column_stack([points, [max([end, *points[0]]), result.steps, result.seconds, result.score]])
    return Curve(*points)


def _rows_curve(result: Result, name: str, column: str, window: int) -> Curve:
    table = result.table(name)
    values = _column(table, column, result, f"{name}.csv")
    rows = np.isfinite(values)
    steps, seconds = (table[key].to_numpy(float)[rows] for key in ("step", "seconds"))
    return Curve(steps, steps, seconds, pd.Series(values[rows]).rolling(window, min_periods=1).mean().to_numpy())


def training_curve(result: Result, column: str = "reward", window: int = WINDOW) -> Curve:
    """After each training episode, the mean of the last `window`, or of all so far."""
    return _rows_curve(result, "episodes", column, window)


def metric_curve(result: Result, column: str) -> Curve:
    """A column of `metrics.csv`."""
    return _rows_curve(result, "metrics", column, window=1)
