"""What every command has in common with other tools."""

import json
import os
import re
import shlex
from importlib.metadata import version

import pytest
from click.testing import CliRunner

from rlrun.cli import COMMANDS, main


def invoke(*words, **options):
    return CliRunner().invoke(main, words, prog_name="rlrun", **options)


def test_the_version_is_the_packages():
    assert invoke("--version").stdout.split()[-1] == version("rlrun")


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_examples_whose_options_exist(name):
    examples = re.findall(rf"^ +rlrun {name}\b(.*)", invoke(name, "--help").stdout, re.MULTILINE)
    options = {option for param in main.get_command(None, name).params for option in param.opts}
    assert examples
    assert {word for line in examples for word in shlex.split(line) if word.startswith("--")} <= options


@pytest.mark.parametrize("words", [["train", "--seeds", "x"], ["eval"], ["runs", "--nothing"], ["trian"]])
def test_bad_usage_is_one_json_document_too(words):
    done = invoke(*words, "--json")
    assert done.exit_code == 2
    assert json.loads(done.stdout)["error"] in done.stderr


@pytest.mark.parametrize(
    ("option", "key"),
    [("--seed", "seed"), ("--env.count", "env.count"), ("--batch-size", "agent.batch_size"), ("--algo", "agent.type")],
)
def test_a_setting_given_as_an_option_is_shown_its_form(option, key):
    done = invoke("train", option, "3")
    assert done.exit_code == 2
    assert done.stderr.endswith(f" {key}=VALUE.\n")


def test_a_command_without_settings_suggests_none():
    assert "=VALUE" not in invoke("runs", "--seed", "3").stderr


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("rlrun res", "plain,resume"),
        ("rlrun train --max", "plain,--max-time"),
        ("rlrun train cartpole-pp", "plain,cartpole-ppo"),
        ("rlrun init cartpole-pp", "plain,cartpole-ppo"),
        ("rlrun train cart", "file,cart"),
        ("rlrun sweep specs/", "file,specs/"),
    ],
)
def test_completion(line, offered, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cart.yaml").touch()
    asked = {"_RLRUN_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    assert invoke(env=asked).stdout.split() == [offered]


def test_no_color_leaves_no_colour_on_a_terminal(train, command):
    run = train({"env": "CartPole-v1", "agent": "random", "steps": 2048})
    terminal = {key: value for key, value in os.environ.items() if key != "NO_COLOR"}
    terminal |= {"FORCE_COLOR": "1", "TERM": "xterm-256color"}
    colour = re.compile(r"\x1b\[(\d+;)*[349]\d[;m]")
    assert colour.search(command("show", run.path, env=terminal).stdout)
    plain = command("show", run.path, env=terminal | {"NO_COLOR": "1"}).stdout
    assert "finished" in plain and not colour.search(plain)
