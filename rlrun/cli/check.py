"""`rlrun check`."""

from collections.abc import Sequence
from typing import Any

import click

from rlrun.cli import arguments
from rlrun.cli.output import format_number, json_option, plural, print_json, results_only, stdout
from rlrun.machine import format_bytes
from rlrun.spec.text import dump_yaml


def _section(title: str, rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    stdout.print(f"\n{title}", style="bold")
    for row in rows:
        stdout.print("  ".join(map(str.ljust, row, widths, strict=True)).rstrip(), soft_wrap=True)


def _show(report: dict[str, Any]) -> None:
    stdout.print("Settings", style="bold")
    stdout.print(dump_yaml(report["spec"]).rstrip(), soft_wrap=True)
    _section("Spaces", [*report["observations"].items(), *report["actions"].items()])
    layers = [
        (each["name"], each["layer"], ", ".join("×".join(map(str, shape)) for shape in each["weights"]))
        for each in report["network"]
    ]
    _section(f"Network: {report['weights']:,} weights", layers)
    memory, trial = report["memory"], report["trial"]
    replay = f", of which {format_bytes(memory['replay'])} for replay" if memory["replay"] else ""
    rewards = " to ".join(map(format_number, trial["rewards"]))
    episodes = plural(trial["episodes"], "episode")
    rows = [
        ("collector", report["collector"]),
        ("cycles", f"{report['cycles']:,} of {report['cycle']:,} steps"),
        ("memory", f"{format_bytes(memory['needed'])} for data{replay}; {format_bytes(memory['available'])} available"),
        ("trial", f"{trial['steps']} steps: {episodes} ended, rewards {rewards}"),
        *(("warning", warning) for warning in trial["warnings"]),
    ]
    _section("Run", rows)


@click.command("check")
@arguments.spec_argument
@json_option
def check_command(words: tuple[str, ...], as_json: bool) -> None:
    """Validate a spec, step its environment, and show what would run. Writes nothing.

    \b
    Examples:
      rlrun check lander.yaml
      rlrun check env=maze.py:Maze agent=dqn steps=100_000
    """
    document = arguments.load_document(words)
    with results_only():
        from rlrun.training.checking import check

        report = check(document)
    (print_json if as_json else _show)(report)
