"""Running a sweep or a set of seeds: handing jobs out, and recording what comes back."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from rlrun import machine
from rlrun.errors import SettingError
from rlrun.spec.document import Document
from rlrun.spec.model import is_under
from rlrun.stopping import Stop
from rlrun.sweep.checking import Bundle, CheckSweep, perform
from rlrun.sweep.jobs import Job, Outcome
from rlrun.sweep.opening import occupy
from rlrun.sweep.pool import Executor, Pool
from rlrun.sweep.schedule import Schedule, Turn
from rlrun.sweep.trials import Sweep, Trial
from rlrun.training.options import Progress

_POLL_SECONDS = 0.1


class Watcher:
    """Is told how a sweep goes."""

    def start(self, sweep: Sweep) -> None:
        pass

    def message(self, text: str) -> None:
        pass

    def ended(self, trial: Trial, name: str, outcome: Outcome) -> None:
        pass

    def tick(self, running: Mapping[str, Progress | None]) -> None:
        """Called several times a second."""


@dataclass(frozen=True)
class SweepOptions:
    stop: Stop = field(default_factory=Stop)
    watcher: Watcher = field(default_factory=Watcher)
    jobs: int | None = None
    cluster: str | None = None
    debug: bool = False


def set_of_seeds(document: Document, count: int) -> Document:
    return replace(document, data=document.data | {"sweep": {"seeds": count, "confirm": 0}})


def _local_jobs(sweep: Sweep, options: SweepOptions) -> int | None:
    at_once = max(sweep.space.trials * sweep.settings.seeds, sweep.settings.confirm)
    return None if options.cluster else min(options.jobs or machine.cores(), at_once)


def _checked(document: Document) -> Sweep:
    sweep = Sweep(document)
    replaced = tuple(sweep.space.parameters.keys() - {"env", "agent"})  # a value for these two is merged in
    with document.blamed():
        for key in document.overridden:
            if is_under(key, replaced):
                raise SettingError(key, f"is searched, so this has no effect; give sweep.parameters.{key}=[…]")
    return sweep


def check(document: Document, options: SweepOptions) -> Sweep:
    """Raises what `launch` would before its first run, and writes nothing."""
    sweep = _checked(document)
    with closing(Pool(1)) as pool:
        perform(pool, CheckSweep(document, _local_jobs(sweep, options)))
    return sweep


def launch(document: Document, out: Path | None, options: SweepOptions, resuming: bool = False) -> Sweep:
    """Starts a sweep, or goes on with the one in `out`, until it ends or is asked to stop."""
    given = _checked(document)
    jobs = _local_jobs(given, options)
    with ExitStack() as stack:
        executor: Executor
        executor = pool = stack.enter_context(closing(Pool(jobs or 1)))
        if options.cluster:
            from rlrun.sweep.cluster import Cluster

            executor = stack.enter_context(closing(Cluster(options.cluster)))
        bundle: Bundle = perform(pool, CheckSweep(document, jobs), pool.slots)
        sweep, journal = stack.enter_context(occupy(document, bundle, out, resuming, pool))
        stack.callback(pool.close)  # before the folder's lock is released
        given.label = sweep.label
        if options.cluster:
            pool.close()

        def job(turn: Turn) -> Job:
            # The originals may have data files beside them. Once they are edited, the copies stand in.
            source = given if jobs and bundle.is_current() else sweep
            return Job(
                source.run_spec(turn.trial.point, turn.trial.runs[turn.name], turn.trial.confirming),
                sweep.path / turn.name,
                objective=sweep.settings.objective,
                target=sweep.settings.target,
                medians=turn.medians,
                is_revised=sweep.is_revised,
                first_budget=None if "steps" in sweep.space.parameters else sweep.first_budget,
                jobs=jobs or 1,
                debug=options.debug,
            )

        drive(sweep, Schedule(sweep, journal), job, executor, options)
    return sweep


def drive(
    sweep: Sweep, schedule: Schedule, job: Callable[[Turn], Job], executor: Executor, options: SweepOptions
) -> None:
    watcher, is_stopping = options.watcher, False
    turns: dict[str, Turn] = {}
    running: dict[str, Progress | None] = {}
    watcher.start(sweep)
    while True:
        if options.stop.value and not is_stopping:
            is_stopping = True
            executor.stop(options.stop.reason)
        while not is_stopping and len(turns) < executor.slots and (turn := schedule.take()):
            turns[turn.name], running[turn.name] = turn, None
            executor.submit(job(turn))
        watcher.tick(running)
        if not turns:
            return
        event = executor.poll(_POLL_SECONDS)
        if event is None:
            continue
        if isinstance(event.content, str):
            watcher.message(f"{event.name}: {event.content}")
        elif event.is_last:
            turn, outcome = turns.pop(event.name), event.content
            del running[event.name]
            if outcome.status != "interrupted":
                schedule.record(turn, outcome)
                watcher.ended(turn.trial, turn.name, outcome)
        elif event.name in running:
            running[event.name] = event.content
