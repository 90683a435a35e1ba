"""What is measured, against which peers, and the ratios to reach.

A workload's settings are in `specs/NAME.yaml`. The peers are configured from that same file.
"""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["steady", "sweep", "race", "score"]


@dataclass(frozen=True)
class Finish:
    """Where a race ends, and which of RL Zoo's tuned algorithms the peers enter."""

    env: str
    score: float
    algorithm: str
    every: int
    """Steps between the peers' evaluations."""


@dataclass(frozen=True)
class Workload:
    title: str
    peers: dict[str, int]
    """Each peer, with the number of threads on which it was fastest."""
    aims: str = ""
    """The first, target and goal ratios."""
    kind: Kind = "steady"
    bare: bool = False
    """Also time the environment alone, which no library can outrun."""
    spec: str | None = None
    """Another workload whose spec this one shares."""
    finish: Finish | None = None


WORKLOADS = {
    "W1": Workload("PPO, compiled CartPole", {"Rejax": 1}, "1 / 1.5 / 2"),
    "W2": Workload("PPO, HalfCheetah", {"SB3": 1, "SBX": 1}, "8 / 10 / 13", bare=True),
    "W3": Workload("DQN, CartPole", {"SB3": 1, "SBX": 1}, "1.5 / 2 / 3"),
    "W4": Workload("DQN, Gymnasium's Acrobot", {"SB3": 1, "SBX": 1}, "3 / 4 / 5"),
    "W5": Workload("SAC, Pendulum", {"SB3": 2, "SBX": 2}, "1 / 1.2 / 1.5"),
    "W6": Workload("PPO, LSTM", {"sb3-contrib": 1}, "5 / 10 / 20"),
    "W7": Workload("TRPO, Hopper", {"sb3-contrib": 1}, "3 / 4 / bare", bare=True),
    "W8": Workload("PPO, Pong", {"SB3": 2}, "0.9 / 1 / 1.5"),
    "W9": Workload("32 learning rates of W1", {"SB3": 1}, "20 / 30 / 50", kind="sweep"),
    "W9-rejax": Workload("W9 against vmap", {"Rejax": 1}, "- / - / 2", kind="sweep", spec="W9"),
    "ppo-64-envs": Workload("W1, 64 environments", {"Rejax": 1}),
    "ppo-hopper": Workload("8 environments, 256×256", {"SB3": 2, "SBX": 1}),
    "ppo-lunarlander": Workload("16 environments", {"SB3": 1, "SBX": 1}),
    "ppo-ant": Workload("8 environments", {}, bare=True),
    "ppo-ant-workers": Workload("the same in two workers", {}),
    "cartpole-fast": Workload(
        "to a score of 475",
        {"SB3": 1, "SBX": 2},
        "- / 1.5 / 2",
        kind="race",
        finish=Finish("CartPole-v1", 475, "ppo", every=2048),
    ),
    "pendulum-fast": Workload(
        "to a score of -200",
        {"SB3": 2, "SBX": 2},
        "- / 2 / 3",
        kind="race",
        finish=Finish("Pendulum-v1", -200, "sac", every=500),
    ),
    "lunarlander-fast": Workload(
        "to a score of 200",
        {"SB3": 1, "SBX": 1},
        "- / 10 / 20",
        kind="race",
        finish=Finish("LunarLander-v3", 200, "ppo", every=32_768),
    ),
    "sac-halfcheetah": Workload("defaults, 50k steps", {"SBX": 2}, kind="score"),
}

DEFAULT = (*(f"W{number}" for number in range(1, 10)), "cartpole-fast", "pendulum-fast", "lunarlander-fast")
