from typing import Annotated

import numpy as np
import pytest

from rlrun import schedules
from rlrun.errors import SettingError
from rlrun.spec.settings import NUMERIC, STRUCTURAL, Schedule, Scheduled, Settings, validate


def schedule(start, to, over, shape="linear"):
    return validate(Schedule, {"from": start, "to": to, "over": over, "shape": shape})


class Inner(Settings):
    weight: float = 0.25


class Outer(Settings):
    rate: Scheduled = schedule(1.0, 0.0, 10)
    period: Annotated[int, NUMERIC] = 7
    width: int = 3
    share: Annotated[float, STRUCTURAL] = 0.5
    limit: float | None = None
    inner: Inner = Inner()
    several: list[Inner] = [Inner(weight=2.0)]


@pytest.mark.parametrize("over", [12, 12 * 2**40])
@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ("linear", [65, 45, 35, 5, 5]),
        ("cosine", [65, 50, 35, 5, 5]),
        ("exponential", [65, 65 / 13 ** (1 / 3), 325**0.5, 5, 5]),
    ],
)
def test_shapes_run_from_start_to_end_and_stay_there(shape, expected, over):
    steps = np.array([0, over // 3, over // 2, over, 3 * over])
    assert schedules.value_at(schedule(65.0, 5.0, over, shape), steps) == pytest.approx(expected)


def test_a_table_is_right_at_the_end_of_a_budget_past_two_to_the_31():
    steps = np.array([2**33 - 2, 2**33 - 1, 2**33])
    table = schedules.table({"rate": schedule(1.0, 0.0, 2**33), "gamma": 0.5}, steps)
    assert table[:, 1:].tolist() == [[2**-32, 0.5], [2**-33, 0.5], [0, 0.5]]
    assert table[:, 0] == pytest.approx(steps)


def test_an_exponential_schedule_cannot_reach_zero():
    with pytest.raises(SettingError, match="cannot start or end at 0"):
        schedule(1.0, 0.0, 10, "exponential")


def test_floats_schedules_and_marked_settings_are_the_numeric_ones():
    expected = {"rate": schedule(1.0, 0.0, 10), "period": 7, "inner.weight": 0.25, "several.0.weight": 2.0}
    assert schedules.numbers(Outer()) == expected


def test_settings_that_differ_only_in_numbers_have_one_structure():
    def structure(**given):
        return repr(schedules.replace_numbers(Outer(**given), schedules.Unset))

    assert structure() == structure(rate=0.1, period=9, inner=Inner(weight=1.0))
    assert len({structure(), structure(width=4), structure(share=0.1), structure(limit=1.0)}) == 4


@pytest.mark.parametrize("use", [bool, float, np.asarray, lambda x: 1 - x, lambda x: x == 0, lambda x: x > 0])
def test_a_numeric_setting_cannot_be_built_into_an_agent(use):
    with pytest.raises(TypeError, match="'rate' is a numeric setting"):
        use(schedules.replace_numbers(Outer(), schedules.Unset).rate)


@pytest.mark.parametrize(
    ("steps", "period"), [(0.3, 1), (1, 1), (4.9, 2), (999, 500), (1000, 1000), (3e12, 2 * 10**12)]
)
def test_round_periods(steps, period):
    assert schedules.round_period(steps) == period
