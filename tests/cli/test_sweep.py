import json
import subprocess
import sys

import pytest
from click.testing import CliRunner
from sweep.fake_sweeps import FakeExecutor, bowl, document, fake_sweep

from rlrun.cli import main
from rlrun.spec.text import parse_yaml
from rlrun.sweep.checking import Bundle
from rlrun.sweep.jobs import Outcome

TASK = ["env=CartPole-v1", "agent=ppo", "steps=4096"]


def invoke(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def found(tmp_path):
    """Only x matters. Fresh seeds score 1 less than those of the search."""
    parameters = {"notes": ["[bold]$a$", "b"], "x": [0.0, 0.1, 0.3, 0.6, 0.8, 0.9], "n": {"log_integer": [1, 3]}}
    executor = FakeExecutor(score=lambda spec: bowl(spec | {"seed": 0}) - (spec["seed"] > 0))
    fake_sweep(document(parameters, confirm=2), tmp_path / "found", executor, Bundle(files={"code/own.py": b"own"}))
    return tmp_path / "found"


def test_best_prints_a_spec_with_both_scores(found):
    text = invoke("best", found).stdout
    spec = parse_yaml(text)
    assert (spec["x"], spec["notes"], "sweep" in spec) == (0.3, "[bold]$a$", False)
    assert "In the search:  score 0 over 1 run\n" in text
    assert "On fresh seeds: score -1 (-1 to -1) over 2 runs\n" in text


def test_the_only_parameter_that_matters_is_the_most_important(found):
    shares = json.loads(invoke("best", found, "--json").stdout)["importance"]
    assert shares["x"] > 0.8
    assert sum(shares.values()) == pytest.approx(1)


def test_best_plots_without_tensorflow(found, tmp_path):
    script = (
        "import sys; from rlrun.cli import main; main(standalone_mode=False); assert 'tensorflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, "best", found, "--plot", tmp_path / "found.svg"], check=True)
    assert all(text in (tmp_path / "found.svg").read_text() for text in ("importance", "[bold]$a$"))


@pytest.mark.parametrize("name", ["best.yaml", "code/own.py"])
def test_best_overwrites_only_what_it_wrote(found, tmp_path, name):
    assert [invoke("best", found, "--write", tmp_path / "best.yaml").exit_code for _ in range(2)] == [0, 0]
    (tmp_path / name).write_text("mine")
    assert invoke("best", found, "--write", tmp_path / "best.yaml").exit_code == 2
    assert (tmp_path / name).read_text() == "mine"


def test_best_says_when_the_winner_is_not_confirmed(tmp_path):
    fake_sweep(document({"x": [0.1, 0.3]}), tmp_path)
    assert "On fresh seeds: not trained" in invoke("best", tmp_path).stdout


def test_best_needs_a_finished_trial(tmp_path):
    assert "is not a sweep's folder" in invoke("best", tmp_path).stderr
    fake_sweep(document({"x": [0.1]}), tmp_path, FakeExecutor(score=lambda _: Outcome("failed", error="no")))
    result = invoke("best", tmp_path)
    assert (result.exit_code, "no finished trial (1 failed)" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "nothing to search"),
        (["sweep.parameters.agent.gama=[0.9]"], "did you mean 'gamma'"),
        (["sweep.parameters.agent.gamma=[0.9]", "agent.gamma=0.5"], "is searched"),
        (["sweep.parameters.agent.gamma=[0.9]", "--jobs", 2, "--cluster", "127.0.0.1:1"], "--jobs is for this machine"),
    ],
)
def test_a_bad_sweep_is_refused_and_leaves_no_folder(command, tmp_path, words, message):
    done = command("sweep", *TASK, *words)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_a_dry_run_lists_the_trials_and_writes_nothing(command, tmp_path):
    done = command("sweep", *TASK, "sweep.parameters.agent.gamma=[0.9, 0.5]", "sweep.seeds=3", "--dry-run", "--json")
    points = [{"agent.gamma": 0.9}, {"agent.gamma": 0.5}]
    assert json.loads(done.stdout) == {"method": "grid", "trials": 2, "runs": 2 * 3 + 5, "points": points}
    assert not list(tmp_path.iterdir())
