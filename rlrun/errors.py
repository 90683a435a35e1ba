"""The ways in which a command ends early. Each has its exit status."""

import re
import shlex
import sys
import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import takewhile
from os.path import basename, dirname, sep

_PACKAGE = dirname(__file__) + sep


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

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.details: dict[str, object] = {}
        """What `--json` prints besides the message."""


class Stopped(Exception):
    """Abandons a cycle or an evaluation, because the run was asked to stop."""


def describe(error: BaseException) -> str:
    """An exception's type and message, then its traceback from where it left rlrun, with no absolute path."""
    report = traceback.TracebackException.from_exception(error)
    foreign = [frame for frame in report.stack if not frame.filename.startswith((_PACKAGE, "<frozen"))]
    lines = traceback.StackSummary.from_list(foreign or report.stack).format()
    text = "".join([*report.format_exception_only(), "Traceback (most recent call last):\n", *lines])
    return re.sub(r'File "[^"]*[/\\]', 'File "', text).rstrip()


def describe_dump(dump: str) -> str:
    """The frames in a dump of `faulthandler` that rlrun called, as lines to add to a message."""
    frames = re.findall(r'File "(.*)", (line \d+) in (.*)', dump)  # the most recent first
    foreign = takewhile(lambda frame: not frame[0].startswith(_PACKAGE), frames)
    lines = [f'\n  File "{basename(file)}", {line}, in {function}' for file, line, function in foreign]
    return "".join(["\nTraceback (most recent call last):", *reversed(lines)]) if lines else ""


def needs_extra(extra: str) -> str:
    """The end of a message. It names the extra's packages, as rlrun may have come from a wheel, a path or a URL."""
    from importlib.metadata import requires

    packages = [line.partition(";")[0] for line in requires("rlrun") or [] if line.endswith(f"extra == '{extra}'")]
    command = shlex.join([sys.executable, "-m", "pip", "install", *packages])
    tools = ", which is built with the system's SWIG and C++ compiler" if extra == "box2d" else ""
    return f"needs the extra '{extra}'{tools}. To install it: {command}"


def suggest(name: object, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, or else the valid ones."""
    by_folded = {option.lower(): option for option in valid}
    if nearest := get_close_matches(str(name).lower(), by_folded, n=1):
        return f"did you mean '{by_folded[nearest[0]]}'?"
    options = sorted(by_folded.values())
    return f"choose from {', '.join(options[:30])}{', …' if len(options) > 30 else ''}"
