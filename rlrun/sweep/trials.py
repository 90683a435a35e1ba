"""What a sweep has tried and found."""

import heapq
import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from rlrun.errors import SettingError
from rlrun.spec.document import Document
from rlrun.spec.settings import Settings, Whole, validate
from rlrun.spec.sweep import MAX_SEEDS, SweepSettings
from rlrun.sweep.jobs import Outcome
from rlrun.sweep.space import Point, Space


class _Seed(Settings):
    seed: Whole


@dataclass
class Trial:
    """A point with the runs that judge it: those of the search, or those that confirm the winner."""

    number: int
    point: Point
    runs: dict[str, int]
    """Each run's seed, by the name of its folder."""
    confirming: int | None = None
    outcomes: dict[str, Outcome] = field(default_factory=dict)

    @property
    def status(self) -> str:
        """finished, pruned, failed or unfinished."""
        statuses = {outcome.status for outcome in self.outcomes.values()}
        if "pruned" in statuses:
            return "pruned"
        if len(self.outcomes) < len(self.runs):
            return "unfinished"
        return "finished" if statuses == {"finished"} else "failed"

    def figures(self, name: str) -> list[float]:
        """The `score` or the `value` of each finished run. A target never reached takes infinite steps."""
        outcomes = (self.outcomes[run] for run in self.runs if run in self.outcomes)
        found = (getattr(outcome, name) for outcome in outcomes if outcome.status == "finished")
        return [math.inf if figure is None else figure for figure in found]

    @property
    def score(self) -> float:
        return fmean(self.figures("score") or [math.nan])

    @property
    def value(self) -> float:
        return fmean(self.figures("value") or [math.nan])

    @property
    def error(self) -> str | None:
        return next((outcome.error for outcome in self.outcomes.values() if outcome.error), None)


class Sweep:
    def __init__(self, document: Document) -> None:
        """Checks the `sweep:` section."""
        self.document = document
        with document.blamed():
            self.seed = validate(_Seed, {"seed": document.data.get("seed", 0)}).seed
            self.settings = settings = validate(SweepSettings, document.data.get("sweep"), "sweep")
            self.space = Space(settings)
            if (settings.objective == "steps_to_target") != (settings.target is not None):
                raise SettingError("sweep.target", "this and `objective: steps_to_target` need each other")
        self.path = Path()
        self.label = str(document.data.get("label") or document.data.get("name") or "sweep")
        self.first_budget = document.data.get("steps")
        self.is_revised = False
        self.trials: list[Trial] = []
        self.outcomes: dict[str, Outcome] = {}
        """Of each run that has ended, by the name of its folder."""

    @property
    def is_set(self) -> bool:
        """Whether it is only a set of seeds."""
        return not self.space.parameters

    @property
    def runs(self) -> int:
        """How many it takes if no trial is pruned."""
        return self.space.trials * self.settings.seeds + self.settings.confirm

    def _trial(self, number: int, point: Point, prefix: str, seeds: range, confirming: int | None = None) -> Trial:
        runs = {f"{prefix}seed-{seed}": seed for seed in seeds}
        outcomes = {name: self.outcomes[name] for name in runs if name in self.outcomes}
        return Trial(number, point, runs, confirming, outcomes)

    def add(self, point: Point) -> Trial:
        number, seeds = len(self.trials), range(self.seed, self.seed + self.settings.seeds)
        self.trials.append(self._trial(number, point, "" if self.is_set else f"trial-{number:03}-", seeds))
        return self.trials[-1]

    def confirmation(self, winner: Trial) -> Trial:
        """Its seeds lie past any that the search can be extended to."""
        seeds = range(self.seed + MAX_SEEDS, self.seed + MAX_SEEDS + self.settings.confirm)
        return self._trial(winner.number, winner.point, f"confirm-{winner.number:03}-", seeds, confirming=winner.number)

    def merit(self, trial: Trial) -> float:
        """A finished trial's objective, signed so that higher is better."""
        return -trial.value if self.settings.objective == "steps_to_target" else trial.value

    def leaders(self, count: int) -> list[Trial]:
        """The best finished trials. A tie goes to the higher score, and then to the earlier trial."""
        finished = (trial for trial in self.trials if trial.status == "finished")
        return heapq.nlargest(count, finished, key=lambda trial: (self.merit(trial), trial.score))

    def spec(self, point: Point) -> Document:
        """The spec at a point, without the search."""
        data = {key: value for key, value in self.document.data.items() if key != "sweep"}
        values = self.space.values(point)
        ordered = {key: values[key] for key in sorted(values, key=lambda key: key.count("."))}
        return replace(replace(self.document, data=data).override(ordered), overridden=self.document.overridden)

    def run_spec(self, point: Point, seed: int, confirming: int | None = None) -> Document:
        """`confirming` is the number of the trial that the run confirms."""
        document = self.spec(point)
        own: dict[str, Any] = {"seed": seed}
        if not self.is_set:
            # `compare` tells trials of one label apart by their parameters. A label of its own keeps the
            # confirmation from being pooled with the runs that were selected for their luck.
            label = document.data.get("label") or self.label
            own["label"] = label if confirming is None else f"{label} (trial {confirming}, fresh seeds)"
            if isinstance(checkpoint := document.data.get("checkpoint", {}), dict):
                own["checkpoint"] = {"keep_memory": False} | checkpoint
        return replace(document, data=document.data | own)
