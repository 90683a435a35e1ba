"""The one loop that drives every agent."""

import errno
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rlrun import backend
from rlrun.errors import RlrunError, RunError, Stopped, describe
from rlrun.runs.folder import Run
from rlrun.runs.status import Status
from rlrun.training.collector import Collector, GymnasiumCollector
from rlrun.training.compiled_collector import CompiledCollector
from rlrun.training.opening import Opening, doubts, occupy
from rlrun.training.options import Options
from rlrun.training.plan import Plan
from rlrun.training.program import Program, lease, tracing
from rlrun.training.session import Session

CALL_SECONDS = 0.1  # long enough to make the work between calls negligible, and short enough to answer a signal
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def make_collector(plan: Plan, program: Program, options: Options) -> Collector:
    with tracing(plan):
        return (
            CompiledCollector(plan, program)
            if plan.twin
            else GymnasiumCollector(plan, program, options.stop, options.debug)
        )


@contextmanager
def live(
    opening: Opening, options: Options, make: Callable[[Plan, Program, Options], Any]
) -> Iterator[tuple[Session, Any]]:
    """A session with its collector, started or restored. Whatever ends it is recorded in the folder."""
    with ExitStack() as stack:
        with opening.document.blamed():
            program = stack.enter_context(lease(opening.plan, options.jobs))
            if opening.earlier is None:  # the spec tells the truth if the calling program had started TensorFlow
                spec = opening.plan.spec.model_copy(update={"threads": backend.threads_in_use()})
                opening.plan = replace(opening.plan, spec=spec)
            collector = stack.enter_context(closing(make(opening.plan, program, options)))
        plan, reasons = opening.plan, doubts(opening) if opening.earlier else []
        folder, status, store, saved = stack.enter_context(occupy(opening, options))
        try:
            session = stack.enter_context(
                closing(Session(plan, program, folder, status, store, saved, options, collector.snapshot))
            )
            options.on_start(folder, plan.stored())
            verb = "resumed" if opening.earlier else "started"
            status.log(f"step {session.steps}: {verb}; collector: {collector.description}")
            problems = collector.start(session.position.cycles, saved and saved["environments"])
            if opening.earlier:
                _note_resume(session, opening, problems, reasons if saved else [])
            yield session, collector
        except Stopped:  # while episodes were being replayed, so the checkpoint is still the latest
            status.end("interrupted", reason=options.stop.reason, steps=session.steps)
            raise
        except KeyboardInterrupt, SystemExit, GeneratorExit:
            status.end("interrupted", reason="SIGINT")
            raise
        except Exception as error:
            raise _failed(status, folder, error) from (None if isinstance(error, RlrunError) else error)


def _failed(status: Status, folder: Path, error: Exception) -> RunError:
    message = str(error)
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        message = f"at step {status.record['steps']}, a file cannot be written: {error.strerror}"
    elif not isinstance(error, RlrunError):
        message = f"at step {status.record['steps']}, {describe(error)}"
    with suppress(OSError):
        status.end("failed", reason="error", error=message)
        status.log(f"failed: {message}")
    failure = RunError(message)
    failure.details = {"status": "failed", "path": str(folder), "steps": status.record["steps"]}
    return failure


def _note_resume(session: Session, opening: Opening, problems: list[str | None], reasons: list[str]) -> None:
    anew = np.array([problem is not None for problem in problems], bool)
    if anew.any():
        session.program.cut_episodes(anew)
        session.recorder.tracker.drop(anew)
        first = int(np.argmax(anew))
        reasons = [f"{anew.sum()} environments start new episodes (environment {first}: {problems[first]})", *reasons]
    entry = {
        "step": session.steps,
        "exact": not reasons,
        "reason": "; ".join(reasons) or None,
        "changes": opening.changes,
    }
    session.status.write(steps=session.steps, resumes=[*session.status.record["resumes"], entry])
    session.log(f"resuming at step {session.steps:,}" + (f", not exactly: {entry['reason']}" if reasons else ""))


def run(opening: Opening, options: Options) -> Run:
    """Trains until the run ends or is asked to stop. Raises `RunError` if it fails."""
    try:
        with live(opening, options, make_collector) as (session, collector):
            try:
                _train(session, collector, options)
            except Stopped:
                session.suspend(options.stop.reason)
    except Stopped:
        assert opening.earlier is not None
        return Run(opening.earlier.path)
    return Run(session.folder)


def _train(session: Session, collector: Collector, options: Options) -> None:
    cycles = 1
    session.serve_duties()
    while not session.done:
        options.stop.check()
        count, since = min(cycles, session.cycles_to_next_duty()), session.seconds
        session.record(collector.run(session.position.cycles, session.numbers(count)), since)
        fitting = int(count * CALL_SECONDS / max(session.seconds - since, 1e-6))
        cycles = 1 if options.debug else max(1, min(fitting, 4 * count, collector.most_cycles))
        session.serve_duties()
    session.finish()
