"""The arguments that `runs`, `compare` and `plot` share."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click
from rich.text import Text

from rlrun.analysis.curves import WINDOW
from rlrun.analysis.text import printable
from rlrun.cli.output import stderr, stdout


class Steps(click.ParamType):
    name = "step"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int | str:
        if value == "end":
            return value
        try:
            steps = float(value)
        except ValueError:
            steps = math.nan
        if not (steps.is_integer() and steps > 0):
            self.fail(f"{value!r} should be a step, such as 100_000 or 1e6, or `end`.", param, ctx)
        return int(steps)


paths_argument = click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(path_type=Path, readable=False))
where_option = click.option(
    "--where",
    multiple=True,
    metavar="CONDITION",
    help="Keep the runs that meet it: agent=ppo, 'name=lander*', 'seed<5', status!=failed. Repeatable.",
)
by_option = click.option(
    "--by", multiple=True, metavar="KEY", help="Group by this setting alone, and pool the rest. Repeatable."
)
at_option = click.option(
    "--at",
    type=Steps(),
    help="Score at this step, or each group at its own `end`.  [default: the smallest budget]",
)
on_option = click.option(
    "--on",
    type=click.Choice(["evaluation", "training"]),
    help="The episodes to use.  [default: evaluation; training if there are monitor files]",
)
window_option = click.option(
    "--window",
    type=click.IntRange(1, 10**9),
    default=WINDOW,
    metavar="N",
    help=f"Training episodes in a score.  [default: {WINDOW}]",
)
monitor_env_option = click.option(
    "--monitor-env", metavar="ID", help="The environment of the Stable-Baselines3 monitor files, as your runs name it."
)
normalize_option = click.option(
    "--normalize",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A CSV file of env,low,high: the scores that count as 0 and 1 in each environment.",
)


def warn(lines: Iterable[str], prefix: str = "") -> None:
    for line in lines:
        stderr.print(Text(prefix + printable(line), "yellow"), soft_wrap=True)


def has_colour() -> bool:
    return stdout.color_system is not None and not stdout.no_color
