"""How a Gymnasium environment is resumed: by replaying its episode so far, and checking the result."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple
from zlib import crc32

import gymnasium as gym
import numpy as np

from rlrun.envs.making import method
from rlrun.envs.player import Player
from rlrun.spaces import Layout

MAX_STEPS = 100_000


def before_reset(env: gym.Env) -> dict[str, Any]:
    """What decides the next episode: the generator, and any state that outlives an episode."""
    get_state = method(env, "get_state")
    return {
        "generator": env.np_random.bit_generator.state,
        "state": copy.deepcopy(get_state()) if get_state else None,
    }


def _digest(arrays: Sequence[np.ndarray], before: Sequence[int]) -> tuple[int, ...]:
    return tuple(crc32(array.tobytes(), each) for array, each in zip(arrays, before, strict=True))


class Tape(NamedTuple):
    """An unfinished episode. Extending a tape leaves the earlier one valid."""

    seed: int
    """Of the environment's first episode."""
    origin: dict[str, Any] | None
    """From `before_reset`, or None in the first episode."""
    actions: list[bytearray]
    length: int
    digest: tuple[int, ...]
    """A checksum for each observation part and mask, and one for the rewards."""

    @staticmethod
    def start(seed: int, origin: dict[str, Any] | None, layout: Layout, shown: Sequence[np.ndarray]) -> "Tape":
        return Tape(seed, origin, [bytearray() for _ in layout.actions], 0, (*_digest(shown, [0] * len(shown)), 0))

    def extend(self, actions: Sequence[np.ndarray], shown: Sequence[np.ndarray], rewards: np.ndarray) -> "Tape":
        """Every array starts with the axis of time."""
        length = self.length + len(rewards)
        if length > MAX_STEPS:
            return self._replace(length=length)
        for stored, added in zip(self.actions, actions, strict=True):
            stored += added.tobytes()
        return Tape(self.seed, self.origin, self.actions, length, _digest([*shown, rewards], self.digest))

    def replay(self, player: Player, layout: Layout, row: int) -> str | None:
        """Brings a new environment to the end of this tape, or says why it cannot."""
        env = player.env
        if env.spec is not None and env.spec.nondeterministic:
            return "it is registered as nondeterministic"
        if self.length > MAX_STEPS:
            return f"its episode is past the limit of {MAX_STEPS:,} steps for a replay"
        player.reset(row, self.seed)
        if self.origin is not None:
            if self.origin["state"] is not None and (set_state := method(env, "set_state")):
                set_state(copy.deepcopy(self.origin["state"]))
            env.np_random.bit_generator.state = self.origin["generator"]
            player.reset(row)
        seen = Tape.start(self.seed, self.origin, layout, [column[row] for column in player.columns]).digest
        actions = [
            np.frombuffer(stored, dtype, self.length * int(np.prod(shape))).reshape(-1, *shape).copy()
            for stored, (shape, dtype) in zip(self.actions, layout.samples.values(), strict=True)
        ]
        for action in layout.split_actions(actions):
            reward, ended = player.step(action, row)
            if ended:
                return "its replayed episode ended early"
            seen = _digest([*(column[row] for column in player.columns), np.asarray(reward)], seen)
        return None if seen == tuple(self.digest) else "its replay gave other observations or rewards"

    def trimmed(self, layout: Layout) -> "Tape":
        """Without what a later tape has added to the shared actions."""
        sizes = [self.length * int(np.prod(shape)) * dtype.itemsize for shape, dtype in layout.samples.values()]
        return self._replace(actions=[stored[:size] for stored, size in zip(self.actions, sizes, strict=True)])
