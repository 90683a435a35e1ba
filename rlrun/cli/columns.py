"""Plain aligned tables. Rich's own are slow for thousands of rows, and cut figures short to fit."""

from collections.abc import Container, Mapping, Sequence

from rich.cells import cell_len
from rich.segment import Segment, Segments
from rich.style import Style

from rlrun.analysis.text import printable
from rlrun.cli.output import stdout

_GAP = "  "
_BOLD = Style(bold=True)


def print_table(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    left: Container[int] = (0,),
    colours: Mapping[str, str] | None = None,
) -> None:
    """Columns not in `left` are set right. `colours` go by a cell's last word, outside the first column.

    In a terminal, a name that is too long stands whole above its figures. In a pipe a row is one line.
    """
    table = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    if stdout.is_terminal:
        room = stdout.width - sum(widths[1:]) - len(_GAP) * (len(widths) - 1)
        widths[0] = min(widths[0], max(room, len(header[0])))
    styles = {word: Style.parse(colour) for word, colour in (colours or {}).items()}
    segments = []
    for number, row in enumerate(table):
        if cell_len(row[0]) > widths[0]:
            segments.append(Segment(f"{row[0]}\n"))
            row[0] = ""
        for index, (cell, width) in enumerate(zip(row, widths, strict=True)):
            padding = " " * (width - cell_len(cell))
            text = (_GAP if index else "") + (cell + padding if index in left else padding + cell)
            style = styles.get(cell.rpartition(" ")[2]) if index else None
            segments.append(Segment(text.rstrip() if index == len(row) - 1 else text, style if number else _BOLD))
        segments.append(Segment.line())
        if not number:
            segments.append(Segment(_GAP.join("─" * width for width in widths) + "\n", Style(dim=True)))
    stdout.print(Segments(segments), crop=False)
