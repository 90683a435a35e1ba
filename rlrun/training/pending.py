"""Steps that a simulator hands over, kept until every environment has enough for a segment."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rlrun.segment import GOING, TRUNCATED, Segment
from rlrun.spaces import Layout

Envs = np.ndarray | slice  # a slice stands for all, and makes indexing several times faster

BACKLOG = 1000
"""How many steps past its horizon an environment keeps for a replay memory."""


class Pending:
    """Columns `[row, env, …]`. A step for which there is no room goes to a spare last row, and is lost."""

    def __init__(self, layout: Layout, horizon: int, count: int, carry_size: int, backlog: int) -> None:
        self._layout, self._horizon, self._spare = layout, horizon, horizon + backlog
        leading = (self._spare + 1, count)
        samples = [np.zeros((*leading, *shape), dtype) for shape, dtype in layout.samples.values()]
        self._ended = np.zeros(leading, np.int32)
        self._acted = [*layout.empty(*leading), np.zeros((*leading, carry_size), np.float32), *samples]
        self._observed = [np.zeros(leading, np.float32), self._ended, *layout.empty(*leading)]
        self._all = np.arange(count)
        self._filled = np.zeros(count, np.int64)
        self._rows = np.zeros(count, np.int64)  # where each environment's latest action went
        self._level: int | None = 0  # stands for both of those while all environments keep in step

    def _fall_out_of_step(self) -> None:
        if self._level is not None:
            self._filled[:], self._rows[:], self._level = self._level, self._level, None

    def acted(self, envs: Envs, arrays: Sequence[np.ndarray]) -> None:
        """The inputs, the carry and the samples of a step."""
        place: Any = self._level
        if place is None or not isinstance(envs, slice):
            self._fall_out_of_step()
            self._rows[envs] = self._filled[envs]
            place = rows, chosen = self._rows[envs], self._all[envs]
            if self._spare > self._horizon and rows.max() == self._spare:  # a memory must not join across the gap
                self.cut(chosen[rows == self._spare])
        for index, column in enumerate(self._acted):
            column[place] = arrays[index]

    def observed(self, envs: Envs, arrays: Sequence[Any]) -> bool:
        """The rewards, the endings and the next inputs of that step. Returns whether a segment is ready."""
        place: Any = self._level
        if place is None or not isinstance(envs, slice):
            self._fall_out_of_step()
            place = self._rows[envs], self._all[envs]
            self._filled[envs] += place[0] < self._spare
        else:
            self._level = place + 1
        for index, column in enumerate(self._observed):
            column[place] = arrays[index]
        return (self._level or int(self._filled.min())) >= self._horizon

    def cut(self, envs: np.ndarray) -> np.ndarray:
        """Makes each environment's latest kept step a cut-off. Returns those that have none here."""
        rows = (self._filled[envs] if self._level is None else np.full(len(envs), self._level)) - 1
        latest = rows[rows >= 0], envs[rows >= 0]
        self._ended[latest] = np.where(self._ended[latest] == GOING, TRUNCATED, self._ended[latest])
        return envs[rows < 0]

    def segment(self) -> Segment:
        names, inputs = self._layout.inputs, len(self._layout.inputs)
        acted = [column[: self._horizon] for column in self._acted]
        rewards, ended, *following = (column[: self._horizon] for column in self._observed)
        return Segment(
            observations=dict(zip(names, acted[:inputs], strict=True)),
            carry=acted[inputs],
            actions=dict(zip(self._layout.samples, acted[inputs + 1 :], strict=True)),
            rewards=rewards,
            ended=ended,
            next_observations=dict(zip(names, following, strict=True)),
        )

    def advance(self) -> None:
        """Drops the segment, and moves up what came after it."""
        if self._level is not None:
            self._level = 0
            return
        end = min(int(self._filled.max()) + 1, self._spare)  # with the row of an action that awaits its outcome
        for column in (*self._acted, *self._observed):
            column[: end - self._horizon] = column[self._horizon : end]
        self._filled -= self._horizon
        self._rows[self._rows < self._spare] -= self._horizon
        if not self._filled.any() and self._rows.max() < self._spare:
            self._level = 0


class Outcomes:
    """The reward and the ending of every step since the last cycle, whether it is learnt from or not."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._envs: list[int] = []
        self._rewards: list[float] = []
        self._ended: list[int] = []
        self._aborts: list[int] = []  # places in those lists that end an episode without a step
        self._latest: dict[int, int] = {}  # each environment's last ending, up to the place `_seen`
        self._seen = 0

    def __bool__(self) -> bool:
        return bool(self._envs)

    def add(self, envs: list[int], rewards: list[float], ended: list[int]) -> None:
        self._envs += envs
        self._rewards += rewards
        self._ended += ended

    def _catch_up(self) -> None:
        self._latest.update(zip(self._envs[self._seen :], self._ended[self._seen :], strict=True))
        self._seen = len(self._envs)

    def abort(self, envs: list[int]) -> None:
        """An episode without a step leaves no trace."""
        self._catch_up()
        begun = [env for env in envs if self._latest.get(env) == GOING]
        self._aborts += range(len(self._envs), len(self._envs) + len(begun))
        self.add(begun, [0.0] * len(begun), [TRUNCATED] * len(begun))

    def are_even(self, start: int, horizon: int) -> bool:
        """Whether the outcomes from `start` on are just one cycle of all environments in step."""
        return not self._aborts and self._envs[start:] == list(range(self._count)) * horizon

    def take(self, end: int | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Removes the outcomes before `end`, or all of them.

        Returns the rewards, the endings, and which steps were taken: `[time, env]`, in each environment's own time.
        """
        self._catch_up()
        envs = np.array(self._envs[:end])
        end, counts, times = len(envs), np.bincount(envs, minlength=self._count), np.empty_like(envs)
        times[np.argsort(envs, kind="stable")] = np.arange(end) - np.repeat(np.cumsum(counts) - counts, counts)
        rewards, ended, taken = (np.zeros((counts.max(), self._count), dtype) for dtype in (float, np.int32, bool))
        rewards[times, envs], ended[times, envs] = self._rewards[:end], self._ended[:end]
        taken[times, envs] = True
        aborts = [place for place in self._aborts if place < end]
        taken[times[aborts], envs[aborts]] = False
        del self._envs[:end], self._rewards[:end], self._ended[:end]
        self._aborts, self._seen = [place - end for place in self._aborts if place >= end], len(self._envs)
        return rewards, ended, taken
