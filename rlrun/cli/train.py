"""`rlrun train` and `rlrun resume`."""

import shlex
import sys
from pathlib import Path
from typing import Any

import click
from rich.text import Text

from rlrun.cli import arguments
from rlrun.cli.output import format_duration, format_number, json_option, plural, print_json, results_only, stdout
from rlrun.cli.progress import display
from rlrun.cli.sweep_options import cluster_option, jobs_option
from rlrun.errors import InputError
from rlrun.runs.folder import Run
from rlrun.spec.document import Document, parse_overrides
from rlrun.spec.sweep import MAX_SEEDS
from rlrun.stopping import on_signals
from rlrun.training.options import Options


def _summarize(run: Run, as_json: bool) -> None:
    record = run.record
    if as_json:
        shown = {key: record[key] for key in ("status", "reason", "steps", "seconds", "score")}
        print_json({"path": str(run.path), "name": run.spec["name"], "seed": run.spec["seed"], **shown})
        return
    done = f"{run.steps:,} steps in {format_duration(run.seconds)}"
    path = shlex.quote(str(run.path))
    if run.status == "finished":
        why = "" if record["reason"] == "budget" else f" at {record['reason']}"
        score = (
            "Score ",
            (format_number(run.score), "bold"),
            f" over {plural(run.spec['eval']['episodes'], 'episode')}.",
        )
        stdout.print(Text.assemble((f"Finished{why}", "green"), f": {done}. ", *score), soft_wrap=True)
        stdout.print(f"The run is in {path}", soft_wrap=True)
    else:
        stdout.print(Text.assemble((f"Stopped by {record['reason']}", "yellow"), f": {done}."), soft_wrap=True)
        stdout.print(f"To go on: rlrun resume {path}", soft_wrap=True)


def _train_one(
    document: Document, out: Path | None, resuming: bool, max_time: float | None, as_json: bool, **given: Any
) -> None:
    if given["cluster"]:
        raise InputError("--cluster is for a sweep or a set of seeds; for one run, give --seeds 1")
    with on_signals(max_time) as stop, results_only(), display(as_json) as shown:
        from rlrun.training.api import launch

        options = Options(
            stop, given["debug"], on_start=shown.start, on_progress=shown.update, on_message=shown.message
        )
        run = launch(document, out, options, resuming)
    _summarize(run, as_json)
    if run.status != "finished":
        sys.exit(stop.exit_status)


@click.command("train")
@arguments.spec_argument
@click.option("--out", type=click.Path(path_type=Path), help="The run's folder. Default: results/NAME/RUN-ID.")
@click.option(
    "--seeds",
    type=click.IntRange(1, MAX_SEEDS),
    help="Train this many seeds from `seed` up, each in a folder in --out.",
)
@jobs_option
@cluster_option
@arguments.max_time_option
@arguments.debug_option
@json_option
def train_command(words: tuple[str, ...], out: Path | None, seeds: int | None, **options: Any) -> None:
    """Train an agent from SPEC, which is a file or a shipped experiment's name.

    Each KEY=VALUE overrides a setting. With the same spec and --out, an unfinished run goes on.

    \b
    Examples:
      rlrun train cartpole-ppo
      rlrun train env=Acrobot-v1 agent=ppo steps=200_000 --seeds 5
      rlrun train lander.yaml seed=3 agent.learning_rate=1e-3 --out lander-3 --max-time 4h
    """
    document = arguments.load_document(words)
    if seeds:
        from rlrun.cli.sweep import run_many  # a single run starts sooner without these
        from rlrun.sweep.driver import set_of_seeds

        run_many(set_of_seeds(document, seeds), out, False, **options)
    else:
        _train_one(document, out, False, **options)


@click.command("resume")
@arguments.run_argument
@arguments.overrides_argument
@jobs_option
@cluster_option
@arguments.max_time_option
@arguments.debug_option
@json_option
def resume_command(run: Path, words: tuple[str, ...], **options: Any) -> None:
    """Go on with RUN, which is a run, a set of seeds or a sweep, from the latest checkpoints.

    \b
    Examples:
      rlrun resume lander-3
      rlrun resume lander-3 steps=2e6 agent.learning_rate=1e-4
      rlrun resume lander-sweep sweep.trials=100
    """
    from rlrun.cli.sweep import run_many
    from rlrun.sweep import journal

    overrides = parse_overrides(words)
    if journal.holds_sweep(run):
        run_many(journal.own_document(run).override(overrides), run, True, **options)
        return
    from rlrun.training.api import own_document

    _train_one(own_document(Run(run), overrides), run, True, **options)
