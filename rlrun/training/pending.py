"""Steps that a simulator hands over, kept until every environment has enough for a segment."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rlrun.segment import GOING, TRUNCATED, Segment
from rlrun.spaces import Layout

Envs = np.ndarray | slice  # a slice stands for all, and makes indexing several times faster


class Pending:
    def __init__(self, layout: Layout, horizon: int, count: int, carry_size: int, keeps_surplus: bool) -> None:
        """Without `keeps_surplus`, steps past the horizon all go to one spare row."""
        self._layout, self._horizon, self._keeps_surplus = layout, horizon, keeps_surplus
        leading = (horizon + 1, count)
        samples = [np.zeros((*leading, *shape), dtype) for shape, dtype in layout.samples.values()]
        self._acted = [*layout.empty(*leading), np.zeros((*leading, carry_size), np.float32), *samples]
        self._observed = [np.zeros(leading, np.float32), np.zeros(leading, np.int32), *layout.empty(*leading)]
        self._filled = np.zeros(count, np.int64)
        self._level: int | None = 0  # what `_filled` is, while it is the same for all
        self._all = np.arange(count)

    def _place(self, envs: Envs) -> Any:
        if self._level is not None and isinstance(envs, slice):
            return self._level
        rows = self._filled[envs]
        if self._keeps_surplus and rows.max() >= len(self._acted[0]):
            self._acted, self._observed = (
                [np.concatenate([each, each]) for each in own] for own in (self._acted, self._observed)
            )
        return rows if self._keeps_surplus else np.minimum(rows, self._horizon), self._all[envs]

    def acted(self, envs: Envs, arrays: Sequence[np.ndarray]) -> None:
        """The inputs, the carry and the samples of a step."""
        place = self._place(envs)
        for column, values in zip(self._acted, arrays, strict=True):
            column[place] = values

    def observed(self, envs: Envs, arrays: Sequence[Any]) -> bool:
        """The rewards, the endings and the next inputs of that step. Returns whether a segment is ready."""
        place = self._place(envs)
        for column, values in zip(self._observed, arrays, strict=True):
            column[place] = values
        self._filled[envs] += 1
        self._level = place + 1 if isinstance(place, int) else None
        return (self._filled.min() if self._level is None else self._level) >= self._horizon

    def cut(self, envs: np.ndarray) -> np.ndarray:
        """Makes each environment's latest step a cut-off. Returns those whose latest step has been taken."""
        rows = self._filled[envs] - 1
        self._filled[envs] = np.maximum(self._filled[envs], 0)
        here = (rows >= 0) & (self._keeps_surplus | (rows < self._horizon))
        ended = self._observed[1][rows[here], envs[here]]
        self._observed[1][rows[here], envs[here]] = np.where(ended == GOING, TRUNCATED, ended)
        return envs[rows < 0]

    def segment(self) -> Segment:
        names, inputs = self._layout.inputs, len(self._layout.inputs)
        acted, (rewards, ended, *following) = (
            [each[: self._horizon] for each in own] for own in (self._acted, self._observed)
        )
        actions = dict(zip(self._layout.samples, acted[inputs + 1 :], strict=True))
        return Segment(
            dict(zip(names, acted, strict=False)),
            acted[inputs],
            actions,
            rewards,
            ended,
            dict(zip(names, following, strict=True)),
        )

    def advance(self, waiting: Sequence[int]) -> None:
        """Drops the segment. `waiting` are the environments that have acted, and not yet been observed."""
        if self._keeps_surplus:
            self._filled -= self._horizon
            rest = self._filled.max() + 1
            for column in (*self._acted, *self._observed):
                column[: len(column[self._horizon :][:rest])] = column[self._horizon :][:rest].copy()
        else:
            self._filled[:] = 0
            self._filled[list(waiting)] = -1  # the spare row: those actions came from the old policy
        self._level = 0 if not self._filled.any() else None
