"""Times many settings briefly, to find the one that is out of line. It has no peers.

    python benchmarks/wide.py [--python] [WORD ...]    # only the cases that have all these words

Each case is a process of its own, which trains for two seconds after its first update and then gets SIGTERM.
"""

import argparse
import csv
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SECONDS, PATIENCE = 2, 120
IN_PYTHON = """
import sys, rlrun
from rlrun.spec.document import parse_overrides
rlrun.train(parse_overrides(sys.argv[1:-2]), out=sys.argv[-1])
"""
INTS, FLOATS = "env=Acrobot-v1", "env=Pendulum-v1"
NARROW, WIDE = "agent.network=[32,32]", "agent.network=[512,512]"
GRU = "'agent.network=[{GRU: {units: 32}}]'"
AGENTS = [f"{INTS} agent={name}" for name in ("ppo", "vpg", "a2c", "trpo", "dqn", "random")]
AGENTS += [f"{FLOATS} agent={name}" for name in ("sac", "td3")]
CASES = [
    *(f"{agent} env.count={count}" for agent in AGENTS for count in (1, 256)),
    *(f"{agent} {width}" for agent in AGENTS if "random" not in agent for width in (NARROW, WIDE)),
    *(
        f"env=CartPole-v1 agent={name} env.backend=gymnasium env.count={count}"
        for name in ("ppo", "dqn")
        for count in (1, 256)
    ),
    "env=CartPole-v1 agent=ppo env.backend=gymnasium env.count=256 env.workers=2",
    *(
        f"{FLOATS} agent=ppo agent.distribution={head}"
        for head in ("gaussian", "clipped_gaussian", "squashed_gaussian", "beta")
    ),
    *(f"{INTS} agent=ppo agent.optimizer={name}" for name in ("lamb", "natural_gradient", "evolutionary")),
    *(f"{INTS} agent={name} {GRU}" for name in ("ppo", "trpo", "dqn")),
    f"{INTS} agent=dqn agent.memory.prioritized=true",
    *(f"{INTS} agent={name} summaries={labels}" for name in ("ppo", "dqn") for labels in ("[]", "all")),
    *(f"env={name} agent=ppo" for name in ("FrozenLake-v1", "Blackjack-v1", "Taxi-v4", "Reacher-v5")),
]


def learning_rows(folder: Path) -> list[dict[str, str]]:
    path = folder / "metrics.csv"
    rows = list(csv.DictReader(path.read_text().splitlines()[:-1])) if path.exists() else []
    return [row for row in rows if row["updates"] != "0" or "value_loss" not in row]


def measure(case: str, python: bool, out: Path) -> str:
    start = ["-c", IN_PYTHON] if python else ["-m", "rlrun", "train"]
    words = [*shlex.split(case), "steps=1e9", "log.every=500", "--out", out]
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, *start, *words], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as run:

        def wait_for(count: int) -> float:
            while len(learning_rows(out)) < count and run.poll() is None and time.perf_counter() - began < PATIENCE:
                time.sleep(0.1)
            return time.perf_counter()

        started = wait_for(1)
        time.sleep(SECONDS)
        signalled = wait_for(3)
        run.terminate()
        errors = run.communicate()[1].decode()
    if len(rows := learning_rows(out)) < 3:
        return f"too slow, or failed: {errors.strip()[-200:]}"
    steps, updates, seconds = (float(rows[-1][key]) - float(rows[1][key]) for key in ("step", "updates", "seconds"))
    stopping = time.perf_counter() - signalled
    return f"{started - began:7.1f} {steps / seconds:10,.0f} {updates / seconds:9,.0f} {stopping:6.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--python", action="store_true", help="call rlrun.train in place of the command")
    options = parser.parse_args()
    print("start s    steps/s updates/s stop s")
    for case in CASES:
        if all(word in case for word in options.words):
            with tempfile.TemporaryDirectory() as folder:
                print(f"{measure(case, options.python, Path(folder) / 'run')}  {case}", flush=True)


if __name__ == "__main__":
    main()
