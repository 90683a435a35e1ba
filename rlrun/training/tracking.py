"""The length and the reward of each parallel environment's episodes."""

from typing import NamedTuple

import numpy as np


class Episodes(NamedTuple):
    """Episodes in the order in which they ended. `time` is the row of their last step."""

    time: np.ndarray
    env: np.ndarray
    episode: np.ndarray
    length: np.ndarray
    reward: np.ndarray


class Tracker:
    def __init__(self, count: int) -> None:
        self.finished = np.zeros(count, np.int64)
        self.lengths = np.zeros(count, np.int64)
        self.rewards = np.zeros(count)

    def advance(self, rewards: np.ndarray, ended: np.ndarray, taken: np.ndarray | None = None) -> Episodes:
        """Takes in `[time, env]`. The sums are the same to the last bit however the steps are split over calls."""
        done = ended != 0
        time, env = np.nonzero(done)
        endings = np.cumsum(done, axis=0)
        ends = np.cumsum(endings[-1] + 1)  # each environment has a slot for each episode, and one for the unfinished
        firsts = ends - (endings[-1] + 1)
        slots = firsts + endings - done
        everywhere = np.concatenate([firsts, slots.ravel()])
        steps = np.ones(done.size) if taken is None else taken.ravel()
        lengths = np.bincount(everywhere, np.concatenate([self.lengths, steps]), ends[-1]).astype(np.int64)
        totals = np.bincount(everywhere, np.concatenate([self.rewards, rewards.ravel()]), ends[-1])
        own = slots[time, env]
        episodes = Episodes(time, env, self.finished[env] + own - firsts[env], lengths[own], totals[own])
        self.finished, self.lengths, self.rewards = (self.finished + endings[-1], lengths[ends - 1], totals[ends - 1])
        return episodes

    def drop(self, chosen: np.ndarray) -> None:
        """Forgets the unfinished episodes of the chosen environments."""
        self.lengths[chosen], self.rewards[chosen] = 0, 0.0
