import json
import os
import signal

import psutil
import pytest
from click.testing import CliRunner
from sweep.real_sweeps import Gate, is_gone, run_tables, started, write_project

import rlrun
from rlrun.cli import main
from rlrun.runs.folder import Run


def test_a_set_that_is_stopped_resumes_with_more_steps_to_the_tables_of_single_runs(command, tmp_path):
    spec, gate, out = write_project(tmp_path / "project"), Gate(tmp_path / "gate"), tmp_path / "set"
    settings = {"env.kwargs.prize": 2, "agent.learning_rate": 0.01, "log.every": 32, "steps": 50_000}
    words = [f"{key}={value}" for key, value in settings.items()]
    words += ["seed=3", "--seeds", 2, "--jobs", 1, "--out", out, "--json"]
    with started("rlrun", "train", spec, *words, env=gate.environment) as process:
        gate.held()
        family = psutil.Process(process.pid).children(recursive=True)
        for member in (process, *family):
            member.send_signal(signal.SIGTERM)
        gate.open()
        assert json.load(process.stdout)["status"] == "interrupted"
        assert process.wait() == 75
    assert all(map(is_gone, family))
    assert Run(out / "seed-3").status == "interrupted"

    # Any evaluation reaches this score, so each run ends at its next one.
    done = command("resume", out, "steps=1e5", "stop.reward=0", "--jobs", 1, "--json")
    assert done.returncode == 0
    assert [(run["seed"], run["status"]) for run in json.loads(done.stdout)["runs"]] == [
        (3, "finished"),
        (4, "finished"),
    ]
    assert Run(out / "seed-3").spec["steps"] == Run(out / "seed-4").spec["steps"] == 100_000
    single = rlrun.train(spec, settings | {"seed": 4, "stop.reward": 0, "steps": 100_000}, tmp_path / "single")
    assert run_tables(out / "seed-4") == run_tables(single.path)


def test_a_set_with_a_failed_run_exits_with_1(command, tmp_path):
    words = ["env={id: 'guess.py:Guess', kwargs: {fault: raise}}", "agent=random", "steps=2048"]
    write_project(tmp_path)
    done = command("train", *words, "--seeds", 2, "--jobs", 1)
    assert done.returncode == 1
    assert done.stdout.startswith("seed 0: failed\nseed 1: failed\n")
    assert "the wheel came off" in done.stderr


def test_the_readmes_first_command_learns_with_the_shipped_compiler_flags(command):
    done = command("train", "cartpole-ppo", "--json", env=os.environ | {"XLA_FLAGS": ""})
    assert json.loads(done.stdout)["score"] >= 475


def test_one_run_prints_its_result_as_json(command, tmp_path):
    done = command("train", "env=CartPole-v1", "agent=random", "steps=2048", "--out", "run", "--json")
    printed = json.loads(done.stdout)
    assert (printed["status"], printed["score"], done.stderr) == ("finished", Run(tmp_path / "run").score, "")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("agent: {type: ppo, gama: 0.9}", "agent.gama: unknown setting; did you mean 'gamma'?"),
        ("agent: {type: ppo, gamma: 99}", "agent.gamma: should be less than or equal to 1"),
        ("agent: sac", "agent.type: sac takes only float actions"),
        ("agent: ppo\nsteps: 2e4", "steps"),
    ],
)
def test_a_mistake_exits_with_2_and_leaves_no_folder(line, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.yaml").write_text(f"env: CartPole-v1\nsteps: 1e4\n{line}\n")
    done = CliRunner().invoke(main, ["train", "mine.yaml"], catch_exceptions=False)
    assert (done.exit_code, done.stdout) == (2, "")
    assert done.stderr.startswith("Error: mine.yaml") and cause in done.stderr and done.stderr.count("\n") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["mine.yaml"]


def test_one_episode_is_singular(tmp_path):
    words = ["env=CartPole-v1", "agent=random", "steps=2048", "eval.episodes=1", "--out", str(tmp_path / "run")]
    assert " over 1 episode.\n" in CliRunner().invoke(main, ["train", *words]).stdout


GRID = """
import gymnasium as gym, numpy as np
from gymnasium import spaces

class Grid(gym.Env):
    observation_space = spaces.Dict(place=spaces.MultiDiscrete([4, 4]), fuel=spaces.Box(0, 1, (1,)))
    action_space = spaces.Discrete(4)
    def reset(self, seed=None, options=None):
        return {"place": np.array([0, 1]), "fuel": np.ones(1)}, {"action_mask": np.ones(4, bool)}
    def step(self, action):
        observation, info = self.reset()
        return observation, 0.0, True, False, info
"""


def test_litert_prints_nothing_as_it_loads_a_model(capfd, train, tmp_path):
    """The converter leaves a constant of this model unaligned, which LiteRT would warn of."""
    (tmp_path / "grid.py").write_text(GRID)
    network = [{"Dense": {"units": 4}}, "Flatten", {"GRU": {"units": 4}}]
    train({"env": f"{tmp_path}/grid.py:Grid", "agent": "ppo", "steps": 1024, "agent.network": network})
    assert capfd.readouterr().err == ""
