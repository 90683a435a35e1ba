"""A fast runner for reinforcement-learning experiments.

The public names are imported on first use, because some of them bring TensorFlow, which takes seconds.
"""

import importlib
from typing import Any

_HOMES = {
    "train": "rlrun.training.api",
    "resume": "rlrun.training.api",
    "Learner": "rlrun.training.learner",
    "load_policy": "rlrun.training.saved_policy",
    "load_runs": "rlrun.analysis.loading",
    "InputError": "rlrun.errors",
    "RunError": "rlrun.errors",
}
__all__ = [*_HOMES, "distributions"]


def __getattr__(name: str) -> Any:
    if name == "distributions":
        return importlib.import_module("rlrun.distributions")
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'rlrun' has no attribute '{name}'")
