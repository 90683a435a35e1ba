"""Checking what a simulator hands to a `Learner`. It runs at every step, so the usual case comes first."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.errors import InputError
from rlrun.segment import GOING, TERMINATED, TRUNCATED
from rlrun.spaces import Layout, Part, is_whole

_FLOAT, _BOOL = np.dtype(float), np.dtype(bool)
_FLOATS, _BOOLS = {float, np.float64}, {bool, np.bool_}


def checked(name: str, values: Any, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """An array of exactly this shape and type. Only a cast that loses no meaning is made."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} should be an array of shape {shape}: {error}") from None
    if array.shape != shape:
        raise InputError(f"{name} has the shape {array.shape}, and should have {shape}: a row for each environment")
    is_float = dtype.kind == "f"
    if array.dtype != dtype:
        given, fits = array, array.dtype.kind in ("biuf" if is_float else "biu") or is_whole(array)
        array = given.astype(dtype) if fits else given
        if not fits or (not is_float and np.count_nonzero(array != given)):
            raise InputError(f"{name} has the type {given.dtype}, with values that do not fit {dtype}")
    # A finite sum of squares settles it in a third of the time.
    if is_float and not math.isfinite(np.vdot(array, array)) and not np.isfinite(array).all():
        raise InputError(f"{name} has NaN or infinity in row {np.argwhere(~np.isfinite(array))[0][0]}")
    return array


def _pick(part: Part, observations: Any) -> Any:
    try:
        return [part.pick(each) for each in observations] if isinstance(observations, list) else part.pick(observations)
    except LookupError, TypeError:
        raise InputError(f"'{part.name}' is missing: give a list of observations, or one of batched arrays") from None


class Batches:
    """For batches of one size."""

    def __init__(self, layout: Layout, size: int) -> None:
        self._layout, self._size = layout, size
        self._parts = [(part, (size, *part.shape), layout.inputs[part.name][1]) for part in layout.observations]
        self._all_allowed = [np.ones((size, *layout.inputs[part.mask][0]), bool) for part in layout.masked]

    def _is_list_of(self, types: set[Any], values: Any) -> bool:
        return type(values) is list and len(values) == self._size and types.issuperset(map(type, values))

    def rewards(self, rewards: Any) -> list[float]:
        if self._is_list_of(_FLOATS, rewards) and math.isfinite(sum(rewards)):
            return rewards
        return checked("rewards", rewards, (self._size,), _FLOAT).tolist()

    def endings(self, terminated: Any, truncated: Any) -> list[int]:
        if not self._is_list_of(_BOOLS, terminated):
            terminated = checked("terminated", terminated, (self._size,), _BOOL).tolist()
        if not self._is_list_of(_BOOLS, truncated):
            truncated = checked("truncated", truncated, (self._size,), _BOOL).tolist()
        if not (any(terminated) or any(truncated)):
            return [GOING] * self._size
        return [TERMINATED if terminated[row] else TRUNCATED if truncated[row] else GOING for row in range(self._size)]

    def inputs(self, observations: Any, masks: Any) -> list[np.ndarray]:
        """A batch of each of the layout's inputs."""
        arrays = []
        for part, shape, dtype in self._parts:
            arrays.append(checked(part.name, _pick(part, observations) if part.route else observations, shape, dtype))
            if part.kind == "int" and np.count_nonzero((arrays[-1] < part.low) | (arrays[-1] > part.high)):
                raise InputError(f"{part.name} has a value outside {part.space}")
        return arrays + (self._all_allowed if masks is None else self._masks(masks))

    def _masks(self, masks: Any) -> list[np.ndarray]:
        layout = self._layout
        if not layout.masked:
            raise InputError("masks are for bool and int actions, with env.action_mask on")
        try:
            if isinstance(masks, Mapping):
                masks = [dict(zip(masks, row, strict=True)) for row in zip(*masks.values(), strict=True)]
            elif isinstance(masks, tuple) and isinstance(layout.action_space, spaces.Tuple):
                masks = list(zip(*masks, strict=True))
            if len(masks) != self._size:
                raise ValueError(f"there are {len(masks)} for {self._size} environments")
            return [np.array(each) for each in zip(*map(layout.split_mask, masks), strict=True)]
        except (ValueError, TypeError, LookupError) as error:
            raise InputError(f"the masks do not fit: {error}") from None
