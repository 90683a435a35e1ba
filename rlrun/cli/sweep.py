"""`rlrun sweep` and `rlrun best`, and the running of a set of seeds."""

import shlex
import sys
from pathlib import Path
from typing import Any

import click
from rich.text import Text

from rlrun.analysis.text import printable
from rlrun.cli import arguments
from rlrun.cli.output import format_duration, format_number, json_option, plural, print_json, stderr, stdout
from rlrun.cli.sweep_options import cluster_option, jobs_option
from rlrun.cli.sweep_progress import (
    LEADERS,
    leaderboard,
    objective_text,
    plan_text,
    settings_text,
    tally,
    watch,
)
from rlrun.errors import InputError
from rlrun.spec.document import Document
from rlrun.spec.text import dump_yaml
from rlrun.stopping import on_signals
from rlrun.sweep import driver, journal, report
from rlrun.sweep.jobs import Outcome
from rlrun.sweep.search import make_search
from rlrun.sweep.trials import Sweep, Trial

_LISTED = 50


def _figures(sweep: Sweep, trial: Trial) -> str:
    scores, objective = trial.figures("score"), sweep.settings.objective
    value = "" if objective == "score" else f"{objective} {objective_text(trial.value)}, "
    spread = f" ({format_number(min(scores))} to {format_number(max(scores))})" if len(scores) > 1 else ""
    planned = "" if len(scores) == len(trial.runs) else f" of {len(trial.runs)}"
    return f"{value}score {format_number(trial.score)}{spread} over {plural(len(scores), 'run')}{planned}"


def _verdict(sweep: Sweep, winner: Trial) -> list[str]:
    fresh = sweep.confirmation(winner)
    confirmed = _figures(sweep, fresh) if fresh.outcomes else "not trained, so the score above is likely too high"
    failures = sum(outcome.status != "finished" for outcome in fresh.outcomes.values())
    return [
        f"In the search:  {_figures(sweep, winner)}",
        f"On fresh seeds: {confirmed}{f'; {failures} failed' if failures else ''}",
    ]


def _show_sweep(sweep: Sweep, as_json: bool) -> str:
    summary = report.summary(sweep)
    if as_json:
        print_json(summary | {"trials": [report.trial_data(sweep, trial) for trial in sweep.trials]})
        return summary["status"]
    stdout.print(f"Trials: {tally(sweep)}.")
    if leaders := sweep.leaders(LEADERS):
        stdout.print("", leaderboard(sweep, leaders), "")
        stdout.print(f"Trial {leaders[0].number} is the best.", style="bold")
        stdout.print("\n".join(_verdict(sweep, leaders[0])), soft_wrap=True)
        stdout.print(f"For its spec: rlrun best {shlex.quote(str(sweep.path))}", soft_wrap=True)
    return summary["status"]


def _show_set(sweep: Sweep, as_json: bool) -> str:
    trial = sweep.trials[0] if sweep.trials else sweep.add({})
    status = "interrupted" if trial.status == "unfinished" else trial.status
    runs: list[dict[str, Any]] = []
    for name, seed in trial.runs.items():
        outcome = trial.outcomes.get(name)
        figures = {key: outcome and getattr(outcome, key) for key in ("steps", "seconds", "score", "error")}
        own = (outcome or Outcome("interrupted")).status.replace("refused", "failed")
        runs.append({"path": str(sweep.path / name), "seed": seed, "status": own, **figures})
    if as_json:
        print_json({"path": str(sweep.path), "status": status, "score": trial.score, "runs": runs})
        return status
    for run in runs:
        if run["status"] == "finished":
            done = f"{run['steps']:,} steps in {format_duration(run['seconds'])}"
            stdout.print(f"seed {run['seed']}: score {format_number(run['score'])}, {done}")
        else:
            stdout.print(f"seed {run['seed']}: {run['status']}", style="red" if run["error"] else "yellow")
    if trial.figures("score"):
        stdout.print(f"Mean {_figures(sweep, trial)}.", style="bold")
    stdout.print(f"The runs are in {shlex.quote(str(sweep.path))}", soft_wrap=True)
    return status


def run_many(
    document: Document, out: Path | None, resuming: bool, max_time: float | None, as_json: bool, **options: Any
) -> None:
    """Runs a sweep or a set of seeds, and exits with its status. `options` are those of `SweepOptions`."""
    if options["jobs"] and options["cluster"]:
        raise InputError("--jobs is for this machine; with --cluster, each thread of each Dask worker takes a run")
    with on_signals(max_time) as stop, watch(as_json) as watcher:
        sweep = driver.launch(document, out, driver.SweepOptions(stop, watcher, **options), resuming)
    status = (_show_set if sweep.is_set else _show_sweep)(sweep, as_json)
    if status == "interrupted" and not as_json:
        where = shlex.join([str(sweep.path), *(["--cluster", options["cluster"]] if options["cluster"] else [])])
        stopped = Text.assemble((f"Stopped by {stop.reason}.", "yellow"), f" To go on: rlrun resume {where}")
        stdout.print(stopped, soft_wrap=True)
    if status != "finished":
        sys.exit(1 if status == "failed" else stop.exit_status)


def _dry_run(sweep: Sweep, as_json: bool) -> None:
    search = make_search(sweep.space, sweep.seed)
    while len(sweep.trials) < sweep.space.trials and not search.needs_results(len(sweep.trials)):
        search.add(sweep.add(search.suggest()).point)
    if as_json:
        points = [sweep.space.values(trial.point) for trial in sweep.trials]
        print_json({"method": sweep.space.method, "trials": sweep.space.trials, "runs": sweep.runs, "points": points})
        return
    for trial in sweep.trials[:_LISTED]:
        stdout.print(f"trial {trial.number}: {settings_text(sweep, trial)}", soft_wrap=True)
    if more := sweep.space.trials - len(sweep.trials[:_LISTED]):
        chosen = ", chosen from the results" if len(sweep.trials) < sweep.space.trials else ""
        stdout.print(f"and {more:,} more{chosen}")
    stdout.print(f"{plan_text(sweep)}: {plural(sweep.runs, 'run')}. Nothing was trained.", soft_wrap=True)


@click.command("sweep")
@arguments.spec_argument
@click.option("--out", type=click.Path(path_type=Path), help="The sweep's folder. Default: results/NAME/RUN-ID.")
@jobs_option
@cluster_option
@click.option("--dry-run", is_flag=True, help="Check the spec and list the trials. Writes nothing.")
@arguments.max_time_option
@json_option
def sweep_command(
    words: tuple[str, ...], out: Path | None, dry_run: bool, max_time: float | None, as_json: bool, **options: Any
) -> None:
    """Search for the best settings, as the `sweep:` section of SPEC says.

    With the same spec and --out, an unfinished sweep goes on.

    \b
    Examples:
      rlrun sweep lander.yaml --out lander-sweep
      rlrun sweep lander.yaml sweep.trials=100 --cluster tcp://127.0.0.1:8786
      rlrun sweep cartpole-ppo 'sweep.parameters.agent.gamma=[0.9, 0.99]'
    """
    document = arguments.load_document(words)
    if document.data.get("sweep") is None or Sweep(document).is_set:
        raise InputError(
            f"{document.file or 'the spec'} has nothing to search; add a section such as "
            "`sweep: {parameters: {agent.gamma: [0.9, 0.99]}}`"
        )
    if dry_run:
        _dry_run(driver.check(document, driver.SweepOptions(**options)), as_json)
    else:
        run_many(document, out, False, max_time, as_json, **options)


def _heading(sweep: Sweep, winner: Trial, shares: dict[str, float]) -> str:
    lines = [f"Trial {winner.number}, of {tally(sweep)}: {settings_text(sweep, winner)}", *_verdict(sweep, winner)]
    if shares:
        lines.append(f"Importance: {', '.join(f'{printable(key)} {share:.0%}' for key, share in shares.items())}")
    return f"{report.MARK} in {printable(sweep.path)}\n" + "".join(f"# {line}\n" for line in lines)


@click.command("best")
@click.argument("folder", metavar="SWEEP", type=click.Path(path_type=Path))
@click.option(
    "--write", type=click.Path(path_type=Path), metavar="FILE", help="Write the spec, and its code beside it."
)
@click.option(
    "--plot",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Plot the objective against each parameter, as .png, .svg or .pdf.",
)
@json_option
def best_command(folder: Path, write: Path | None, plot: Path | None, as_json: bool) -> None:
    """Print the winning settings of SWEEP as a spec, with its score in the search and on fresh seeds.

    \b
    Examples:
      rlrun best lander-sweep
      rlrun best lander-sweep --write lander-tuned.yaml --plot lander-sweep.png
    """
    sweep = journal.read(folder)
    if sweep.is_set:
        raise InputError(f"{folder} is a set of seeds, with no parameters to choose; see `rlrun compare`")
    if write and write.suffix.lower() == ".json":
        raise InputError(f"{write}: the spec is YAML; give a name that ends in .yaml")
    if not (leaders := sweep.leaders(1)):
        raise InputError(f"{folder} has no finished trial ({tally(sweep)})")
    winner, shares = leaders[0], report.importance(sweep)
    heading, spec = _heading(sweep, winner, shares), report.printed_spec(sweep, winner)
    if plot:
        from rlrun.sweep.plot import save_plot  # Matplotlib is slow to import

        save_plot(sweep, shares, plot)
    copies = report.write_spec(sweep, heading + dump_yaml(sweep.spec(winner.point).data), write) if write else []
    if as_json:
        print_json(report.summary(sweep) | {"importance": shares, "spec": spec})
        return
    click.echo(heading + dump_yaml(spec), nl=False)
    if written := [str(file) for file in (write, *copies, plot) if file]:
        stderr.print(f"Wrote {', '.join(written)}", soft_wrap=True)
