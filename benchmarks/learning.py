"""Trains each task on several seeds, and keeps the scores in results/reference/.

    python benchmarks/learning.py [NAME ...]

The runs go to results/learning/, and are not trained again while they are there.
"""

import csv
import json
import shlex
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measure import run_peer

from rlrun.analysis.statistics import bootstrap, iqm

RESULTS = Path(__file__).parents[1] / "results"
BLIND = "env=CartPole-v1 'env.wrappers=[{rlrun.envs.wrappers.KeepObservations: {indices: [0, 2]}}]' agent=ppo steps=3e5"


class Task(NamedTuple):
    words: str
    seeds: int
    to_reach: float | None


def shipped(score: float, name: str) -> tuple[str, Task]:
    seeds, episodes = (5, 20) if name.startswith(("halfcheetah", "hopper")) else (10, 100)
    return name, Task(f"{name} eval.episodes={episodes}", seeds, score)


TABLES = {
    # The scores to reach are RL Baselines3 Zoo's published results.
    "published": dict(
        [
            shipped(500, "cartpole-ppo"),
            shipped(500, "cartpole-a2c"),
            shipped(500, "cartpole-trpo"),
            shipped(500, "cartpole-dqn"),
            shipped(500, "cartpole-memory"),
            shipped(-73.5, "acrobot-ppo"),
            shipped(-83.4, "acrobot-a2c"),
            shipped(-83.1, "acrobot-trpo"),
            shipped(-76.6, "acrobot-dqn"),
            shipped(-110.4, "mountaincar-ppo"),
            shipped(-100.8, "mountaincar-dqn"),
            shipped(88.3, "mountaincarcontinuous-ppo"),
            shipped(94.7, "mountaincarcontinuous-sac"),
            shipped(-172, "pendulum-ppo"),
            shipped(-157, "pendulum-sac"),
            shipped(-152, "pendulum-td3"),
            shipped(-218, "pendulum-memory"),
            shipped(242, "lunarlander-ppo"),
            shipped(154, "lunarlander-dqn"),
            shipped(5819, "halfcheetah-ppo"),
            shipped(2410, "hopper-ppo"),
            shipped(3618, "hopper-trpo"),
        ]
    ),
    # Stable-Baselines3 on the Zoo's settings, where our interval is below the published score: algorithm, environment
    # and episodes.
    "sb3": {
        "acrobot-dqn-sb3": Task("dqn Acrobot-v1 100", 3, -76.6),
        "mountaincar-dqn-sb3": Task("dqn MountainCar-v0 100", 3, -100.8),
        "hopper-trpo-sb3": Task("trpo Hopper-v5 20", 3, 3618),
    },
    "checks": {
        "cartpole-ppo-defaults": Task("env=CartPole-v1 agent=ppo steps=200_000", 10, 475),
        "acrobot-ppo-defaults": Task("env=Acrobot-v1 agent=ppo steps=300_000", 10, -110),
        "cartpole-dqn-defaults": Task("env=CartPole-v1 agent=dqn steps=50_000", 5, 475),
        "blind-cartpole-gru": Task(f"{BLIND} 'agent.network=[{{GRU: {{units: 64}}}}]'", 3, 475),
        "blind-cartpole-lstm": Task(f"{BLIND} 'agent.network=[{{LSTM: {{units: 64}}}}]'", 3, 475),
        "blind-cartpole-feed-forward": Task(BLIND, 3, None),
        "cartpole-vpg": Task("cartpole-vpg", 5, 475),
        "cartpole-evolution": Task("cartpole-evolution", 5, 475),
        "taxi-ppo": Task("taxi-ppo", 5, 7),
        "pendulum-ddpg": Task("pendulum-ddpg", 5, -170),
    },
}


def rlrun(*words: str | Path) -> str:
    return subprocess.run([sys.executable, "-m", "rlrun", *words], check=True, stdout=subprocess.PIPE, text=True).stdout


def train(name: str, task: Task) -> tuple[int, list[float]]:
    """The budget, and each seed's score."""
    out = RESULTS / "learning" / name
    rlrun("train", *shlex.split(task.words), "eval.every=0", "--seeds", str(task.seeds), "--out", out, "--json")
    runs = [json.loads(path.read_text()) for path in sorted(out.glob("*/run.json"))]
    return runs[0]["budget"], [round(run["score"], 1) for run in runs]


def train_sb3(task: Task) -> tuple[int, list[float]]:
    algorithm, env, episodes = task.words.split()
    job = {"kind": "zoo", "peer": "SB3", "threads": 1, "algorithm": algorithm, "env": env, "episodes": int(episodes)}
    runs = [run_peer([job | {"seed": seed}])[0][0] for seed in range(task.seeds)]
    return runs[0][0], [round(score, 1) for _, score in runs]


def keep(table: str, name: str, steps: int, scores: list[float]) -> None:
    """Puts a task's row in its table, and leaves the others as they are."""
    low, high = bootstrap([np.array(scores)])
    figures = {"iqm": iqm(np.array(scores)), "low": low, "high": high, "median": statistics.median(scores)}
    row = {"task": name, "steps": steps, "to_reach": TABLES[table][name].to_reach}
    row |= {key: round(float(value), 1) for key, value in figures.items()} | {"scores": " ".join(map(str, scores))}
    print(*row.values(), sep="\t", flush=True)
    path = RESULTS / "reference" / f"{table}.csv"
    rows = {each["task"]: each for each in csv.DictReader(path.read_text().splitlines())} if path.exists() else {}
    rows[name] = row
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(row), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows[each] for each in TABLES[table] if each in rows)


def study_heads() -> None:
    out, kept = RESULTS / "learning" / "heads", RESULTS / "reference"
    rlrun("sweep", Path(__file__).with_name("heads.yaml"), "--out", out, "--json")
    (kept / "heads.csv").write_text(rlrun("compare", out, "--format", "csv"))
    rlrun("plot", out, "--on", "training", "--window", "20", "--out", kept / "heads.png")


def main(names: list[str]) -> None:
    tables = {name: table for table, tasks in TABLES.items() for name in tasks} | {"heads": "heads"}
    if unknown := [name for name in names if name not in tables]:
        sys.exit(f"no task {', '.join(unknown)}; choose from {', '.join(tables)}")
    for name in names or tables:
        if name == "heads":
            study_heads()
            continue
        table, task = tables[name], TABLES[tables[name]][name]
        keep(table, name, *(train_sb3(task) if table == "sb3" else train(name, task)))


if __name__ == "__main__":
    main(sys.argv[1:])
