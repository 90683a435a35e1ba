"""A comparison as a terminal table, CSV, Markdown or LaTeX."""

import csv
import io
import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import click
from rich.text import Text

from rlrun.analysis.comparison import Comparison, Row
from rlrun.analysis.groups import describe, gather
from rlrun.analysis.selection import setting_text
from rlrun.analysis.text import printable, short_count
from rlrun.cli.analysis_options import warn
from rlrun.cli.columns import print_table
from rlrun.cli.output import format_duration, stdout
from rlrun.runs.tables import as_text

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "–": "--"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    # After the \\ that ends a row, LaTeX would take these for its options.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
)


@dataclass
class Sheet:
    title: str
    rows: list[dict[str, str]]
    """Cells by column."""
    footer: Sequence[str] = ()


def _runs(row: Row) -> str:
    return f"{row.runs}/{row.runs + row.left_out}" if row.left_out else str(row.runs)


def _scores(rows: Sequence[Row]) -> list[dict[str, str]]:
    """All figures get the decimals that give a typical one three digits, so that they line up."""
    sizes = sorted(abs(row.iqm) for row in rows if row.iqm) or [1]
    decimals = min(6, max(0, 2 - math.floor(math.log10(sizes[len(sizes) // 2]))))

    def number(value: float | None) -> str:
        return "–" if value is None else f"{value:z.{decimals}f}"

    table, steps = [], {row.step for row in rows}
    for row in rows:
        cells = {"Group": row.name, "Runs": _runs(row)}
        if len(steps) > 1:
            cells["Steps"] = short_count(row.step or 0)
        if row.env is not None or row.iqm is not None:
            interval = "–" if row.low is None else f"[{number(row.low)}, {number(row.high)}]"
            cells |= {"IQM": number(row.iqm), "95% interval": interval}
            cells |= {"Mean": number(row.mean), "Median": number(row.median)}
        if row.env is not None:
            cells["Area"] = number(row.area)
        versus = "baseline" if row.baseline == row.name else "–"
        table.append(cells | {"P(better)": f"{row.improvement:.2f} {row.verdict}" if row.verdict else versus})
    if not any(row.baseline for row in rows):
        for cells in table:
            del cells["P(better)"]
    return table


def _times(row: Row) -> dict[str, str]:
    return {
        "Group": row.name,
        "Reached": f"{row.reached or 0}/{row.runs}",
        "Steps": "–" if row.steps_to is None else short_count(row.steps_to),
        "Time": "–" if row.seconds_to is None else format_duration(row.seconds_to),
    }


def _differences(rows: Sequence[Row]) -> list[str]:
    """The settings that differ, unless the names already say them."""
    # A default label leaves out the defaults, and whoever reads gamma=0.9 in one name knows what differs.
    said = {key for row in rows for key in row.settings if f"{key.removeprefix('agent.')}=" in row.name}
    lines = []
    for row in rows:
        typed = str(row.settings.get("agent.type")).lower() in row.name.lower()
        hidden = said | {"agent.type"} if typed else said
        if settings := {key: value for key, value in row.settings.items() if key not in hidden}:
            lines.append(f"{row.name}: {describe(settings)}")
    return lines


def _sheets(comparison: Comparison) -> Iterator[Sheet]:
    kind = "training" if comparison.training else "evaluation"
    by_env = gather(comparison.groups, lambda row: row.env)
    for env, rows in by_env.items():
        when = f"{rows[0].step:,} steps" if len({row.step for row in rows}) == 1 else "unequal budgets"
        yield Sheet(f"{env}: {kind} score at {when}", _scores(rows), _differences(rows))
        if rows[0].target is not None:
            yield Sheet(f"{env}: median time to a score of {rows[0].target:g}", [_times(row) for row in rows])
    if comparison.overall:
        title = f"All {len(by_env)} environments" if len(by_env) > 1 else "Overall"
        yield Sheet(title + (": normalised score" if comparison.ranges else ""), _scores(comparison.overall))


def print_terminal(comparison: Comparison) -> None:
    for index, sheet in enumerate(_sheets(comparison)):
        stdout.print(Text("\n" * bool(index) + printable(sheet.title), "bold"), soft_wrap=True)
        header, rows = list(sheet.rows[0]), [list(row.values()) for row in sheet.rows]
        left = {0, len(header) - 1} if "P(better)" in header else {0}
        print_table(header, rows, left, colours={"better": "green", "worse": "red"})
        if sheet.footer:
            stdout.print(Text("\n".join(map(printable, sheet.footer)), "dim"), soft_wrap=True)
    lines = [f"• {printable(remark)}" for remark in comparison.remarks()]
    if stdout.is_terminal:
        lines = [textwrap.fill(line, stdout.width, subsequent_indent="  ", break_on_hyphens=False) for line in lines]
    if lines:
        click.echo("\n".join(["", *lines]))


def print_csv(comparison: Comparison) -> None:
    figures = [field.name for field in fields(Row) if field.name not in ("settings", "scores")]
    keys = sorted({key for row in comparison.groups for key in row.settings} - {*figures})
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(as_text, figures + keys))
    for row in comparison.groups + comparison.overall:
        cells = [getattr(row, name) for name in figures] + [row.settings.get(key) for key in keys]
        cells = [setting_text(cell) if isinstance(cell, list | dict) else cell for cell in cells]
        writer.writerow(as_text(printable(cell).strip()) if isinstance(cell, str) else cell for cell in cells)
    click.echo(text.getvalue(), nl=False)
    warn(comparison.remarks())


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", printable(text))


def print_markdown(comparison: Comparison) -> None:
    for sheet in _sheets(comparison):
        header = list(sheet.rows[0])
        rule = [":--" if name in ("Group", "P(better)") else "--:" for name in header]
        body = [[_markdown(name), *cells] for name, *cells in (row.values() for row in sheet.rows)]
        table = "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *body))
        footer = "".join(f"- {_markdown(line)}\n" for line in sheet.footer)
        click.echo(f"**{_markdown(sheet.title)}**\n\n{table}\n" + (f"\n{footer}" if footer else ""))
    click.echo("\n\n".join(map(_markdown, comparison.remarks())))


def _latex(text: str) -> str:
    return printable(text).translate(_LATEX)


def print_latex(comparison: Comparison) -> None:
    lines = [r"% Needs \usepackage{booktabs}", *(f"% {printable(note)}" for note in comparison.remarks())]
    for sheet in _sheets(comparison):
        header = list(sheet.rows[0])
        columns = "".join("l" if name in ("Group", "P(better)") else "r" for name in header)
        caption = ". ".join([sheet.title, *sheet.footer])
        lines += [r"\begin{table}", r"\centering", rf"\caption{{{_latex(caption)}.}}"]
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", " & ".join(map(_latex, header)) + r" \\"]
        lines.append(r"\midrule")
        for name, *figures in (row.values() for row in sheet.rows):
            cells = [re.sub(r"-(?=\d)", "$-$", _latex(figure)) for figure in figures]
            lines.append(" & ".join([_latex(name), *cells]) + r" \\")
        lines += [r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    click.echo("\n".join(lines))


PRINTERS = {"table": print_terminal, "csv": print_csv, "markdown": print_markdown, "latex": print_latex}
