"""One run, as the analysis sees it."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from rlrun.analysis.specs import read_spec
from rlrun.analysis.tables import read_table
from rlrun.errors import InputError
from rlrun.runs.folder import Run
from rlrun.spec.model import flatten

_NUMBERS = {
    "episodes": ("step", "reward", "seconds"),
    "evals": ("step", "due", "reward", "seconds"),
    "metrics": ("step", "seconds"),
}


@dataclass(eq=False)
class Result:
    path: Path
    settings: dict[str, Any] = field(repr=False)
    """By dotted key. `steps` is left out: it is `budget`."""
    status: str
    steps: int
    budget: int
    seconds: float
    score: float | None = None
    record: dict[str, Any] = field(default_factory=dict, repr=False)
    """The content of `run.json`."""

    @property
    def env(self) -> str:
        return self.settings["env.id"]

    @property
    def label(self) -> str:
        return str(self.settings.get("label") or self.settings["agent.type"])

    @property
    def reason(self) -> str | None:
        return self.record.get("reason")

    @property
    def first_budget(self) -> int:
        """The budget before any extension."""
        first = self.record.get("first_budget")
        return first if isinstance(first, int) else self.budget

    @property
    def complete(self) -> bool:
        """Whether it ran its course, to the budget or to `stop.reward`."""
        return self.status == "finished" and self.reason != "pruned"

    @property
    def reach(self) -> int:
        """The last step at which it can be compared."""
        return self.budget if self.complete else self.steps

    @property
    def state(self) -> str:
        return "pruned" if self.reason == "pruned" else self.status

    def facts(self) -> dict[str, Any]:
        """What happened, where `settings` is what was asked for."""
        return {
            "run": str(self.path),
            "status": self.status,
            "reason": self.reason,
            "steps": self.steps,
            "budget": self.budget,
            "seconds": self.seconds,
            "speed": self.steps / self.seconds if self.seconds else None,
            "score": self.score,
            "started": self.record.get("started"),
            "error": self.record.get("error"),
            "code": self.record.get("code"),
        }

    def table(self, name: str) -> pd.DataFrame:
        """`episodes`, `evals` or `metrics`, read anew and in the order of steps."""
        path, numbers = self.path / f"{name}.csv", _NUMBERS[name]
        if not path.exists():
            return pd.DataFrame(columns=list(numbers), dtype=float)
        table = read_table(path, numbers, growing=self.status != "finished")
        steps = table["step"].to_numpy()
        return table if (steps[:-1] <= steps[1:]).all() else table.sort_values("step", kind="stable")


def _number(value: Any, key: str, file: Path) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise InputError(f"{file}: {key} should be a number, not {value!r}")
    return value


def read_run(path: Path) -> Result:
    run = Run(path)
    record, record_file, spec_file = run.record, path / "run.json", path / "spec.yaml"
    spec = read_spec(spec_file)
    for section, key in (("env", "id"), ("agent", "type")):
        if isinstance(spec.get(section), str):
            spec[section] = {key: spec[section]}
    settings = dict(flatten(spec))
    for key in ("env.id", "agent.type"):
        if not isinstance(settings.get(key), str):
            raise InputError(f"{spec_file} has no {key}")
    planned = _number(settings.pop("steps", None), "steps", spec_file)
    score = record.get("score")
    return Result(
        path,
        settings,
        status=str(run.status),
        steps=int(_number(record.get("steps"), "steps", record_file)),
        budget=int(_number(record.get("budget", planned), "budget", record_file)),
        seconds=_number(record.get("seconds"), "seconds", record_file),
        score=None if score is None else _number(score, "score", record_file),
        record=record,
    )
