"""A loop written with `rlrun.Learner` beside `rlrun.train`, on the same Gymnasium environments.

python benchmarks/learner.py [--steps 100000] [--seeds 5] [CASE ...]
"""

import argparse
import statistics
import tempfile
import time

import gymnasium as gym
import numpy as np
import pandas as pd

import rlrun

CASES = {
    "ppo-cartpole-8": {"env": "CartPole-v1", "env.count": 8, "agent": "ppo"},
    "ppo-cartpole-1": {"env": "CartPole-v1", "env.count": 1, "agent": "ppo"},
    "ppo-cartpole-1-no-masks": {"env": "CartPole-v1", "env.count": 1, "env.action_mask": False, "agent": "ppo"},
    "dqn-cartpole-1": {"env": "CartPole-v1", "env.count": 1, "agent": "dqn"},
    "ppo-halfcheetah-1": {"env": "HalfCheetah-v5", "env.count": 1, "agent": "ppo"},
}


def with_train(spec, out, on_record):
    rlrun.train(spec, out=out, on_record=on_record)


def with_learner(spec, out, on_record):
    envs = [gym.make(spec["env"], disable_env_checker=True) for _ in range(spec["env.count"])]
    observations = [env.reset(seed=spec["seed"] * len(envs) + index)[0] for index, env in enumerate(envs)]
    with rlrun.Learner(spec, envs[0].observation_space, envs[0].action_space, out=out, on_record=on_record) as learner:
        while not learner.done:
            actions = learner.act(observations)
            rewards, terminated, truncated, following = [], [], [], []
            for index, env in enumerate(envs):
                observation, reward, over, cut, _ = env.step(actions[index])
                rewards.append(reward)
                terminated.append(over)
                truncated.append(cut)
                following.append(observation)
                observations[index] = env.reset()[0] if over or cut else observation
            learner.observe(rewards, terminated, truncated, following)


def measure(drive, spec):
    """Steps a second of CPU time after the first fifth, and the mean episode reward in each quarter of the run."""
    marks = []

    def on_record(row):
        if row["table"] == "metrics" and row["step"] > spec["steps"] / 5:
            marks.append((row["step"], time.process_time()))

    with tempfile.TemporaryDirectory() as out:
        drive(spec, out, on_record)
        episodes = pd.read_csv(f"{out}/episodes.csv")
    steps, seconds = np.subtract(marks[-1], marks[0])
    return steps / seconds, episodes.groupby((episodes["step"] - 1) * 4 // spec["steps"])["reward"].mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    for name in arguments.cases:
        spec = CASES[name] | {"steps": arguments.steps, "env.backend": "gymnasium", "eval.every": 0, "eval.episodes": 1}
        drivers = {"train": with_train, "Learner": with_learner}
        results = [
            [measure(drive, spec | {"seed": seed}) for drive in drivers.values()] for seed in range(arguments.seeds)
        ]
        ratio = statistics.median(learner[0] / train[0] for train, learner in results)
        print(f"{name}: Learner runs at {ratio:.0%} of train's speed")
        for driver, own in zip(drivers, zip(*results, strict=True), strict=True):
            rates, curves = zip(*own, strict=True)
            quarters = "  ".join(f"{row.mean():.0f} ± {row.sem():.0f}" for _, row in pd.DataFrame(curves).items())
            print(f"  {driver:8}{statistics.median(rates):9,.0f} steps/s   reward by quarter: {quarters}")


if __name__ == "__main__":
    main()
