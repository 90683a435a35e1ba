"""`rlrun plot`."""

from pathlib import Path
from typing import Any, Literal

import click

from rlrun.analysis.charts import PALETTE, Chart, curve_chart, profile_chart
from rlrun.analysis.comparison import compare
from rlrun.analysis.loading import find_runs
from rlrun.analysis.terminal import chart_text
from rlrun.cli import analysis_options as options
from rlrun.cli.output import json_option, print_json, stdout


def _as_data(chart: Chart) -> dict[str, Any]:
    lines = [
        {"panel": title, "name": line.name, "runs": line.runs}
        | {key: getattr(line, key).tolist() for key in ("x", "y", "low", "high")}
        for title, panel in chart.panels.items()
        for line in panel
    ]
    return {"x": chart.x_label, "y": chart.y_label, "lines": lines, "notes": list(chart.notes.lines(None))}


@click.command()
@options.paths_argument
@click.option("--out", type=click.Path(path_type=Path), metavar="FILE", help="Write a .png, .svg or .pdf file.")
@click.option(
    "--metric",
    metavar="COLUMN",
    help="reward, length or info.KEY of the episodes, or any column of metrics.csv.  [default: reward]",
)
@click.option("--x", type=click.Choice(["steps", "seconds"]), help="The horizontal axis.  [default: steps]")
@click.option("--profile", is_flag=True, help="Plot the share of runs above each score.")
@options.where_option
@options.by_option
@options.on_option
@options.window_option
@options.monitor_env_option
@click.option(
    "--top",
    type=click.IntRange(min=1),
    default=len(PALETTE),
    metavar="N",
    help=f"Draw only the highest groups of each panel.  [default: {len(PALETTE)}]",
)
@options.at_option
@options.normalize_option
@json_option
def plot_command(
    paths: tuple[Path, ...],
    out: Path | None,
    metric: str | None,
    x: str | None,
    profile: bool,
    where: tuple[str, ...],
    top: int,
    at: int | Literal["end"] | None,
    normalize: Path | None,
    as_json: bool,
    **how: Any,
) -> None:
    """Plot the runs in and under each PATH (default: results), in the terminal or to a file.

    A line is a group's interquartile mean, and its band a 95% bootstrap interval over runs.

    \b
    Examples:
      rlrun plot results
      rlrun plot results --x seconds --out curves.pdf
      rlrun plot results/lander --metric entropy
      rlrun plot results --profile --normalize ranges.csv --out profile.svg
    """
    if profile and (metric or x):
        raise click.UsageError("--profile shows scores, so it takes no --metric or --x.")
    if not profile and (at or normalize):
        raise click.UsageError("--at and --normalize go with --profile.")
    if out:
        from rlrun.analysis import figures  # matplotlib is slow to import

        figures.check_ending(out)
    runs = find_runs(paths, where, how.pop("monitor_env"))
    options.warn(runs.problems, "Skipped: ")
    if profile:
        chart = profile_chart(compare(runs.results, at=at, normalize=normalize, **how))
    else:
        chart = curve_chart(runs.results, metric=metric or "reward", by_seconds=x == "seconds", **how)
    chart.keep_top(top)
    if out:
        figures.save_chart(chart, out)
    if as_json:
        print_json(_as_data(chart) | {"out": out, "problems": runs.problems})
        return
    if out:
        click.echo(f"Wrote {out}")
    else:
        stdout.print(chart_text(chart, min(stdout.width, 140), colour=options.has_colour()))
    options.warn(chart.notes.lines())
