"""Measures a sweep's overheads: two jobs against one, a worker's memory, and the driver's time for a trial."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import psutil

from rlrun.spec.document import load
from rlrun.sweep.checking import Bundle
from rlrun.sweep.driver import SweepOptions, Watcher, drive, launch
from rlrun.sweep.jobs import Event, Job, Outcome
from rlrun.sweep.opening import occupy
from rlrun.sweep.schedule import Schedule

W9 = Path(__file__).resolve().parent / "specs" / "W9.yaml"
RANGES = {
    "agent.learning_rate": {"log_uniform": [1e-5, 1e-2]},
    "agent.gamma": {"uniform": [0.9, 0.999]},
    "agent.clip_range": [0.1, 0.2, 0.3],
}


@click.group()
def main():
    """Run each on an otherwise idle machine."""


@main.command()
@click.option("--steps", default=1_000_000, show_default=True, help="Of each of W9's 32 trials.")
@click.option("--repeats", default=3, show_default=True)
def jobs(steps, repeats):
    """The whole command's seconds with one job and with two."""
    seconds = {1: [], 2: []}
    for count in [1, 2] * repeats:
        with tempfile.TemporaryDirectory() as out:
            words = ["sweep", W9, f"steps={steps}", "--jobs", str(count), "--out", out, "--json"]
            start = time.perf_counter()
            subprocess.run([sys.executable, "-m", "rlrun", *words], check=True, stdout=subprocess.DEVNULL)
            seconds[count].append(time.perf_counter() - start)
    one, two = map(statistics.median, seconds.values())
    click.echo(f"one job {one:.1f} s, two jobs {two:.1f} s: {one / two:.2f}×")


class MemoryWatcher(Watcher):
    def __init__(self):
        self.megabytes = []

    def ended(self, trial, name, outcome):
        if outcome.error:
            raise click.ClickException(outcome.error)
        (worker,) = psutil.Process().children()
        self.megabytes.append(worker.memory_info().rss / 1e6)


@main.command()
@click.option("--trials", default=200, show_default=True)
@click.option("--backend", type=click.Choice(["compiled", "gymnasium"]), default="compiled", show_default=True)
def memory(trials, backend):
    """One worker's resident memory as trials of 2,048 steps go by."""
    section = {"method": "random", "trials": trials, "confirm": 0, "parameters": RANGES}
    document, watcher = load(W9, {"steps": 2048, "env.backend": backend, "sweep": section}), MemoryWatcher()
    with tempfile.TemporaryDirectory() as out:
        launch(document, Path(out), SweepOptions(watcher=watcher, jobs=1))
    for count in sorted({1, *(max(1, trials * tenth // 10) for tenth in (1, 2, 5, 10))}):
        click.echo(f"after {count} trials: {watcher.megabytes[count - 1]:.1f} MB")


class InstantExecutor:
    """Its runs take no time, so that all of the time is the driver's."""

    slots = 1

    def __init__(self):
        self.times = []

    def submit(self, job):
        self._job = job
        self.times.append(time.perf_counter())

    def poll(self, seconds):
        score = -abs(self._job.document.data["agent"]["gamma"] - 0.98)
        evaluations = [[due, score] for due in range(10)]
        return Event(self._job.name, Outcome("finished", score=score, value=score, evaluations=evaluations), True)


@main.command()
@click.option("--trials", default=2000, show_default=True)
def driver(trials):
    """The driver's milliseconds for each of the last hundred trials, with pruning and three parameters."""
    for method in ("random", "tpe"):
        section = {"method": method, "trials": trials, "confirm": 0, "prune": True, "parameters": RANGES}
        executor = InstantExecutor()
        with tempfile.TemporaryDirectory() as out:
            _drive(load(W9, {"sweep": section}), Path(out), executor)
        last = executor.times[-101:]
        click.echo(f"{method}: {1000 * (last[-1] - last[0]) / (len(last) - 1):.1f} ms a trial")


def _drive(document, out, executor):
    with occupy(document, Bundle(), out, resuming=False, pool=None) as (sweep, journal):

        def job(turn):
            return Job(sweep.run_spec(turn.trial.point, sweep.seed), out / turn.name, medians=turn.medians)

        drive(sweep, Schedule(sweep, journal), job, executor, SweepOptions())


if __name__ == "__main__":
    main()
