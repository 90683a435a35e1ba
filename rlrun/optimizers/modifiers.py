"""Modifiers. Each takes a step and is one, so they stack in any order."""

from typing import Annotated, Any, Literal, get_args

import tensorflow as tf
from pydantic import BeforeValidator, Discriminator, Field

from rlrun import noise
from rlrun.errors import suggest
from rlrun.loops import take
from rlrun.optimizers.problem import Change, Problem, Step, capped
from rlrun.spec.settings import STRUCTURAL, Count, ListOrOne, Positive, Settings, branch


class Subsample(Settings):
    """Takes the step on a random part of the batch."""

    type: Literal["subsample"] = "subsample"
    fraction: Annotated[float, Field(gt=0, le=1), STRUCTURAL] = 0.5
    """The part of the batch, drawn without replacement. Recurrent windows stay whole."""

    def __call__(self, inner: Step, problem: Problem, vector: tf.Tensor, seed: tf.Tensor) -> Change:
        own_seed, inner_seed = noise.split(seed, 2)
        size = tf.nest.flatten(problem.batch)[0].shape[0]
        part = take(problem.batch, noise.permutation(own_seed, size)[: max(1, round(self.fraction * size))])
        return inner(problem._replace(batch=part), vector, inner_seed)[0], problem.at(vector)[1]


class Repeat(Settings):
    """Takes the step several times on the same batch."""

    type: Literal["repeat"] = "repeat"
    count: Count = 2
    """How many steps."""

    def __call__(self, inner: Step, problem: Problem, vector: tf.Tensor, seed: tf.Tensor) -> Change:
        def again(turn: tf.Tensor, change: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return turn + 1, change + inner(problem, vector + change, noise.fold(seed, turn))[0]

        start = (0, tf.zeros_like(vector))
        _, change = tf.while_loop(lambda turn, _: turn < self.count, again, start, parallel_iterations=1)
        return change, problem.at(vector)[1]


class ClipUpdate(Settings):
    """Caps the change."""

    type: Literal["clip_update"] = "clip_update"
    norm: Positive = 1.0
    """The largest Euclidean norm of a change."""

    def __call__(self, inner: Step, problem: Problem, vector: tf.Tensor, seed: tf.Tensor) -> Change:
        change, extras = inner(problem, vector, seed)
        return capped(change, self.norm), extras


def _backtrack(
    problem: Problem, vector: tf.Tensor, change: tf.Tensor, factor: Any, tries: int, radius: Any
) -> tf.Tensor:
    """The first of `change`, `factor · change` … that lowers the loss within the radius, or else zero."""
    before = problem.at(vector)[0]
    divergence = problem.divergence(vector, problem.batch) if problem.divergence and radius is not None else None

    def attempt(turn: tf.Tensor, _: tf.Tensor, __: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        shrunk = change * factor ** tf.cast(turn, tf.float32)
        good = problem.at(vector + shrunk)[0] < before
        return turn + 1, shrunk, good & (divergence(vector + shrunk) <= radius) if divergence else good

    start = (0, change, tf.constant(False))
    _, shrunk, good = tf.while_loop(lambda turn, _, good: (turn < tries) & ~good, attempt, start)
    return tf.where(good, shrunk, 0.0)


class LineSearch(Settings):
    """Shrinks the change until the loss improves within the KL radius, and drops it if that never happens."""

    type: Literal["line_search"] = "line_search"
    factor: Annotated[float, Field(gt=0, lt=1)] = 0.8
    """What each try multiplies the change by."""
    tries: Count = 10
    """The most tries."""
    radius: Positive | None = None
    """The largest mean KL from the old policy. Default: a natural gradient's radius, or else no limit."""

    def __call__(self, inner: Step, problem: Problem, vector: tf.Tensor, seed: tf.Tensor) -> Change:
        change, extras = inner(problem, vector, seed)
        radius = problem.radius if self.radius is None else self.radius
        return _backtrack(problem, vector, change, self.factor, self.tries, radius), extras


class Doublecheck(Settings):
    """Undoes a change that does not lower the loss."""

    type: Literal["doublecheck"] = "doublecheck"

    def __call__(self, inner: Step, problem: Problem, vector: tf.Tensor, seed: tf.Tensor) -> Change:
        change, extras = inner(problem, vector, seed)
        return _backtrack(problem, vector, change, factor=1.0, tries=1, radius=None), extras


Modifier = (
    Annotated[Subsample, branch("subsample")]
    | Annotated[Repeat, branch("repeat")]
    | Annotated[ClipUpdate, branch("clip_update")]
    | Annotated[LineSearch, branch("line_search")]
    | Annotated[Doublecheck, branch("doublecheck")]
)
NAMES = [get_args(each)[0].model_fields["type"].default for each in get_args(Modifier)]


def _long_form(item: Any) -> Any:
    """`name` and `{name: {…}}` both stand for `{type: name, …}`."""
    if isinstance(item, Settings):
        return item
    if isinstance(item, dict) and len(item) == 1 and "type" not in item:
        ((name, arguments),) = item.items()
        if not isinstance(arguments, dict | None):
            raise ValueError(f"the settings of {name} should be a mapping, not {arguments!r}")
        item = {"type": name, **(arguments or {})}
    item = item if isinstance(item, dict) else {"type": item}
    if (name := str(item.get("type")).lower()) not in NAMES:
        raise ValueError(f"there is no modifier '{name}'; {suggest(name, NAMES)}")
    return item | {"type": name}


def type_of(item: Any) -> str:
    return item.get("type", "") if isinstance(item, dict) else getattr(item, "type", "")


Modifiers = Annotated[
    list[Annotated[Modifier, Discriminator(lambda item: f"<{type_of(item)}>"), BeforeValidator(_long_form)]],
    ListOrOne,
]


class Modified(Settings):
    modifiers: Modifiers = Field(default_factory=list, max_length=8)
    """subsample, repeat, clip_update, line_search and doublecheck, innermost first."""
