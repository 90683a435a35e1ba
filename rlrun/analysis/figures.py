"""Charts as PNG, SVG or PDF files, sized for a paper."""

import math
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from rlrun.analysis.charts import PALETTE, Chart
from rlrun.analysis.text import printable, short_count
from rlrun.errors import InputError

# Without a date, the same plot is the same file.
_METADATA: dict[str, dict[str, None]] = {".png": {}, ".svg": {"Date": None}, ".pdf": {"CreationDate": None}}
_DASHES = ("-", "--", "-.", ":")  # so that lines differ in grey print too
_STYLE = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.prop_cycle": f"cycler(color={PALETTE})",
    "axes.formatter.useoffset": False,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "text.parse_math": False,  # a $ in a name stays a $
    "text.usetex": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "svg.hashsalt": "rlrun",
}


def check_ending(path: Path) -> None:
    if path.suffix.lower() not in _METADATA:
        raise InputError(f"{path}: a plot's name should end in .png, .svg or .pdf")


@contextmanager
def saved_figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    """A figure of that many inches in the project's style, which is saved when the block ends."""
    check_ending(path)
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            figure.savefig(path, dpi=200, metadata=_METADATA[path.suffix.lower()])
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}") from None


def save_chart(chart: Chart, path: Path) -> None:
    count, styles = len(chart.panels), chart.styles()
    columns = 2 if count == 4 else min(count, max(3, math.ceil(math.sqrt(count))))
    rows, width = math.ceil(count / columns), max(4.8, 3.3 * columns)
    letters = int(width * 13)  # that fit across the figure
    names = {name: textwrap.wrap(printable(name), letters - 8) or [""] for name in styles}
    sizes = [8 + len(lines[0]) for lines in names.values()]
    across = len(names) if sum(sizes) <= letters + 8 else max(1, letters // max(sizes))
    legend_height = 0.2 * math.ceil(sum(map(len, names.values())) / across)

    with saved_figure(path, width, 2.8 * rows + legend_height + 0.1) as figure:
        handles = {}
        for index, (title, lines) in enumerate(chart.panels.items()):
            axes = figure.add_subplot(rows, columns, index + 1)
            for line in lines:
                style = styles[line.name]
                colour = PALETTE[style % len(PALETTE)]
                (handles[line.name],) = axes.plot(
                    line.x,
                    line.y,
                    color=colour,
                    linestyle=_DASHES[style % len(_DASHES)],
                    marker="o" if len(line.x) == 1 else "",
                    drawstyle="steps-post" if chart.stairs else "default",
                )
                if len(line.x) == 1:
                    axes.vlines(line.x, line.low, line.high, color=colour)
                axes.fill_between(
                    line.x,
                    line.low,
                    line.high,
                    step="post" if chart.stairs else None,
                    color=colour,
                    alpha=0.18,
                    linewidth=0,
                )
            axes.set(title=printable(title), xlabel=chart.x_label)
            if index % columns == 0:
                axes.set_ylabel(printable(chart.y_label))
            if not chart.stairs:
                axes.set_xlim(left=0)
                axes.locator_params("x", nbins=6)
                axes.xaxis.set_major_formatter(lambda value, _: short_count(value))
        labels = ["\n".join(names[name]) for name in handles]
        figure.legend(list(handles.values()), labels, loc="outside lower center", ncols=across)
