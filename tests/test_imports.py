"""TensorFlow takes seconds to import, and only what builds an agent may need it."""

import json
import subprocess
import sys

from run_folders import PPO

SCRIPT = """
import json, sys
import rlrun
from rlrun.cli import COMMANDS, main

for words in json.loads(sys.argv[1]) + [[name, "--help"] for name in COMMANDS]:
    assert not main(words, standalone_mode=False), words
    assert "tensorflow" not in sys.modules, words
rlrun.load_policy("run").act([0, 0])
rlrun.load_runs("run").episodes
assert "tensorflow" not in sys.modules
"""


def test_reading_and_scoring_runs_never_imports_tensorflow(train, tmp_path):
    train(PPO, tmp_path / "run")
    readers = [[name, "run"] for name in ("runs", "show", "compare", "plot", "eval")]
    commands = [["--help"], ["init"], ["init", "cartpole-ppo"], *readers, ["plot", "run", "--out", "curves.png"]]
    done = subprocess.run([sys.executable, "-c", SCRIPT, json.dumps(commands)], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
