"""Checking what a simulator hands to a `Learner`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rlrun.errors import InputError
from rlrun.spaces import Layout, Part, is_whole


def checked(name: str, values: Any, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An array of exactly this shape and type. Only a cast that loses no meaning is made."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} should be an array of shape {shape}: {error}") from None
    if array.shape != shape:
        raise InputError(f"{name} has the shape {array.shape}, and should have {shape}: a row for each environment")
    if array.dtype != dtype:
        kind = np.dtype(dtype).kind
        fits = array.dtype.kind in ("biuf" if kind == "f" else "biu") or is_whole(array)
        if not fits or (kind != "f" and (array.astype(dtype) != array).any()):
            raise InputError(f"{name} has the type {array.dtype}, with values that do not fit {np.dtype(dtype)}")
        array = array.astype(dtype)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise InputError(f"{name} has NaN or infinity in row {np.argwhere(~np.isfinite(array))[0][0]}")
    return array


def _pick(part: Part, observations: Any) -> Any:
    if not part.route:
        return observations
    try:
        return [part.pick(each) for each in observations] if isinstance(observations, list) else part.pick(observations)
    except (LookupError, TypeError):
        raise InputError(f"'{part.name}' is missing: give a list of observations, or one of batched arrays") from None


def inputs(layout: Layout, observations: Any, masks: Any, size: int) -> list[np.ndarray]:
    """A batch of each of the layout's inputs."""
    arrays = []
    for part in layout.observations:
        arrays.append(checked(part.name, _pick(part, observations), (size, *part.shape), layout.inputs[part.name][1]))
        if part.kind == "int" and ((arrays[-1] < part.low) | (arrays[-1] > part.high)).any():
            raise InputError(f"{part.name} has a value outside {part.space}")
    if masks is None:
        return arrays + [np.ones((size, *layout.inputs[part.mask][0]), bool) for part in layout.masked]
    if not layout.masked:
        raise InputError("masks are for bool and int actions, with env.action_mask on")
    try:
        if isinstance(masks, Mapping):
            masks = [dict(zip(masks, row, strict=True)) for row in zip(*masks.values(), strict=True)]
        if len(masks) != size:
            raise ValueError(f"there are {len(masks)} for {size} environments")
        return arrays + [np.stack(each) for each in zip(*map(layout.split_mask, masks), strict=True)]
    except (ValueError, TypeError, LookupError) as error:
        raise InputError(f"the masks do not fit: {error}") from None
