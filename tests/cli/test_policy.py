"""`eval`, `export` and `load_policy` give the score of the run."""

import json
import shutil
import subprocess
import sys

import gymnasium as gym
import imageio.v2 as imageio
import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from click.testing import CliRunner
from run_folders import COMPILED, DQN, ENVS, PPO, RECURRENT, documented, on, rows

import rlrun
from rlrun import backend
from rlrun.cli import main
from rlrun.envs.making import Recipe
from rlrun.spec.code import Code
from rlrun.spec.model import EnvSettings

SPECS = {
    "normalised": PPO,
    "recurrent and masked": RECURRENT,
    "dqn": DQN,
    "stacked floats": PPO | {"env.id": "Pendulum-v1", "env.frame_stack": 3, "env.max_episode_steps": 20},
    "cartpole": COMPILED,
    "known": PPO | {"env.kwargs": {"length": 3, "reward": 2.5}},
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("policies")
    return lambda name: rlrun.train(SPECS[name], out=folder / name)


def invoke(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def answer(*words):
    return json.loads(invoke(*words, "--json").stdout)


def play(run, seed, act, **changes):
    """An episode's reward. `act` gets the observation and the mask."""
    with Recipe(EnvSettings(**run.spec["env"] | changes), Code(run.path)).make() as env:
        (observation, info), total, ended = env.reset(seed=seed), 0.0, False
        while not ended:
            observation, reward, terminated, truncated, info = env.step(act(observation, info.get("action_mask")))
            total, ended = total + reward, terminated or truncated
    return total


def through(model, inputs):
    """A function that plays one episode through an exported model."""
    carry = {name: np.zeros((1, inputs[name]["shape"][1]), np.float32) for name in inputs.keys() & {"carry"}}

    def act(observation, mask):
        given = {"observation": observation}
        if mask is not None:
            given = {f"observation_{key}": value for key, value in observation.items()} | {"mask_gear": mask["gear"]}
        found = model(**{name: np.array([value], inputs[name]["dtype"]) for name, value in given.items()}, **carry)
        carry.update({name: found.pop(name) for name in carry})
        actions = {name: np.asarray(value)[0] for name, value in found.items()}
        return actions.get("action", actions)

    return act


@pytest.mark.parametrize("name", list(SPECS)[:4])
def test_the_run_eval_load_policy_and_both_exports_agree(name, trained, tmp_path):
    run = trained(name)
    scored = answer("eval", run.path)
    final = [float(row["reward"]) for row in rows(run, "evals") if row["kind"] == "final"]
    assert [episode["reward"] for episode in scored["episodes"]] == final
    assert (scored["mean"], scored["std"]) == (run.score, pytest.approx(np.std(final, ddof=1)))

    inputs = answer("export", run.path, "--out", tmp_path / "policy.tflite")["inputs"]
    answer("export", run.path, "--format", "savedmodel", "--out", tmp_path / "policy")
    lite = Interpreter(str(tmp_path / "policy.tflite")).get_signature_runner()
    saved = backend.import_tensorflow().saved_model.load(str(tmp_path / "policy"))
    policy = rlrun.load_policy(run)
    for episode in scored["episodes"]:
        for changes in ({}, {"frame_stack": 1}):
            policy.reset()
            assert play(run, episode["seed"], policy.act, **changes) == pytest.approx(episode["reward"], rel=1e-12)
        for model in (lite, saved.signatures["serving_default"]):
            assert play(run, episode["seed"], through(model, inputs)) == pytest.approx(episode["reward"], rel=1e-5)


def test_a_network_that_litert_lacks_still_scores_loads_and_exports(train, tmp_path, monkeypatch):
    monkeypatch.setattr("rlrun.training.acting.Acting.model", property(lambda _: None))
    run = train(PPO)
    assert not list(run.path.rglob("*.tflite"))
    scored = answer("eval", run.path)
    episode = scored["episodes"][0]
    assert scored["mean"] == run.score
    assert play(run, episode["seed"], rlrun.load_policy(run).act) == episode["reward"]
    assert "--format savedmodel" in invoke("export", run.path, "--out", tmp_path / "lite", status=2).stderr
    assert answer("export", run.path, "--format", "savedmodel", "--out", tmp_path / "saved")["step"] == run.steps


def test_the_documented_lines_run_without_rlrun(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(trained("cartpole"), "cartpole")
    invoke("export", "cartpole", "--format", "litert", "--out", "policy.tflite")
    shown = invoke("export", "cartpole", "--format", "savedmodel", "--out", "policy").stdout
    assert "observation: float32 [batch, 4]" in shown
    in_python, *exports = documented("policies.md", "python")
    exec(in_python, names := {})
    assert names["total"] > 0 and len(exports) == 2
    for lines, barred in zip(exports, (["rlrun", "tensorflow"], ["rlrun"]), strict=True):
        script = f"import sys\nsys.modules.update(dict.fromkeys({barred}))\n{lines}print(action)"
        done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
        assert done.stdout == f"{names['policy'].act(np.zeros(4))}\n", done.stderr


def test_eval_takes_episodes_a_seed_the_best_policy_and_sampling(trained):
    run = trained("normalised")
    plain, more = answer("eval", run.path), answer("eval", run.path, "--episodes", 20)
    assert more["episodes"][:2] == plain["episodes"] and len(more["episodes"]) == 20
    assert answer("eval", run.path, "--seed", 1)["mean"] != plain["mean"]
    sampled = [answer("eval", run.path, "--episodes", 20, "--stochastic")["mean"] for _ in range(2)]
    assert sampled[0] == sampled[1] != more["mean"]
    assert answer("eval", run.path, "--best")["step"] == rlrun.load_policy(run, best=True).step
    assert answer("eval", run.path, "--episodes", 1)["std"] is None
    assert "Mean 7.5, deviation 0, from 7.5 to 7.5" in invoke("eval", trained("known").path).stdout


@pytest.mark.parametrize(
    ("override", "mean"),
    [
        ("env.kwargs.length=4", 10),
        ("eval.env.kwargs.length=4", 10),
        ("env.max_episode_steps=2", 5),
        ("eval.max_episode_steps=2", 5),
        ("env.wrappers=[{ClipReward: {max_reward: 1}}]", 3),
    ],
)
def test_eval_in_a_changed_environment(override, mean, trained):
    assert answer("eval", trained("known").path, override)["mean"] == mean


def test_eval_in_another_environment_leaves_the_old_kwargs_behind(trained):
    path, other = trained("known").path, f"env={on('Opponent')['env.id']}"
    assert answer("eval", path, other)["mean"] != 7.5
    assert answer("eval", path, "env.kwargs.reward=0", f"env.id={ENVS}:Global")["mean"] == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["env=CartPole-v1"], "the observation space is"),
        (["env.frame_stack=2"], "the observation space is"),
        (["env.kwargs.lenght=4"], "did you mean 'length'"),
        (["agent.gamma=0.5"], "only settings of env and eval"),
        (["env.train_wrappers=[]"], "for training only"),
        (["--video", "film.txt"], "should end in one of .mp4"),
        (["--video", "film.mp4"], "cannot draw"),
    ],
)
def test_eval_refuses_what_does_not_fit(words, message, trained):
    assert message in invoke("eval", trained("known").path, *words, status=2).stderr


@pytest.mark.parametrize("name", ["film.mp4", "new/film.gif"])
def test_a_video_has_a_frame_for_each_step_and_changes_no_score(name, trained, tmp_path):
    words = ("eval", trained("cartpole").path, "eval.max_episode_steps=6", "--episodes", 1)
    assert answer(*words, "--video", tmp_path / name) == answer(*words)
    frames = imageio.mimread(tmp_path / name)
    # A GIF merges frames that are the same, and the first step moves nothing.
    assert len(frames) in ((6,) if name.endswith("mp4") else (4, 5, 6)) and frames[0].shape[:2] == (400, 600)


def test_export_does_not_overwrite_other_files(trained, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for form, message in (("savedmodel", "is not a SavedModel"), ("litert", "is a folder")):
        assert message in invoke("export", trained("known").path, "--format", form, "--out", tmp_path, status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("file", ["policy.tflite", "weights.safetensors", "spaces.json"])
def test_a_damaged_policy_is_named(file, trained, tmp_path):
    path = shutil.copytree(trained("known"), tmp_path / "copy") / "checkpoints/last" / file
    content = path.read_bytes()
    path.write_bytes(content.replace(b"100", b"200") if file.endswith("json") else content[:-8])
    assert "checkpoints/last is damaged" in invoke("eval", tmp_path / "copy", status=2).stderr
    assert answer("eval", tmp_path / "copy", "--best")["mean"] == 7.5


def test_load_policy_runs_none_of_the_folders_code(trained, tmp_path):
    copy = shutil.copytree(trained("known"), tmp_path / "copy")
    (copy / "code/faulty_envs.py").write_text("raise SystemExit")
    assert rlrun.load_policy(copy).act([0, 0]) in gym.spaces.Discrete(2)


def test_a_policy_refuses_what_it_cannot_act_on(trained):
    plain, masked = rlrun.load_policy(trained("known")), rlrun.load_policy(trained("recurrent and masked"))
    seen = {"position": [50, 50], "sign": 0}
    for act, message in (
        (lambda: plain.act([0]), "does not fit"),
        (lambda: plain.act([0, np.nan]), "NaN in its observation"),
        (lambda: plain.act([0, 0], mask=[1, 0]), "trained without action masks"),
        (lambda: masked.act(seen, {"gear": [0, 0, 0]}), "allows no choice for 'gear'"),
    ):
        with pytest.raises(rlrun.InputError, match=message):
            act()
    assert [masked.act(seen, {"gear": mask})["gear"] for mask in np.eye(3)] == [5, 6, 7]
