"""`rlrun compare`."""

import math
from pathlib import Path
from typing import Any

import click

from rlrun.analysis.comparison import compare
from rlrun.analysis.loading import find_runs
from rlrun.cli import analysis_options as options
from rlrun.cli.comparison_tables import PRINTERS
from rlrun.cli.output import json_option, print_json


def _targets(_context: click.Context, _option: click.Parameter, words: tuple[str, ...]) -> dict[str | None, float]:
    targets: dict[str | None, float] = {}
    for word in words:
        env, _, number = word.rpartition("=")
        try:
            score = float(number)
        except ValueError:
            score = math.nan
        if not math.isfinite(score):
            raise click.BadParameter(f"{word!r} should be a score, such as 475 or CartPole-v1=475.")
        if targets.setdefault(env or None, score) != score:
            raise click.BadParameter("give one score for each environment.")
    return targets


@click.command()
@options.paths_argument
@options.where_option
@options.by_option
@options.at_option
@click.option("--baseline", metavar="GROUP", help="The group to improve on.  [default: the first]")
@click.option(
    "--reach",
    "targets",
    multiple=True,
    metavar="[ENV=]SCORE",
    callback=_targets,
    help="Add the steps and seconds to this score. Repeatable.",
)
@options.normalize_option
@options.on_option
@options.window_option
@options.monitor_env_option
@click.option("--format", "form", type=click.Choice([*PRINTERS, "json"]), default="table", show_default=True)
@json_option
def compare_command(paths: tuple[Path, ...], where: tuple[str, ...], form: str, as_json: bool, **how: Any) -> None:
    """Compare the runs in and under each PATH (default: results), grouped by their settings.

    \b
    IQM        the mean score of the middle half of the runs, and its
               bootstrap interval
    Area       the IQM of the mean score during training
    P(better)  the chance that a run beats a run of the baseline, and whether
               the seeds can tell

    \b
    Examples:
      rlrun compare results/ppo results/dqn --reach 475
      rlrun compare results --by agent.learning_rate --at 100_000
      rlrun compare results --normalize ranges.csv --format latex
    """
    runs = find_runs(paths, where, how.pop("monitor_env"))
    options.warn(runs.problems, "Skipped: ")
    comparison = compare(runs.results, **how)
    if as_json or form == "json":
        print_json(
            {
                "groups": [vars(row) for row in comparison.groups],
                "overall": [vars(row) for row in comparison.overall],
                "on": "training" if comparison.training else "evaluation",
                "notes": comparison.remarks(limit=None),
                "problems": runs.problems,
            }
        )
    else:
        PRINTERS[form](comparison)
