"""Runs one job on Stable-Baselines3, sb3-contrib or SBX, and prints the result as JSON.

`measure.py` calls it in the peers' own environment, with the job as one JSON argument.
"""

import argparse
import importlib
import importlib.util
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
import yaml
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, EvalCallback, StopTrainingOnRewardThreshold
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecFrameStack, sync_envs_normalization

Json = dict[str, Any]

MODULES = {"SB3": "stable_baselines3", "sb3-contrib": "sb3_contrib", "SBX": "sbx"}
WARM_UP_SECONDS = 0.5


def algorithm(peer: str, name: str) -> type[BaseAlgorithm]:
    return getattr(importlib.import_module(MODULES[peer]), name)


def make_env(settings: Json) -> gym.Env:
    if settings.get("atari"):
        gym.register_envs(importlib.import_module("ale_py"))
        env = gym.wrappers.AtariPreprocessing(gym.make(settings["id"], frameskip=1), grayscale_newaxis=True)
        return gym.wrappers.TransformReward(env, np.sign)
    env = gym.make(settings["id"])
    for wrapper in settings.get("wrappers", []):
        kept = np.array(wrapper["rlrun.envs.wrappers.KeepObservations"]["indices"])
        space = gym.spaces.Box(env.observation_space.low[kept], env.observation_space.high[kept])
        env = gym.wrappers.TransformObservation(env, lambda observation, kept=kept: observation[kept], space)
    return env


def make_envs(settings: Json) -> VecEnv:
    envs = DummyVecEnv([lambda: make_env(settings)] * settings["count"])
    return VecFrameStack(envs, settings["frame_stack"]) if "frame_stack" in settings else envs


def arguments(agent: Json) -> Json:
    """An rlrun agent's settings, under the names that the three libraries share."""
    if agent["type"] == "ppo":
        return {
            "n_steps": agent["horizon"],
            "batch_size": agent["batch_size"],
            "n_epochs": agent["epochs"],
            "learning_rate": agent["learning_rate"],
            "gae_lambda": agent["gae_lambda"],
            "clip_range": agent["clip_range"],
            "ent_coef": agent["entropy_weight"],
        }
    if agent["type"] == "trpo":
        return {
            "n_steps": agent["horizon"],
            "batch_size": agent["value_batch_size"],
            "n_critic_updates": agent["value_epochs"],
            "learning_rate": agent["learning_rate"],
            "gae_lambda": agent["gae_lambda"],
            "target_kl": agent["optimizer"]["radius"],
            "cg_max_steps": agent["optimizer"]["iterations"],
            "cg_damping": agent["optimizer"]["damping"],
        }
    replay = {
        "train_freq": agent["horizon"],
        "gradient_steps": agent["updates"],
        "batch_size": agent["batch_size"],
        "learning_rate": agent["learning_rate"],
        "learning_starts": agent["warm_up"],
        "buffer_size": agent["memory"]["capacity"],
        "n_steps": agent["memory"]["n_step"],
        "tau": agent["target"]["tau"],
    }
    if agent["type"] == "sac":
        return replay
    return replay | {
        # The peers count this period in environment steps, and rlrun in gradient steps.
        "target_update_interval": agent["target"]["period"] * agent["horizon"] // agent["updates"],
        "exploration_initial_eps": agent["epsilon"],
        "exploration_final_eps": agent["epsilon"],
    }


def build(peer: str, spec: Json, seed: int) -> BaseAlgorithm:
    """The peer's model that does the same work as the rlrun spec."""
    agent = spec["agent"]
    if peer == "SBX":
        activation = getattr(importlib.import_module("flax.linen"), agent["activation"])
    else:
        activation = {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU}[agent["activation"]]
    name, policy, network = agent["type"].upper(), "MlpPolicy", {"net_arch": agent.get("network")}
    if spec["env"].get("atari"):
        policy, network = "CnnPolicy", {"net_arch": [], "share_features_extractor": agent["shared_trunk"]}
    elif "window" in agent:
        recurrent, *widths = agent["network"]
        name, policy = "RecurrentPPO", "MlpLstmPolicy"
        network = {"net_arch": widths, "lstm_hidden_size": recurrent["LSTM"]["units"]}
    return algorithm(peer, name)(
        policy,
        make_envs(spec["env"]),
        policy_kwargs=network | {"activation_fn": activation},
        gamma=agent["gamma"],
        seed=seed,
        device="cpu",
        **arguments(agent),
    )


class Stopwatch(BaseCallback):
    """Times whole cycles, from shortly after the first update, and stops training once it has enough."""

    def __init__(self, warm_up_steps: int, seconds: float) -> None:
        super().__init__()
        self.warm_up_steps, self.seconds = warm_up_steps, seconds
        self.first_update: float | None = None
        self.start: tuple[int, float] | None = None
        self.rate: float | None = None

    def _on_rollout_start(self) -> None:
        steps, now = self.model.num_timesteps, time.perf_counter()
        if steps <= self.warm_up_steps:
            return
        self.first_update = self.first_update or now
        if self.start is None:
            self.start = (steps, now) if now - self.first_update >= WARM_UP_SECONDS else None
        elif now - self.start[1] >= self.seconds:
            self.rate = (steps - self.start[0]) / (now - self.start[1])

    def _on_step(self) -> bool:
        return self.rate is None


def steady(job: Json) -> float | None:
    stopwatch = Stopwatch(job["spec"]["agent"].get("warm_up", 0), job["seconds"])
    build(job["peer"], job["spec"], job["seed"]).learn(10**9, stopwatch)
    return stopwatch.rate


def sweep(job: Json) -> None:
    spec = job["spec"]
    for rate in job["learning_rates"]:
        trial = spec | {"agent": spec["agent"] | {"learning_rate": rate}}
        build(job["peer"], trial, job["seed"]).learn(spec["steps"])


def zoo_settings(name: str, env: str) -> Json:
    """Importing the package would add its own start-up to a race. It lists the MuJoCo tasks under v4."""
    zoo = Path(importlib.util.find_spec("rl_zoo3").origin).parent
    return yaml.safe_load((zoo / "hyperparams" / f"{name}.yml").read_text())[env.replace("-v5", "-v4")]


def race(job: Json) -> bool:
    """Trains until an evaluation reaches the score, and says whether one did."""
    finish, seed = job["finish"], job["seed"]
    settings = {
        key: LinearSchedule(float(value[4:]), 0.0, 1.0) if str(value).startswith("lin_") else value
        for key, value in zoo_settings(finish["algorithm"], finish["env"]).items()
    }
    count, steps = settings.pop("n_envs", 1), int(settings.pop("n_timesteps"))
    envs = make_vec_env(finish["env"], count, seed)
    model = algorithm(job["peer"], finish["algorithm"].upper())(env=envs, seed=seed, device="cpu", **settings)
    evaluation = EvalCallback(
        make_vec_env(finish["env"], 10, seed + 1000),
        StopTrainingOnRewardThreshold(finish["score"]),
        n_eval_episodes=10,
        eval_freq=finish["every"] // count,
        verbose=0,
    )
    model.learn(steps, evaluation)
    return evaluation.best_mean_reward >= finish["score"]


def score(job: Json) -> float:
    """The mean greedy reward after training on the peer's own defaults."""
    spec, seed = job["spec"], job["seed"]
    env, episodes = spec["env"]["id"], spec["eval"]["episodes"]
    model = algorithm(job["peer"], spec["agent"]["type"].upper())("MlpPolicy", env, seed=seed, device="cpu")
    model.learn(spec["steps"])
    return float(evaluate_policy(model, make_vec_env(env, 1, seed + 1000), episodes)[0])


def zoo(job: Json) -> tuple[int, float]:
    """The budget and the mean greedy reward of a run by RL Zoo itself, on its tuned settings."""
    manager_class = importlib.import_module("rl_zoo3.exp_manager").ExperimentManager
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder) / "settings.yml"
        config.write_text(yaml.safe_dump({job["env"]: zoo_settings(job["algorithm"], job["env"])}))
        options = {"config": str(config), "seed": job["seed"], "eval_freq": -1, "log_interval": -2, "verbose": 0}
        manager = manager_class(argparse.Namespace(), job["algorithm"], job["env"], folder, device="cpu", **options)
        model, _ = manager.setup_experiment()
        manager.learn(model)
        envs = manager.create_envs(1, eval_env=True, no_log=True)
        envs.seed(job["seed"] + 1000)
        if model.get_vec_normalize_env():
            sync_envs_normalization(model.get_env(), envs)
        return manager.n_timesteps, float(evaluate_policy(model, envs, job["episodes"])[0])


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    # SBX only passes batches through torch, whose idle threads would compete with JAX's.
    torch.set_num_threads(1 if job["peer"] == "SBX" else job["threads"])
    kinds = {"steady": steady, "sweep": sweep, "race": race, "score": score, "zoo": zoo}
    print(json.dumps(kinds[job["kind"]](job)))
