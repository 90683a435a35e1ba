"""Checking a sweep before any trial runs. A worker does it, as it takes TensorFlow."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlrun.errors import InputError, RlrunError, RunError, SettingError
from rlrun.spec.code import FOLDER, stored
from rlrun.spec.document import Document
from rlrun.stopping import Stop
from rlrun.sweep.jobs import Job, Outcome, adopt
from rlrun.sweep.pool import Pool
from rlrun.sweep.space import Point, describe
from rlrun.sweep.trials import Sweep

if TYPE_CHECKING:
    from rlrun.training.plan import Plan


def map_texts(data: Any, change: Callable[[str], str]) -> Any:
    """A copy of plain data with each text changed. Keys are too, as a wrapper's name can be one."""
    if isinstance(data, Mapping):
        return {map_texts(key, change): map_texts(value, change) for key, value in data.items()}
    if isinstance(data, list):
        return [map_texts(item, change) for item in data]
    return change(data) if isinstance(data, str) else data


@dataclass
class Bundle:
    """The user's files that any of a sweep's trials needs."""

    name: str = ""
    files: dict[str, bytes] = field(default_factory=dict)
    """By their path in the sweep's folder."""
    originals: dict[str, Path] = field(default_factory=dict)
    weights: dict[str, str] = field(default_factory=dict)
    """The copy of each `start_from`."""

    def include(self, plan: Plan) -> None:
        self.name = self.name or plan.spec.name or ""
        for name, content in plan.files().items():
            if self.files.setdefault(name, content) != content:
                raise InputError(f"two different files are both called {Path(name).name}; rename one")
        self.originals |= {f"{FOLDER}/{name}": file for name, file in plan.code.files.items()}
        if plan.spec.start_from:
            self.weights[plan.spec.start_from] = plan.stored()["start_from"]

    def portable(self, data: dict[str, Any]) -> dict[str, Any]:
        """The spec, referring to the copies."""

        def to_copy(text: str) -> str:
            return stored(text) if stored(text).rpartition(":")[0] in self.files else text

        data = map_texts(data, to_copy)
        for section in (data, data["sweep"].get("parameters", {})):
            if "start_from" in section:
                section["start_from"] = map_texts(section["start_from"], lambda text: self.weights.get(text, text))
        return data

    def is_current(self) -> bool:
        """Whether the originals are sure to be as they were copied."""
        return not self.weights and all(
            file.is_file() and file.read_bytes() == self.files[name] for name, file in self.originals.items()
        )


@dataclass(frozen=True)
class CheckSweep:
    document: Document
    jobs: int | None
    """How many runs will share this machine; None if they run elsewhere."""
    name: str = "the check"

    def __call__(self, stop: Stop, report: Any) -> Bundle | RlrunError:
        sweep, bundle = Sweep(self.document), Bundle()
        problems: dict[str, str | None] = {}

        def problem(point: Point) -> str | None:
            where = describe(sweep.space.values(point))
            if where not in problems:
                try:
                    bundle.include(self._plan(sweep, point))
                    problems[where] = None
                except InputError as error:
                    problems[where] = f"{error}\nThis is in the trial with {where}" if where else str(error)
            return problems[where]

        try:
            for points in sweep.space.probes():
                if all(map(problem, points)):
                    return InputError(problem(points[0]))
        except RlrunError as error:
            return error
        return bundle

    def _plan(self, sweep: Sweep, point: Point) -> Plan:
        from rlrun.training.plan import prepare

        document = sweep.run_spec(point, sweep.seed)
        plan = prepare(document)
        with document.blamed():
            if not plan.spec.eval.every and (sweep.settings.prune or sweep.settings.objective != "score"):
                user = "sweep.prune" if sweep.settings.prune else f"the objective {sweep.settings.objective}"
                raise SettingError("eval.every", f"is 0, but {user} needs evaluations along the way")
            if self.jobs:
                adopt(plan)
                from rlrun.training.program import lease

                with lease(plan, self.jobs):  # finds a bad layer or too large a memory, and the first job reuses it
                    pass
        return plan


@dataclass(frozen=True)
class CheckRevision:
    """Whether runs can go on with new settings. Finding that out later would fail runs that had finished."""

    jobs: list[Job]
    name: str = "the check"

    def __call__(self, stop: Stop, report: Any) -> RlrunError | None:
        try:
            for job in self.jobs:
                opening = job.examine()
                run, extended = opening.earlier, not opening.is_complete
                lacks_memory = run and "memory" in run.spec["agent"] and not run.spec["checkpoint"]["keep_memory"]
                if extended and lacks_memory:
                    raise InputError(f"{job.folder} cannot go on without its replay memory (checkpoint.keep_memory)")
        except RlrunError as error:
            return error
        return None


def perform(pool: Pool, check: CheckSweep | CheckRevision, copies: int = 1) -> Any:
    """Raises what the check finds. Several copies get that many workers started, side by side."""
    for _ in range(copies):
        pool.submit(check)
    while copies:
        if (event := pool.poll(None)) and event.is_last:
            copies, result = copies - 1, event.content
            if isinstance(result, RlrunError):
                raise result
            if isinstance(result, Outcome):
                raise RunError(f"the spec could not be checked: {result.error}")
    return result
