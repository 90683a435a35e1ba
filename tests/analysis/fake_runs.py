"""Run folders with known contents, and the command line to read them with."""

import json
from datetime import UTC, datetime

import numpy as np
from click.testing import CliRunner

from rlrun.cli import main
from rlrun.spec.document import assign
from rlrun.spec.text import dump_yaml


def write_csv(path, header, rows):
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in [header.split(","), *rows]))


def make_run(path, score=100.0, *, seed=0, budget=1000, every=250, steps=None, settings=(), **record):
    """A run at 100 steps a second, whose rewards rise in a straight line from 0 to `score` at the budget."""
    path.mkdir(parents=True)
    steps = budget if steps is None else steps
    spec = {"name": "test", "seed": seed, "steps": budget, "eval": {"every": every}}
    spec |= {"env": {"id": "CartPole-v1"}, "agent": {"type": "ppo", "gamma": 0.99, "network": [64, 64]}}
    for key, value in dict(settings).items():
        assign(spec, key, value)
    (path / "spec.yaml").write_text(dump_yaml(spec))

    def reward(step):
        return score * step / budget

    finished = record.setdefault("status", "finished") == "finished"
    defaults = {"format": 1, "steps": steps, "seconds": steps / 100, "error": None}
    defaults |= {"score": reward(steps) if finished else None, "heartbeat": datetime.now(UTC).isoformat()}
    (path / "run.json").write_text(json.dumps(defaults | record))

    points = [(step, step, "periodic") for step in (range(every, steps + 1, every) if every else ())]
    points += [(steps, budget, "final")] * finished
    write_csv(
        path / "evals.csv",
        "step,due,kind,episode,length,reward,ended,seconds",
        [
            (step, due, kind, episode, 9, reward(step) + offset, "terminated", step / 100)
            for step, due, kind in points
            for episode, offset in enumerate((-1, 1))
        ],
    )
    ends = range(budget // 10, steps + 1, budget // 10)
    write_csv(
        path / "episodes.csv",
        "step,env,episode,length,reward,ended,seconds",
        [(step, 0, i, budget // 10, reward(step), "truncated", step / 100) for i, step in enumerate(ends)],
    )
    write_csv(
        path / "metrics.csv",
        "step,updates,seconds,entropy/move",
        [(step, i, step / 100, step / budget if i >= 2 else "") for i, step in enumerate(ends)],
    )
    return path


def make_group(path, scores, settings=(), **options):
    """Seeds of one experiment, labelled with the folder's name."""
    for seed, score in enumerate(scores):
        own = {"label": path.name} | dict(settings)
        make_run(path / f"seed-{seed}", float(score), seed=seed, settings=own, **options)
    return path


def make_monitor(file, rewards, length=100, start=1.7e9, env="CartPole-v1", gap=1.0):
    """As Stable-Baselines3 writes it, with Windows line endings after the first line."""
    file.parent.mkdir(parents=True, exist_ok=True)
    times = gap * np.arange(1, len(rewards) + 1)
    rows = "".join(f"{reward},{length},{time}\r\n" for reward, time in zip(rewards, times, strict=True))
    file.write_bytes(f"#{json.dumps({'t_start': start, 'env_id': env})}\nr,l,t\r\n{rows}".encode())


def rlrun(*arguments, status=0):
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result
