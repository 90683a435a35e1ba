"""Groups of runs side by side, in each environment and over all of them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from rlrun.analysis import statistics
from rlrun.analysis.curves import WINDOW
from rlrun.analysis.groups import Group, gather, group_runs
from rlrun.analysis.normalization import Ranges, normalized, read_ranges
from rlrun.analysis.notes import SHOWN, Notes
from rlrun.analysis.result import Result
from rlrun.analysis.scores import Score, common_scores, on_training
from rlrun.errors import InputError, suggest

AMPLE_RUNS = 10  # below which the interval is markedly too narrow; see benchmarks/coverage.py


@dataclass
class Row:
    """A group's figures, or a method's over several environments. None is a figure that cannot be had."""

    name: str
    env: str | None
    runs: int
    """The runs that the figures come from."""
    left_out: int
    step: int | None = None
    iqm: float | None = None
    low: float | None = None
    high: float | None = None
    mean: float | None = None
    median: float | None = None
    area: float | None = None
    baseline: str | None = None
    improvement: float | None = None
    p_value: float | None = None
    verdict: str | None = None
    target: float | None = None
    reached: int | None = None
    steps_to: float | None = None
    seconds_to: float | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    """By run folder."""

    @property
    def values(self) -> np.ndarray:
        return np.array(list(self.scores.values()))


@dataclass
class Comparison:
    groups: list[Row]
    overall: list[Row]
    """A row for each method that ran on all of several environments."""
    training: bool
    ranges: Ranges | None
    notes: Notes
    """Which runs count, and how."""

    def remarks(self, limit: int | None = SHOWN) -> list[str]:
        """The notes, and then how far the figures can be trusted."""
        return [*self.notes.lines(limit), *_cautions(self)]


def _finite(value: Any) -> float | None:
    return float(value) if np.isfinite(value) else None


def _estimate(row: Row, strata: Sequence[np.ndarray]) -> None:
    row.iqm = float(statistics.pooled_iqm(*strata))
    row.low, row.high = map(_finite, statistics.bootstrap(strata))


def _judge(row: Row, baseline: str, pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
    row.baseline = baseline
    if row.name != baseline:
        row.improvement, row.p_value = statistics.improvement(pairs)
        row.verdict = statistics.verdict(pairs)


def _row(group: Group, step: int, scores: Mapping[Result, Score], target: float | None) -> Row:
    own = {str(result.path): scores[result] for result in group.results if result in scores}
    row = Row(group.name, group.env, len(own), len(group.results) - len(own), step, target=target)
    row.settings, row.scores = group.differing, {path: score.value for path, score in own.items()}
    if own:
        _estimate(row, [row.values])
        row.mean, row.median = float(row.values.mean()), float(np.median(row.values))
        row.area = float(statistics.iqm(np.array([score.area for score in own.values()])))
    if own and target is not None:
        # A run that never gets there takes for ever, so the median is not that of the lucky ones.
        times = np.array([(score.steps_to, score.seconds_to) for score in own.values()])
        row.reached = int(np.isfinite(times[:, 0]).sum())
        row.steps_to, row.seconds_to = map(_finite, np.median(times, axis=0))
    return row


def _baseline(rows: Sequence[Row], given: str | None) -> str:
    """By default, the first of the methods that have scores in the most environments."""
    envs = Counter(row.name for row in rows if row.runs)
    if given is not None and given not in envs:
        raise InputError(f"--baseline: no group with scores is named '{given}'; {suggest(given, envs)}")
    return given or envs.most_common(1)[0][0]


def _overall(rows: Sequence[Row], baseline: str, ranges: Ranges | None, notes: Notes) -> list[Row]:
    envs = {row.env for row in rows}
    methods = gather((row for row in rows if row.runs), lambda row: row.name)
    partial = [name for name, own in methods.items() if len(own) < len(envs)]
    notes.add("Not on every environment, so not in the overall figures (`label` joins groups)", partial)
    methods = {name: sorted(own, key=lambda row: str(row.env)) for name, own in methods.items()}
    methods = {name: own for name, own in methods.items() if len(own) == len(envs)}
    overall = []
    for name, own in methods.items():
        row = Row(name, None, sum(row.runs for row in own), sum(row.left_out for row in own))
        if ranges:
            strata = [normalized(row.values, ranges[str(row.env)]) for row in own]
            _estimate(row, strata)
            means = [stratum.mean() for stratum in strata]
            row.mean, row.median = float(np.mean(means)), float(np.median(means))
        if baseline in methods:
            _judge(row, baseline, [(a.values, b.values) for a, b in zip(own, methods[baseline], strict=True)])
        overall.append(row)
    return overall if ranges or (baseline in methods and len(overall) > 1) else []


def _cautions(comparison: Comparison) -> Iterator[str]:
    rows = comparison.groups + comparison.overall
    if not comparison.ranges and len({row.env for row in comparison.groups}) > 1:
        yield "Environments' rewards are not averaged; --normalize puts them on one scale."
    verdicts = Counter(row.verdict for row in rows if row.verdict)
    if any(row.runs == 1 for row in rows):
        yield "One seed gives no interval."
    if verdicts["too few"]:
        yield "too few: too few seeds to tell. It takes 4 in each group, and often more."
    if verdicts["unclear"]:
        yield "unclear: too few seeds to tell a difference this small (p > 0.05)."
    if any(1 < row.runs < AMPLE_RUNS for row in rows):
        yield "Few seeds give intervals that are too narrow: 95% is about 90% at 5, 75% at 3."
    if (tests := verdicts.total() - verdicts["too few"]) >= 5:
        yield f"The {tests:,} verdicts are not corrected for their number: expect 1 in 20 by chance."


def compare(
    results: Sequence[Result],
    *,
    by: Sequence[str] = (),
    at: int | Literal["end"] | None = None,
    on: str | None = None,
    window: int = WINDOW,
    baseline: str | None = None,
    targets: Mapping[str | None, float] | None = None,
    normalize: Path | None = None,
) -> Comparison:
    """`targets` are scores to time the runs to, by environment, or under None for any."""
    notes, targets = Notes(), targets or {}
    training = on_training(results, on, window, notes)
    by_env = group_runs(results, notes, by)
    ranges = read_ranges(normalize, by_env) if normalize else None
    for env in targets:
        if env is not None and env not in by_env:
            raise InputError(f"--reach: no run is on '{env}'; {suggest(env, by_env)}")

    rows = []
    for env, groups in by_env.items():
        target = targets.get(env, targets.get(None))
        for together in [[group] for group in groups] if at == "end" else [groups]:
            members = [result for group in together for result in group.results]
            step, scores = common_scores(
                members, notes, None if at == "end" else at, window if training else None, target
            )
            rows += [_row(group, step, scores, target) for group in together]
    if not any(row.runs for row in rows):
        raise InputError("\n".join(["no run has a score to compare.", *notes.lines()]))

    chosen = _baseline(rows, baseline)
    for peers in gather((row for row in rows if row.runs), lambda row: row.env).values():
        base = next((row for row in peers if row.name == chosen), peers[0])
        for row in peers if len(peers) > 1 else ():
            _judge(row, base.name, [(row.values, base.values)])
    overall = _overall(rows, chosen, ranges, notes) if len(by_env) > 1 or ranges else []
    return Comparison(rows, overall, training, ranges, notes)
