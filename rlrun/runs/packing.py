"""Nested Python and NumPy values as one safetensors file, which unlike a pickle cannot run code."""

import json
from collections import deque
from typing import Any

import numpy as np
import safetensors.numpy

_TREE = "tree"
_SEQUENCES = {"tuple": tuple, "set": set, "list": list}


def pack(tree: Any) -> bytes:
    arrays: dict[str, np.ndarray] = {}

    def store(array: np.ndarray) -> str:
        arrays[name := str(len(arrays))] = np.asarray(array, order="C")
        return name

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            return {"array" if isinstance(value, np.ndarray) else "scalar": store(np.asarray(value))}
        if isinstance(value, bool | int | float | str | None):
            return value
        if isinstance(value, bytes | bytearray):
            return {type(value).__name__: store(np.frombuffer(value, np.uint8))}
        if isinstance(value, dict):
            return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
        if isinstance(value, deque):
            return {"deque": [list(map(encode, value)), value.maxlen]}
        for name, kind in _SEQUENCES.items():
            if isinstance(value, kind):
                return {name: list(map(encode, value))}
        raise TypeError(
            f"it holds a {type(value).__name__}, and a checkpoint takes numbers, text, bytes and "
            "NumPy arrays of numbers, in lists, tuples, sets and dicts"
        )

    encoded = json.dumps(encode(tree)).encode()
    return safetensors.numpy.save(arrays | {_TREE: np.frombuffer(encoded, np.uint8)})


def unpack(content: bytes) -> Any:
    arrays = safetensors.numpy.load(content)

    def decode(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        ((kind, inside),) = value.items()
        match kind:
            case "array":
                return arrays[inside]
            case "scalar":
                return arrays[inside][()]
            case "bytes" | "bytearray":
                return (bytes if kind == "bytes" else bytearray)(arrays[inside].data)
            case "dict":
                return {decode(key): decode(item) for key, item in inside}
            case "deque":
                return deque(map(decode, inside[0]), inside[1])
        return _SEQUENCES[kind](map(decode, inside))

    return decode(json.loads(arrays[_TREE].tobytes()))
