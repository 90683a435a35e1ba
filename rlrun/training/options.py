"""What the caller of a run decides, as opposed to its spec."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from rlrun.stopping import Stop


class Progress(NamedTuple):
    steps: int
    budget: int
    seconds: float
    length: float | None
    reward: float | None
    """Both are means over the latest 100 training episodes."""
    evaluation: float | None
    """The last evaluation's mean reward."""


def _ignore(*_: Any) -> None:
    pass


@dataclass(frozen=True)
class Options:
    stop: Stop = field(default_factory=Stop)
    debug: bool = False
    jobs: int = 1
    """How many such runs share this machine's memory."""
    on_start: Callable[[Path, dict[str, Any]], Any] = _ignore
    """Gets the folder and the resolved spec."""
    on_progress: Callable[[Progress], Any] = _ignore
    on_message: Callable[[str], Any] = _ignore
    on_record: Callable[[dict[str, Any]], Any] | None = None
    on_evaluation: Callable[[int, float], str | None] = _ignore
    """Gets a periodic evaluation's due step and mean reward. By returning a reason, it ends the run there."""
