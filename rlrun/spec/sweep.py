"""The `sweep:` section of a spec."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, JsonValue, model_validator

from rlrun.spec.settings import AnyCase, Count, Settings, Whole, branch

MAX_TRIALS = 10_000
MAX_SEEDS = 1_000

_KINDS = ("uniform", "log_uniform", "integer", "log_integer")
_SECTIONS = ("env", "agent", "eval", "stop", "checkpoint", "log")


def _ascending(ends: list[float]) -> list[float]:
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise ValueError(f"should be [low, high] with low below high, not {ends}")
    return ends


Ends = Annotated[list[Annotated[float, Field(gt=-1e18, lt=1e18)]], AfterValidator(_ascending)]


class Range(Settings):
    """The numbers between two ends, both included. Give one of the four kinds."""

    uniform: Ends | None = None
    """`[low, high]`: any number, evenly."""
    log_uniform: Ends | None = None
    """`[low, high]`: any number, with each factor of ten equally likely."""
    integer: Ends | None = None
    """`[low, high]`: whole numbers, evenly."""
    log_integer: Ends | None = None
    """`[low, high]`: whole numbers, with each factor of ten equally likely."""
    points: Annotated[Count, Field(ge=2, le=MAX_TRIALS)] | None = None
    """Take only this many evenly spaced values. A grid needs it for `uniform` and `log_uniform`."""

    @property
    def kind(self) -> str:
        return next(kind for kind in _KINDS if getattr(self, kind))

    @property
    def is_log(self) -> bool:
        return self.kind.startswith("log")

    @property
    def is_whole(self) -> bool:
        return self.kind.endswith("integer")

    @property
    def ends(self) -> list[Any]:
        return [int(end) if self.is_whole else end for end in getattr(self, self.kind)]

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _KINDS) != 1:
            raise ValueError(f"a range takes exactly one of {', '.join(_KINDS)}")
        if self.ends != getattr(self, self.kind):
            raise ValueError(f"the ends of {self.kind} should be whole numbers, not {getattr(self, self.kind)}")
        if self.is_log and self.ends[0] <= 0:
            raise ValueError(f"{self.kind} should start above 0, not at {self.ends[0]}")
        return self


def _choices(values: Any) -> Any:
    if not isinstance(values, list) or not values:
        raise ValueError(f"should be a list of values, or a range such as {{uniform: [0, 1]}}, not {values!r}")
    for index, value in enumerate(values):
        if values.index(value) < index:
            raise ValueError(f"{value!r} is listed twice")
    return values


Values = Annotated[
    Annotated[list[JsonValue], BeforeValidator(_choices), branch("list")] | Annotated[Range, branch("range")],
    Discriminator(lambda value: "<range>" if isinstance(value, dict | Range) else "<list>"),
]


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and value and not any(get_close_matches(str(n), _KINDS, cutoff=0.8) for n in value):
        for name, inner in value.items():
            yield from _leaves(f"{key}.{name}", inner)
    else:
        yield key, value


def _dotted(given: Any) -> Any:
    """An override such as `sweep.parameters.agent.gamma=[…]` arrives as nested sections."""
    if not isinstance(given, dict):
        return given
    nested = {
        key: value for section in _SECTIONS if section in given for key, value in _leaves(section, given[section])
    }
    return {key: value for key, value in given.items() if key not in _SECTIONS} | nested


class SweepSettings(Settings):
    """The search that `rlrun sweep` makes. A trial is one choice of the parameters, trained on each seed."""

    parameters: Annotated[dict[str, Values], BeforeValidator(_dotted)] = Field(default_factory=dict)
    """For each dotted key of the spec, a list of values or a range."""
    method: Annotated[Literal["grid", "random", "tpe"], AnyCase] | None = None
    """How trials are chosen. Default: `tpe` if `trials` is given, and `grid` otherwise."""
    trials: Annotated[Count, Field(le=MAX_TRIALS)] | None = None
    """The most trials. `random` and `tpe` need it; a grid that is larger, or is past 10,000, is refused."""
    seeds: Annotated[Count, Field(le=MAX_SEEDS)] = 1
    """Runs in each trial, from the spec's `seed` upwards. The trial's objective is their mean."""
    confirm: Annotated[Whole, Field(le=MAX_SEEDS)] = 5
    """Fresh seeds on which the winner is trained again; 0 for none."""
    objective: Annotated[Literal["score", "area", "steps_to_target"], AnyCase] = "score"
    """The highest final score, the highest mean of the evaluation curve, or the fewest steps to `target`."""
    target: float | None = None
    """The score that an evaluation has to reach, for `steps_to_target`."""
    prune: bool = False
    """End a trial whose best evaluation so far is below the median of earlier trials at that step."""
    lag: Count = 4
    """With `tpe` or `prune`, trial n knows the trials up to n − lag, so at most this many run at once."""
