"""The ways in which a command ends early. Each has its exit status."""

from collections.abc import Iterable
from difflib import get_close_matches


class RlrunError(Exception):
    """An error whose message says all that the user needs."""

    exit_status = 1


class InputError(RlrunError, ValueError):
    """A bad spec, argument or input file."""

    exit_status = 2


class SettingError(InputError):
    """A bad setting, named by its dotted key. Whoever knows the spec's file adds it to the message."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key, self.problem = key, problem

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}"


class RunError(RlrunError):
    """A run failed after it had started."""


def suggest(name: object, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, or else the valid ones."""
    by_folded = {option.lower(): option for option in valid}
    if nearest := get_close_matches(str(name).lower(), by_folded, n=1):
        return f"did you mean '{by_folded[nearest[0]]}'?"
    options = sorted(by_folded.values())
    return f"choose from {', '.join(options[:30])}{', …' if len(options) > 30 else ''}"
