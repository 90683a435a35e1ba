"""Sends SIGKILL to runs at random moments, and fills their disk. Each must end as a run that was left alone.

python benchmarks/stress.py [--kills 100] [--seed 0]

The full disk is a small tmpfs in a mount namespace of its own, for which Linux needs root or user namespaces.
"""

import argparse
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from killing import differences, finish, kill, log, start, two_at_a_time, wait_for

import rlrun
from rlrun.runs.folder import Run
from rlrun.training.checkpoints import Checkpoints

COMMON = {"agent.network": [16], "env.count": 4, "agent.horizon": 32, "eval.episodes": 1, "steps": 150_000}
COMMON |= {"checkpoint.every": 1500, "eval.every": 2000, "log.every": 500}
SPECS = {
    "ppo": COMMON | {"env.id": "CartPole-v1", "env.backend": "gymnasium", "agent.type": "ppo", "agent.epochs": 2},
    "dqn": COMMON
    | {"env.id": "LunarLander-v3", "agent.type": "dqn", "agent.updates": 2, "steps": 60_000}
    | {"env.max_episode_steps": 200, "agent.memory": {"capacity": 20_000, "prioritized": True}},
}
DISK_BYTES = 2**23


def is_saving(out: Path) -> bool:
    return any(out.glob("checkpoints/.*.partial")) or any(out.glob("checkpoints/*/.*.partial"))


def kill_once(spec: dict[str, Any], out: Path, chance: random.Random) -> str | None:
    """When the kill landed, or None if the run ended first."""
    begun, left = log(out).count("collector:"), is_saving(out)
    process, aim = start(spec, out), chance.choice(["start", "any", "any", "save", "save"])
    if aim == "start":  # while the folder is set up, or the tables are cut back
        wait_for(process, lambda: Run.exists(out) and Run(out).record["machine"]["pid"] == process.pid)
        time.sleep(chance.uniform(0, 0.02))
    else:
        saves = log(out).count(": checkpoint")
        wait_for(process, lambda: log(out).count(": checkpoint") > saves)
        time.sleep(chance.uniform(0, 0.15))
        left = False
        wait_for(process, lambda: aim == "any" or is_saving(out), pause=0)
    if not kill(process) or Run(out).status == "finished":
        return None
    assert Run(out).status == "dead"
    if is_saving(out) and not left:
        return "in the middle of a save"
    return "elsewhere" if log(out).count("collector:") > begun else "while starting"


def kills(job: tuple[str, int, int]) -> tuple[Counter[str], list[str]]:
    name, wanted, seed = job
    spec, chance, moments, problems = SPECS[name], random.Random(f"{name}{seed}"), Counter(), []
    with tempfile.TemporaryDirectory() as scratch:
        alone, out = Path(scratch, "alone"), Path(scratch, "killed")
        finish(spec, alone)
        while moments.total() < wanted and not problems:
            while moments.total() < wanted and (moment := kill_once(spec, out, chance)):
                moments[moment] += 1
                if Checkpoints(Run(out)).load(problems.append):
                    rlrun.load_policy(out)
            finish(spec, out)
            problems += differences(out, alone)
            problems += [
                f"step {each['step']}: {each['reason']}" for each in Run(out).record["resumes"] if each["reason"]
            ]
            shutil.rmtree(out)
    return moments, [f"{name}: {problem}" for problem in problems]


def full_disk(job: tuple[Path, int]) -> list[str]:
    """Leaves a running job a random bit of room, several times over, and then lets it finish."""
    disk, seed = job
    spec, chance, problems = SPECS["dqn"] | {"steps": 20_000}, random.Random(seed), []
    out, ballast = disk / "run", disk / "ballast"
    for _ in range(5):
        saves, process = log(out).count(": checkpoint"), start(spec, out)
        wait_for(process, lambda saves=saves: log(out).count(": checkpoint") > saves)
        with suppress(OSError):
            ballast.write_bytes(bytes(max(shutil.disk_usage(disk).free - chance.randrange(100_000), 0)))
        process.join()
        run, saved = Run(out), Checkpoints(Run(out)).load(problems.append)
        print(f"  exit status {process.exitcode}, {run.status}: {run.record['error']}", flush=True)
        if process.exitcode != 1 or not saved or rlrun.load_policy(out).step < saved["position"]["cycles"] * 128:
            problems.append("the run did not fail, or lost what it had saved")
        ballast.unlink()
    with tempfile.TemporaryDirectory() as alone:
        finish(spec, out)
        finish(spec, Path(alone))
        return problems + differences(out, Path(alone))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--disk", type=Path, help="An empty folder to mount the small disk on. Runs only that part.")
    arguments = parser.parse_args()
    if arguments.disk:
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES}", "tmpfs", arguments.disk], check=True)
        (problems,) = two_at_a_time(full_disk, [(arguments.disk, arguments.seed)])
        print(f"Full disk: {'; '.join(problems) or 'nothing lost, and the same tables and weights'}")
        return bool(problems)
    jobs = [(name, (arguments.kills + index) // len(SPECS), arguments.seed) for index, name in enumerate(SPECS)]
    moments, problems = Counter(), []
    for counted, found in two_at_a_time(kills, jobs):
        moments, problems = moments + counted, problems + found
    print(f"{moments.total()} kills: {', '.join(f'{count} {moment}' for moment, count in moments.most_common())}")
    print("; ".join(problems) or "No run was lost, and each has the same tables and weights", flush=True)
    with tempfile.TemporaryDirectory() as disk:
        itself = [sys.executable, __file__, "--seed", str(arguments.seed), "--disk", disk]
        return subprocess.run(["unshare", "--map-root-user", "--mount", *itself]).returncode or bool(problems)


if __name__ == "__main__":
    sys.exit(main())
