import numpy as np
import pytest
from analysis.fake_runs import make_run

from rlrun.analysis.curves import Curve, evaluation_curve, metric_curve, training_curve
from rlrun.analysis.result import read_run

DUE = np.array([10.0, 20, 40])
CURVE = Curve(DUE, DUE + 2, DUE / 10, np.array([2.0, 6, 4]))


@pytest.mark.parametrize(("end", "area"), [(None, 160 / 40), (50, 200 / 50), (30, 115 / 30), (5, 2)])
def test_area_is_the_mean_height(end, area):
    assert CURVE.area(end) == pytest.approx(area)


def test_time_to_a_score_is_that_of_the_first_point_to_reach_it():
    assert CURVE.time_to(4) == CURVE.time_to(6) == (22, 2)
    assert CURVE.time_to(7) == (np.inf, np.inf)


def test_the_final_evaluation_is_not_mixed_with_the_periodic_one_at_its_step(tmp_path):
    run = make_run(tmp_path / "run", 100, every=500)
    (run / "run.json").write_text((run / "run.json").read_text().replace('"score": 100.0', '"score": 70'))
    curve = evaluation_curve(read_run(run))
    assert (curve.due.tolist(), curve.values.tolist()) == ([500, 1000, 1000], [50, 100, 70])


@pytest.mark.parametrize("reason", ["pruned", "stop.reward"])
def test_the_curve_of_a_run_that_ended_early_ends_there(tmp_path, reason):
    curve = evaluation_curve(read_run(make_run(tmp_path / "run", steps=600, reason=reason)))
    assert curve.due.tolist() == [250, 500, 600]


def test_training_scores_are_means_of_the_last_episodes(tmp_path):
    curve = training_curve(read_run(make_run(tmp_path / "run", 100)), window=3)
    assert curve.values == pytest.approx([10, 15, *range(20, 100, 10)])


def test_a_metric_starts_at_its_first_value(tmp_path):
    curve = metric_curve(read_run(make_run(tmp_path / "run")), "entropy/move")
    assert (curve.due[0], curve.values[0], len(curve)) == (300, 0.3, 8)
