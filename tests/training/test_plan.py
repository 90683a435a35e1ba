import shutil
import sys

import pandas as pd
import pytest

import rlrun
from rlrun.agents import BUILT_IN
from rlrun.errors import InputError
from rlrun.spec.document import load
from rlrun.training.plan import prepare


def plan(settings):
    return prepare(load({"env": "CartPole-v1", "agent": "ppo", "steps": 100_000}, settings))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"agent": "pp0"}, "agent.type: .*did you mean 'ppo'"),
        ({"agent": "sac"}, "only float actions.*suit it: ppo"),
        ({"agent": "collections:Counter"}, "not a subclass"),
        ({"agent.gama": 0.9}, "agent.gama: .*did you mean 'gamma'"),
        ({"agent.lr": 0.1}, "agent.lr: .*did you mean 'agent.learning_rate'"),
        ({"agent": "dqn", "agent.memory.n_steps": 3}, "did you mean 'n_step'"),
        ({"agent.gamma": 1.1}, "agent.gamma: .*less than or equal to 1"),
        ({"agent.normalize": "no"}, "agent.normalize: .*the text 'no'"),
        ({"agent.learning_rate.from": 0.1}, "agent.learning_rate.to: .*required"),
        ({"agent.horizon": 100, "env.count": 4, "steps": 399}, "steps: 399 is less than one cycle"),
        ({"env.count": 2, "env.workers": 3}, "env.workers: 3 is more"),
        ({"agent": "dqn", "env.workers": 2}, "env.workers: 2 is more than env.count, 1"),
        ({"env.backend": "compiled", "env.wrappers": "TimeAwareObservation"}, "set env.backend=auto"),
        ({"eval.env": "Acrobot-v1"}, "eval.env: the action space"),
    ],
)
def test_a_spec_that_cannot_work_says_why(settings, message):
    with pytest.raises(InputError, match=message):
        plan(settings)


def test_a_default_that_a_subclass_declares_comes_ahead_of_a_tuned_one(tmp_path):
    lines = [
        "from rlrun.agents.ppo import PPO",
        "class Brief(PPO):",
        " class Settings(PPO.Settings):",
        "  epochs: int = 1",
    ]
    (tmp_path / "brief.py").write_text("\n".join(lines))
    agent = f"{tmp_path}/brief.py:Brief"
    assert plan({"agent": agent}).settings.epochs == 1 != plan({}).settings.epochs
    assert plan({"agent": agent, "agent.epochs": 2}).settings.epochs == 2


def test_names_may_be_in_any_letter_case():
    loud = plan({"agent": "PPO", "agent.optimizer": "RMSprop", "agent.activation": "ReLU", "device": "CPU"})
    assert loud.settings == plan({"agent.optimizer": "rmsprop", "agent.activation": "relu"}).settings


def test_a_schedule_is_resolved_to_the_budget_and_keeps_it_under_a_larger_one():
    first = plan({"agent.learning_rate.to": 0})
    longer = prepare(load(first.stored(), {"steps": 1e6}))
    assert longer.settings.learning_rate.over == 100_000
    assert longer.settings.learning_rate.start == plan({}).settings.learning_rate


def test_a_lone_wrapper_for_evaluation_is_stored_as_a_list():
    stored = plan({"eval.env.wrappers": "RecordEpisodeStatistics"}).stored()
    assert stored["eval"]["env"] == {"wrappers": ["RecordEpisodeStatistics"]}


def test_the_label_holds_the_agent_settings_that_were_given():
    assert plan({"agent.gamma": 0.9, "agent.network": [8], "seed": 1}).spec.label == "ppo gamma=0.9 network=[8]"


@pytest.mark.parametrize(
    ("settings", "backend"),
    [
        ({}, "compiled"),
        ({"env.max_episode_steps": 7}, "compiled"),
        ({"env.wrappers": "TimeAwareObservation"}, "gymnasium"),
        ({"env.frame_stack": 2}, "gymnasium"),
        ({"env.info": "x"}, "gymnasium"),
    ],
)
def test_the_twin_is_taken_only_where_all_matches(settings, backend):
    assert plan(settings).spec.env.backend == backend


@pytest.mark.parametrize("agent", BUILT_IN)
def test_a_resolved_spec_resolves_to_itself(agent):
    stored = plan({"agent": agent, "env": "Acrobot-v1" if agent == "dqn" else "Pendulum-v1"}).stored()
    assert prepare(load(stored)).stored() == stored


def test_a_moved_run_repeats_from_its_own_spec_without_the_users_files(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    files = {
        "envs/pole.py": "from gymnasium.envs.classic_control import CartPoleEnv as Pole",
        "shaping/__init__.py": "",
        "shaping/factor.py": "FACTOR = 3",
        "shaping/scale.py": "import gymnasium\nfrom .factor import FACTOR\n"
        "def scale(env): return gymnasium.wrappers.TransformReward(env, lambda reward: reward * FACTOR)",
        "dice.py": "from rlrun.agents.baselines import Random\nclass Dice(Random): pass",
        "spec.yaml": "env: {id: envs/pole.py:Pole, wrappers: shaping.scale:scale, count: 1}\n"
        "agent: dice.py:Dice\nsteps: 256\neval: {every: 0, episodes: 1}",
    }
    project, moved = tmp_path / "my project", tmp_path / "moved"
    for name, content in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(content)
    rlrun.train(project / "spec.yaml", out=project / "run")
    (project / "run").rename(moved)
    shutil.rmtree(project)
    rlrun.train(moved / "spec.yaml", out=tmp_path / "again")

    first, again = (pd.read_csv(run / "episodes.csv").drop(columns="seconds") for run in (moved, tmp_path / "again"))
    pd.testing.assert_frame_equal(first, again)
    assert len(first) and (first["reward"] == 3 * first["length"]).all()
    assert (moved / "spec.yaml").read_text() == (tmp_path / "again" / "spec.yaml").read_text()
    assert str(tmp_path) not in (moved / "spec.yaml").read_text()


@pytest.mark.parametrize(
    ("settings", "horizon", "updates"),
    [({"env.count": 4}, 8, 8), ({"env.count": 256}, 1, 64), ({"env.count": 4, "agent.horizon": 32}, 32, 32)],
)
def test_a_replay_agents_cycle_stays_short_with_many_environments(settings, horizon, updates):
    resolved = plan({"agent": "dqn"} | settings).settings
    assert (resolved.horizon, resolved.updates) == (horizon, updates)
