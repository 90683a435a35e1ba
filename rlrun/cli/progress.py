"""What a run shows while it trains: a live display on a terminal, and plain lines anywhere else."""

import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from rlrun.cli.output import format_duration, format_number, stderr
from rlrun.training.options import Progress

_BARS = "▁▂▃▄▅▆▇█"
_CURVE_WIDTH = 40
_RATE_SECONDS = 5.0
_LINE_SECONDS = 10.0


def sparkline(values: Sequence[float]) -> str:
    low, high = min(values, default=0), max(values, default=0)
    return "".join(_BARS[round((value - low) / ((high - low) or 1) * (len(_BARS) - 1))] for value in values)


class Display:
    """Shows only warnings, as `--json` asks. Its subclasses show progress too."""

    def __init__(self) -> None:
        self._marks: deque[Progress] = deque()

    def start(self, folder: Path, spec: dict[str, Any]) -> None:
        pass

    def message(self, text: str) -> None:
        stderr.print(text, soft_wrap=True)

    def update(self, progress: Progress) -> None:
        self._marks.append(progress)
        while len(self._marks) > 2 and progress.seconds - self._marks[1].seconds > _RATE_SECONDS:
            self._marks.popleft()
        self.show(progress)

    def show(self, progress: Progress) -> None:
        pass

    def pace(self) -> str:
        """The recent speed, and the time left at that speed."""
        first, last = self._marks[0], self._marks[-1]
        if last.steps == first.steps:
            return "starting"
        rate = (last.steps - first.steps) / (last.seconds - first.seconds)
        return f"{rate:,.0f} steps/s, {format_duration((last.budget - last.steps) / rate)} left"


def _title(spec: dict[str, Any]) -> str:
    env = spec["env"]
    return f"{spec['agent']['type']} on {env['count']} × {env['id']} ({env['backend']}), seed {spec['seed']}"


class Lines(Display):
    """A line for each tenth of the run, and at least one every ten seconds."""

    _tenth, _seconds = 0, 0.0

    def start(self, folder: Path, spec: dict[str, Any]) -> None:
        self.message(f"{spec['name']}: {_title(spec)}, in {folder}")

    def show(self, progress: Progress) -> None:
        tenth = 10 * progress.steps // progress.budget
        if tenth > self._tenth or progress.seconds - self._seconds >= _LINE_SECONDS:
            self._tenth, self._seconds = tenth, progress.seconds
            self.message(
                f"step {progress.steps:,} of {progress.budget:,}: reward {format_number(progress.reward)}, "
                f"length {format_number(progress.length)}, evaluation {format_number(progress.evaluation)}; "
                f"{self.pace()}"
            )


class Panel(Display):
    def __init__(self, live: Live) -> None:
        super().__init__()
        self._live, self._heading, self._drawn = live, Text(), -math.inf
        self._curve: dict[int, float] = {}  # the recent reward, by its place along the budget

    def start(self, folder: Path, spec: dict[str, Any]) -> None:
        self._heading = Text.assemble((spec["name"], "bold"), "  ", (_title(spec), "dim"))
        self._live.update(Group(self._heading, Text("Compiling…", "dim")), refresh=True)

    def show(self, progress: Progress) -> None:
        if progress.reward is not None:
            self._curve[(progress.steps - 1) * _CURVE_WIDTH // progress.budget] = progress.reward
        bar = Table.grid(padding=(0, 2))
        steps = f"{progress.steps / progress.budget:4.0%}  {progress.steps:,} / {progress.budget:,}"
        bar.add_row(ProgressBar(progress.budget, progress.steps, width=_CURVE_WIDTH), steps)
        figures = Table.grid(padding=(0, 2))
        figures.add_column(style="dim")
        figures.add_row("time", f"{format_duration(progress.seconds)}, {self.pace()}")
        curve = (sparkline(list(self._curve.values())), "cyan")
        figures.add_row("reward", Text.assemble(f"{format_number(progress.reward):<9}", curve))
        figures.add_row("length", format_number(progress.length))
        figures.add_row("evaluation", format_number(progress.evaluation))
        due = time.monotonic() - self._drawn > 0.1
        self._live.update(Group(self._heading, bar, figures), refresh=due)
        self._drawn = time.monotonic() if due else self._drawn

    def close(self) -> None:
        """Leaves nothing on the screen if the run never got going."""
        if not self._marks:
            self._live.update(Text(), refresh=True)
            self._live.transient = True


@contextmanager
def display(as_json: bool) -> Iterator[Display]:
    if as_json or not stderr.is_interactive:
        yield Display() if as_json else Lines()
        return
    # Drawn only when the run reports, since standard error is shut while TensorFlow starts.
    live = Live(Text("Starting…", "dim"), console=stderr, auto_refresh=False, redirect_stdout=False)
    with live, closing(Panel(live)) as panel:
        yield panel
