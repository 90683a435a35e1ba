"""One measurement of a workload: of rlrun, of a peer, or of the bare environment."""

import contextlib
import csv
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import gymnasium as gym
from ruamel.yaml import YAML
from workloads import WORKLOADS

HERE = Path(__file__).resolve().parent
STEADY_SECONDS = 4.0
WARM_UP_FRACTION = 0.2
SWEEP_CORES = 2


class MeasurementError(Exception):
    """A command failed, or left too little to measure."""


def spec_file(name: str) -> Path:
    return HERE / "specs" / f"{WORKLOADS[name].spec or name}.yaml"


def read_spec(name: str) -> dict[str, Any]:
    return YAML(typ="safe").load(spec_file(name))


def learning_rates(spec: dict[str, Any]) -> list[float]:
    return spec["sweep"]["parameters"]["agent.learning_rate"]


def run(*command: str | Path) -> tuple[str, float]:
    """A command's output, and the seconds that it took."""
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        ending = "\n".join((done.stderr or done.stdout).splitlines()[-15:])
        raise MeasurementError(f"exit status {done.returncode}\n{ending}")
    return done.stdout, time.perf_counter() - start


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def steady_rate(folder: Path, budget: int) -> float:
    rows = [row for row in read_table(folder / "metrics.csv") if int(row["step"]) > WARM_UP_FRACTION * budget]
    if len(rows) < 2 or rows[0]["seconds"] == rows[-1]["seconds"]:
        raise MeasurementError("metrics.csv has too few rows after the warm-up; raise the spec's steps")
    steps, seconds = (float(rows[-1][column]) - float(rows[0][column]) for column in ("step", "seconds"))
    return steps / seconds


def best_evaluation(folder: Path) -> float:
    rewards: dict[tuple[str, str], list[float]] = {}
    for row in read_table(folder / "evals.csv"):
        rewards.setdefault((row["step"], row["kind"]), []).append(float(row["reward"]))
    return max(map(statistics.fmean, rewards.values()))


def measure_rlrun(name: str, seed: int, out: Path) -> float:
    workload = WORKLOADS[name]

    def rlrun(command: str, spec: str | Path, *options: str) -> float:
        words = [command, spec, f"seed={seed}", "--out", out, "--json", *options]
        return run(sys.executable, "-m", "rlrun", *words)[1]

    if workload.finish:
        seconds = rlrun("train", name)
        return seconds if best_evaluation(out) >= workload.finish.score else math.inf
    spec = read_spec(name)
    if workload.kind == "sweep":
        seconds = rlrun("sweep", spec_file(name), "--jobs", str(SWEEP_CORES))
        runs = [json.loads(file.read_text()) for file in out.rglob("run.json")]
        return sum(each["steps"] for each in runs if each["status"] == "finished") / seconds
    rlrun("train", spec_file(name))
    if workload.kind == "score":
        return json.loads((out / "run.json").read_text())["score"]
    return steady_rate(out, spec["steps"])


def peer_command(peer: str) -> tuple[Path, Path]:
    """The peer's interpreter and script. Installs the peer if its requirements are new."""
    family = "rejax" if peer == "Rejax" else "sb3"
    folder, requirements = HERE / ".peers" / family, HERE / "peers" / f"{family}.txt"
    python, installed = (
        folder / ("Scripts" if os.name == "nt" else "bin") / "python",
        folder / "installed.txt",
    )
    if not installed.exists() or installed.read_text() != requirements.read_text():
        print(f"Installing {requirements.name} into {folder}", file=sys.stderr)
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
        run(python, "-m", "pip", "install", "--requirement", requirements)
        installed.write_text(requirements.read_text())
    return python, HERE / "peers" / f"run_{family}.py"


def run_peer(jobs: Sequence[dict[str, Any]]) -> tuple[list[Any], float]:
    """Runs jobs at once, each on cores of its own. Returns their results and the seconds of the slowest."""
    command = peer_command(jobs[0]["peer"])

    def run_job(index: int, job: dict[str, Any]) -> tuple[str, float]:
        # JAX has no setting for threads: it starts one for each core that it may use.
        # The affinity is this thread's alone, and the child inherits it.
        if hasattr(os, "sched_setaffinity"):
            cores = sorted(os.sched_getaffinity(0))
            os.sched_setaffinity(0, cores[index * job["threads"] :][: job["threads"]] or cores)
        return run(*command, json.dumps(job))

    with ThreadPoolExecutor(len(jobs)) as pool:
        outputs, seconds = zip(*pool.map(run_job, range(len(jobs)), jobs), strict=True)
    return [json.loads(output.splitlines()[-1]) for output in outputs], max(seconds)


def measure_peer(name: str, peer: str, seed: int) -> float:
    workload = WORKLOADS[name]
    job = {"kind": workload.kind, "peer": peer, "threads": workload.peers[peer], "seed": seed}
    if workload.finish:
        (reached,), seconds = run_peer([job | {"finish": asdict(workload.finish)}])
        return seconds if reached else math.inf
    spec = read_spec(name)
    if workload.kind == "sweep":
        rates, processes = learning_rates(spec), SWEEP_CORES // workload.peers[peer]
        shares = [rates[index::processes] for index in range(processes)]
        _, seconds = run_peer([job | {"spec": spec, "learning_rates": share} for share in shares])
        return len(rates) * spec["steps"] / seconds
    (result,), _ = run_peer([job | {"spec": spec, "seconds": STEADY_SECONDS}])
    return result


def measure_bare(name: str, seed: int) -> float:
    """Steps a second of Gymnasium's environment, under random actions drawn beforehand."""
    with gym.make(read_spec(name)["env"]["id"]) as env:
        env.reset(seed=seed)
        env.action_space.seed(seed)
        actions = [env.action_space.sample() for _ in range(1000)]
        steps, start = 0, time.perf_counter()
        while (seconds := time.perf_counter() - start) < STEADY_SECONDS / 2:
            for action in actions:
                _, _, terminated, truncated, _ = env.step(action)
                if terminated or truncated:
                    env.reset()
            steps += len(actions)
    return steps / seconds


def measure(name: str, runner: str, seed: int) -> float:
    """Steps a second; for a race, seconds (infinite if the score is never reached); for a score, reward."""
    # MuJoCo writes a log into the working directory.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        if runner == "rlrun":
            return measure_rlrun(name, seed, Path(folder) / "run")
        return measure_bare(name, seed) if runner == "bare" else measure_peer(name, runner, seed)
