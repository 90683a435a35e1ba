"""Environments for the tests of training runs.

`Walk` misbehaves as the variable FAULT says, so that one spec serves a broken run and a sound one.
"""

import ctypes
import json
import os
import resource
import signal
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Walk(gym.Env):
    """A noisy walk that pays its position, and ends by chance or after exactly `length` steps."""

    observation_space = spaces.Box(-100, 100, (2,))
    action_space = spaces.Discrete(2)

    def __init__(self, length=None, reward=None, role="training", note="plain"):
        self.length, self.reward, self.note = length, reward, note
        self.fault = json.loads(os.environ.get("FAULT", "{}"))
        self.is_culprit, self.steps = self.fault.get("role", "training") == role, 0
        self.shown = np.zeros(2, np.float32)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None and "seed" in self.fault:
            self.is_culprit = seed == self.fault["seed"]
        self.time, self.position = 0, self.np_random.normal()
        return self.show(), {}

    def show(self):
        self.shown[:] = self.position, self.time % 100  # the same array each time
        return self.shown

    def drift(self):
        return 0.0

    def step(self, action):
        self.time, self.steps = self.time + 1, self.steps + 1
        self.position = np.clip(self.position + action - 0.5 + 0.1 * self.np_random.normal() + self.drift(), -9, 9)
        ended = self.time == self.length if self.length else self.np_random.random() < 0.1
        observation, reward = self.show(), self.position if self.reward is None else self.reward
        if self.is_culprit and self.steps == self.fault.get("at"):
            observation, reward = self.misbehave(observation, reward)
        info = {"time": self.time, "is_success": np.True_, "note": self.note, "tensorflow": "tensorflow" in sys.modules}
        return observation, reward, ended, False, info

    def misbehave(self, observation, reward):
        match self.fault["what"]:
            case "raise":
                raise ZeroDivisionError("the simulator broke")
            case "exit":
                sys.exit(0)
            case "die":
                os._exit(3)
            case "crash":
                ctypes.string_at(0)
            case "hang":
                Path(self.fault["marker"]).touch()
                time.sleep(600)
            case "hang natively":  # a mutex that is locked twice: no signal makes the call return
                Path(self.fault["marker"]).touch()
                mutex = ctypes.create_string_buffer(128)
                for _ in range(2):
                    ctypes.CDLL(None).pthread_mutex_lock(mutex)
            case "signal":
                os.killpg(os.getsid(0), signal.Signals[self.fault["name"]])
            case "limit files":
                resource.setrlimit(resource.RLIMIT_FSIZE, (self.fault["size"],) * 2)
            case "observation":
                return np.full(2, float(self.fault["value"]), np.float32), reward
            case "array":
                return observation, np.ones(2)
            case "reward":
                return observation, float(self.fault["value"])
        return observation, reward


class Opponent(Walk):
    def __init__(self):
        super().__init__()
        self.action_space = spaces.Discrete(2)

    def drift(self):
        return 0.3 * self.action_space.sample()


class Unseeded(Walk):
    def drift(self):
        return np.random.default_rng().normal()


class Global(Walk):
    def drift(self):
        return np.random.normal()


class Curriculum(Walk):
    """Its count of episodes outlives each of them."""

    level = 0

    def reset(self, seed=None, options=None):
        self.level += 1
        return super().reset(seed=seed)

    def drift(self):
        return 0.01 * self.level

    def step(self, action):
        *result, info = super().step(action)
        return *result, info | {"level": self.level}

    def get_state(self):
        return {"level": self.level}

    def set_state(self, state):
        self.level = state["level"]


class Unsavable(Curriculum):
    def get_state(self):
        return object()


class OnlyGetter(Walk):
    def get_state(self):
        return object()


gym.registry.pop("Declared-v0", None)
gym.register("Declared-v0", Curriculum, nondeterministic=True)


class Mixed(gym.Env):
    """Named observations and actions, with a mask. It refuses an action that is forbidden or out of bounds."""

    observation_space = spaces.Dict(position=spaces.Box(0, 100, (2,)), sign=spaces.Discrete(3, start=-1))
    action_space = spaces.Dict(gear=spaces.Discrete(3, start=5), push=spaces.Box(2, 3, (1,)))

    def __init__(self, mask=None):
        self.given = mask

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.show()

    def show(self):
        self.mask = np.arange(3) != self.np_random.integers(3)
        position = self.np_random.uniform(40, 60, 2).astype(np.float32)
        shown = self.given["values"] if self.given and self.time == self.given["time"] else self.mask
        return {"sign": self.time % 3 - 1, "position": position}, {"action_mask": {"gear": shown}}

    def step(self, action):
        assert self.action_space.contains(action) and self.mask[action["gear"] - 5], action
        self.time += 1
        observation, info = self.show()
        return observation, float(action["gear"] + action["push"][0]), self.time == 6, False, info
