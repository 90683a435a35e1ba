"""One run of a sweep, as a worker does it, and what the worker says of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rlrun import backend
from rlrun.errors import InputError, RunError, describe
from rlrun.runs.folder import Run
from rlrun.spec.document import Document
from rlrun.stopping import Stop
from rlrun.training.options import Options, Progress

if TYPE_CHECKING:
    from rlrun.analysis.curves import Curve
    from rlrun.training.opening import Opening
    from rlrun.training.plan import Plan

GRACE = 0.25
"""The share of its budget in which a run is never pruned."""

Mode = tuple[str, int | None]
"""A device and a number of threads. TensorFlow keeps the first that a process uses."""

_device: str | None = None


@dataclass(frozen=True)
class Outcome:
    status: str
    """finished, pruned, interrupted or failed; or refused, if its settings kept it from starting."""
    steps: int = 0
    seconds: float = 0.0
    score: float | None = None
    value: float | None = None
    """Of the objective. None if the target was never reached."""
    evaluations: list[list[float]] = field(default_factory=list)
    """Each one's due step and mean reward, if the sweep prunes."""
    error: str | None = None


class Event(NamedTuple):
    name: str
    """The task's."""
    content: Any
    """A run's `Progress`, a message for the user, or what the task returned."""
    is_last: bool = False


class NeedsMode(NamedTuple):
    """A worker's answer to a job that it would train with other arithmetic than the spec asks for."""

    mode: Mode


def mode() -> Mode | None:
    """This process's, or None while it can still take any."""
    return None if _device is None else (_device, backend.threads_in_use())


def adopt(plan: Plan) -> bool:
    """Starts TensorFlow as the plan asks, if it can still be done. Returns whether it runs that way."""
    global _device
    _device = _device or plan.spec.device
    backend.configure(plan.spec.device, plan.spec.threads or 1)
    return mode() == (plan.spec.device, plan.spec.threads)


def _curve(folder: Path) -> Curve:
    from rlrun.analysis.curves import evaluation_curve  # pandas is slow to import, and a score needs none of it
    from rlrun.analysis.result import read_run

    return evaluation_curve(read_run(folder))


@dataclass(frozen=True)
class Job:
    document: Document
    folder: Path
    objective: str = "score"
    target: float | None = None
    medians: dict[float, float] | None = None
    """By due step, the evaluation below which the run is pruned. None if the sweep does not prune."""
    is_revised: bool = False
    """Whether the sweep has been given more steps, or another setting that `resume` can change."""
    first_budget: int | None = None
    jobs: int = 1
    debug: bool = False

    @property
    def name(self) -> str:
        return self.folder.name

    def examine(self) -> Opening:
        from rlrun.training.opening import examine
        from rlrun.training.plan import prepare

        if not self.is_revised:
            return examine(self.document, self.folder)
        # A run that starts only now gets the schedules and periods of those that began with the first budget.
        data = prepare(self.document, self.first_budget).spec.model_dump()
        if "threads" not in self.document.data:
            del data["threads"]
        return examine(replace(self.document, data=data), self.folder, resuming=True)

    def __call__(self, stop: Stop, report: Callable[[Progress | str], None]) -> Outcome | NeedsMode:
        try:
            opening = self.examine()
            if opening.earlier and opening.is_complete:
                return self._outcome(opening.earlier)
            plan = opening.plan
            if not adopt(plan):
                return NeedsMode((plan.spec.device, plan.spec.threads))
            from rlrun.training.loop import run

            options = Options(
                stop,
                self.debug,
                self.jobs,
                on_progress=report,
                on_message=report,
                on_evaluation=lambda due, _: "pruned" if self._lags(plan, due) else None,
            )
            return self._outcome(run(opening, options))
        except InputError as error:
            return Outcome("refused", error=str(error))
        except RunError as error:
            return Outcome("failed", error=str(error))
        except (Exception, SystemExit) as error:
            return Outcome("failed", error=describe(error))

    def _lags(self, plan: Plan, due: int) -> bool:
        median = (self.medians or {}).get(due, -math.inf)
        if median == -math.inf or not GRACE * plan.spec.steps <= due <= plan.spec.steps - 2 * plan.cycle:
            return False
        return bool(_curve(self.folder).values.max() < median)

    def _outcome(self, run: Run) -> Outcome:
        outcome = Outcome("pruned" if run.record["reason"] == "pruned" else run.status, run.steps, run.seconds)
        if outcome.status == "interrupted":
            return outcome
        outcome = replace(outcome, score=run.score, value=run.score)
        if self.objective == "score" and self.medians is None:
            return outcome
        curve, value = _curve(self.folder), run.score
        if self.objective == "area":
            value = curve.area(run.spec["steps"])
        elif self.objective == "steps_to_target" and self.target is not None:
            steps, _ = curve.time_to(self.target)
            value = steps if math.isfinite(steps) else None
        periodic = zip(curve.due[:-1].tolist(), curve.values[:-1].tolist(), strict=True)
        return replace(outcome, value=value, evaluations=[] if self.medians is None else list(map(list, periodic)))
