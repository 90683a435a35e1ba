"""What checkpoints cost: their share of a run's time, a save's extra memory, and the answer to SIGTERM.

python benchmarks/checkpoints.py [--gigabytes 4]
"""

import argparse
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import psutil
from killing import kill, log, prepare, start, wait_for

from rlrun import machine
from rlrun.runs.folder import Run
from rlrun.spec.model import CheckpointSettings

SCREEN = (84, 84, 4)
# Hardly any learning, so that the memory fills quickly.
IDLE = {"agent.network": [8], "agent.updates": 1, "agent.batch_size": 8, "eval.every": 0, "eval.episodes": 1}
MILLION = IDLE | {"steps": 1_000_000, "env.count": 8, "agent.horizon": 256, "agent.memory.capacity": 1_000_000}
TIMED = {
    "PPO, CartPole": {"env": "CartPole-v1", "agent": "ppo", "steps": 20_000, "eval.every": 0},
    "prioritized DQN, CartPole, 1M steps in memory": MILLION
    | {"env": "CartPole-v1", "agent.type": "dqn", "agent.memory.prioritized": True},
    "SAC, HalfCheetah's spaces, 1M steps in memory": MILLION
    | {"env.id": "Noise-v0", "agent.type": "sac", "env.kwargs": {"shape": [17], "floats": 6}},
}


class Noise(gym.Env):
    """Shows random values at almost no cost: an image, or with `floats` actions a vector."""

    def __init__(self, shape: list[int], floats: int = 0) -> None:
        self.observation_space = gym.spaces.Box(0, 255, tuple(shape), np.float32 if floats else np.uint8)
        self.action_space = gym.spaces.Box(-1, 1, (floats,)) if floats else gym.spaces.Discrete(4)
        self._shown = np.random.default_rng(0).integers(256, size=(100, *shape)).astype(self.observation_space.dtype)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self._time = 0
        return self._shown[0], {}

    def step(self, action: Any) -> Any:
        self._time += 1
        return self._shown[self._time], 0.0, self._time == 99, False, {}


def time_saves() -> None:
    """Makes each run log when a save begins, and how long it took."""
    from rlrun.training.session import Session

    save = Session.checkpoint

    def timed(session: Session, *arguments: Any) -> None:
        session.program.acting.model  # noqa: B018  (converted once a run, which evaluation needs anyway)
        session.status.log("saving")
        begun = time.perf_counter()
        save(session, *arguments)
        session.status.log(f"took {time.perf_counter() - begun}")

    Session.checkpoint = timed


def saves(out: Path) -> list[float]:
    return [float(line.split()[-1]) for line in log(out).splitlines() if " took " in line]


def share_of_time(name: str) -> bool:
    """The one save writes the whole memory, which is the most that a periodic one can."""
    with tempfile.TemporaryDirectory() as scratch:
        start(TIMED[name], Path(scratch)).join()
        (seconds,), period = saves(Path(scratch)), CheckpointSettings().seconds
    print(f"{name}: a save takes {seconds:.3f} s, {seconds / period:.3%} of the {period:g} s between two")
    return seconds / period < 0.02


def images(gigabytes: float) -> bool:
    """Fills the memory, and sends SIGTERM when the most of it is unsaved."""
    from rlrun.training.session import MAX_UNSAVED_BYTES

    slot = int(np.prod(SCREEN))
    capacity = int(gigabytes * 1e9 / slot)
    spec = IDLE | {"env.id": "Noise-v0", "env.kwargs.shape": SCREEN, "agent.type": "dqn", "steps": 10**9}
    spec |= {"agent.network": ["Flatten", 8], "env.count": 4, "agent.horizon": 64, "agent.memory.capacity": capacity}
    peaks = {False: 0, True: 0}  # outside saves and in them
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        process, starts = start(spec, out), []

        def is_due() -> bool:
            text = log(out)
            saving, count = text.count("saving") > text.count(" took "), text.count(" took ")
            peaks[saving] = max(peaks[saving], psutil.Process(process.pid).memory_info().rss)
            if count > len(starts):
                starts.append(time.monotonic())
            if saving or count < max(gigabytes * 1e9 / MAX_UNSAVED_BYTES, 2):
                return False
            filling = starts[-1] - starts[-2] - saves(out)[-1]
            return time.monotonic() - starts[-1] > 0.9 * filling

        wait_for(process, is_due)
        periodic, begun = saves(out), time.monotonic()
        psutil.Process(process.pid).send_signal(signal.SIGTERM)
        process.join()
        answer, steps, status = time.monotonic() - begun, Run(out).steps, process.exitcode
        process, begun = start(spec, out), time.monotonic()
        wait_for(process, lambda: "resuming" in log(out))
        resumed = time.monotonic() - begun
        kill(process)
    added = max(peaks[True] / peaks[False] - 1, 0)
    print(f"DQN, {machine.format_bytes(capacity * slot)} of images, {steps:,} steps:")
    print(f"  peak memory {machine.format_bytes(peaks[False])}, to which a save adds {added:.1%}")
    print(f"  a save of {machine.format_bytes(MAX_UNSAVED_BYTES)} takes {np.median(periodic):.1f} s")
    print(f"  SIGTERM ends it after {answer:.1f} s with the status {status}; it resumes in {resumed:.1f} s")
    return added < 0.1 and answer < 10 and status == 75


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=4)
    gigabytes = parser.parse_args().gigabytes
    gym.register("Noise-v0", Noise)
    prepare()
    time_saves()
    sys.exit(not all([*map(share_of_time, TIMED), images(gigabytes)]))
