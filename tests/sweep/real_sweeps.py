"""A user's project with a small environment, and ways to watch real commands work on it."""

import csv
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

ENVIRONMENT = """
import os
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from rules import LENGTH


class Guess(gym.Env):
    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, prize=1, fault=None):
        self.prize, self.fault = prize, fault

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(), {}

    def observe(self):
        self.sign = self.np_random.random(1, np.float32)
        return self.sign

    def step(self, action):
        gate = os.environ.get("GATE")
        if gate and self.prize == 2 and Path(gate, "shut").exists():
            Path(gate, f"waiting-{os.getpid()}").touch()
            while Path(gate, "shut").exists():
                time.sleep(0.01)
        if self.fault == "raise":
            raise ValueError("the wheel came off")
        if self.fault == "die":
            os._exit(7)
        reward = self.prize * float(action == (self.sign[0] > 0.5))
        self.steps += 1
        return self.observe(), reward, self.steps == LENGTH, False, {}
"""

SPEC = """
env: {id: "guess.py:Guess", count: 2}
agent: {type: ppo, network: [4], horizon: 16, batch_size: 16, epochs: 2}
steps: 128
eval: {every: 32, episodes: 4}
sweep:
  seeds: 2
  confirm: 1
  parameters:
    env.kwargs.prize: [1, 2]
    agent.learning_rate: [3e38, 1e-2, 1e-3]
"""


def write_project(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "guess.py").write_text(ENVIRONMENT)
    (folder / "rules.py").write_text("LENGTH = 5\n")
    (folder / "guess.yaml").write_text(SPEC)
    return folder / "guess.yaml"


def run_tables(folder):
    """Without the seconds."""
    found = {}
    for name in ("episodes", "evals", "metrics"):
        with (folder / f"{name}.csv").open() as file:
            found[name] = [row | {"seconds": None} for row in csv.DictReader(file)]
    return found


def sweep_tables(folder):
    return {file.parent.name: run_tables(file.parent) for file in folder.glob("*/run.json")}


def wait_for(condition):
    deadline = time.monotonic() + 200
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Gate:
    """Holds each run whose prize is 2 in its first step."""

    def __init__(self, folder):
        folder.mkdir()
        (folder / "shut").touch()
        self._folder, self.environment = folder, os.environ | {"GATE": str(folder)}

    def held(self, count=1):
        """Waits for that many processes to be held, and gives them."""
        wait_for(lambda: len(list(self._folder.glob("waiting-*"))) >= count)
        return [psutil.Process(int(file.name.split("-")[1])) for file in self._folder.glob("waiting-*")]

    def open(self):
        (self._folder / "shut").unlink()


@contextmanager
def started(module, *words, **options):
    command = [sys.executable, "-m", module, *map(str, words)]
    with subprocess.Popen(command, **{"stdout": subprocess.PIPE, "text": True} | options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                process.kill()
