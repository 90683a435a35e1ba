"""Small environments whose right answer is known. Each refuses an action outside its space or its mask."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

ACTIONS = {
    "int": spaces.Discrete(3, start=-1),
    "float": spaces.Box(np.float32([0, -30]), np.float32([1, -10])),
}


class Probe(gym.Env):
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        self.begin()
        return self.observe(), self.info()

    def step(self, action):
        assert self.action_space.contains(action), action
        reward, terminated, truncated = self.respond(action)
        self.time += 1
        return self.observe(), reward, terminated, truncated, self.info()

    def begin(self):
        self.cue = int(self.np_random.integers(2))

    def info(self):
        return {}


class Values(Probe):
    """Episodes of three steps, of two kinds, whatever the action. With γ = 0.9:

    One kind pays 1 a step and terminates, so its values are 2.71, 1.9 and 1. The other pays −1 and then 1
    for ever, but is cut off, so its values are 8, 10 and 10. The observation is changed in place.
    """

    observation_space = spaces.Box(0, 1, (6,))

    def __init__(self, actions):
        self.action_space, self.array = ACTIONS[actions], np.zeros(6, np.float32)

    def observe(self):
        self.array[:] = np.arange(6) == (4 + min(self.time, 1) if self.cue else self.time)
        return self.array

    def respond(self, action):
        last = self.time == 2
        return -1.0 if self.cue and self.time == 0 else 1.0, last and not self.cue, last and bool(self.cue)


class Choose(Probe):
    """The first action should match a cue, and is paid for one step later: 1 at best. Keys come in any order."""

    observation_space = spaces.Dict(cue=spaces.Discrete(2, start=5), earned=spaces.Box(-2, 1, (2,)))

    def __init__(self, actions):
        self.action_space = ACTIONS[actions]

    def begin(self):
        super().begin()
        self.earned = 0.0

    def observe(self):
        items = [("cue", 5 + self.cue), ("earned", np.float32([self.earned, self.time > 0]))]
        return dict(items[:: self.np_random.choice([1, -1])])

    def quality(self, action):
        if isinstance(self.action_space, spaces.Discrete):
            return float(action == 2 * self.cue - 1)
        shares = (action - self.action_space.low) / (self.action_space.high - self.action_space.low)
        return 1 - float(np.abs(shares - [(0.2, 0.7), (0.9, 0.3)][self.cue]).sum())

    def respond(self, action):
        if self.time == 0:
            self.earned = self.quality(action)
        return self.earned * self.time, self.time == 1, False


class Mixed(Choose):
    """Bool, int and float actions at once."""

    action_space = spaces.Dict(
        press=spaces.MultiBinary(2), pick=spaces.MultiDiscrete([2, 3], start=[1, -1]), aim=spaces.Box(0, 4, ())
    )

    def __init__(self):
        pass

    def quality(self, action):
        press = np.mean(action["press"] == [self.cue, 1 - self.cue])
        pick = np.mean(action["pick"] == [2 - self.cue, 2 * self.cue - 1])
        return float(press + pick + 1 - abs(action["aim"] - (1 + 2 * self.cue)) / 2) / 3


class Trap(Probe):
    """Action 0 pays 0.5 and ends. Action 1 leads to a state whose only allowed action pays 0.

    The forbidden action there would pay 10, as it does in a third kind of state that looks the same and
    allows it. So whoever bootstraps without the mask takes action 1.
    """

    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(2)

    def observe(self):
        return int(self.cue or self.time > 0)

    def info(self):
        ended = self.time == 2 or (self.time == 1 and self.over)
        return {"action_mask": np.int8([not ended, self.time == 0])}

    def respond(self, action):
        assert self.info()["action_mask"][action]
        self.over = bool(self.cue or self.time or action == 0)
        return 10.0 * action if self.cue else 0.5 * (self.time == 0 and action == 0), self.over, False


class Recall(Probe):
    """A cue shows at the first step only, and the fourth action should repeat it: 1 if so, and else −1."""

    observation_space, action_space = spaces.Box(-1, 1, (2,)), spaces.Discrete(2)

    def observe(self):
        return np.float32([(2 * self.cue - 1) * (self.time == 0), self.time == 3])

    def respond(self, action):
        return (1.0 if action == self.cue else -1.0) * (self.time == 3), self.time == 3, False


class Picture(Choose):
    """`Choose`, with the cue shown as a bright half of an image."""

    observation_space = spaces.Dict(view=spaces.Box(0, 255, (1, 6, 6), np.uint8), earned=spaces.Box(-2, 1, (2,)))

    def observe(self):
        view = np.zeros((1, 6, 6), np.uint8)
        view[:, 3 * self.cue : 3 * self.cue + 3] = 255
        return {"view": view, "earned": super().observe()["earned"]}


class Bounds(Probe):
    """Every kind of bound. `info` shows the action."""

    observation_space = spaces.Discrete(1)
    action_space = spaces.Dict(
        x=spaces.Box(np.float32([2, 1, -np.inf, -np.inf, 3]), np.float32([4, np.inf, -1, np.inf, 3])),
        n=spaces.Discrete(4, start=1),
    )
    shown = {}

    def observe(self):
        return 0

    def info(self):
        return {"action_mask": {"n": [True, False, True, True]}, **self.shown}

    def respond(self, action):
        self.shown = {"n": action["n"]} | {f"x{index}": value for index, value in enumerate(action["x"])}
        return 0.0, True, False
