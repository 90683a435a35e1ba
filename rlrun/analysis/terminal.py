"""Charts as text."""

from collections.abc import Iterator, Sequence

import numpy as np
import plotext
from rich.color import Color
from rich.text import Text

from rlrun.analysis.charts import PALETTE, Chart, Line
from rlrun.analysis.text import printable, short_count

_SYMBOLS = "*ox+#@%&"  # tell lines apart where there is no colour


def _ticks(low: float, high: float, most: int) -> list[float]:
    """Round values between the two."""
    unit = 10 ** np.floor(np.log10((high - low) / most))
    step = next(unit * factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) <= most)
    return (np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0).tolist()


def _panel(lines: Sequence[Line], chart: Chart, width: int, height: int, colour: bool) -> Iterator[Text]:
    figure, styles = plotext.figure, chart.styles()
    figure.clear()
    plotext.terminal.limit(False, False)
    figure.plot_size(width, height)
    figure.theme("colorless")

    def draw(line: Line, y: np.ndarray, symbol: str, brightness: float) -> None:
        rgb = Color.parse(PALETTE[styles[line.name] % len(PALETTE)]).get_truecolor()
        pixel = plotext.pixel(foreground=tuple(int(part * brightness) for part in rgb))
        x, y = (line.x.repeat(2)[1:], y.repeat(2)[:-1]) if chart.stairs else (line.x, y)
        figure.draw(figure.signal(x.tolist(), y.tolist(), marker=plotext.marker(symbol, pixel=pixel)).lines())

    symbols = [("braille" if colour or len(lines) == 1 else _SYMBOLS[i % 8]) for i in range(len(lines))]
    edges = [(line, edge) for line in lines for edge in (line.low, line.high) if np.isfinite(edge).all()]
    for line, edge in edges:
        draw(line, edge, "·", 0.7)
    for line, symbol in zip(lines, symbols, strict=True):
        draw(line, line.y, symbol, 1)

    xs = np.concatenate([line.x for line in lines] + ([] if chart.stairs else [np.zeros(1)]))
    ys = np.concatenate([line.y for line in lines] + [edge for _, edge in edges])
    for axis, values, most in (("x", xs, max(2, width // 12)), ("y", ys, 6)):
        low, high = float(values.min()), float(values.max())
        if np.isclose(low, high, atol=1e-30):
            low, high = low - max(1, abs(low) / 10), high + max(1, abs(high) / 10)
        ticks = _ticks(low, high, most)
        labels = [short_count(tick) if axis == "x" and not chart.stairs else f"{tick:.6g}" for tick in ticks]
        figure.ruler(axis).lim(low, high).ticks(ticks, labels)
    yield Text.from_ansi(figure.build().string().rstrip("\n"), no_wrap=True)

    for line, symbol in zip(lines, symbols, strict=True):
        key = Text("──" if symbol == "braille" else symbol * 2, PALETTE[styles[line.name] % len(PALETTE)])
        yield Text.assemble("  ", key, " ", printable(line.name), f" ({line.runs} runs)" if line.runs > 1 else "")


def chart_text(chart: Chart, width: int, height: int = 18, colour: bool = True) -> Text:
    """The panels, one below the other. Dots mark the edges of an interval."""
    panels = []
    for title, lines in chart.panels.items():
        heading = Text(printable(f"{title}: {chart.y_label} against {chart.x_label}"), "bold")
        panels.append(Text("\n").join([heading, *_panel(lines, chart, width, height, colour)]))
    return Text("\n\n").join(panels)
