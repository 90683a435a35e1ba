"""Gymnasium's spaces as plain data for JSON, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces


def _bound(values: np.ndarray) -> Any:
    """One number where all are equal. JSON has no infinity, so that is text."""
    plain = np.where(np.isinf(values), values.astype(str), values.astype(object))
    return plain.flat[0] if values.size and (values == values.flat[0]).all() else plain.tolist()


def describe_space(space: Any) -> dict[str, Any]:
    if isinstance(space, spaces.Dict):
        return {"type": "Dict", "spaces": [[key, describe_space(each)] for key, each in space.items()]}
    if isinstance(space, spaces.Tuple):
        return {"type": "Tuple", "spaces": [describe_space(each) for each in space]}
    if isinstance(space, spaces.MultiBinary):
        return {"type": "MultiBinary", "n": space.shape}
    if isinstance(space, spaces.Box):
        fields = {"type": "Box", "shape": space.shape, "low": _bound(space.low), "high": _bound(space.high)}
    elif isinstance(space, spaces.Discrete):
        fields = {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
    else:
        fields = {"type": "MultiDiscrete", "nvec": space.nvec.tolist(), "start": space.start.tolist()}
    return fields | {"dtype": str(space.dtype)}


def rebuild_space(data: Mapping[str, Any]) -> spaces.Space:
    match data["type"]:
        case "Dict":
            return spaces.Dict([(key, rebuild_space(each)) for key, each in data["spaces"]])
        case "Tuple":
            return spaces.Tuple(map(rebuild_space, data["spaces"]))
        case "MultiBinary":
            return spaces.MultiBinary(data["n"])
        case "Discrete":
            return spaces.Discrete(data["n"], start=data["start"], dtype=data["dtype"])
        case "MultiDiscrete":
            return spaces.MultiDiscrete(data["nvec"], data["dtype"], start=data["start"])
    low, high = (np.full(data["shape"], np.asarray(data[end], object), data["dtype"]) for end in ("low", "high"))
    return spaces.Box(low, high, dtype=data["dtype"])
