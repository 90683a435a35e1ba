import tracemalloc

import numpy as np
import pytest
from analysis.fake_runs import make_group, make_run, write_csv

from rlrun.analysis.charts import curve_chart, profile_chart
from rlrun.analysis.comparison import compare
from rlrun.analysis.loading import find_runs


def results(path):
    return find_runs([path]).results


def test_a_line_is_the_iqm_and_its_band_is_over_runs(tmp_path):
    make_group(tmp_path / "four", [0, 100, 300, 9000])
    make_group(tmp_path / "two", [100, 300])
    make_group(tmp_path / "one", [100], {"env.id": "Other"})
    panels = curve_chart(results(tmp_path)).panels
    (four, two), (one,) = panels["CartPole-v1"], panels["Other"]
    assert (four.x.tolist(), four.y.tolist()) == ([250, 500, 750, 1000], [50, 100, 150, 200])
    assert (two.low[-1], two.high[-1]) == (100, 300)
    assert np.isnan(one.low).all()


def test_against_seconds(tmp_path):
    make_run(tmp_path / "run")
    assert curve_chart(results(tmp_path), by_seconds=True).lines()[0].x.tolist() == [2.5, 5, 7.5, 10]


def test_a_line_does_not_jump_where_a_run_ends(tmp_path):
    make_run(tmp_path / "whole", 100)
    make_run(tmp_path / "stopped", 300, seed=1, steps=500, reason="stop.reward")
    make_run(tmp_path / "crashed", -900, seed=2, steps=500, status="failed")
    chart = curve_chart(results(tmp_path))
    assert chart.lines()[0].y.tolist() == [(25 + 75) / 2, (50 + 150) / 2, (75 + 150) / 2, (100 + 150) / 2]
    assert "crashed (failed at 500)" in "".join(chart.notes.lines())


def test_a_profile_gives_each_environment_the_same_weight(tmp_path):
    make_group(tmp_path / "A/ppo", [1, 3], {"env.id": "A"})
    make_group(tmp_path / "B/ppo", [20, 20, 20, 40], {"env.id": "B"})
    (ranges := tmp_path / "ranges.csv").write_text("env,low,high\nA,0,10\nB,0,100")
    (line,) = profile_chart(compare(results(tmp_path), normalize=ranges)).lines()
    assert line.x[1:-1] == pytest.approx([0.1, 0.2, 0.3, 0.4])
    assert line.y == pytest.approx([1, 3 / 4, 3 / 8, 1 / 8, 0, 0])


def test_only_one_runs_episodes_are_in_memory_at_a_time(tmp_path):
    write_csv(episodes := tmp_path / "rows", "step,reward,seconds", [(n, 1.5, n) for n in range(300_000)])
    peaks = []
    for count in (3, 12):
        for file in make_group(tmp_path / str(count), range(count)).glob("*/episodes.csv"):
            file.write_bytes(episodes.read_bytes())
        tracemalloc.start()
        curve_chart(results(tmp_path / str(count)), on="training")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]
