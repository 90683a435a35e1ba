import ctypes
import gc

import pytest
from sweep.real_sweeps import write_project

from rlrun.runs.folder import Run
from rlrun.spec.document import load
from rlrun.stopping import Stop
from rlrun.sweep.jobs import Job


@pytest.fixture
def run(tmp_path):
    spec = write_project(tmp_path)

    def run(settings=(), name="run", **options):
        return Job(load(spec, dict(settings)), tmp_path / name, **options)(Stop(), lambda _: None)

    return run


def test_a_run_is_pruned_at_its_first_low_evaluation_after_a_quarter_of_the_budget(run, tmp_path):
    # No episode earns more than 5.
    outcome = run({"steps": 256}, medians={32: 6, 64: -1, 96: 6, 128: 6})
    assert (outcome.status, outcome.steps) == ("pruned", 96)
    assert [due for due, _ in outcome.evaluations] == [32, 64, 96]
    assert run({"steps": 256}, medians={}) == outcome


def test_a_run_is_not_pruned_at_its_end(run):
    assert run(medians={128: 6}).status == "finished"


def test_the_objectives_come_from_the_evaluations(run):
    outcome = run(objective="area", medians={})
    first, second, third, fourth = (mean for _, mean in outcome.evaluations)
    assert outcome.value == pytest.approx(
        (first + (first + second) / 2 + (second + third) / 2 + (third + fourth) / 2) / 4
    )
    assert run(objective="steps_to_target", target=first).value == 32
    assert run(objective="steps_to_target", target=6).value is None


def test_a_run_that_starts_after_an_extension_has_the_settings_of_the_extended_ones(run, tmp_path):
    settings = {"agent.learning_rate": {"from": 0.01, "to": 0.001}}
    run(settings, "early")
    for name in ("early", "late"):
        assert run(settings | {"steps": 256}, name, is_revised=True, first_budget=128).steps == 256
    assert Run(tmp_path / "late").spec == Run(tmp_path / "early").spec
    assert Run(tmp_path / "late").spec["agent"]["learning_rate"]["over"] == 128


def allocated_bytes():
    """What glibc has handed out. Resident memory would hide a leak for as long as freed pages last."""

    class Counts(ctypes.Structure):
        _fields_ = [("counts", ctypes.c_size_t * 10)]

    read = ctypes.CDLL(None).mallinfo2
    read.restype = Counts
    gc.collect()
    counts = read().counts
    return counts[4] + counts[7]  # mapped on its own, and in use on the heap


@pytest.mark.parametrize("env", ["guess.py:Guess", "CartPole-v1"])
def test_a_workers_memory_stays_flat(run, env):
    def after(numbers):
        for number in numbers:
            settings = {"env": env, "seed": number, "agent.learning_rate": 1e-4 * (1 + number), "eval.every": 0}
            assert run(settings, f"run-{number}").status == "finished"
        return allocated_bytes()

    warm = after(range(3))
    assert after(range(3, 23)) - warm < 20 * 50_000  # 10 MB in 200 trials
