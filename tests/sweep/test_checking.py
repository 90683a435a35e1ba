import pytest
from sweep.fake_sweeps import document
from sweep.real_sweeps import write_project

from rlrun import machine
from rlrun.errors import InputError
from rlrun.spec.document import load
from rlrun.stopping import Stop
from rlrun.sweep.checking import Bundle, CheckRevision, CheckSweep
from rlrun.sweep.jobs import Job


def check(document, jobs=None):
    return CheckSweep(document, jobs)(Stop(), print)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"agent.learning_rte": [0.1]}, "did you mean 'learning_rate'"),
        ({"agent.gamma": {"uniform": [0.9, 1.1]}}, "agent.gamma=1.1"),
        ({"agent.gamma": [0.5, 1.5, 0.9]}, "agent.gamma=1.5"),
        ({"agent.epochs": {"uniform": [1, 9]}}, "agent.epochs: should be a valid integer"),
        ({"agent.type": ["ppo", "dqn"], "agent.clip_range": [0.1, 0.2]}, "agent.type=dqn"),
        ({"env": ["CartPole-v1", "CartPol-v1"]}, "CartPol-v1"),
    ],
)
def test_a_value_that_no_trial_can_take_is_refused(parameters, message):
    error = check(document(parameters, trials=5))
    assert isinstance(error, InputError)
    assert message in str(error)


def test_a_value_that_fails_only_beside_some_others_is_allowed():
    parameters = {"agent.horizon": [1024, 8], "env.count": [4, 1]}  # 1024 × 4 is past the budget
    assert isinstance(check(document(parameters)), Bundle)


def test_pruning_needs_evaluations():
    assert "eval.every" in str(check(document({"agent.gamma": [0.9]}, {"eval.every": 0}, prune=True)))


def test_memory_is_summed_over_the_jobs(monkeypatch):
    # Each step holds at least an observation of 16 bytes, and well under 200 bytes in all.
    monkeypatch.setattr(machine, "memory", lambda: 20_000_000)
    spec = document({"agent.gamma": [0.9]}, {"agent": "dqn", "agent.memory.capacity": 100_000, "threads": 1})
    assert isinstance(check(spec, jobs=1), Bundle)
    assert "16 jobs at once need" in str(check(spec, jobs=16))


def test_the_files_of_every_trial_are_gathered_and_an_edit_is_noticed(tmp_path):
    spec = write_project(tmp_path)
    (tmp_path / "more").mkdir()
    (tmp_path / "more" / "wrap.py").write_text("from gymnasium import Wrapper as Same\n")
    given = load(spec, {"sweep.parameters": {"env.wrappers": [[], [{"more/wrap.py:Same": {}}]]}})
    bundle = check(given)
    assert sorted(bundle.files) == ["code/guess.py", "code/rules.py", "code/wrap.py"]
    portable = bundle.portable(given.data)
    assert portable["env"]["id"] == "code/guess.py:Guess"
    assert portable["sweep"]["parameters"]["env.wrappers"][1] == [{"code/wrap.py:Same": {}}]
    assert bundle.is_current()
    (tmp_path / "rules.py").write_text("LENGTH = 6\n")
    assert not bundle.is_current()


def test_more_steps_at_a_learning_rate_of_zero_are_refused_before_any_run(tmp_path):
    first = load(write_project(tmp_path), {"agent.learning_rate": {"from": 0.01, "to": 0}})
    Job(first, tmp_path / "run")(Stop(), lambda _: None)
    job = Job(first.override({"steps": 256}), tmp_path / "run", is_revised=True, first_budget=128)
    assert "the learning rate is 0" in str(CheckRevision([job])(Stop(), print))
