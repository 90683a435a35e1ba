"""A figure of a sweep's objective against each parameter, with the parameters' importance."""

import math
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rlrun.analysis.charts import PALETTE
from rlrun.analysis.figures import saved_figure
from rlrun.analysis.selection import setting_text
from rlrun.analysis.text import printable
from rlrun.spec.sweep import Range
from rlrun.sweep.trials import Sweep, Trial


def _is_log(values: list[Any]) -> bool:
    return min(values) > 0 and max(values) / min(values) >= 20


def _panel(axes: Any, sweep: Sweep, key: str) -> None:
    given = sweep.space.parameters[key]
    is_numeric = isinstance(given, Range) or all(type(value) in (int, float) for value in given)

    def place(trial: Trial) -> float:
        return (sweep.space.values(trial.point) if is_numeric else trial.point)[key]

    ranked = [trial for trial in sweep.leaders(len(sweep.trials)) if math.isfinite(trial.value)]
    for trials, style in (
        (ranked[1:], {"label": "trial", "color": PALETTE[0], "s": 16, "alpha": 0.7, "linewidths": 0}),
        (ranked[:1], {"label": "best", "color": PALETTE[3], "s": 90, "marker": "*"}),
    ):
        axes.scatter(list(map(place, trials)), [trial.value for trial in trials], **style)
    # A trial without a value is a mark on the axis.
    for status, label, marker in (("pruned", "pruned", "v"), ("failed", "failed", "x"), ("finished", "missed", "^")):
        valueless = (each for each in sweep.trials if status != "finished" or math.isinf(each.value))
        if places := [place(trial) for trial in valueless if trial.status == status]:
            style = {"label": label, "marker": marker, "color": PALETTE[-1], "linestyle": "", "clip_on": False}
            axes.plot(places, [0] * len(places), transform=axes.get_xaxis_transform(), **style)
    if not isinstance(given, Range) and not is_numeric:
        names = [textwrap.fill(printable(setting_text(value)), 18, max_lines=2, placeholder="…") for value in given]
        is_crowded = sum(map(len, names)) > 32
        axes.set_xticks(range(len(given)), names, **({"rotation": 30, "ha": "right"} if is_crowded else {}))
        axes.set_xlim(-0.5, len(given) - 0.5)
    elif given.is_log if isinstance(given, Range) else _is_log(given):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:g}")  # the style has no mathematical text
        low, high = axes.get_xlim()
        axes.xaxis.set_minor_formatter(
            lambda value, _: f"{value:g}" if high < 20 * low and f"{value:e}"[0] in "25" else ""
        )
    elif isinstance(given, list) and len(given) <= 5:
        axes.set_xticks(given)
    axes.set_xlabel(printable(key))


def save_plot(sweep: Sweep, shares: Mapping[str, float], path: Path) -> None:
    keys = list(shares or sweep.space.parameters)
    count = len(keys) + bool(shares)
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    with saved_figure(path, max(4.8, 3.3 * columns), 2.6 * rows + 0.3) as figure:
        for index, key in enumerate(keys):
            axes = figure.add_subplot(rows, columns, index + 1)
            _panel(axes, sweep, key)
            if index % columns == 0:
                axes.set_ylabel(sweep.settings.objective.replace("_", " "))
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5)
        if shares:
            axes = figure.add_subplot(rows, columns, count)
            names = [printable(key.removeprefix("agent.")) for key in keys]
            axes.bar_label(axes.barh(names, list(shares.values()), height=0.6), fmt="{:.0%}", padding=2)
            axes.invert_yaxis()
            axes.set(xlabel="importance", xlim=(0, 1.15), xticks=[])
            axes.grid(False)
