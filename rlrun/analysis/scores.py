"""Each run's score at a step that an environment's runs have in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rlrun.analysis.curves import Curve, evaluation_curve, training_curve
from rlrun.analysis.monitor import UNKNOWN_ENV, MonitorResult
from rlrun.analysis.notes import Notes, with_state
from rlrun.analysis.result import Result
from rlrun.errors import InputError


@dataclass(frozen=True)
class Score:
    value: float
    area: float
    steps_to: float
    seconds_to: float


def on_training(results: Sequence[Result], on: str | None, window: int, notes: Notes) -> bool:
    """Whether to use training episodes: if asked to, or if some run has nothing else."""
    monitors = [result for result in results if isinstance(result, MonitorResult)]
    training = on == "training" or (on is None and bool(monitors))
    if training:
        why = ", as Stable-Baselines3's monitor files have no evaluations" if on is None else ""
        notes.add(f"Scores are means of the last {window:,} training episodes, exploration included{why}.")
    nameless = [str(result.path) for result in monitors if result.env == UNKNOWN_ENV]
    notes.add("These monitor files name no environment; give it with --monitor-env", nameless)
    return training


def read_curve(result: Result, read: Callable[[Result], Curve], notes: Notes) -> Curve | None:
    """None, with a note, for a damaged table."""
    try:
        return read(result)
    except InputError as error:
        notes.add("Left out, as a table is damaged", [str(error)])
        return None


def shortest_reach(results: Sequence[Result]) -> int:
    """The smallest budget of a complete run: one early failure should not cut every other run short."""
    deciding = [result for result in results if result.complete] or [r for r in results if r.steps]
    return min((result.reach for result in deciding), default=0)


def _last_shared(curves: dict[Result, Curve], limit: int) -> int | None:
    """The last step up to the limit at which all the runs were evaluated."""
    shared = None
    for result, curve in curves.items():
        due = set(curve.until(limit).due.tolist())
        if due and not (result.reason == "stop.reward" and result.steps <= limit):
            shared = due if shared is None else shared & due
    return limit if shared is None else int(max(shared)) if shared else None


def common_scores(
    results: Sequence[Result], notes: Notes, at: int | None, window: int | None, target: float | None = None
) -> tuple[int, dict[Result, Score]]:
    """The common step of one environment's runs, and the score of each run that has one there.

    With a `window`, scores come from training episodes. `target` is a score to time the runs to.
    """
    env, step = results[0].env, at or shortest_reach(results)
    curves = {}
    if not window:
        curves = {r: curve for r in results if (curve := read_curve(r, evaluation_curve, notes)) is not None}
        step = at or shortest_reach([result for result in curves if curves[result]] or results)
        shared = _last_shared({r: curve for r, curve in curves.items() if r.reach >= step}, step)
        if shared is None:
            notes.add(f"{env}: the runs share no evaluation step, so each counts with its last by {step:,}.")
        step = step if shared is None else shared

    scores = {}
    for result in results if window else curves:
        # Training curves are long, so only one is in memory at a time.
        whole = read_curve(result, lambda r: training_curve(r, window=window), notes) if window else curves[result]
        if whole is None:
            continue
        if result.reach < step:
            notes.add(f"Left out, having ended before step {step:,} (see --at)", [with_state(result)])
        elif curve := whole.until(step):
            times = curve.time_to(np.inf if target is None else target)
            scores[result] = Score(float(curve.values[-1]), curve.area(step), *times)
        else:
            lacking = "training episode" if window else "evaluation (see --at and --on)"
            notes.add(f"Left out, having by step {step:,} no {lacking}", [with_state(result)])

    unfinished = [with_state(result) for result in scores if not result.complete]
    notes.add(f"Unfinished, and counted with their score at step {step:,}", unfinished)
    # A monitor file stops at its last episode's end, a little short of its budget.
    least = min(results, key=lambda result: result.budget)
    limit = max(step, least.budget * (1.05 if isinstance(least, MonitorResult) else 1))
    longer = [f"{result.path} ({result.budget:,})" for result in scores if result.budget > limit]
    notes.add(f"Compared at step {step:,}, with larger budgets than {least.path} (see --at)", longer)
    return step, scores
