"""The command line. A command's module is imported only when the command runs, so `--help` is quick."""

import importlib
import sys
from typing import Any

import click

from rlrun.errors import RlrunError, suggest

# name: (module, what `rlrun --help` says of it)
COMMANDS = {
    "train": ("train", "Train an agent."),
    "resume": ("train", "Go on with a run, a set of seeds or a sweep."),
    "check": ("check", "Validate a spec and show what would run."),
    "init": ("init", "List the shipped experiments, or write one out."),
    "schema": ("init", "Print the spec's JSON Schema, for editors."),
    "eval": ("policy", "Score a saved policy."),
    "export": ("policy", "Write a policy that runs without rlrun."),
    "runs": ("runs", "List runs: status, progress, score and speed."),
    "show": ("runs", "Show one run."),
    "compare": ("compare", "Compare groups of runs."),
    "plot": ("plot", "Plot curves with intervals."),
    "sweep": ("sweep", "Search for the best settings."),
    "best": ("sweep", "Print a sweep's winning settings."),
}


def _explained(error: click.UsageError) -> click.UsageError:
    """For `--steps 100`. Click's own nearest name for `--seed` would be `--seeds`, which means another thing."""
    from rlrun.spec import other_names, schema

    takes_settings = error.ctx and any(param.name == "words" for param in error.ctx.command.params)
    if not (takes_settings and isinstance(error, click.NoSuchOption)):
        return error
    name = error.option_name.lstrip("-").replace("-", "_")
    is_setting = name.partition(".")[0] in schema.load()["properties"]
    key = name if is_setting else next(iter(schema.homes(name)), other_names.OURS.get(name))
    return click.UsageError(f"{error.message} A setting is given as {key}=VALUE.", error.ctx) if key else error


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            if ctx.resilient_parsing:
                return None
            ctx.fail(f"There is no command '{cmd_name}'; {suggest(cmd_name, COMMANDS)}")
        return getattr(importlib.import_module(f"rlrun.cli.{COMMANDS[cmd_name][0]}"), f"{cmd_name}_command")

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        wants_json = "--json" in ctx.args
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(130)
        except BrokenPipeError:
            raise  # click ends quietly when the reader has gone
        except click.UsageError as error:
            from rlrun.cli.output import print_json

            explained = _explained(error)
            if wants_json:
                print_json({"error": explained.format_message()})
            raise explained from None
        except (RlrunError, OSError) as error:
            from rlrun.cli.output import print_json

            click.echo(f"Error: {error}", err=True)
            if wants_json:
                print_json({"error": str(error), **getattr(error, "details", {})})
            sys.exit(getattr(error, "exit_status", 1))


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rlrun", prog_name="rlrun")
def main() -> None:
    """Run reinforcement-learning experiments.

    \b
    Examples:
      rlrun train cartpole-ppo
      rlrun train env=Acrobot-v1 agent=ppo steps=200_000 --seeds 5
      rlrun compare results
    """
    from rlrun import backend

    backend.claim_process()
