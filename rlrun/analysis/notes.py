"""What a reader must know of how a table or a plot was made."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from rlrun.analysis.result import Result

SHOWN = 8


class Notes:
    """Statements, each with the runs or the groups that it is about."""

    def __init__(self) -> None:
        self.subjects: dict[str, list[str]] = defaultdict(list)

    def add(self, statement: str, subjects: Iterable[str] | None = None) -> None:
        """A statement with an empty list of subjects is about nothing, and is not kept."""
        if (listed := list(subjects or ())) or subjects is None:
            self.subjects[statement] += listed

    def lines(self, limit: int | None = SHOWN) -> Iterator[str]:
        for statement, subjects in self.subjects.items():
            more = f"; and {len(subjects) - limit:,} more (see --json)" if limit and len(subjects) > limit else ""
            yield f"{statement}: {'; '.join(subjects[:limit])}{more}" if subjects else statement


def with_state(result: Result) -> str:
    return f"{result.path} ({result.state} at {result.steps:,})"
