"""Sweeps whose runs are a function of their settings, and end in any order."""

import json
import random

from rlrun.spec.document import load
from rlrun.sweep.checking import Bundle
from rlrun.sweep.driver import SweepOptions, drive
from rlrun.sweep.jobs import Event, Job, Outcome
from rlrun.sweep.opening import occupy
from rlrun.sweep.schedule import Schedule


def document(parameters, settings=(), **section):
    spec = {"env": "CartPole-v1", "agent": "ppo", "steps": 2000} | dict(settings)
    return load(spec | {"sweep": {"parameters": parameters, "confirm": 0} | section})


def bowl(spec):
    """Highest at x = 0.3, whatever the other settings are."""
    return -((spec["x"] - 0.3) ** 2) + spec["seed"] * 1e-6


class Killed(Exception):
    pass


class FakeExecutor:
    def __init__(self, slots=1, score=bowl, order=0, dies_after=None):
        self.slots, self._score, self._random, self._dies_after = slots, score, random.Random(order), dies_after
        self.running, self.ran, self.most = [], [], 0

    def submit(self, job):
        self.running.append(job)
        self.most = max(self.most, len(self.running))

    def poll(self, seconds):
        if len(self.ran) == self._dies_after:
            raise Killed
        job = self.running.pop(self._random.randrange(len(self.running)))
        self.ran.append(job)
        job.folder.mkdir(exist_ok=True)
        (job.folder / "run.json").write_text(json.dumps({"format": 1, "status": "finished"}))
        score = self._score(job.document.data)
        if isinstance(score, Outcome):
            return Event(job.name, score, True)
        status = "pruned" if score < (job.medians or {}).get(1000, score) else "finished"
        return Event(job.name, Outcome(status, score=score, value=score, evaluations=[[1000, score]]), True)


def fake_sweep(document, out, executor=None, bundle=None, resuming=False):
    with occupy(document, bundle or Bundle(), out, resuming, pool=None) as (sweep, journal):

        def job(turn):
            spec = sweep.run_spec(turn.trial.point, turn.trial.runs[turn.name], turn.trial.confirming)
            return Job(spec, out / turn.name, medians=turn.medians)

        drive(sweep, Schedule(sweep, journal), job, executor or FakeExecutor(), SweepOptions())
    return sweep
