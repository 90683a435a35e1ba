"""What a plot shows: lines with bands, in panels. `figures` and `terminal` draw it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from rlrun.analysis import statistics
from rlrun.analysis.comparison import Comparison
from rlrun.analysis.curves import WINDOW, Curve, evaluation_curve, metric_curve, training_curve
from rlrun.analysis.groups import Group, gather, group_runs
from rlrun.analysis.normalization import normalized
from rlrun.analysis.notes import Notes, with_state
from rlrun.analysis.result import Result
from rlrun.analysis.scores import on_training, read_curve, shortest_reach
from rlrun.errors import InputError, suggest

POINTS = 200
RESAMPLES = 2_000
# Okabe and Ito's colours, which the colour-blind can tell apart, less the yellow that white paper hides.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#777777")


@dataclass
class Line:
    name: str
    runs: int
    x: np.ndarray
    y: np.ndarray
    low: np.ndarray
    """NaN for one run, as is `high`."""
    high: np.ndarray


@dataclass
class Chart:
    panels: dict[str, list[Line]]
    """By title."""
    x_label: str
    y_label: str
    notes: Notes = field(default_factory=Notes)
    stairs: bool = False
    """Whether a line keeps its height until the next point."""

    def lines(self) -> list[Line]:
        return [line for lines in self.panels.values() for line in lines]

    def styles(self) -> dict[str, int]:
        """A number for each name, so that a method looks the same in every panel."""
        names = dict.fromkeys(line.name for line in self.lines())
        return {name: index for index, name in enumerate(names)}

    def keep_top(self, count: int) -> None:
        """Keeps the lines of each panel that end highest, or for stairs are highest on average."""
        for title, lines in self.panels.items():
            ranked = sorted(lines, key=lambda line: -(line.y.mean() if self.stairs else line.y[-1]))
            hidden = dict.fromkeys(line.name for line in ranked[count:])
            self.panels[title] = [line for line in lines if line.name not in hidden]
            self.notes.add(f"{title}: not drawn, being below the top {count} (see --top)", hidden)


def _line(group: Group, read: Callable[[Result], Curve], by_seconds: bool, notes: Notes) -> Line | None:
    """The same runs make up the whole line, so that it never rises because a poor run has ended."""
    curves = {}
    for result in group.results:
        if curve := read_curve(result, read, notes):
            curves[result] = curve.thinned(5 * POINTS)
        elif curve is not None:
            notes.add("Left out, having no values", [with_state(result)])
    reach = shortest_reach(list(curves))
    short = [result for result in curves if result.reach < reach]
    notes.add("Left out, having ended before the rest of their group", map(with_state, short))
    curves = {result: curve for result, curve in curves.items() if result not in short}
    if not curves:
        return None
    notes.add("Unfinished", [with_state(result) for result in curves if not result.complete])
    longer = [f"{result.path} ({result.reach:,})" for result in curves if result.reach > 1.05 * reach]
    notes.add("Drawn only as far as their group's shortest run", longer)

    xs = {result: curve.seconds if by_seconds else curve.due for result, curve in curves.items()}
    # A run that stopped at its target keeps its last value.
    ends = [x[-1] for result, x in xs.items() if result.reason != "stop.reward"]
    end = min(ends) if ends else max(x[-1] for x in xs.values())
    start = min(end, max(x[0] for x in xs.values()))
    grid = np.unique(np.clip(np.concatenate(list(xs.values())), start, end))
    if len(grid) > POINTS:
        grid = np.linspace(start, end, POINTS)
    values = np.stack([np.interp(grid, xs[result], curve.values) for result, curve in curves.items()], -1)
    band = statistics.bootstrap([values], resamples=RESAMPLES)
    return Line(group.name, len(curves), grid, statistics.iqm(values), *band)


def _unknown_metric(metric: str, results: Sequence[Result], table: str, notes: Notes) -> InputError:
    columns = set()
    for result in {result.label: result for result in results}.values():
        try:
            columns |= {*result.table(table).select_dtypes("number"), *result.table("metrics")}
        except InputError:
            continue  # the notes name it
    if metric in columns or not columns:
        return InputError("\n".join([f"no run has a value of '{metric}' to plot.", *notes.lines()]))
    return InputError(f"--metric: no run has the column '{metric}'; {suggest(metric, columns)}")


def curve_chart(
    results: Sequence[Result],
    *,
    metric: str = "reward",
    by_seconds: bool = False,
    by: Sequence[str] = (),
    on: str | None = None,
    window: int = WINDOW,
) -> Chart:
    """Each group's interquartile mean with its 95% interval, in a panel for each environment."""
    notes = Notes()
    if metric not in ("reward", "length") and not metric.startswith("info."):
        read, table, label = partial(metric_curve, column=metric), "metrics", metric
    elif on_training(results, on, window, notes):
        read, table, label = (
            partial(training_curve, column=metric, window=window),
            "episodes",
            f"training {metric}",
        )
    else:
        read, table, label = partial(evaluation_curve, column=metric), "evals", f"evaluation {metric}"
    panels = {}
    for env, groups in group_runs(results, notes, by).items():
        if lines := [line for group in groups if (line := _line(group, read, by_seconds, notes))]:
            panels[env] = lines
    if not panels:
        raise _unknown_metric(metric, results, table, notes)
    return Chart(panels, "seconds" if by_seconds else "steps", label, notes)


def _profile(name: str, strata: Sequence[np.ndarray], grid: np.ndarray) -> Line:
    def share(*strata: np.ndarray) -> np.ndarray:
        return np.mean([stratum.mean(-1) for stratum in strata], axis=0)

    above = [stratum > grid[:, None] for stratum in strata]  # [threshold, run]
    band = statistics.bootstrap(above, share, RESAMPLES)
    return Line(name, sum(map(len, strata)), grid, share(*above), *band)


def _profiles(methods: dict[str, list[np.ndarray]]) -> list[Line]:
    scores = np.unique(np.concatenate([stratum for strata in methods.values() for stratum in strata]))
    margin = 0.05 * (scores[-1] - scores[0]) or 0.5
    inner = scores if len(scores) <= POINTS else np.linspace(scores[0], scores[-1], POINTS)
    grid = np.concatenate([[scores[0] - margin], inner, [scores[-1] + margin]])
    return [_profile(name, strata, grid) for name, strata in methods.items()]


def profile_chart(comparison: Comparison) -> Chart:
    """The share of runs above each score: over all environments if they are normalised, else in each."""
    rows, ranges = [row for row in comparison.groups if row.runs], comparison.ranges
    if ranges:
        own = gather(rows, lambda row: row.name)
        methods = {
            method.name: [normalized(row.values, ranges[str(row.env)]) for row in own[method.name]]
            for method in comparison.overall
        }
        if not methods:
            raise InputError("no method ran on every environment; `label` joins a method's groups")
        panels = {"All environments": _profiles(methods)}
    else:
        by_env = gather(rows, lambda row: str(row.env))
        panels = {env: _profiles({row.name: [row.values] for row in peers}) for env, peers in by_env.items()}
    x_label = "normalised score" if ranges else "score"
    return Chart(panels, x_label, "share of runs above", comparison.notes, stairs=True)


def run_chart(result: Result) -> Chart:
    """One run's training and evaluation rewards."""
    notes, lines = Notes(), []
    for name, read in (("training", training_curve), ("evaluation", evaluation_curve)):
        if curve := read_curve(result, read, notes):
            curve = curve.thinned(POINTS)
            none = np.full(len(curve), np.nan)
            lines.append(Line(name, 1, curve.steps, curve.values, none, none))
    return Chart({result.env: lines} if lines else {}, "steps", "reward", notes)
