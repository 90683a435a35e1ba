"""Nested Python and NumPy values as one safetensors file, which unlike a pickle cannot run code."""

import json
from collections import deque
from typing import Any

import numpy as np
import safetensors.numpy

Arrays = dict[str, np.ndarray]

_TREE = "tree"
_SEQUENCES = {"tuple": tuple, "set": set, "list": list}


def pack(tree: Any) -> bytes:
    arrays: Arrays = {}
    encoded = json.dumps(_encode(tree, arrays)).encode()
    return safetensors.numpy.save(arrays | {_TREE: np.frombuffer(encoded, np.uint8)})


def unpack(content: bytes) -> Any:
    arrays = safetensors.numpy.load(content)
    return _decode(json.loads(arrays[_TREE].tobytes()), arrays)


def _store(array: Any, arrays: Arrays) -> str:
    name = str(len(arrays))
    arrays[name] = np.asarray(array, order="C")
    return name


# These two are not closures: a recursive one is a reference cycle, which keeps its arrays until a collection.
def _encode(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        return {"array" if isinstance(value, np.ndarray) else "scalar": _store(value, arrays)}
    if isinstance(value, bool | int | float | str | None):
        return value
    if isinstance(value, bytes | bytearray):
        return {type(value).__name__: _store(np.frombuffer(value, np.uint8), arrays)}
    if isinstance(value, dict):
        return {"dict": [[_encode(key, arrays), _encode(item, arrays)] for key, item in value.items()]}
    if isinstance(value, deque):
        return {"deque": [[_encode(item, arrays) for item in value], value.maxlen]}
    for name, kind in _SEQUENCES.items():
        if isinstance(value, kind):
            return {name: [_encode(item, arrays) for item in value]}
    raise TypeError(
        f"it holds a {type(value).__name__}, and a checkpoint takes numbers, text, bytes and "
        "NumPy arrays of numbers, in lists, tuples, sets and dicts"
    )


def _decode(value: Any, arrays: Arrays) -> Any:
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
            return {_decode(key, arrays): _decode(item, arrays) for key, item in inside}
        case "deque":
            return deque((_decode(item, arrays) for item in inside[0]), inside[1])
    return _SEQUENCES[kind](_decode(item, arrays) for item in inside)
