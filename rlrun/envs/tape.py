"""How a Gymnasium environment is resumed: by replaying its episode so far, and checking the result."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from rlrun.envs.faults import FAULTS
from rlrun.envs.player import Origin, Player
from rlrun.errors import Stopped
from rlrun.spaces import Layout

MAX_STEPS = 100_000


def _digest(arrays: Sequence[np.ndarray], before: Sequence[int]) -> list[int]:
    return [crc32(array.tobytes(), each) for array, each in zip(arrays, before, strict=True)]


class Tape(NamedTuple):
    """An unfinished episode. Extending a tape leaves the earlier one valid."""

    seed: int
    """Of the environment's first episode."""
    origin: Origin | None
    """None in the first episode."""
    actions: list[bytearray]
    length: int
    digest: list[int]
    """A checksum for each observation part and mask, and one for the rewards."""

    @staticmethod
    def start(seed: int, origin: Origin | None, layout: Layout, player: Player, row: int) -> Tape:
        """Of the episode whose first observation the player shows in `row`."""
        digest = [crc32(column[row].tobytes()) for column in player.columns]
        return Tape(seed, origin, [bytearray() for _ in layout.actions], 0, [*digest, 0])

    def extend(self, actions: Sequence[np.ndarray], shown: Sequence[np.ndarray], rewards: np.ndarray) -> Tape:
        """Every array starts with the axis of time."""
        length = self.length + len(rewards)
        if length > MAX_STEPS:
            return self._replace(length=length)
        for stored, added in zip(self.actions, actions, strict=True):
            stored += added.tobytes()
        return Tape(self.seed, self.origin, self.actions, length, _digest([*shown, rewards], self.digest))

    def trimmed(self, layout: Layout) -> Tape:
        """Without what a later tape has added to the shared actions."""
        sizes = [self.length * math.prod(shape) * dtype.itemsize for shape, dtype in layout.samples.values()]
        return self._replace(actions=[stored[:size] for stored, size in zip(self.actions, sizes, strict=True)])

    def replay(self, player: Player, layout: Layout, row: int, on_step: Callable[[], Any]) -> str | None:
        """Brings a new environment to the end of a trimmed tape, or says why it cannot."""
        try:
            return self._replay(player, layout, row, on_step)
        except Stopped:
            raise
        except FAULTS as error:  # an episode that has gone another way may refuse the old actions
            return f"its replay raised {type(error).__name__}"

    def _replay(self, player: Player, layout: Layout, row: int, on_step: Callable[[], Any]) -> str | None:
        player.reset(row, self.seed)
        if self.origin is not None:  # even if the episode is lost, what outlives it is kept
            player.return_to(self.origin)
        if player.env.spec is not None and player.env.spec.nondeterministic:
            return "it is registered as nondeterministic"
        if self.length > MAX_STEPS:
            return f"its episode is past the limit of {MAX_STEPS:,} steps for a replay"
        if self.origin is not None:
            player.reset(row)
        seen = Tape.start(self.seed, self.origin, layout, player, row).digest
        actions = [
            np.frombuffer(stored, dtype).reshape(self.length, *shape).copy()
            for stored, (shape, dtype) in zip(self.actions, layout.samples.values(), strict=True)
        ]
        for action in layout.split_actions(actions):
            on_step()
            reward, ended = player.step(action, row)
            if ended:
                return "its replayed episode ended early"
            seen = _digest([*(column[row] for column in player.columns), np.asarray(reward)], seen)
        return None if seen == self.digest else "its replay gave other observations or rewards"
