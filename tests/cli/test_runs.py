import json
import subprocess
import sys
from pathlib import Path

import pytest
from analysis.fake_runs import make_run, rlrun

from rlrun.runs.folder import host


@pytest.fixture(autouse=True)
def results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_run(Path("results/a"), 20, settings={"tags": ["old", "wind"], "name": "[bold]x"})
    make_run(Path("results/b"), 100, seed=1, settings={"agent.gamma": 0.9})
    make_run(Path("results/c"), seed=2, steps=500, status="failed", error="NaN in [red]loss\x1b[2J")


def listed(*arguments):
    return json.loads(rlrun("runs", "--json", *arguments).stdout)["runs"]


def test_a_row_for_each_run():
    rows = [line.split() for line in rlrun("runs", "--column", "name").stdout.splitlines()]
    assert rows[2] == ["results/a", "finished", "1k/1k", "20", "10.0", "s", "100", "[bold]x"]
    assert rows[4][:4] == ["results/c", "failed", "500/1k", "–"]


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ("--where agent.gamma=9e-1", "b"),
        ("--where score>=20 --where seed<1", "a"),
        ("--where status!=finished", "c"),
        ("--where tags=wind", "a"),
        ("--where name=[bold]*", "a"),
        ("--where agent=ppo --sort -score", "bac"),
        ("--sort score", "abc"),
        ("--sort agent.gamma --sort -seed", "bca"),
    ],
)
def test_filters_and_order(arguments, names):
    assert "".join(run["run"][-1] for run in listed(*arguments.split())) == names


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("runs --where agent.gama=1", "did you mean 'agent.gamma'"),
        ("runs --sort gamma", "use agent.gamma"),
        ("runs --where score", "should be a condition"),
        ("runs --where score>high", "needs a number"),
        ("runs --where seed=7", "no run is left"),
        ("show results", "holds 3 runs"),
    ],
)
def test_bad_usage(arguments, cause):
    assert cause in rlrun(*arguments.split(), status=2).stderr


@pytest.mark.parametrize(
    ("record", "status"),
    [
        ({"machine": {"host": "elsewhere", "pid": 2**22 + 1}}, "running"),
        ({"machine": {"host": host(), "pid": 2**22 + 1}}, "dead"),
        ({"heartbeat": "2020-01-01T00:00:00+00:00"}, "dead"),
        ({"heartbeat": None}, "running"),
    ],
)
def test_a_killed_run_is_dead(record, status):
    assert listed(make_run(Path("live"), status="running", **record))[0]["status"] == status


def test_a_damaged_run_is_named_beside_the_rest():
    Path("results/b/run.json").write_text("{")
    result = rlrun("runs")
    assert "results/b/run.json" in result.stderr
    assert "results/c" in result.stdout


def test_show_says_why_a_run_ended():
    output = rlrun("show", "results/c").stdout
    assert all(part in output for part in ("NaN in [red]loss", "500 of 1,000", "gamma=0.99", "evaluation"))
    assert "\x1b" not in output
    shown = json.loads(rlrun("show", "results/c", "--json").stdout)
    assert shown["curves"]["evaluation"] == {"step": [250, 500], "reward": [25, 50]}


def test_reading_imports_nothing_slow_and_none_of_a_runs_code():
    run = make_run(Path("results/foreign"), settings={"env.id": "code/maze.py:Maze"})
    (run / "code").mkdir()
    (run / "code/maze.py").write_text("raise SystemExit('the code ran')")
    script = """
import sys
from rlrun.cli import main
for arguments in ("runs", "compare", "show results/foreign", "plot"):
    main(arguments.split(), standalone_mode=False)
assert not {"scipy", "matplotlib"} & set(sys.modules)
main(["plot", "--out", "plot.svg"], standalone_mode=False)
assert not {"tensorflow", "keras", "gymnasium"} & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
