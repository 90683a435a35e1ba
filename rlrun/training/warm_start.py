"""Starting from another run's weights."""

import logging
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from rlrun.errors import InputError, SettingError
from rlrun.runs.folder import Run
from rlrun.training.checkpoints import Checkpoints

_PREFIX = "weights/"
_log = logging.getLogger("rlrun")


def find_weights(base: Path, reference: str) -> bytes:
    """The latest weights and normalisers of a run, or a run's own copy of them, as a safetensors file."""
    path = base / reference if (base / reference).exists() else Path(reference)
    if path.is_file():
        return path.read_bytes()
    try:
        saved = Checkpoints(Run(path)).load(partial(_log.warning, "start_from: %s"), memory=False)
    except InputError as error:
        raise SettingError("start_from", str(error)) from None
    if saved is None:
        raise SettingError("start_from", f"{reference} has no checkpoint yet")
    return safetensors.numpy.save({name: array for name, array in saved["agent"].items() if name.startswith(_PREFIX)})


def matching(content: bytes, variables: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The weights of `content`, if they fit the variables."""
    try:
        weights = safetensors.numpy.load(content)
    except safetensors.SafetensorError:
        raise SettingError("start_from", "this is neither a run folder nor a run's file of weights") from None
    shapes = {name: tuple(variable.shape) for name, variable in variables.items() if name.startswith(_PREFIX)}
    for name in sorted(shapes.keys() | weights.keys()):
        theirs = weights[name].shape if name in weights else None
        if theirs != shapes.get(name):
            raise SettingError(
                "start_from",
                f"the agent, network, normalisation and spaces should be the same as in that run, but "
                f"{name} is {theirs or 'absent'} there and {shapes.get(name) or 'absent'} here",
            )
    return weights
