"""Deciding whether a spec starts a run or goes on with one, and setting its folder up."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rlrun import backend, machine
from rlrun.errors import InputError, SettingError
from rlrun.runs.files import write_atomically
from rlrun.runs.folder import Run, locked, new_folder
from rlrun.runs.status import Status, git_commit, versions
from rlrun.runs.tables import count_rows
from rlrun.spaces import Layout
from rlrun.spec import text
from rlrun.spec.document import Document
from rlrun.spec.model import INCIDENTAL, is_under
from rlrun.spec.settings import Schedule
from rlrun.training.checkpoints import Checkpoints
from rlrun.training.options import Options
from rlrun.training.plan import Plan, prepare
from rlrun.training.position import Position

FREE = (*INCIDENTAL, "label", "steps")
"""What may differ between a run and a spec that goes on with it."""
CHANGEABLE = (*FREE, "agent.learning_rate", "stop", "eval.every")
"""What `resume` can be told to change."""
_OWN_NAMES = (
    "spec.yaml",
    "code",
    "start",
    "episodes.csv",
    "evals.csv",
    "metrics.csv",
    "tensorboard",
    "train.log",
    "checkpoints",
)


@dataclass
class Opening:
    """A checked plan, and the run that it goes on with, if any."""

    document: Document
    plan: Plan
    out: Path | None
    earlier: Run | None
    changes: dict[str, Any] = field(default_factory=dict)

    @property
    def is_complete(self) -> bool:
        """Whether the run has finished, and the plan asks for nothing more."""
        if self.earlier is None or self.earlier.record["status"] != "finished":
            return False
        if any(is_under(key, ("stop",)) for key in self.changes) and self.earlier.record["reason"] == "stop.reward":
            return False
        return self.earlier.record["reason"] != "budget" or self.plan.spec.steps == self.earlier.spec["steps"]


def _earlier(out: Path | None) -> Run | None:
    if out is None or not out.exists():
        return None
    if not out.is_dir():
        raise InputError(f"{out} is a file, and a run needs a folder")
    if Run.exists(out):
        run = Run(out)
        # The spec is written last, so a run that was killed without one had not begun.
        return run if run.steps or (out / "spec.yaml").exists() else None
    for path in out.iterdir():
        if path.name in _OWN_NAMES or (path.is_dir() and Run.exists(path)):
            raise InputError(f"{out} is not a run, but holds {path.name}; choose another folder")
    return None


def _differences(old: Any, new: Any, key: str = "") -> dict[str, tuple[Any, Any]]:
    """By dotted key. Where a section becomes a value, as a schedule may, that is one difference."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return {} if old == new or repr(old) == repr(new) else {key[1:]: (old, new)}  # NaN is not equal to itself
    inner = [_differences(old.get(name), new.get(name), f"{key}.{name}") for name in old | new]
    return {name: pair for found in inner for name, pair in found.items()}


def _with_defaults_of(earlier: Run, document: Document) -> Document:
    """Keeps the defaults that follow the machine or the workers, since a requeued job may have others."""
    data, env = {"threads": earlier.spec["threads"]} | document.data, document.data.get("env")
    if isinstance(env, dict) and env.get("workers", 0) != earlier.spec["env"]["workers"]:
        data["env"] = {"count": earlier.spec["env"]["count"]} | env
    return replace(document, data=data)


def examine(document: Document, out: Path | None, resuming: bool = False, layout: Layout | None = None) -> Opening:
    """Checks the spec, and checks it against any run in `out`. Writes nothing."""
    earlier = _earlier(out)
    if earlier is None:
        return Opening(document, prepare(document, layout=layout), out, None)
    document = _with_defaults_of(earlier, document)
    plan = prepare(document, None if resuming else earlier.record["first_budget"], layout)
    differences = _differences(earlier.spec, plan.stored())
    blocking = [
        f"{key} is {old!r} there and {new!r} here"
        for key, (old, new) in differences.items()
        if not is_under(key, CHANGEABLE if resuming else FREE)
    ]
    if blocking and resuming:
        raise InputError(
            f"{out} cannot go on with other settings: {blocking[0]}. These can change: {', '.join(CHANGEABLE)}"
        )
    if blocking:
        raise InputError(f"{out} holds a run with other settings: {'; '.join(blocking[:5])}. Choose another folder")
    if plan.code_hash() != earlier.record["code"]:
        changed = [
            name
            for name, content in plan.files().items()
            if not (earlier.path / name).is_file() or (earlier.path / name).read_bytes() != content
        ]
        raise InputError(
            f"{out} holds a run of other code: {', '.join(changed) or 'code/'} has changed. Choose another folder"
        )
    with document.blamed():
        if plan.spec.steps < earlier.steps:
            raise SettingError("steps", f"{plan.spec.steps:,} is less than the {earlier.steps:,} that the run has done")
        _check_learning_rate(plan, earlier)
    return Opening(document, plan, out, earlier, {key: new for key, (_, new) in differences.items()})


def _check_learning_rate(plan: Plan, earlier: Run) -> None:
    rate: Any = getattr(plan.settings, "learning_rate", None)
    extended = plan.spec.steps > earlier.spec["steps"]
    if extended and isinstance(rate, Schedule) and rate.to == 0 and plan.spec.steps > (rate.over or 0):
        raise SettingError(
            "agent.learning_rate",
            f"the learning rate is 0 from step {rate.over:,} on, so more steps would learn nothing; "
            "give a new one, as in: rlrun resume RUN steps=… agent.learning_rate=1e-4",
        )


def doubts(opening: Opening) -> list[str]:
    """Why going on may not give the very numbers that an undisturbed run would."""
    record: Mapping[str, Any] = opening.earlier.record if opening.earlier else {}
    found = [
        f"{name} was {old} and is now {versions()[name]}"
        for name, old in record["versions"].items()
        if versions().get(name, old) != old
    ]
    if record["machine"]["processor"] != machine.processor():
        found.append("the processor is of another kind")
    if backend.threads_in_use() != opening.plan.spec.threads:
        found.append(f"TensorFlow was already started with {backend.threads_in_use()} threads")
    return found


@contextmanager
def occupy(opening: Opening, options: Options) -> Iterator[tuple[Path, Status, Checkpoints, dict[str, Any] | None]]:
    """Locks the folder, and marks the run as running. Gives its latest checkpoint too."""
    plan, earlier = opening.plan, opening.earlier
    try:
        folder = opening.out or new_folder(plan.spec.name or "run")
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"the folder {error.filename} cannot be made: {error.strerror}") from None
    with locked(folder):
        if earlier is None and _earlier(folder):
            raise InputError(f"{folder} is in use by another rlrun process")
        warnings: list[str] = []
        record = {"first_budget": plan.spec.steps, "code": plan.code_hash(), "git": git_commit(Path.cwd())}
        store, saved = None, None
        if earlier:
            record, store = Run(folder).record, Checkpoints(earlier)
            saved = store.load(warnings.append)
            _check_resumable(plan, folder, saved)
        details = {"budget": plan.spec.steps, "collector": plan.spec.env.backend}
        with closing(Status(folder, record | details)) as status:
            for name, content in ({} if earlier else plan.files()).items():
                write_atomically(folder / name, content)
            write_atomically(folder / "spec.yaml", text.dump_yaml(plan.stored()))
            for warning in warnings:
                status.log(warning)
                options.on_message(warning)
            yield folder, status, store or Checkpoints(Run(folder)), saved


def _check_resumable(plan: Plan, folder: Path, saved: dict[str, Any] | None) -> None:
    if saved is None:
        if Run(folder).record["status"] == "finished":
            raise InputError(f"{folder} has lost its checkpoints, so it cannot be extended")
        return
    if saved["lacks_memory"] and not Position.restore(saved, plan).is_done(plan):
        raise InputError(f"{folder} did not keep its replay memory (checkpoint.keep_memory), so it cannot be extended")
    for name, count in saved["recorder"]["rows"].items():
        if count and (found := count_rows(folder / f"{name}.csv")) < count:
            raise InputError(
                f"{folder / name}.csv has {max(found, 0)} rows, and had {count} at the checkpoint; restore it"
            )
