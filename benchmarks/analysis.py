"""Times `runs` and `compare` on many runs, and measures the memory of `plot` on long ones.

python benchmarks/analysis.py [--runs 20 2000 20000] [--episodes 1000000] [--repeats 3]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from rlrun.spec.model import Spec
from rlrun.spec.text import dump_yaml

BUDGET = 100_000
AGENT = {
    "type": "ppo",
    "network": [64, 64],
    "activation": "tanh",
    "normalize": {"observations": True, "rewards": True},
    "gamma": 0.99,
    "horizon": 128,
    "batch_size": 256,
    "learning_rate": {"from": "RATE", "to": 0.0, "over": BUDGET, "shape": "linear"},
    "optimizer": {"type": "adam", "max_gradient_norm": 0.5, "modifiers": []},
    "epochs": 4,
    "gae_lambda": 0.95,
    "clip_range": 0.2,
    "entropy_weight": 0.01,
}


def write_runs(root: Path, count: int) -> list[Path]:
    """Groups of five seeds, each with a whole spec and eleven evaluations of ten episodes."""
    spec = Spec.model_validate({"label": "ppo", "env": {"id": "CartPole-v1"}, "agent": AGENT, "steps": BUDGET})
    template, random, folders = dump_yaml(spec.model_dump()), np.random.default_rng(0), []
    points = [(due, "periodic") for due in range(10_000, BUDGET + 1, 10_000)] + [(BUDGET, "final")]
    for index in range(count):
        trial, seed = divmod(index, 5)
        folders.append(folder := root / f"trial-{trial}" / f"seed-{seed}")
        folder.mkdir(parents=True)
        text = template.replace("RATE", f"{(trial + 1) / 1e6:.6f}").replace("seed: 0", f"seed: {seed}")
        (folder / "spec.yaml").write_text(text)
        record = {"format": 1, "status": "finished", "steps": BUDGET, "seconds": 9.5, "error": None}
        (folder / "run.json").write_text(json.dumps(record | {"score": random.normal(400, 50)}))
        rows = [
            f"{due},{due},{kind},{episode},200,{reward:.3f},terminated,{due / 1e4}\n"
            for due, kind in points
            for episode, reward in enumerate(random.normal(due / 250, 50, 10))
        ]
        (folder / "evals.csv").write_text("step,due,kind,episode,length,reward,ended,seconds\n" + "".join(rows))
    return folders


def measure(*arguments: object, repeats: int = 1) -> str:
    """The medians of the whole command."""
    figures = []
    for _ in range(repeats):
        start = time.perf_counter()
        command = [sys.executable, "-m", "rlrun", *map(str, arguments)]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        if status:
            sys.exit(f"{command} failed")
        figures.append((time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    return "{:.2f} s, {:.2f} s of CPU, {:.0f} MB".format(*np.median(figures, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs="*", default=[20, 2_000, 20_000])
    parser.add_argument("--episodes", type=int, default=1_000_000, help="in each of 50 plotted runs; 0 skips")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for count in options.runs:
        with tempfile.TemporaryDirectory() as root:
            write_runs(Path(root), count)
            for command in ("runs", "compare"):
                print(
                    f"{command}, {count:,} runs: {measure(command, root, repeats=options.repeats)}",
                    flush=True,
                )
    if options.episodes:
        with tempfile.TemporaryDirectory() as root:
            episodes = Path(root, "episodes")
            with episodes.open("w") as file:
                file.write("step,env,episode,length,reward,ended,seconds\n")
                for i, reward in enumerate(np.random.default_rng(0).normal(100, 30, options.episodes)):
                    file.write(f"{20 * (i + 1)},0,{i},20,{reward:.4f},terminated,{i / 1000}\n")
            for folder in write_runs(Path(root), 50):
                (folder / "episodes.csv").hardlink_to(episodes)
            figures = measure("plot", root, "--on", "training", "--top", 10, "--out", Path(root, "plot.png"))
            print(f"plot, 50 runs of {options.episodes:,} episodes: {figures}")


if __name__ == "__main__":
    main()
