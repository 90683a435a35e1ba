"""Wrappers that Gymnasium lacks."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.segment import GOING, TERMINATED, TRUNCATED


class KeepObservations(gym.ObservationWrapper):
    """Keeps the given elements of a vector observation. Dropping velocities makes a task need memory."""

    def __init__(self, env: gym.Env, indices: Sequence[int]) -> None:
        super().__init__(env)
        space: Any = env.observation_space
        self._indices = np.asarray(indices)
        self.observation_space = gym.spaces.Box(space.low[self._indices], space.high[self._indices], dtype=space.dtype)

    def observation(self, observation: np.ndarray) -> np.ndarray:
        return observation[self._indices]


class OwnEpisodes(gym.Wrapper):
    """Sits beneath the training wrappers, and notes the rewards and endings that they may change."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self._reward, self._ending, self._ended = 0.0, TRUNCATED, GOING

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self._reward += float(result[1])
        self._ending = TERMINATED if result[2] else TRUNCATED
        return result

    def reset(self, **arguments: Any) -> Any:
        self._ended = self._ending
        return self.env.reset(**arguments)

    def take_reward(self) -> float:
        reward, self._reward = self._reward, 0.0
        return reward

    def take_ending(self) -> int:
        """GOING if there was no reset down here, as when a wrapper ends an episode at each lost life."""
        ended, self._ended = self._ended, GOING
        return ended
