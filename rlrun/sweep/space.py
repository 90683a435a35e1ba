"""The points that a sweep can try."""

import itertools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rlrun.errors import SettingError
from rlrun.spec.model import is_under
from rlrun.spec.sweep import MAX_TRIALS, Range, SweepSettings
from rlrun.spec.text import dump_yaml

Point = dict[str, Any]
"""For each parameter, the number taken from its range, or the index into its list."""

_CONTEXTS = 6


def tidy(value: float, span: Range) -> float:
    """Without the digits that are below a ten-thousandth of the range, so that a spec reads well."""
    low, high = span.ends
    width = value * min(1, math.log(high / low)) if span.is_log else high - low
    return min(max(round(value, 4 - math.floor(math.log10(width))), low), high)


def _between(span: Range, share: float) -> float:
    low, high = span.ends
    value = low * (high / low) ** share if span.is_log else low + (high - low) * share
    return round(value) if span.is_whole else tidy(value, span)


def describe(values: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={dump_yaml(value, flow=True)}" for key, value in values.items())


class Space:
    def __init__(self, settings: SweepSettings) -> None:
        self.parameters: dict[str, list[Any] | Range] = {}
        for key, given in settings.parameters.items():
            if is_under(key, ("seed", "sweep")):
                raise SettingError(f"sweep.parameters.{key}", "cannot be searched; sweep.seeds sets the seeds")
            self.parameters[key] = given
            if isinstance(given, Range) and (points := given.points):
                self.parameters[key] = sorted({_between(given, index / (points - 1)) for index in range(points)})
        self.method = settings.method or ("tpe" if settings.trials else "grid")
        self.trials = self._count_trials(settings.trials)

    def _levels(self, key: str) -> range | None:
        """What a point can hold for a parameter; None if that is any number of a range."""
        values = self.parameters[key]
        if isinstance(values, list):
            return range(len(values))
        return range(values.ends[0], values.ends[1] + 1) if values.is_whole else None

    def _count_trials(self, most: int | None) -> int:
        sizes = {key: len(self._levels(key) or ()) for key in self.parameters}
        size = math.prod(sizes.values())  # 0 if there is no end to the points
        if self.method != "grid":
            if most is None:
                raise SettingError("sweep.trials", f"a {self.method} search needs a number of trials")
            return min(most, size or most)
        if not size:
            raise SettingError(
                f"sweep.parameters.{min(sizes, key=sizes.__getitem__)}",
                "a grid needs a list, or a range with `points`; or give sweep.trials and a method of random or tpe",
            )
        if size > (most or MAX_TRIALS):
            limit = f"sweep.trials, {most:,}" if most else f"the limit of {MAX_TRIALS:,}"
            raise SettingError(
                "sweep.parameters",
                f"the grid has {' × '.join(map(str, sizes.values()))} = {size:,} trials, which is more than {limit}; "
                "list fewer values, or use a method of random or tpe",
            )
        return size

    def values(self, point: Point) -> dict[str, Any]:
        """The settings of a point."""
        return {
            key: given[point[key]] if isinstance(given, list) else point[key] for key, given in self.parameters.items()
        }

    def grid(self) -> Iterator[Point]:
        for levels in itertools.product(*(self._levels(key) or () for key in self.parameters)):
            yield dict(zip(self.parameters, levels, strict=True))

    def _telling(self, key: str) -> Sequence[Any]:
        """The levels that, if they are valid, show that all of a parameter's are."""
        given = self.parameters[key]
        if isinstance(given, Range):
            # A number in between finds out a setting that takes only whole ones.
            return [given.ends[0], _between(given, 1 / math.pi), given.ends[1]]
        if all(isinstance(value, float) and not value.is_integer() for value in given):
            return [given.index(min(given)), given.index(max(given))]
        return range(len(given))

    def probes(self) -> Iterator[list[Point]]:
        """Groups of points that share one value. If all of a group are invalid, that value is at fault."""
        levels, choose = {key: self._telling(key) for key in self.parameters}, random.Random(0).choice
        contexts = [{key: own[end] for key, own in levels.items()} for end in (0, -1)]
        contexts += [{key: choose(own) for key, own in levels.items()} for _ in range(_CONTEXTS)]
        for fixed in [{key: level} for key, own in levels.items() for level in own] or [{}]:
            yield [context | fixed for context in contexts]
