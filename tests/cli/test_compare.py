import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from analysis.fake_runs import make_group, make_monitor, rlrun

NAME = r"=1+1 [bold]_%|\x"


@pytest.fixture(autouse=True)
def results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_group(Path("results/a"), [-100, -300])
    make_group(Path("results/b"), [-200, -400], {"label": NAME, "agent.gamma": 0.9})


def test_json():
    a, b = json.loads(rlrun("compare", "--json").stdout)["groups"]
    expected = {"name": "a", "env": "CartPole-v1", "runs": 2, "iqm": -200, "low": -300, "high": -100}
    assert {key: a[key] for key in expected} == expected
    assert (b["name"], b["improvement"], b["settings"]) == (NAME, 0.25, {"agent.gamma": 0.9})


def test_the_table_shows_the_settings_that_differ_and_says_that_seeds_are_too_few():
    output = rlrun("compare").stdout
    assert f"{NAME}: gamma=0.9\n" in output
    assert "network" not in output
    assert "too few seeds to tell" in output


def test_the_baseline_is_the_first_path_unless_named():
    for arguments in (["results/b", "results/a"], ["--baseline", NAME]):
        groups = json.loads(rlrun("compare", "--json", *arguments).stdout)["groups"]
        assert {group["name"]: group["improvement"] for group in groups} == {"a": 0.75, NAME: None}


def test_at_80_columns_no_name_or_figure_is_cut():
    make_group(Path("results/c"), [-1000, -3000], {"label": "ppo learning_rate=0.0003 entropy_weight=0.01"})
    terminal = os.environ | {"COLUMNS": "80", "TTY_COMPATIBLE": "1", "TERM": "dumb"}
    output = subprocess.check_output([sys.executable, "-m", "rlrun", "compare"], env=terminal, text=True)
    assert max(map(len, output.splitlines())) <= 80
    assert "[-3000, -1000]" in output
    assert "\nppo learning_rate=0.0003 entropy_weight=0.01\n" in output


def test_csv_keeps_text_as_text_and_numbers_as_numbers():
    _, b = csv.DictReader(rlrun("compare", "--format", "csv").stdout.splitlines())
    assert (b["name"], b["iqm"], b["agent.gamma"]) == (f"'{NAME}", "-300.0", "0.9")


@pytest.mark.parametrize(
    ("form", "row"),
    [
        ("markdown", r"| =1+1 \[bold\]\_%\|\\x | 2 | -300 | [-400, -200] |"),
        ("latex", r"=1+1 {[}bold{]}\_\%\textbar{}\textbackslash{}x & 2 & $-$300 &"),
    ],
)
def test_names_stay_text(form, row):
    assert row in rlrun("compare", "--format", form).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--baseline aa", "did you mean 'a'"),
        ("--at 1.5", "should be a step"),
        ("--at 1e6", "ended before step 1,000,000"),
        ("--by agent.gama", "did you mean 'agent.gamma'"),
        ("--reach CartPole=5", "did you mean 'CartPole-v1'"),
        ("--reach high", "should be a score"),
        ("--normalize none.csv", "none.csv: No such file"),
    ],
)
def test_bad_usage(arguments, cause):
    assert cause in rlrun("compare", *arguments.split(), status=2).stderr


@pytest.mark.parametrize("theirs", ["None", "Pole-v0"])
def test_monitor_files_can_be_put_on_the_runs_environment(theirs):
    make_monitor(Path("results/sb3_1/monitor.csv"), [1] * 12, env=theirs)
    groups = json.loads(rlrun("compare", "--monitor-env", "CartPole-v1", "--json").stdout)["groups"]
    assert [(group["env"], group["baseline"]) for group in groups] == [("CartPole-v1", "a")] * 3
    assert rlrun("plot", "--monitor-env", "CartPole-v1").stdout.count("against steps") == 1
    assert "did you mean 'CartPole-v1'" in rlrun("compare", "--monitor-env", "CartPole", status=2).stderr


def test_monitor_files_of_two_environments_are_not_put_on_one():
    for env in ("Pole-v0", "Car-v0"):
        make_monitor(Path(f"results/{env}/monitor.csv"), [1] * 12, env=env)
    assert "Car-v0 and Pole-v0" in rlrun("compare", "--monitor-env", "CartPole-v1", status=2).stderr
