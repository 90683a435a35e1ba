import json
import sys

import pytest
from click.testing import CliRunner

from rlrun.cli import main

SOURCE = """
import gymnasium as gym, numpy as np

class Shown(gym.Env):
    observation_space, action_space = gym.spaces.Box(0, 1, (2,)), gym.spaces.Discrete(2)
    def __init__(self, later=(0, 1)):
        self.later = np.array(later)
    def reset(self, seed=None, options=None):
        return np.zeros(2), {}
    def step(self, action):
        return self.later, 2.0, False, False, {"is_success": False}

class Picture(Shown):
    observation_space = gym.spaces.Box(0, 255, (3, 8, 10), np.uint8)
    def reset(self, seed=None, options=None):
        self.later = np.zeros((3, 8, 10), np.uint8)
        return self.later, {}
"""


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "shown.py").write_text(SOURCE)
    (tmp_path / "spec.yaml").write_text("env: {id: shown.py:Shown, max_episode_steps: 150}\nagent: random\nsteps: 1e4")
    yield lambda *words: CliRunner().invoke(main, ["check", "spec.yaml", *words])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["shown.py", "spec.yaml"]


def test_it_shows_what_would_run(check):
    done = check()
    assert done.exit_code == 0
    assert "1 episode ended, rewards 2 to 2" in done.stdout and "warning" not in done.stdout
    assert all(line == line.rstrip() for line in done.stdout.splitlines())


def test_a_float_outside_its_box_is_a_warning(check):
    done = check("env.kwargs.later=[0, 1.25]")
    assert done.exit_code == 0
    assert "'observation' left its Box by up to 0.25" in done.stdout


def test_an_info_key_that_never_comes_is_a_warning(check):
    (warning,) = json.loads(check("env.info=[is_success, success]", "--json").stdout)["trial"]["warnings"]
    assert "'success'" in warning


@pytest.mark.parametrize(("later", "cause"), [("[0]", "has the shape (1,)"), ("[0, .nan]", "nan")])
def test_an_observation_that_training_cannot_use_fails(check, later, cause):
    done = check(f"env.kwargs.later={later}")
    assert done.exit_code == 1
    assert "at step 1," in done.stderr and cause in done.stderr.lower()


def test_it_shows_an_images_layout_and_counts_the_weights(check):
    settings = "agent={type: ppo, network: [Flatten], shared_trunk: true}"
    report = json.loads(check("env=shown.py:Picture", settings, "--json").stdout)
    assert report["observations"]["observation"].endswith("8×10×3, channels first")
    assert report["weights"] == (8 * 10 * 3 + 1) * (2 + 1)
