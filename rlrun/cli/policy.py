"""`rlrun eval` and `rlrun export`."""

import math
import statistics
from pathlib import Path

import click
from rich import box
from rich.table import Table

from rlrun.cli import arguments
from rlrun.cli.output import format_number, json_option, print_json, results_only, stderr, stdout
from rlrun.runs.folder import Run
from rlrun.spec.document import parse_overrides

_best_option = click.option("--best", is_flag=True, help="The policy of the best evaluation, in place of the last.")


@click.command("eval")
@arguments.run_argument
@arguments.overrides_argument
@click.option("--episodes", type=click.IntRange(min=1), help="Default: the run's eval.episodes.")
@_best_option
@click.option("--stochastic", is_flag=True, help="Sample actions as in training.")
@click.option("--seed", type=click.IntRange(min=0), help="Default: the run's, which replays its final evaluation.")
@click.option("--video", type=click.Path(path_type=Path, dir_okay=False), help="Film the episodes, as .mp4 or .gif.")
@json_option
def eval_command(
    run: Path,
    words: tuple[str, ...],
    episodes: int | None,
    best: bool,
    stochastic: bool,
    seed: int | None,
    video: Path | None,
    as_json: bool,
) -> None:
    """Score the policy saved in RUN. This makes the run's environment, so it runs that code.

    \b
    Examples:
      rlrun eval lander-3 --episodes 100 --seed 1
      rlrun eval lander-3 --best env.kwargs.enable_wind=true --video windy.mp4
    """
    flags = {"eval.episodes": episodes, "eval.stochastic": stochastic or None, "seed": seed}
    overrides = parse_overrides(words) | {key: value for key, value in flags.items() if value is not None}
    with results_only():
        from rlrun.training.evaluation import cap_notice, mean_reward
        from rlrun.training.scoring import score

        spec, step, played = score(Run(run), overrides, best, video)
    if notice := cap_notice(played):
        stderr.print(notice, soft_wrap=True)
    infos = [f"info.{key}" for key in spec.env.info]
    rows = [
        {"episode": index, "seed": each.seed, "length": each.length, "reward": each.reward, "ended": each.ended}
        | dict(zip(infos, each.cells, strict=True))
        for index, each in enumerate(played)
    ]
    rewards = [each.reward for each in played]
    mean, deviation = mean_reward(played), statistics.stdev(rewards) if len(rewards) > 1 else math.nan
    if as_json:
        summary = {"mean": mean, "std": deviation, "min": min(rewards), "max": max(rewards)}
        print_json(
            {
                "path": str(run),
                "policy": "best" if best else "last",
                "step": step,
                "score": mean,
                **summary,
                "episodes": rows,
            }
        )
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in rows[0]:
        table.add_column(name, justify="left" if name == "ended" else "right")
    for row in rows:
        table.add_row(
            *(format_number(cell) if isinstance(cell, float) or cell is None else str(cell) for cell in row.values())
        )
    stdout.print(table)
    stdout.print(
        f"\nMean {format_number(mean)}, deviation {format_number(deviation)}, from {format_number(min(rewards))} to "
        f"{format_number(max(rewards))}: the {'best' if best else 'last'} policy, of step {step:,}",
        soft_wrap=True,
    )


@click.command("export")
@arguments.run_argument
@click.option(
    "--format",
    "form",
    type=click.Choice(["litert", "savedmodel"], case_sensitive=False),
    default="litert",
    show_default=True,
)
@click.option(
    "--out", type=click.Path(path_type=Path), required=True, help="A file for litert, a folder for savedmodel."
)
@_best_option
@json_option
def export_command(run: Path, form: str, out: Path, best: bool, as_json: bool) -> None:
    """Write the deterministic policy of RUN as a model that runs without rlrun.

    \b
    Examples:
      rlrun export lander-3 --format litert --out lander.tflite
      rlrun export lander-3 --format savedmodel --out lander --best
    """
    with results_only():
        from rlrun.training.export import export

        signature = export(Run(run), form, out, best)
    if as_json:
        print_json({"path": str(out), "format": form, **signature})
        return
    stdout.print(f"Wrote the policy of step {signature['step']:,} to {out}", soft_wrap=True)
    for role in ("inputs", "outputs"):
        for name, tensor in signature[role].items():
            shape = ", ".join(["batch", *map(str, tensor["shape"][1:])])
            stdout.print(f"  {role[:-1]:<6}  {name}: {tensor['dtype']} [{shape}]", soft_wrap=True)
