"""Kills and resumes each agent on each kind of environment, and compares it with a run that was left alone.

python benchmarks/exact_resume.py [WORD…]    # only the cases whose names have these words
"""

import sys
import tempfile
from pathlib import Path

from killing import differences, finish, kill, log, start, two_at_a_time, wait_for

from rlrun.runs.folder import Run

CYCLES = {"env.count": 4, "agent.horizon": 64, "steps": 10_240}
REPLAY = {"env.count": 2, "agent.horizon": 16, "steps": 4096, "agent.updates": 8, "agent.warm_up": 256}
REPLAY |= {"agent.network": [64, 64], "agent.batch_size": 64, "agent.memory.capacity": 2000}
AGENTS = {
    "ppo": CYCLES | {"agent.type": "ppo"},
    "recurrent-ppo": CYCLES | {"agent.type": "ppo", "agent.network": [32, {"LSTM": {"units": 32}}]},
    "trpo": CYCLES | {"agent.type": "trpo"},
    "prioritized-dqn": REPLAY | {"agent.type": "dqn", "agent.memory.prioritized": True},
    "sac": REPLAY | {"agent.type": "sac"},
}
ENVS = {
    "compiled": {"env.id": "CartPole-v1", "env.backend": "compiled"},
    "lunarlander": {"env.id": "LunarLander-v3"},
    "hopper": {"env.id": "Hopper-v5"},
}
ADAPTED = {
    "sac compiled": {"env.id": "Pendulum-v1"},
    "sac lunarlander": {"env.kwargs.continuous": True},
    "prioritized-dqn hopper": {"env.wrappers": [{"DiscretizeAction": {"bins": 3}}]},
}


def examine(name: str) -> tuple[bool, str]:
    agent, env = name.split()
    spec = AGENTS[agent] | ENVS[env] | ADAPTED.get(name, {})
    spec |= {"checkpoint.every": spec["steps"] // 10, "eval.every": spec["steps"] // 8, "eval.episodes": 2}
    with tempfile.TemporaryDirectory() as scratch:
        alone, out = Path(scratch, "alone"), Path(scratch, "killed")
        if status := finish(spec, alone):
            return False, f"exit status {status}"
        # After the sixth evaluation, so the tables are ahead of the checkpoint and the memory has wrapped.
        process = start(spec, out)
        wait_for(process, lambda: log(out).count("periodic") >= 6)
        if not kill(process):
            return False, "it ended before it could be killed"
        finish(spec, out)
        found, (resume,) = differences(out, alone), Run(out).record["resumes"]
        problem = ", ".join(found) or resume["reason"]
        return not problem, f"resumed at step {resume['step']:,}: {problem or 'the same tables and weights'}"


if __name__ == "__main__":
    names = [f"{agent} {env}" for agent in AGENTS for env in ENVS]
    names, passed = [name for name in names if set(sys.argv[1:]) <= set(name.split())], []
    for name, (same, text) in zip(names, two_at_a_time(examine, names), strict=True):
        print(f"{name:<28} {text}", flush=True)
        passed.append(same)
    sys.exit(not (passed and all(passed)))
