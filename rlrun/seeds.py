"""Every random stream of a run, derived from its one seed so that no two are related."""

import random
from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    WEIGHTS = 0
    ENVIRONMENTS = 1
    ACTING = 2
    LEARNING = 3
    PERIODIC_EVALUATION = 4
    FINAL_EVALUATION = 5
    GLOBAL = 6


def derive(seed: int, stream: Stream, *indices: int) -> int:
    """A seed below 2³¹, which every environment accepts."""
    return int(np.random.SeedSequence(seed, spawn_key=(stream, *indices)).generate_state(1)[0] >> 1)


def seed_globals(seed: int) -> None:
    """For environments that draw from Python's or NumPy's global generator, and not from their own."""
    random.seed(seed)
    np.random.seed(seed)


def generator(seed: int, stream: Stream, skip: int = 0) -> np.random.Generator:
    """The stream, after its first `skip` draws. Skipping takes no time."""
    return np.random.Generator(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=(stream,))).advance(skip))
