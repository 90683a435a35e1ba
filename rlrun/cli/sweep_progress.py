"""What a sweep or a set of seeds shows while it runs: one live display on a terminal, or plain lines."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from rlrun.analysis.text import printable
from rlrun.cli.output import format_duration, format_number, plural, stderr
from rlrun.spec.text import dump_yaml
from rlrun.sweep import report
from rlrun.sweep.driver import Watcher
from rlrun.sweep.jobs import Outcome
from rlrun.sweep.trials import Sweep, Trial
from rlrun.training.options import Progress

LEADERS = 5
_RUN_ROWS = 8
_DRAW_SECONDS = 0.2
_LINE_SECONDS = 10.0


def value_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.5g}"
    return printable(value if isinstance(value, str) else dump_yaml(value, flow=True))


def objective_text(value: float) -> str:
    return "never" if math.isinf(value) else format_number(value)


def short_keys(sweep: Sweep) -> list[str]:
    """The parameters' last names, where those tell them apart."""
    keys = list(sweep.space.parameters)
    names = [key.rpartition(".")[2] for key in keys]
    return [
        printable(name if names.count(name) == 1 and name not in ("id", "type", "from", "to") else key)
        for key, name in zip(keys, names, strict=True)
    ]


def settings_text(sweep: Sweep, trial: Trial) -> str:
    values = sweep.space.values(trial.point).values()
    return " ".join(f"{key}={value_text(value)}" for key, value in zip(short_keys(sweep), values, strict=True))


def leaderboard(sweep: Sweep, trials: Sequence[Trial]) -> Table:
    objective = sweep.settings.objective
    figures = ["score"] if objective == "score" else [objective.partition("_")[0], "score"]
    # Past five parameters, columns would be too narrow to read.
    is_joined = len(sweep.space.parameters) > 5
    table = Table(
        *(Column(name, justify="right", no_wrap=True) for name in ("trial", *figures)),
        *(Column(key, overflow="fold") for key in (["parameters"] if is_joined else short_keys(sweep))),
        box=None,
        pad_edge=False,
    )
    for trial in trials:
        values = (
            [settings_text(sweep, trial)] if is_joined else map(value_text, sweep.space.values(trial.point).values())
        )
        numbers = [objective_text(trial.value), format_number(trial.score)][: len(figures)]
        table.add_row(*map(Text, (str(trial.number), *numbers, *values)))
    return table


def plan_text(sweep: Sweep) -> str:
    seeds = plural(sweep.settings.seeds, "seed")
    if sweep.is_set:
        return seeds
    confirm = f", then {sweep.settings.confirm} fresh for the winner" if sweep.settings.confirm else ""
    return f"{sweep.space.method}, {plural(sweep.space.trials, 'trial')} × {seeds}{confirm}"


def tally(sweep: Sweep) -> str:
    return ", ".join(f"{count:,} {status}" for status, count in report.counts(sweep).items() if count)


class Warnings(Watcher):
    """Shows only messages and failures, as `--json` asks. Its subclasses show progress too."""

    def start(self, sweep: Sweep) -> None:
        self.sweep, self._shown = sweep, time.monotonic()

    def message(self, text: str) -> None:
        stderr.print(text, soft_wrap=True)

    def ended(self, trial: Trial, name: str, outcome: Outcome) -> None:
        if outcome.error:
            self.message(f"{name} failed: {outcome.error}")

    def _is_due(self, seconds: float) -> bool:
        if is_due := time.monotonic() - self._shown >= seconds:
            self._shown = time.monotonic()
        return is_due


class Lines(Warnings):
    """A line for each run that ends, and one for each run under way every ten seconds."""

    def start(self, sweep: Sweep) -> None:
        super().start(sweep)
        self.message(f"{plan_text(sweep)}, in {sweep.path}")

    def ended(self, trial: Trial, name: str, outcome: Outcome) -> None:
        super().ended(trial, name, outcome)
        if not outcome.error:
            line = f"{name} {outcome.status}: score {format_number(outcome.score)} after {outcome.steps:,} steps"
            self.message("; ".join(filter(None, [line, settings_text(self.sweep, trial)])))

    def tick(self, running: Mapping[str, Progress | None]) -> None:
        for name, now in running.items() if self._is_due(_LINE_SECONDS) else ():
            if now:
                self.message(f"{name}: step {now.steps:,} of {now.budget:,}, reward {format_number(now.reward)}")


class Panel(Warnings):
    def __init__(self, live: Live) -> None:
        self._live = live
        self._first: tuple[float, float] | None = None  # when a run first moved, and the runs done by then

    def _done(self, running: Mapping[str, Progress | None]) -> float:
        """In runs. The seeds that a pruned trial skips count as done."""
        sweep = self.sweep
        trials = [*sweep.trials, *map(sweep.confirmation, sweep.leaders(1))]
        ended = sum(len(trial.runs if trial.status == "pruned" else trial.outcomes) for trial in trials)
        return ended + sum(now.steps / now.budget for now in running.values() if now)

    def _overall(self, running: Mapping[str, Progress | None]) -> Table:
        done, total, now = self._done(running), self.sweep.runs, time.monotonic()
        self._first = self._first or ((now, done) if any(running.values()) else None)
        text = f"{done / total:4.0%}"
        if self._first and done > self._first[1]:
            text += f"  {format_duration((total - done) * (now - self._first[0]) / (done - self._first[1]))} left"
        row = Table.grid(padding=(0, 2))
        row.add_row(ProgressBar(total, done, width=40), text)
        return row

    def _runs(self, running: Mapping[str, Progress | None]) -> Table:
        figures = (Column(name, justify="right") for name in ("steps", "reward", "evaluation"))
        table = Table("run", Column(width=16), *figures, box=None, pad_edge=False)
        for name, now in islice(running.items(), _RUN_ROWS):
            if now:
                bar = ProgressBar(now.budget, now.steps)
                table.add_row(name, bar, f"{now.steps:,}", format_number(now.reward), format_number(now.evaluation))
            else:
                table.add_row(name, Text("starting", "dim"))
        if len(running) > _RUN_ROWS:
            table.add_row(Text(f"and {len(running) - _RUN_ROWS} more", "dim"))
        return table

    def _standings(self) -> list[RenderableType]:
        sweep = self.sweep
        if sweep.is_set:
            scores = [format_number(score) for trial in sweep.trials for score in trial.figures("score")]
            return [Text.assemble(("scores  ", "dim"), "  ".join(scores[-20:]))] if scores else []
        leaders = sweep.leaders(LEADERS)
        return [Text(f"trials: {tally(sweep)}", "dim"), *([leaderboard(sweep, leaders)] if leaders else [])]

    def tick(self, running: Mapping[str, Progress | None]) -> None:
        if self._is_due(_DRAW_SECONDS):
            heading = Text.assemble((printable(self.sweep.path), "bold"), "  ", (plan_text(self.sweep), "dim"))
            parts = [heading, self._overall(running), *self._standings(), Text(), self._runs(running)]
            self._live.update(Group(*parts), refresh=True)


@contextmanager
def watch(as_json: bool) -> Iterator[Watcher]:
    if as_json or not stderr.is_interactive:
        yield Warnings() if as_json else Lines()
        return
    with Live(Text("Starting…", "dim"), console=stderr, auto_refresh=False, transient=True) as live:
        live.refresh()
        yield Panel(live)
