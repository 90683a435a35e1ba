import sys
from pathlib import Path

import numpy as np
import pytest

from rlrun.envs.making import Recipe, find_layout
from rlrun.errors import SettingError
from rlrun.spec.code import Code
from rlrun.spec.model import EnvSettings

SOURCE = """
import gymnasium as gym, numpy as np

class Counter(gym.Env):
    observation_space, action_space = gym.spaces.Box(0, 99, (1,)), gym.spaces.Discrete(2)
    def __init__(self, stride=1):
        self.stride, self.array = stride, np.zeros(1, np.float32)
    def reset(self, seed=None, options=None):
        self.array[:] = 0
        return self.array, {}
    def step(self, action):
        self.array += self.stride
        return self.array, 5.0, False, False, {}

def annotated(stride: OnlyForTypeCheckers = 1) -> OnlyForTypeCheckers:
    return Counter(stride)

class Spaceless(gym.Env): pass
instance = Counter()
"""


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "counting.py").write_text(SOURCE)
    (tmp_path / "script.py").write_text("raise SystemExit(2)")
    return lambda id="counting.py:Counter", **settings: Recipe(EnvSettings(id=id, **settings), Code(tmp_path))


def test_annotations_are_not_evaluated(recipe):
    assert recipe("counting.py:annotated", kwargs={"stride": 3}).make().unwrapped.stride == 3


def test_a_stack_holds_the_frames_that_were_seen_though_the_array_is_changed_in_place(recipe):
    env = recipe(kwargs={"stride": 2}, frame_stack=3, max_episode_steps=2).make()
    env.reset()
    env.step(0)
    frames, _, _, truncated, _ = env.step(0)
    assert frames.ravel().tolist() == [0, 2, 4]
    assert truncated


@pytest.mark.parametrize(("training", "reward"), [(True, 1), (False, 5)])
def test_train_wrappers_are_for_training_only(recipe, training, reward):
    env = recipe(train_wrappers=[{"ClipReward": {"max_reward": 1}}]).make(training)
    env.reset()
    assert env.step(0)[1] == reward


def test_a_local_module_can_register_an_id(recipe, tmp_path):
    (tmp_path / "listing.py").write_text("import gymnasium\ngymnasium.register('Listed-v0', 'counting:Counter')")
    own = recipe("listing:Listed-v0")
    assert own.make().action_space.n == 2
    assert set(own.code.files) == {"listing.py", "counting.py"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"id": "cartpole-v1"}, "env.id: .*did you mean 'CartPole-v1'"),
        ({"id": "LunarLander-v2"}, "did you mean 'LunarLander-v3'"),
        ({"id": "Qqq-Zzz-5x5"}, "package:Qqq-Zzz-5x5"),
        ({"id": "HalfCheetah-v3"}, "env.id: (?!.*extra)"),
        ({"id": "counting.py"}, "name the class too"),
        ({"id": "counting.py:Spaceless"}, "should set observation_space"),
        ({"id": "counting.py:instance"}, "a class or a function"),
        ({"id": "script.py:Env"}, "__main__"),
        ({"kwargs": {"strid": 1}}, "env.kwargs.strid: .*did you mean 'stride'"),
        ({"atari": True}, "env.atari: .*not one"),
        ({"wrappers": ["TimeAwareObs"]}, "env.wrappers.0: .*'TimeAwareObservation'"),
        ({"wrappers": ["TransformReward"]}, "needs the argument 'func'"),
        ({"wrappers": ["NormalizeObservation"]}, "env.wrappers: .*agent.normalize"),
        ({"train_wrappers": ["gymnasium.wrappers.NormalizeReward"]}, "env.train_wrappers: .*agent.normalize"),
        ({"train_wrappers": ["TimeAwareObservation"], "max_episode_steps": 5}, "belong in env.wrappers"),
    ],
)
def test_a_mistake_names_its_setting_and_the_remedy(recipe, settings, message):
    own = recipe(**settings)
    with pytest.raises(SettingError, match=message):
        find_layout(own.make(training=True), own.settings)


@pytest.mark.parametrize(
    ("id", "module", "extra"),
    [("LunarLander-v3", "Box2D", "box2d"), ("Hopper-v5", "mujoco", "mujoco"), ("ALE/Pong-v5", "ale_py", "atari")],
)
def test_a_missing_extra_gives_its_install_command(command, tmp_path, id, module, extra):
    (tmp_path / f"{module}.py").write_text(f"raise ModuleNotFoundError('No module named {module}', name='{module}')")
    done = command("check", f"env={id}", "agent=ppo", "steps=1e4")
    assert done.returncode == 2
    assert f"-m pip install 'gymnasium[{extra}]'" in done.stderr


@pytest.mark.parametrize(("obeyed", "masked"), [(True, ["action"]), (False, [])])
def test_taxis_mask_is_found_unless_it_is_turned_off(recipe, obeyed, masked):
    own = recipe("Taxi-v4", action_mask=obeyed)
    assert [part.name for part in find_layout(own.make(), own.settings).masked] == masked


def test_atari_takes_four_frames_a_step_and_counts_its_time_limit_in_steps(capfd):
    settings = EnvSettings(id="ALE/Pong-v5", atari=True, frame_stack=4, max_episode_steps=2)
    env = Recipe(settings, Code(Path.cwd())).make(training=True)
    observation, info = env.reset(seed=0)
    steps = [env.step(0) for _ in range(2)]
    assert (observation.shape, observation.dtype) == ((4, 84, 84), np.uint8)
    assert [step[4]["frame_number"] - info["frame_number"] for step in steps] == [4, 8]
    assert [step[3] for step in steps] == [False, True]
    assert capfd.readouterr() == ("", "")


def test_mujoco_prints_nothing_and_leaves_no_log(recipe, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    recipe("HalfCheetah-v5").make().close()
    assert capfd.readouterr() == ("", "")
    assert not (tmp_path / "MUJOCO_LOG.TXT").exists()
