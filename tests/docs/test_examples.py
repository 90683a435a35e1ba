"""The examples of the pages on specs, environments, custom agents and migrating."""

import json
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import rlrun
from rlrun.cli import main
from rlrun.runs.folder import Run
from rlrun.spec.other_names import OURS

DOCS = Path(__file__).parents[2] / "docs"


def read(page):
    return (DOCS / page).read_text(encoding="utf-8")


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """Writes out each block of a page that starts with a file's name, and gives the page's commands."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def commands(page):
        for name, content in re.findall(r"```\w+\n# (\w+\.\w+)\n(.*?)```", read(page), re.DOTALL):
            (tmp_path / name).write_text(content, encoding="utf-8")
        return "".join(re.findall(r"```sh\n(.*?)```", read(page), re.DOTALL)).splitlines()

    return commands


def run(line):
    done = CliRunner().invoke(main, shlex.split(line)[1:], catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done.stdout


def test_the_spec_page(commands):
    first, second = (json.loads(run(f"{line} --json"))["spec"] for line in commands("spec.md"))
    assert (first["seed"], first["agent"]["network"], first["eval"]["every"]) == (3, [128, 128], 20_000)
    assert (second["steps"], second["env"]["count"]) == (200_000, 4)


def test_the_corridor_is_learnt(commands):
    for line in commands("environments.md"):
        run(line)
    assert Run(Path("corridor")).score >= -5  # the far end is four or five steps away
    assert rlrun.load_runs("corridor").evals.query("kind == 'final'")["info.is_success"].all()


def test_the_wrapped_pole_has_four_frames_of_two_positions_and_the_time(commands):
    commands("environments.md")
    assert "(4, 3)" in json.loads(run("rlrun check wrapped.yaml agent=random --json"))["observations"]["observation"]


def test_the_simulator_finishes_its_run(commands):
    commands("environments.md")
    runpy.run_path("simulate.py")
    assert Run(Path("simulated")).status == "finished"


@pytest.mark.parametrize("backend", ["compiled", "gymnasium"])
def test_both_custom_agents_run_on_either_collector(commands, backend):
    options = f"env.backend={backend} eval.every=0"
    run(f"{commands('custom-agents.md')[0]} {options}")
    run(f"rlrun train env=CartPole-v1 agent=tabular.py:QTable steps=640 {options} --out table")
    assert [Run(Path(name)).record["collector"] for name in ("penalty", "table")] == [backend] * 2
    assert Run(Path("penalty")).score > 44  # twice what random actions get
    assert rlrun.load_runs("table").metrics["updates"].max() == 640 / (8 * 8)


def test_the_table_finds_the_shortest_path_along_the_cliff(commands):
    run(commands("custom-agents.md")[1])
    assert Run(Path("cliff")).score == -13


def test_a_custom_agents_settings_are_validated(commands):
    commands("custom-agents.md")
    with pytest.raises(rlrun.InputError, match=r"agent\.penalti: .*did you mean 'penalty'"):
        rlrun.train({"env": "CartPole-v1", "agent": "penalty.py:PenaltyPPO", "agent.penalti": 1, "steps": 1e4})


def test_the_migration_tables_name_real_settings():
    known = set(re.findall(r"^\| `([\w.]+)` \|", read("spec.md"), re.MULTILINE)) | {"type"}
    cells = [line.split("|")[2] for line in read("migrating.md").splitlines() if line.startswith("| `")]
    named = {key.removeprefix("agent.optimizer.") for key in re.findall(r"`([a-z_.]+)`", " ".join(cells))}
    assert named and not named - known
    assert not {key.removeprefix("agent.optimizer.") for key in OURS.values()} - known
