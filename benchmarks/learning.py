"""Trains each task on several seeds, and keeps the scores in results/reference/scores.csv.

    python benchmarks/learning.py [NAME ...]

The runs go to results/learning/, and are not trained again while they are there.
"""

import csv
import json
import statistics
import subprocess
import sys
from pathlib import Path

RESULTS = Path(__file__).parents[1] / "results"
BLIND = "env=CartPole-v1 env.wrappers=[{rlrun.envs.wrappers.KeepObservations:{indices:[0,2]}}] agent=ppo steps=300_000"

# name: what to train, or None for the shipped experiment of that name; the seeds; the score to reach
TASKS: dict[str, tuple[str | None, int, float | None]] = {
    "cartpole-ppo-defaults": ("env=CartPole-v1 agent=ppo steps=200_000", 10, 475),
    "acrobot-ppo-defaults": ("env=Acrobot-v1 agent=ppo steps=300_000", 10, -110),
    "acrobot-trpo-defaults": ("env=Acrobot-v1 agent=trpo steps=300_000", 5, -110),
    "cartpole-dqn-defaults": ("env=CartPole-v1 agent=dqn steps=50_000", 5, 475),
    "blind-cartpole-gru": (f"{BLIND} agent.network=[{{GRU:{{units:64}}}}]", 3, 475),
    "blind-cartpole-lstm": (f"{BLIND} agent.network=[{{LSTM:{{units:64}}}}]", 3, 475),
    "blind-cartpole-feed-forward": (BLIND, 3, None),
    "cartpole-ppo": (None, 10, 475),
    "cartpole-vpg": (None, 5, 475),
    "cartpole-a2c": (None, 5, 475),
    "cartpole-trpo": (None, 5, 475),
    "cartpole-evolution": (None, 5, 475),
    "cartpole-dqn": (None, 5, 475),
    "cartpole-memory": (None, 3, 475),
    "taxi-ppo": (None, 5, 7),
    "acrobot-ppo": (None, 5, -110),
    "mountaincar-dqn": (None, 5, -110),
    "pendulum-ppo": (None, 5, -200),
    "pendulum-sac": (None, 5, -170),
    "pendulum-td3": (None, 5, -170),
    "pendulum-ddpg": (None, 5, -170),
    "lunarlander-ppo": (None, 3, 200),
    "lunarlander-dqn": (None, 5, 150),
    "halfcheetah-ppo": (None, 3, 3000),
    "hopper-trpo": (None, 5, 2500),
}


def train(name: str) -> dict[str, object]:
    words, seeds, target = TASKS[name]
    out = RESULTS / "learning" / name
    # Flow YAML needs a space after each colon, which the table leaves out so that it can split on spaces.
    spec = [word.replace(":", ": ") for word in (words or name).split()]
    options = ["eval.every=0", "threads=1", "--seeds", str(seeds), "--out", str(out), "--json"]
    subprocess.run([sys.executable, "-m", "rlrun", "train", *spec, *options], check=True, stdout=subprocess.DEVNULL)
    runs = [json.loads(path.read_text()) for path in sorted(out.glob("*/run.json"))]
    scores = [round(run["score"], 1) for run in runs]
    return {
        "task": name,
        "steps": runs[0]["budget"],
        "target": target,
        "median": round(statistics.median(scores), 1),
        "scores": " ".join(map(str, scores)),
    }


def main(names: list[str]) -> None:
    path = RESULTS / "reference" / "scores.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    for name in names or TASKS:
        row = train(name)
        print(*row.values(), sep="\t", flush=True)
        rows = {each["task"]: each for each in csv.DictReader(path.read_text().splitlines())} if path.exists() else {}
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(row), lineterminator="\n")
            writer.writeheader()
            writer.writerows(each for task in TASKS if (each := row if task == name else rows.get(task)))


if __name__ == "__main__":
    main(sys.argv[1:])
