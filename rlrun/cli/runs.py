"""`rlrun runs` and `rlrun show`."""

import shlex
from pathlib import Path

import click
from rich.table import Table
from rich.text import Text

from rlrun.analysis.charts import run_chart
from rlrun.analysis.loading import find_run, find_runs
from rlrun.analysis.result import Result
from rlrun.analysis.selection import fields, full_key, setting_text, sort
from rlrun.analysis.text import printable, short_count
from rlrun.cli.analysis_options import has_colour, paths_argument, warn, where_option
from rlrun.cli.columns import print_table
from rlrun.cli.output import format_duration, format_number, json_option, print_json, stdout

_COLOURS = {"finished": "green", "running": "cyan", "interrupted": "yellow", "failed": "red", "dead": "red"}


def _speed(result: Result) -> str:
    return short_count(result.steps / result.seconds) if result.seconds else "–"


@click.command()
@paths_argument
@where_option
@click.option("--sort", "order", multiple=True, metavar="KEY", help="Order by it; -KEY descends. Repeatable.")
@click.option("--column", "columns", multiple=True, metavar="KEY", help="Show this setting too. Repeatable.")
@json_option
def runs_command(
    paths: tuple[Path, ...],
    where: tuple[str, ...],
    order: tuple[str, ...],
    columns: tuple[str, ...],
    as_json: bool,
) -> None:
    """List the runs in and under each PATH (default: results).

    A KEY is any setting, or run, status, reason, steps, budget, seconds, speed, score or started.

    \b
    Examples:
      rlrun runs
      rlrun runs results/lander --where status=failed --column error
      rlrun runs --where 'agent.gamma>0.99' --sort -score --column seed
    """
    runs = find_runs(paths, where)
    results, keys = sort(runs.results, order), [full_key(key, runs.results) for key in columns]
    warn(runs.problems, "Skipped: ")
    if as_json:
        listed = [result.facts() | {"settings": result.settings} for result in results]
        print_json({"runs": listed, "problems": runs.problems})
        return
    rows = [
        [
            str(result.path),
            result.state,
            f"{short_count(result.steps)}/{short_count(result.budget)}",
            format_number(result.score),
            format_duration(result.seconds),
            _speed(result),
            *("–" if (value := fields(result).get(key)) is None else setting_text(value) for key in keys),
        ]
        for result in results
    ]
    header = ["Run", "Status", "Steps", "Score", "Time", "Steps/s", *keys]
    print_table(header, rows, left={0, 1, *range(6, len(header))}, colours=_COLOURS)


def _pairs(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {setting_text(item)}" for key, item in value.items())
    return "; ".join(map(_pairs, value)) if isinstance(value, list) else str(value or "")


def _print_grid(rows: dict[str, object]) -> None:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold")
    grid.add_column(overflow="fold")
    for name, value in rows.items():
        if value:
            lines = "\n".join(map(printable, str(value).splitlines()))
            grid.add_row(Text(printable(name)), value if isinstance(value, Text) else Text(lines))
    stdout.print(grid)


@click.command()
@click.argument("run", type=click.Path(path_type=Path))
@json_option
def show_command(run: Path, as_json: bool) -> None:
    """Show one run: its score, why it ended, its curve and its settings.

    \b
    Examples:
      rlrun show results/lander/20260101-120000
      rlrun show lander-seeds/seed-3 --json
    """
    from rlrun.analysis.terminal import chart_text  # `runs` starts sooner without plotext

    result = find_run(run)
    chart = run_chart(result)
    warn(chart.notes.lines())
    if as_json:
        curves = {line.name: {"step": line.x.tolist(), "reward": line.y.tolist()} for line in chart.lines()}
        print_json(result.record | result.facts() | {"settings": result.settings, "curves": curves})
        return
    why = "killed, or its machine has gone: it has no heartbeat" if result.status == "dead" else result.reason
    status = Text(printable(result.status), _COLOURS.get(result.status, ""))
    resumable = result.status in ("dead", "interrupted")
    _print_grid(
        {
            "Run": result.path,
            "Status": Text.assemble(status, f" ({printable(why)})" if why else ""),
            "Error": result.record.get("error"),
            "Go on with": resumable and shlex.join(["rlrun", "resume", str(result.path)]),
            "Score": format_number(result.score),
            "Steps": f"{result.steps:,} of {result.budget:,}",
            "Time": f"{format_duration(result.seconds)}, {_speed(result)} steps a second",
        }
        | {
            key.capitalize(): _pairs(result.record.get(key))
            for key in ("started", "resumes", "collector", "machine", "versions", "git")
        }
    )
    if chart.panels:
        stdout.line()
        stdout.print(chart_text(chart, min(stdout.width, 120), 14, has_colour()))
    sections: dict[str, list[str]] = {}
    for key, value in result.settings.items():
        section, dot, name = key.partition(".")
        if value not in (None, "", [], {}):
            sections.setdefault(section if dot else "settings", []).append(f"{name or key}={setting_text(value)}")
    stdout.line()
    _print_grid({section: "  ".join(items) for section, items in sections.items()})
