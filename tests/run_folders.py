"""Small runs, and what the tests read from their folders. Few structures, since each costs a compilation."""

import csv
import json
import re
import time
from pathlib import Path

import numpy as np
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from rlrun import seeds
from rlrun.runs.folder import Run
from rlrun.spec.document import load
from rlrun.training.api import launch
from rlrun.training.checkpoints import Checkpoints
from rlrun.training.options import Options

ENVS = Path(__file__).with_name("faulty_envs.py")
CYCLE = 32

WALK = {
    "env.id": f"{ENVS}:Walk",
    "env.count": 4,
    "steps": 12 * CYCLE,
    "eval.every": 4 * CYCLE,
    "eval.episodes": 2,
    "log.every": 80,
    "checkpoint.every": 3 * CYCLE,
    "agent.horizon": 8,
    "agent.batch_size": 16,
    "agent.network": [8],
}
PPO = WALK | {"agent.type": "ppo", "agent.epochs": 2, "agent.learning_rate": 0.01}
DQN = WALK | {
    "agent.type": "dqn",
    "agent.updates": 2,
    "agent.warm_up": 2 * CYCLE,
    "agent.memory": {"capacity": 200, "prioritized": True},
    "env.max_episode_steps": 12,
}
COMPILED = PPO | {"env.id": "CartPole-v1"}
RECURRENT = PPO | {"env.id": f"{ENVS}:Mixed", "agent.network": [8, {"GRU": {"units": 4}}], "agent.window": 4}


def on(name, spec=PPO):
    return spec | {"env.id": f"{ENVS}:{name}"}


def fault(what, at, env=None, **details):
    """The value of FAULT for the `at`th step of one training environment, or of each."""
    culprit = {} if env is None else {"seed": seeds.derive(0, seeds.Stream.ENVIRONMENTS, env, 0)}
    return json.dumps({"what": what, "at": at, **culprit, **details})


def write_spec(path, spec):
    path.write_text(json.dumps(spec))
    return path


def interrupt(spec, out, step, abruptly=False):
    """Trains until a row at or after `step`. Then stops with a checkpoint or, as a kill does, without."""

    def on_record(row):
        if row["step"] >= step:
            if abruptly:
                raise KeyboardInterrupt
            options.stop.request("test")

    options = Options(on_record=on_record)
    # A call can hold many cycles, and it ends at an evaluation.
    assert step <= spec["steps"] - spec["eval.every"]
    try:
        launch(load(spec), out, options)
    except KeyboardInterrupt:
        assert abruptly
    assert Run(out).status == "interrupted"
    return out


def rows(run, table):
    """Without the seconds."""
    with (Path(run) / f"{table}.csv").open(newline="") as file:
        return [{key: cell for key, cell in row.items() if key != "seconds"} for row in csv.DictReader(file)]


def events(run):
    (file,) = (Path(run) / "tensorboard").iterdir()
    loaded = LegacyEventFileLoader(str(file)).Load()
    return [(event.step, value.tag, value.simple_value) for event in loaded for value in event.summary.value]


def state(run):
    return Checkpoints(Run(Path(run))).load(print)


def assert_same(run, expected):
    for table in ("episodes", "evals", "metrics"):
        assert rows(run, table) == rows(expected, table) != []
    assert events(run) == events(expected) != []
    np.testing.assert_equal(state(run)["agent"], state(expected)["agent"])
    assert Run(Path(run)).score == Run(Path(expected)).score


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock"}


def wait_for(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)


def documented(page, language):
    """The blocks of code in a page of the manual."""
    text = (Path(__file__).parents[1] / "docs" / page).read_text()
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)
