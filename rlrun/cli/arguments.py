"""Arguments that several commands share."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from rlrun.errors import InputError
from rlrun.spec import document

_UNITS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_PART = r"(\d+(?:\.\d+)?)\s*(d|h|m(?:in)?|s)\s*"


class Duration(click.ParamType):
    """Seconds, from `90`, `30s`, `1h30m` or `01:30:00`."""

    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = re.sub(r"^(\d+):(\d\d):(\d\d)$", r"\1h\2m\3s", re.sub(r"^[\d.]+$", r"\g<0>s", str(value).lower()))
        seconds = sum(float(number) * _UNITS[unit[0]] for number, unit in re.findall(_PART, text))
        if not re.fullmatch(f"({_PART})+", text) or not seconds:
            self.fail(f"{value!r} should be a time such as 90s, 45m, 4h or 1h30m", param, ctx)
        return seconds


def complete_experiment(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    return [name for name in document.experiments() if name.startswith(start)]


def _complete_spec(ctx: click.Context, param: click.Parameter, start: str) -> list[str] | list[CompletionItem]:
    """Bash shows either words or files, so experiments are offered only where no file fits."""
    names = [] if glob.glob(f"{glob.escape(start)}*") else complete_experiment(ctx, param, start)
    return names or [CompletionItem(start, type="file")]


spec_argument = click.argument("words", nargs=-1, metavar="[SPEC] [KEY=VALUE]...", shell_complete=_complete_spec)
overrides_argument = click.argument("words", nargs=-1, metavar="[KEY=VALUE]...")
run_argument = click.argument("run", type=click.Path(path_type=Path))
max_time_option = click.option(
    "--max-time",
    type=Duration(),
    help="Save and stop after this long, such as 4h. The exit status is then 75.",
)
debug_option = click.option(
    "--debug", is_flag=True, help="Check every step against the spaces, the memory, and that weights move."
)


def load_document(words: Sequence[str]) -> document.Document:
    """From `[SPEC] [KEY=VALUE]…`. A file's name may have an = in it."""
    if not words:
        raise InputError("give a spec, or env=… agent=… steps=…; `rlrun init` lists the shipped experiments")
    has_spec = "=" not in words[0] or os.path.isfile(words[0])
    return document.load(words[0] if has_spec else None, document.parse_overrides(words[has_spec:]))
