import json
import os

import pytest
from click.testing import CliRunner

from rlrun.cli import main
from rlrun.spec.document import experiments, load
from rlrun.training.plan import prepare


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, words)


def test_it_lists_every_experiment_with_its_notes(invoke):
    listed = json.loads(invoke("init", "--json").stdout)["experiments"]
    assert [each["name"] for each in listed] == list(experiments())
    for each, line in zip(listed, invoke("init").stdout.splitlines(), strict=True):
        assert each["notes"] and line.split() == [each["name"], *each["notes"].split()]


@pytest.mark.parametrize("name", experiments())
def test_every_shipped_experiment_is_valid_and_survives_init(invoke, tmp_path, name):
    done, file = invoke("init", name), tmp_path / f"{name}.yaml"
    assert done.stdout == file.read_text(encoding="utf-8")
    assert f"Wrote {name}.yaml" in done.stderr
    assert "# The budget" in done.stdout
    assert load(file).data == load(name).data
    if "'box2d'" in done.stdout:
        pytest.importorskip("Box2D")
    prepare(load(file))


def test_it_never_overwrites_other_content(invoke, tmp_path):
    assert [invoke("init", "CartPole-PPO", "--out", "a b.yaml").exit_code for _ in range(2)] == [0, 0]
    (tmp_path / "a b.yaml").write_text("mine")
    done = invoke("init", "cartpole-ppo", "--out", "a b.yaml")
    assert (done.exit_code, done.stdout, (tmp_path / "a b.yaml").read_text()) == (2, "", "mine")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["cartpole-pppo"], "did you mean 'cartpole-ppo'"),
        (["cartpole-ppo", "--out", "nowhere/a.yaml"], "cannot be written"),
        (["cartpole-ppo", "--out", "a.json"], "is YAML"),
        (["--out", "a.yaml"], "needs the name"),
    ],
)
def test_a_mistake_writes_nothing(invoke, tmp_path, words, cause):
    done = invoke("init", *words)
    assert done.exit_code == 2 and cause in done.stderr
    assert not list(tmp_path.iterdir())


def test_the_schema_holds_each_agents_own_settings(invoke):
    groups = json.loads(invoke("schema").stdout)["$defs"]
    assert "clip_range" in json.dumps(groups["ppo"]) and "clip_range" not in json.dumps(groups["dqn"])


@pytest.mark.parametrize(
    ("words", "status"),
    [(["init", "cartpole-ppo"], 0), (["schema"], 0), (["train", "cartpole-ppo", "stpes=1"], 2)],
    ids=["init", "schema", "a bad key"],
)
def test_tensorflow_is_not_imported(command, words, status):
    done = command(*words, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == status
    assert "rlrun.spec.document" in done.stderr and "tensorflow" not in done.stderr
