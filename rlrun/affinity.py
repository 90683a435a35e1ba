"""Keeping a short compiled call on one core, on Linux.

Even with one thread, XLA hands most of a call to its pool and waits. The scheduler wakes each side on an idle core,
which takes as long as a small update. Side by side on one core, they only take turns.
"""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil

_pool: list[int] = []
_pool_cores: set[int] = set()
_current_core = ctypes.CDLL(None).sched_getcpu if sys.platform == "linux" else None


def _threads() -> set[int]:
    return {thread.id for thread in psutil.Process().threads()} if _current_core else set()


@contextmanager
def starting_pool() -> Iterator[None]:
    """Around the start of TensorFlow's threads, if they are never to run at the same time."""
    before = _threads()
    yield
    _pool.extend(_threads() - before)


def _move_pool(cores: set[int]) -> None:
    global _pool_cores
    if cores != _pool_cores:
        _pool_cores = cores
        for thread in _pool:
            os.sched_setaffinity(thread, cores)


def share_core[Result](function: Callable[[], Result]) -> Result:
    """Calls with the pool on the caller's core. The pool stays there, and the caller is free again afterwards."""
    if not (_pool and _current_core):
        return function()
    allowed, here = os.sched_getaffinity(0), {_current_core()}
    _move_pool(here)
    os.sched_setaffinity(0, here)
    try:
        return function()
    finally:
        os.sched_setaffinity(0, allowed)


def free_pool() -> None:
    if _pool:
        _move_pool(os.sched_getaffinity(0))
