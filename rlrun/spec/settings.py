"""What every group of settings is made of, and how a bad one is reported."""

import sys
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from rlrun.errors import SettingError, suggest
from rlrun.spec.other_names import OURS


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


Whole = Annotated[int, Field(ge=0, lt=2**63), BeforeValidator(_whole)]
Count = Annotated[int, Field(ge=1, lt=2**63), BeforeValidator(_whole)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
ListOrOne = BeforeValidator(lambda value: [value] if isinstance(value, str | dict) else value)
AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)

# A float or a schedule reaches compiled code as a tensor, so changing it compiles nothing. Any other
# setting is structural. These marks, in `Annotated`, put a setting on the other side.
NUMERIC = "numeric"
STRUCTURAL = "structural"


class Settings(BaseModel):
    """A field's type, default, range and docstring feed validation, the schema and the reference."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        allow_inf_nan=False,
        use_attribute_docstrings="rlrun.training.reference" in sys.orig_argv,  # reading them slows every start
        serialize_by_alias=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and cls.model_config["extra"] == "forbid":
            names = [field.alias or name for name, field in cls.model_fields.items()]
            for key in given:
                if key not in names:
                    context = {"key": str(key), "hint": cls._hint(str(key), names)}
                    raise PydanticCustomError("unknown_key", "unknown setting; {hint}", context)
            # A section or a list with nothing beneath it, as when its lines are commented out, is empty.
            empty = [name for name, field in cls.model_fields.items() if field.default_factory]
            return {key: value for key, value in given.items() if value is not None or key not in empty}
        return given

    @classmethod
    def _hint(cls, unknown: str, names: list[str]) -> str:
        if ":" in unknown:
            return "in YAML, a space follows the colon"
        if unknown in OURS and not (unknown == "n_steps" and "n_step" in names):
            return f"did you mean '{OURS[unknown]}'?"
        return suggest(unknown, names)


class Schedule(Settings):
    """A number that changes as the run goes on."""

    start: Weight = Field(alias="from")
    """The value at step 0."""
    to: Weight
    """The value from step `over` on."""
    over: Count | None = None
    """The steps that the change takes. Default: the budget."""
    shape: Annotated[Literal["linear", "cosine", "exponential"], AnyCase] = "linear"
    """The path between the two: linear, cosine or exponential."""

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if self.shape == "exponential" and 0 in (self.start, self.to):
            raise ValueError("an exponential schedule cannot start or end at 0")
        return self


def branch(name: str) -> Tag:
    """Names a branch of a union, in a way that `validate` keeps out of the key that it reports."""
    return Tag(f"<{name}>")


Scheduled = Annotated[
    Annotated[Weight, branch("number")] | Annotated[Schedule, branch("schedule")],
    Discriminator(lambda value: "<schedule>" if isinstance(value, dict | Schedule) else "<number>"),
]


def extremes(value: float | Schedule) -> tuple[float, float]:
    """The least and the greatest value that a setting takes in a run."""
    ends = (value.start, value.to) if isinstance(value, Schedule) else (value,)
    return min(ends), max(ends)


def at_most_one(value: float | Schedule) -> float | Schedule:
    if extremes(value)[1] > 1:
        raise ValueError(f"should stay between 0 and 1, not reach {extremes(value)[1]}")
    return value


def with_defaults[S: Settings](**defaults: Any) -> Callable[[type[S]], type[S]]:
    """Gives inherited settings other defaults, without declaring them again."""

    def decorate(kind: type[S]) -> type[S]:
        for name, default in defaults.items():
            kind.model_fields[name].default, kind.model_fields[name].default_factory = default, None
        kind.model_rebuild(force=True)
        return kind

    return decorate


def _explain(error: ErrorDetails) -> str:
    given, kind = error["input"], error["type"]
    if kind == "missing":
        return "this setting is required"
    if kind == "literal_error":
        options = error["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"{given!r} is not known; {suggest(given, options)}"
    if kind in ("unknown_key", "value_error"):
        return error["msg"].removeprefix("Value error, ")
    shown = "an empty value" if given is None else f"the text {given!r}" if isinstance(given, str) else repr(given)
    wanted = (
        "should be a mapping of settings" if kind == "model_type" else error["msg"].replace("Input should", "should")
    )
    hint = "; write a large number as 100_000 or 1e5" if kind == "int_type" and isinstance(given, str) else ""
    return f"{wanted.replace('a valid boolean', 'true or false')}, not {shown}{hint}"


def validate[S: Settings](kind: type[S], given: Any, *within: str) -> S:
    """Settings from plain data, or a `SettingError` for the first fault. `within` is their key."""
    try:
        return kind.model_validate(given)
    except ValidationError as errors:
        error = errors.errors()[0]
        path = [*within, *(str(part) for part in error["loc"] if not str(part).startswith("<"))]
        if error["type"] == "unknown_key":
            path.append(error["ctx"]["key"])
        raise SettingError(".".join(path), _explain(error)) from None
