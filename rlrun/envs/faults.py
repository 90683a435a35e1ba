"""How an environment's faults are found and worded."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from rlrun.errors import RunError, describe

FAULTS = (Exception, SystemExit)
"""An environment that calls `sys.exit` has failed too."""


class Misbehaviour(Exception):
    """An environment broke its side of the interface. The message is a phrase that says how."""


class NotFinite(NamedTuple):
    time: int
    env: int
    phrase: str


def dead_end(action: str) -> Misbehaviour:
    return Misbehaviour(f"gave a mask that allows no choice for '{action}' in an episode that goes on")


def failure(who: str, step: int, error: BaseException) -> RunError:
    what = error if isinstance(error, Misbehaviour) else f"raised {describe(error)}"
    return RunError(f"at step {step}, {who} {what}")


def not_finite(arrays: Mapping[str, np.ndarray], lag: int = 0) -> list[NotFinite]:
    """The first NaN or infinity of each array `[time + lag, env, …]` that has one."""
    found = []
    for name, array in arrays.items():
        if array.dtype.kind == "f" and np.count_nonzero(finite := np.isfinite(array)) < array.size:
            place = tuple(np.argwhere(~finite)[0].tolist())
            kind = "NaN" if np.isnan(array[place]) else "infinity"
            found.append(NotFinite(place[0] - lag, place[1], f"gave {kind} in its {name}"))
    return found
