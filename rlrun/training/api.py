"""Training and resuming one run, for Python and for the command line."""

import os
import signal
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from rlrun.runs.folder import Run
from rlrun.spec.document import Document, Source, load
from rlrun.stopping import on_signals
from rlrun.training.opening import examine
from rlrun.training.options import Options

Folder = str | os.PathLike[str]


def launch(document: Document, out: Path | None, options: Options, resuming: bool = False) -> Run:
    """Starts a run, or goes on with the one in `out`. The result's status is finished or interrupted."""
    opening = examine(document, out, resuming)
    if opening.earlier and opening.is_complete:
        options.on_message("this run has finished; there is nothing to do")
        return opening.earlier
    from rlrun.training.loop import run  # TensorFlow has been imported, quietly, by now

    return run(opening, options)


def own_document(run: Run, overrides: Mapping[str, Any] | None = None) -> Document:
    """A run's own spec, for `launch` with `resuming`."""
    run.check()
    return Document(run.spec, run.path.resolve(), str(run.path / "spec.yaml")).override(overrides or {})


def _from_python(document: Document, out: Folder | None, resuming: bool, max_time: float | None, **options: Any) -> Run:
    with on_signals(max_time, may_exit=False) as stop:
        run = launch(document, None if out is None else Path(out), Options(stop, **options), resuming)
    if stop.reason.startswith("SIG"):  # the checkpoint is safe, so the signal can now do what the program expects
        signal.raise_signal(signal.Signals[stop.reason])
    return run


def train(
    spec: Source = None,
    overrides: Mapping[str, Any] | None = None,
    out: Folder | None = None,
    on_record: Callable[[dict[str, Any]], Any] | None = None,
    max_time: float | None = None,
    debug: bool = False,
) -> Run:
    """Trains from a spec: a file, a shipped experiment's name or a dict. Goes on with the run in `out`, if any.

    `on_record` gets each table row as a dict, whose key `table` is `episodes`, `evals` or `metrics`.
    `max_time` is in seconds. Raises `InputError` for a bad spec, and `RunError` if the run fails.
    """
    return _from_python(load(spec, overrides), out, False, max_time, on_record=on_record, debug=debug)


def resume(
    run: Folder,
    overrides: Mapping[str, Any] | None = None,
    on_record: Callable[[dict[str, Any]], Any] | None = None,
    max_time: float | None = None,
    debug: bool = False,
) -> Run:
    """Goes on with a run, with more `steps` or a new learning rate if given."""
    return _from_python(own_document(Run(Path(run)), overrides), run, True, max_time, on_record=on_record, debug=debug)
