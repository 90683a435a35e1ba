"""`rlrun check`."""

from typing import Any

import click
from rich.table import Table

from rlrun.cli import arguments
from rlrun.cli.output import format_number, json_option, print_json, results_only, stdout
from rlrun.machine import format_bytes
from rlrun.spec.text import dump_yaml


def _section(title: str, rows: list[tuple[str, ...]]) -> None:
    grid = Table.grid(padding=(0, 2))
    for _ in range(max(map(len, rows), default=0)):
        grid.add_column(overflow="fold")
    for row in rows:
        grid.add_row(*row)
    stdout.print(f"\n{title}", style="bold")
    stdout.print(grid)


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
    rows = [
        ("collector", report["collector"]),
        ("cycles", f"{report['cycles']:,} of {report['cycle']:,} steps"),
        (
            "memory",
            f"{format_bytes(memory['needed'])} for data{replay}; {format_bytes(memory['available'])} available",
        ),
        (
            "trial",
            f"{trial['steps']} steps within the spaces: {trial['episodes']} episodes ended, rewards {rewards}",
        ),
    ]
    _section("Run", rows)  # type: ignore[arg-type]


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
