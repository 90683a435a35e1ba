"""Gymnasium's spaces as flat, named arrays, which is all that agents, memories and models see."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from operator import getitem
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from rlrun.errors import InputError, SettingError, suggest
from rlrun.spec.spaces import describe_space, rebuild_space

Kind = Literal["bool", "int", "float"]
Route = tuple[str | int, ...]

MAX_CHOICES = 1_000_000  # of one discrete part, over all its elements
_NO_BOUND = 1e30  # the largest float32 is a common way to write that there is no bound
_LEAVES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


@dataclass(frozen=True, eq=False)
class Part:
    """One array of an observation or an action."""

    name: str
    route: Route
    """The keys and indices that lead to it within a Dict or a Tuple."""
    space: Any
    kind: Kind
    low: np.ndarray
    high: np.ndarray
    """Inclusive, for each element."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.low.shape

    @property
    def size(self) -> int:
        return self.low.size

    @property
    def choices(self) -> np.ndarray:
        """How many values each element of a bool or an int part can take."""
        return self.high.astype(np.int64) - self.low.astype(np.int64) + 1

    @property
    def has_low(self) -> np.ndarray:
        return self.low.astype(float) > -_NO_BOUND

    @property
    def has_high(self) -> np.ndarray:
        return self.high.astype(float) < _NO_BOUND

    @property
    def mask(self) -> str:
        """The name of an action's mask among the observations."""
        return f"mask/{self.name}"

    def pick(self, value: Any) -> Any:
        return reduce(getitem, self.route, value)


def _leaves(space: spaces.Space, role: str, route: Route = ()) -> Iterator[tuple[Route, Any]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        # Sorted, so that the order in which a Dict was written changes nothing.
        keys = sorted(space.spaces, key=str) if isinstance(space, spaces.Dict) else range(len(space))
        for key in keys:
            yield from _leaves(space[key], role, (*route, key))  # type: ignore[index]
    elif not isinstance(space, _LEAVES):
        place = f" at '{_join(route)}'" if route else ""
        remedy = "; to drop it, list the keys to keep in env.wrappers=[{FilterObservation: {filter_keys: […]}}]" * (
            role == "observation" and bool(route)
        )
        raise InputError(
            f"the {role} space has a {type(space).__name__}{place}, and rlrun takes Box, Discrete, "
            f"MultiDiscrete, MultiBinary, and Dict or Tuple of them{remedy}"
        )
    elif math.prod(space.shape or ()):
        yield route, space


def _join(route: Route) -> str:
    return "/".join(map(str, route))


def _part(name: str, route: Route, space: Any, is_action: bool) -> Part:
    kind: Kind
    if isinstance(space, spaces.Box):
        whole = is_action and space.dtype.kind in "iu"
        kind = "bool" if space.dtype == bool else "int" if whole else "float"
        low, high = space.low, space.high
    elif isinstance(space, spaces.MultiBinary):
        kind, low, high = "bool", np.zeros(space.shape, int), np.ones(space.shape, int)
    else:
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        kind, low = "int", np.asarray(space.start, np.int64)
        high = low + np.asarray(counts, np.int64) - 1
    if kind == "int" and (np.asarray(high, float) - low + 1).sum() > MAX_CHOICES:
        raise InputError(f"'{name}' is {space}, which has more than the limit of {MAX_CHOICES:,} choices")
    return Part(name, route, space, kind, np.asarray(low), np.asarray(high))


def _stored_type(part: Part) -> np.dtype:
    if part.kind == "int":
        return np.dtype(np.int32)
    dtype = part.space.dtype
    return np.dtype(np.float32) if dtype.kind == "f" or dtype == np.uint64 else dtype


Arrays = dict[str, tuple[tuple[int, ...], np.dtype]]  # name: shape of one step's, type
_SAMPLE_TYPES = {"bool": np.dtype(bool), "int": np.dtype(np.int32), "float": np.dtype(np.float32)}


class Layout:
    """The arrays that one environment gives and takes. Masks travel among the observations."""

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        masked: bool = False,
        frames: int = 1,
    ) -> None:
        self.observation_space, self.action_space = observation_space, action_space
        self.frames = frames  # above 1, the first axis of every observation holds stacked frames
        self.observations = [
            _part(_join(("observation", *route)), route, space, is_action=False)
            for route, space in _leaves(observation_space, "observation")
        ]
        self.actions = [
            _part(_join(route) or "action", route, space, is_action=True)
            for route, space in _leaves(action_space, "action")
        ]
        if not self.observations or not self.actions:
            raise InputError(f"the {'action' if self.observations else 'observation'} space is empty")
        self.has_choices = any(part.kind != "float" for part in self.actions)
        self.masked = [part for part in self.actions if masked and part.kind != "float"]

    @cached_property
    def inputs(self) -> Arrays:
        """What an agent sees of a step. A mask holds the choices of all its elements end to end."""
        observations = {part.name: (part.shape, _stored_type(part)) for part in self.observations}
        return observations | {part.mask: ((int(part.choices.sum()),), np.dtype(bool)) for part in self.masked}

    @cached_property
    def samples(self) -> Arrays:
        """Actions as learning sees them: ints count from 0, and floats may lie outside their bounds."""
        return {part.name: (part.shape, _SAMPLE_TYPES[part.kind]) for part in self.actions}

    def empty(self, *leading: int) -> list[np.ndarray]:
        """An array for each of `inputs`, with the given leading axes."""
        return [np.zeros((*leading, *shape), dtype) for shape, dtype in self.inputs.values()]

    def split(self, observation: Any, mask: Any) -> list[Any]:
        """The value of each of `inputs`."""
        values = [part.pick(observation) if part.route else observation for part in self.observations]
        return values + self.split_mask(mask) if self.masked else values

    def check_values(self, values: Sequence[Any]) -> None:
        """Checks the result of `split`. NumPy would broadcast a wrong shape, or round, without a word."""
        for part, value in zip(self.observations, map(np.asarray, values), strict=False):
            if value.shape != part.shape:
                raise ValueError(f"'{part.name}' has the shape {value.shape}, and its space has {part.shape}")
            if value.dtype.kind not in ("biuf" if part.space.dtype.kind == "f" else "biu") and not is_whole(value):
                raise ValueError(f"'{part.name}' has the type {value.dtype}, and its space has {part.space.dtype}")

    def check_fits(self, other: Layout) -> None:
        """Whether a policy for this layout can act in an environment with the other."""
        if self.action_space != other.action_space:
            raise SettingError(
                "env", f"the action space is {other.action_space}, and the policy's is {self.action_space}"
            )
        if _outline(self.observations) != _outline(other.observations):
            raise SettingError(
                "env",
                f"the observation space is {other.observation_space}, and the policy's is {self.observation_space}",
            )
        if other.masked and not self.masked:
            raise SettingError("env", "this environment gives action masks, and the policy takes none")

    def split_mask(self, mask: Any) -> list[np.ndarray]:
        """The flat mask of each of `masked`, from the form that an environment gives. None allows all."""
        if isinstance(mask, Mapping) and isinstance(self.action_space, spaces.Dict):
            for name in mask.keys() - self.action_space.keys():
                raise ValueError(f"the mask names no action with '{name}'; {suggest(name, self.action_space)}")
        flat = []
        for part in self.masked:
            given, size = mask, self.inputs[part.mask][0][0]
            for key in part.route:
                if isinstance(key, str) and not isinstance(given, Mapping | None):
                    raise ValueError("the mask of a Dict action space should be a mapping by name")
                given = None if given is None else given.get(key) if isinstance(given, Mapping) else given[key]
            flat.append(np.ones(size, bool) if given is None else _flat_mask(given))
            if flat[-1].size != size:
                raise ValueError(f"the mask of '{part.name}' has {flat[-1].size} values, and should have {size}")
        return flat

    def dead_end(self, masks: Sequence[np.ndarray]) -> str | None:
        """The name of an action that the masks leave with no choice, if there is one."""
        for part, starts, mask in zip(self.masked, self._element_starts, masks, strict=True):
            if not np.logical_or.reduceat(mask, starts, axis=-1).all():
                return part.name
        return None

    @cached_property
    def _element_starts(self) -> list[np.ndarray]:
        return [np.cumsum(part.choices) - part.choices.ravel() for part in self.masked]

    @cached_property
    def split_actions(self) -> Callable[[Sequence[np.ndarray]], Sequence[Any]]:
        """From a batch of each action part to each environment's action, in its space's own types."""
        return _splitter(self.action_space, (), {part.route: (i, part) for i, part in enumerate(self.actions)})

    def describe(self) -> dict[str, Any]:
        """Plain data for JSON, from which `Layout.rebuild` makes this layout again."""
        observation, action = describe_space(self.observation_space), describe_space(self.action_space)
        return {
            "observation": observation,
            "action": action,
            "masked": bool(self.masked),
            "frames": self.frames,
        }

    @staticmethod
    def rebuild(data: Mapping[str, Any]) -> Layout:
        return Layout(rebuild_space(data["observation"]), rebuild_space(data["action"]), data["masked"], data["frames"])

    def __reduce__(self) -> tuple[Any, ...]:
        return Layout.rebuild, (self.describe(),)


def _outline(parts: Sequence[Part]) -> list[Any]:
    """What a network depends on. The bounds of a Box are not part of it."""
    return [
        (
            part.name,
            part.shape,
            _stored_type(part),
            part.kind == "int" and (part.low.tolist(), part.high.tolist()),
        )
        for part in parts
    ]


def is_whole(value: np.ndarray) -> bool:
    return value.dtype.kind == "f" and bool((value == np.round(value)).all())


def _flat_mask(mask: Any) -> np.ndarray:
    if isinstance(mask, tuple | list) and len(mask) and not np.isscalar(mask[0]):
        return np.concatenate([_flat_mask(each) for each in mask])
    given = np.asarray(mask)
    allowed = given.astype(bool, copy=False)
    if allowed is not given and np.count_nonzero(allowed != given):  # as in a list of indices, or of 0 and −∞
        raise ValueError(f"{mask!r} has a value other than 0 and 1")
    return allowed.ravel()


def _splitter(space: Any, route: Route, parts: Mapping[Route, tuple[int, Part]]) -> Callable[[Any], Any]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys: list[Any] = list(space.spaces if isinstance(space, spaces.Dict) else range(len(space)))
        inner = [_splitter(space[key], (*route, key), parts) for key in keys]
        join: Any = (lambda values: dict(zip(keys, values, strict=True))) if isinstance(space, spaces.Dict) else tuple
        return lambda batch: [join(values) for values in zip(*(split(batch) for split in inner), strict=True)]
    if route not in parts:
        return lambda batch: np.zeros((len(batch[0]), *space.shape), space.dtype)
    (index, part), dtype = parts[route], space.dtype
    convert: Any = partial(np.asarray, dtype=dtype)
    if part.kind == "float" and dtype != np.float32:  # a bound that float32 cannot hold may be overstepped
        convert = lambda values: np.clip(values.astype(dtype), part.low, part.high)  # noqa: E731
    if isinstance(space, spaces.Box) and not space.shape:
        return lambda batch: [np.asarray(value) for value in convert(batch[index])]
    return lambda batch: convert(batch[index])
