"""Deciding whether a spec starts a sweep or goes on with one, and setting its folder up."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from rlrun.errors import InputError
from rlrun.runs.files import write_atomically
from rlrun.runs.folder import Run, locked, new_folder
from rlrun.spec import text
from rlrun.spec.document import Document
from rlrun.spec.model import INCIDENTAL, flatten, is_under
from rlrun.sweep import journal
from rlrun.sweep.checking import Bundle, CheckRevision, perform
from rlrun.sweep.jobs import Job
from rlrun.sweep.pool import Pool
from rlrun.sweep.trials import Sweep

_FREE = (*(key for key in INCIDENTAL if key != "sweep"), "sweep.trials", "sweep.seeds", "sweep.confirm")
_REVISING = ("steps", "agent.learning_rate", "stop", "eval.every")
"""These change the runs. Only `resume` may change any but the first."""


def _has_begun(path: Path) -> bool:
    """Whether the folder holds a sweep with a run. One that had none can give way to any other."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file, and runs need a folder")
    if Run.exists(path):
        raise InputError(f"{path} holds a single run; choose another folder")
    runs = (each for each in path.glob("*") if Run.exists(each))
    if (path / journal.JOURNAL).is_file():
        return next(runs, None) is not None
    for other in (*runs, *(path / name for name in (journal.SPEC, *journal.COPIES))):
        if other.exists():
            raise InputError(f"{path} is not a sweep or a set of seeds, but holds {other.name}; choose another folder")
    return False


def _check_same(earlier: Sweep, sweep: Sweep, bundle: Bundle, resuming: bool) -> list[str]:
    """Refuses another experiment. Returns the keys whose change takes the finished runs further."""
    path, what = earlier.path, "a set of seeds" if earlier.is_set else "a sweep"
    old, new = dict(flatten(earlier.document.data)), dict(flatten(sweep.document.data))
    changed = [key for key in old | new if old.get(key) != new.get(key) and not is_under(key, _FREE)]
    allowed = _REVISING if resuming else _REVISING[:1]
    blocking = [
        f"{key} is {old.get(key)!r} there and {new.get(key)!r} here" for key in changed if not is_under(key, allowed)
    ]
    if sweep.space.method != earlier.space.method:
        blocking.append(f"sweep.method is {earlier.space.method} there and {sweep.space.method} here")
    if blocking:
        hint = f"These can change: {', '.join(allowed + _FREE)}" if resuming else "Choose another folder"
        raise InputError(f"{path} holds {what} with other settings: {'; '.join(blocking[:5])}. {hint}")
    copies = journal.own_files(path)
    for name, content in bundle.files.items():
        if copies.get(name, b"").splitlines() != content.splitlines():
            raise InputError(f"{path} holds {what} of other code: {name} has changed. Choose another folder")
    sizes = {
        "trials": (len(earlier.trials), sweep.space.trials),
        "seeds": (earlier.settings.seeds, sweep.settings.seeds),
    }
    if "steps" in changed and "steps" not in sweep.space.parameters:
        sizes["steps"] = (old["steps"], new["steps"])
    for name, (had, has) in sizes.items():
        if has < had:
            raise InputError(f"{path} holds {what} of {had:,.0f} {name}, which cannot go down to {has:,.0f}")
    return changed


def _check_revision(earlier: Sweep, sweep: Sweep, pool: Pool) -> None:
    sweep.label = earlier.label
    jobs = [
        Job(sweep.run_spec(trial.point, seed), earlier.path / name, is_revised=True, first_budget=earlier.first_budget)
        for trial in earlier.trials
        for name, seed in trial.runs.items()
        if Run.exists(earlier.path / name) and Run(earlier.path / name).record["status"] == "finished"
    ]
    perform(pool, CheckRevision(jobs))


@contextmanager
def occupy(
    given: Document, bundle: Bundle, out: Path | None, resuming: bool, pool: Pool
) -> Iterator[tuple[Sweep, journal.Journal]]:
    """Locks the folder and brings it up to date. The sweep that it gives refers to the folder's copies."""
    if out:
        _has_begun(out)  # before the lock leaves a file in a folder that is not ours
    try:
        path = out or new_folder(bundle.name)
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"the folder {error.filename} cannot be made: {error.strerror}") from None
    with locked(path):
        document = replace(given, data=bundle.portable(given.data), base=path.resolve())
        sweep, is_new, revised = Sweep(document), not _has_begun(path), []
        if not is_new:
            earlier = journal.read(path)
            if revised := _check_same(earlier, sweep, bundle, resuming):
                _check_revision(earlier, sweep, pool)
        with closing(journal.Journal(path, is_new)) as book:
            if is_new:
                book.begin(sweep)
                for name, content in bundle.files.items():
                    write_atomically(path / name, content)
            if revised:
                book.revise(revised)
            write_atomically(path / journal.SPEC, text.dump_yaml(document.data))
            yield journal.read(path, document), book
