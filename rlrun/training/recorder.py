"""Turns cycles and evaluations into the rows of a run's tables."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from rlrun import schedules
from rlrun.runs import tables
from rlrun.segment import ENDINGS
from rlrun.spec.settings import Schedule
from rlrun.training.collector import Cycles
from rlrun.training.evaluation import Episode, mean_reward
from rlrun.training.plan import Plan
from rlrun.training.program import FIRST_METRIC, UPDATES, Program
from rlrun.training.tracking import Episodes, Tracker

OnRecord = Callable[[dict[str, Any]], Any]

RECENT_EPISODES = 100
_REWARD_COLUMNS = ("step_reward", "episode_length", "episode_reward")


class Recorder:
    def __init__(
        self, folder: Path, plan: Plan, program: Program, on_record: OnRecord | None, saved: Mapping[str, Any] | None
    ) -> None:
        self._plan, self._on_record, self._metrics = plan, on_record, program.metrics
        self._has_warm_up = program.agent.memory is not None
        self._schedules = {
            key: value for key, value in schedules.numbers(plan.settings).items() if isinstance(value, Schedule)
        }
        self._averaged = [*self._metrics, *_REWARD_COLUMNS]
        shown = self._averaged if "reward" in plan.spec.summaries else self._metrics
        infos = [f"info.{key}" for key in plan.spec.env.info]
        columns = {
            "episodes": [*tables.EPISODE_COLUMNS, *infos],
            "evals": [*tables.EVAL_COLUMNS, *infos],
            "metrics": [*tables.METRIC_COLUMNS, *shown, *self._schedules],
        }
        rows = saved["rows"] if saved else dict.fromkeys(columns, 0)
        self._tables = {name: tables.Table(folder / f"{name}.csv", columns[name], rows[name]) for name in columns}
        self._events = tables.Events(folder / "tensorboard", saved["events"] if saved else 0)
        self.tracker, self.updates = Tracker(plan.count), 0
        self.recent: deque[tuple[int, float]] = deque(maxlen=RECENT_EPISODES)  # length and reward
        self.latest: dict[str, Any] = {}
        """The last row of `metrics.csv`."""
        self._sums = np.zeros((2, len(self._averaged)))  # of each column since the last row: total, and count
        if saved:
            vars(self.tracker).update(saved["tracker"])
            self.updates = saved["updates"]
            self.recent.extend(saved["recent"])
            self._sums = np.array([saved["sums"].get(name, (0.0, 0.0)) for name in self._averaged]).T

    def snapshot(self) -> dict[str, Any]:
        """Also puts the tables on the disk, so that they are never behind a checkpoint."""
        for file in (*self._tables.values(), self._events):
            file.sync()
        return {
            "rows": {name: table.rows for name, table in self._tables.items()},
            "events": self._events.size,
            "tracker": vars(self.tracker),
            "updates": self.updates,
            "recent": list(self.recent),
            "sums": dict(zip(self._averaged, self._sums.T.tolist(), strict=True)),
        }

    def _append(self, name: str, rows: Sequence[Sequence[Any]]) -> None:
        table = self._tables[name]
        table.append(rows)
        if self._on_record:
            for row in rows:
                self._on_record({"table": name, **dict(zip(table.columns, row, strict=True))})

    def cycles(self, step: int, cycles: Cycles, since: float, until: float) -> None:
        """Records cycles that began at `step`, and ran between two readings of the run's clock."""
        size, count, every = self._plan.cycle, len(cycles.reports), self._plan.spec.log.every or 1
        episodes, done = self.episodes(step, cycles, since, until)
        updates = self.updates + np.cumsum(cycles.reports[:, UPDATES].astype(np.int64))
        sums, start = self._cycle_sums(cycles, episodes, (done - 1) // size), 0
        ends = step + size * np.arange(1, count + 1)
        for last in np.flatnonzero(ends // every > (ends - size) // every).tolist():
            self._accumulate(sums[start : last + 1])
            self.updates, start = int(updates[last]), last + 1
            self.flush_metrics(int(ends[last]), since + (until - since) * start / count)
        self._accumulate(sums[start:])
        self.updates = int(updates[-1])

    def episodes(self, step: int, cycles: Cycles, since: float, until: float) -> tuple[Episodes, np.ndarray]:
        """Records the episodes that ended. Returns them, and how many steps after `step` each did."""
        episodes = self.tracker.advance(cycles.rewards, cycles.ended, cycles.taken)
        total = max(len(cycles.reports), 1) * self._plan.cycle
        per_row = np.full(len(cycles.ended), self._plan.count) if cycles.taken is None else cycles.taken.sum(axis=1)
        done = np.clip(np.cumsum(per_row), 1, total)[episodes.time]
        steps, seconds = step + done, since + (until - since) * done / total
        times, envs, numbers, lengths, rewards = (each.tolist() for each in episodes)
        endings = map(ENDINGS.get, cycles.ended[episodes.time, episodes.env].tolist())
        rows = list(
            zip(steps.tolist(), envs, numbers, lengths, rewards, endings, seconds.round(3).tolist(), strict=True)
        )
        if blank := [None] * len(self._plan.spec.env.info):
            rows = [
                (*row, *cycles.infos.get(where, blank))
                for row, where in zip(rows, zip(times, envs, strict=True), strict=True)
            ]
        self._append("episodes", rows)
        self.recent.extend(zip(lengths[-RECENT_EPISODES:], rewards[-RECENT_EPISODES:], strict=True))
        return episodes, done

    def _cycle_sums(self, cycles: Cycles, episodes: Episodes, own_cycle: np.ndarray) -> np.ndarray:
        """`[cycle, total or count, column]`"""
        count = len(cycles.reports)
        sums = np.zeros((count, *self._sums.shape))
        learnt = cycles.reports[:, UPDATES] > 0 if self._has_warm_up else slice(None)
        sums[learnt, 0, :-3], sums[learnt, 1, :-3] = cycles.reports[learnt, FIRST_METRIC:], 1
        sums[:, 0, -3] = cycles.rewards.reshape(count, -1).sum(axis=1)
        sums[:, 1, -3] = self._plan.cycle if cycles.taken is None else cycles.taken.sum()
        for column, values in ((-2, episodes.length), (-1, episodes.reward)):
            sums[:, 0, column], sums[:, 1, column] = (
                np.bincount(own_cycle, values, count),
                np.bincount(own_cycle, minlength=count),
            )
        return sums

    def _accumulate(self, sums: np.ndarray) -> None:
        # One at a time and in order, so that the result does not depend on how many cycles came at once.
        self._sums = np.add.accumulate(np.concatenate([self._sums[None], sums]))[-1]

    def flush_metrics(self, step: int, seconds: float) -> None:
        """A row for the cycles since the last one, if there are any."""
        if not self._sums[1].any():
            return
        values = {
            name: total / count
            for name, (total, count) in zip(self._averaged, self._sums.T.tolist(), strict=True)
            if count
        }
        values |= {
            key: float(schedules.value_at(each, step - self._plan.cycle)) for key, each in self._schedules.items()
        }
        columns = self._tables["metrics"].columns
        values = {name: float(f"{value:.7g}") for name, value in values.items() if name in columns}
        self.latest = {"step": step, "updates": self.updates, "seconds": round(seconds, 3), **values}
        self._sums[:] = 0
        self._append("metrics", [[self.latest.get(name) for name in columns]])
        self._events.append(step, values)

    def evaluation(self, step: int, due: int, kind: str, episodes: Sequence[Episode], seconds: float) -> None:
        rows = [
            (step, due, kind, index, episode.length, episode.reward, episode.ended, round(seconds, 3), *episode.cells)
            for index, episode in enumerate(episodes)
        ]
        self._append("evals", rows)
        self._events.append(step, {"eval/reward" if kind == "periodic" else "eval/score": mean_reward(episodes)})

    def close(self) -> None:
        for file in (*self._tables.values(), self._events):
            file.close()
