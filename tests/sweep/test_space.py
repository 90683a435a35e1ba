import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sweep.fake_sweeps import document

from rlrun.errors import InputError
from rlrun.spec.sweep import Range
from rlrun.sweep.search import make_search
from rlrun.sweep.space import tidy
from rlrun.sweep.trials import Sweep


def suggested(parameters, settings=(), **section):
    sweep = Sweep(document(parameters, settings, **section))
    search = make_search(sweep.space, sweep.seed)
    for _ in range(sweep.space.trials):
        search.add(sweep.add(search.suggest()).point)
    return [sweep.space.values(trial.point) for trial in sweep.trials]


def test_a_grid_is_the_product_of_lists_and_ranges():
    found = suggested({"a": [[8], [8, 8]], "b": {"integer": [1, 2]}, "c": {"log_uniform": [1e-4, 1e-2], "points": 3}})
    assert found == [{"a": a, "b": b, "c": c} for a in ([8], [8, 8]) for b in (1, 2) for c in (1e-4, 1e-3, 1e-2)]


def test_random_search_follows_each_law():
    found = suggested({"a": {"uniform": [2, 5]}, "b": {"log_uniform": [1e-5, 1e-1]}}, method="random", trials=500)
    assert stats.kstest([each["a"] for each in found], stats.uniform(2, 3).cdf).pvalue > 1e-3
    assert stats.kstest([each["b"] for each in found], stats.loguniform(1e-5, 1e-1).cdf).pvalue > 1e-3


def test_the_seed_decides_the_points():
    first, again, other = (
        suggested({"a": {"uniform": [0, 1]}}, {"seed": seed}, method="random", trials=5) for seed in (0, 0, 1)
    )
    assert first == again
    assert not any(point in first for point in other)


@given(st.floats(1e-12, 1e12), st.floats(1.001, 1e5), st.floats(0, 1), st.sampled_from(["uniform", "log_uniform"]))
def test_a_tidy_value_stays_in_its_range_and_near_its_place(low, factor, share, kind):
    high = low * factor
    value, scale = low + share * (high - low), np.log if kind == "log_uniform" else float
    result = tidy(value, Range(**{kind: [low, high]}))
    assert low <= result <= high
    assert abs(scale(result) - scale(value)) <= 1e-4 * (scale(high) - scale(low))


def test_parameters_can_be_given_as_overrides():
    base = document({"agent.gamma": [0.5], "agent.epochs": [1]})
    overrides = {"sweep.parameters.agent.gamma": [0.9], "sweep.parameters.env.kwargs.g": {"integer": [1, 2]}}
    space = Sweep(base.override(overrides)).space
    assert [space.values(point) for point in space.grid()] == [
        {"agent.gamma": 0.9, "agent.epochs": 1, "env.kwargs.g": g} for g in (1, 2)
    ]


@pytest.mark.parametrize(
    ("parameters", "section", "message"),
    [
        ({"a": {"uniform": [2, 1]}}, {}, "parameters.a.uniform: .*low below high"),
        ({"a": {"uniform": [1, 2, 3]}}, {}, "low below high"),
        ({"a": {"log_uniform": [0, 1]}}, {}, "above 0"),
        ({"a": {"integer": [0.5, 3]}}, {}, "whole numbers"),
        ({"a": {"loguniform": [1, 2]}}, {}, "did you mean 'log_uniform'"),
        ({"a": {"uniform": [1, 2], "integer": [1, 2]}}, {}, "exactly one"),
        ({"a": []}, {}, "should be a list of values"),
        ({"a": 3}, {}, "should be a list of values"),
        ({"a": [1, 2, 1.0]}, {}, "listed twice"),
        ({"seed": [1, 2]}, {}, "sweep.seeds"),
        ({"a": {"uniform": [0, 1]}}, {}, "a grid needs a list"),
        ({"a": {"integer": [1, 101]}, "b": {"integer": [1, 100]}}, {}, "10,100 trials.*limit of 10,000"),
        ({"a": [1, 2, 3]}, {"method": "grid", "trials": 2}, "more than sweep.trials"),
        ({"a": [1]}, {"method": "tpe"}, "needs a number of trials"),
        ({"a": [1]}, {"objective": "steps_to_target"}, "sweep.target"),
        ({"a": [1]}, {"trails": 3}, "did you mean 'trials'"),
    ],
)
def test_an_impossible_search_is_refused(parameters, section, message):
    with pytest.raises(InputError, match=message):
        Sweep(document(parameters, **section))
