import pytest
from analysis.fake_runs import make_group, make_monitor, make_run
from scipy import stats

from rlrun.analysis.comparison import compare
from rlrun.analysis.loading import find_runs
from rlrun.analysis.normalization import read_ranges
from rlrun.errors import InputError


def compared(path, **how):
    comparison = compare(find_runs([path]).results, **how)
    return comparison.groups, comparison.overall, "\n".join(comparison.remarks())


def test_a_groups_figures(tmp_path):
    scores, baseline = [100, 200, 400, 900, 4000], [50, 60, 70, 150]
    make_group(tmp_path / "a", baseline)
    make_group(tmp_path / "b", scores)
    (a, b), _, _ = compared(tmp_path, targets={None: 200})
    assert (b.runs, b.iqm, b.mean, b.median) == (5, stats.trim_mean(scores, 0.25), 1120, 400)
    assert b.area == pytest.approx(500 * (1 / 2 + 1 / 32))  # a triangle, level over its first quarter
    assert (b.baseline, b.improvement) == ("a", stats.mannwhitneyu(scores, baseline).statistic / 20)
    assert (b.reached, b.steps_to, b.seconds_to) == (4, 500, 5)  # of never, 1000, 500, 250 and 250
    assert (a.reached, a.steps_to) == (0, None)


def test_one_seed_has_no_interval_although_its_episodes_vary(tmp_path):
    make_run(tmp_path / "run")
    (row,), _, notes = compared(tmp_path)
    assert (row.iqm, row.low, row.high) == (100, None, None)
    assert "One seed" in notes


def test_other_budgets_are_named_and_compared_at_a_step_that_all_have(tmp_path):
    make_group(tmp_path / "a", [100], budget=1000, every=100)
    make_group(tmp_path / "b", [400], budget=4000, every=400)
    (a, b), _, notes = compared(tmp_path)
    assert (a.step, a.iqm, b.step, b.iqm) == (800, 80, 800, 80)
    assert f"{tmp_path}/b/seed-0 (4,000)" in notes
    assert [(row.step, row.iqm) for row in compared(tmp_path, at="end")[0]] == [(1000, 100), (4000, 400)]


@pytest.mark.parametrize("end", [{"status": "failed"}, {"status": "running"}, {"reason": "pruned"}])
def test_a_run_that_ended_early_is_counted_and_named(tmp_path, end):
    make_run(tmp_path / "whole", 100)
    make_run(tmp_path / "short", 300, seed=1, steps=600, **end)
    (row,), _, notes = compared(tmp_path)
    assert (row.runs, row.left_out, row.iqm) == (1, 1, 100)
    assert f"{tmp_path}/short ({next(iter(end.values()))} at 600)" in notes
    (row,), _, _ = compared(tmp_path, at=600)
    assert (row.runs, row.step, row.iqm) == (2, 500, (50 + 150) / 2)


def test_live_runs_are_compared_as_far_as_all_have_got(tmp_path):
    make_run(tmp_path / "a", steps=600, status="running")
    make_run(tmp_path / "b", steps=900, status="running", seed=1)
    (row,), _, _ = compared(tmp_path)
    assert (row.runs, row.step, row.iqm) == (2, 500, 50)


def test_a_run_that_stopped_at_its_target_keeps_its_score(tmp_path):
    make_group(tmp_path / "a", [100])
    make_group(tmp_path / "b", [400], steps=500, reason="stop.reward")
    for at in (None, 750):
        assert [(row.step, row.iqm) for row in compared(tmp_path, at=at)[0]][1] == (at or 1000, 200)


def test_a_run_with_a_damaged_table_is_counted_and_named(tmp_path):
    (make_group(tmp_path / "a", [1, 2]) / "seed-1/evals.csv").write_text("step;due\n")
    (row,), _, notes = compared(tmp_path)
    assert (row.runs, row.left_out) == (1, 1)
    assert "seed-1/evals.csv has no column" in notes


@pytest.fixture
def two_envs(tmp_path):
    for env, label, scores in [
        ("Small", "a", [1, 2]),
        ("Small", "b", [3, 8]),
        ("Large", "a", [3000, 5000]),
        ("Large", "b", [2000, 4000]),
        ("Large", "only", [1]),
    ]:
        make_group(tmp_path / env / label, scores, {"env.id": env, "agent.gamma": len(env + label) / 10})
    return tmp_path


def test_without_ranges_only_the_probability_of_improvement_is_aggregated(two_envs):
    _, (_, b), notes = compared(two_envs)
    assert (b.name, b.iqm, b.mean, b.median, b.improvement) == ("b", None, None, None, (1 + 0.25) / 2)
    assert "joins groups): only" in notes


def test_normalised_scores(two_envs):
    (ranges := two_envs / "ranges.csv").write_text("env,low,high\nSmall,0,10\nLarge,1000,11000\n")
    _, (_, b), _ = compared(two_envs, normalize=ranges)
    assert (b.iqm, b.mean) == pytest.approx((0.3, 0.375))  # of 0.3, 0.8, 0.1 and 0.3
    assert (b.low, b.high) == pytest.approx((0.2, 0.55))  # the extremes, each of which has over 2.5%


def test_ranges_as_a_spreadsheet_saves_them(tmp_path):
    (path := tmp_path / "ranges.csv").write_bytes(b"\xef\xbb\xbfHigh, Env ,low,\r\n,,,\r\n1E+03, A ,-5.5,\r\n")
    assert read_ranges(path, ["A"]) == {"A": (-5.5, 1000)}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("env;low;high\nMaze-v1;0;1", "should be env,low,high"),
        ("env,low,high\nMaze-v0,0,1", "no row for Maze-v1; did you mean 'Maze-v0'"),
        ("env,low,high\nMaze-v1,0,1,5", "line 2 has 4 cells"),
        ("env,low,high\nMaze-v1,nan,1", "line 2: 'nan'"),
        ("env,low,high\nMaze-v1,1,1", "below high"),
        ("env,low,high\nMaze-v1,0,1\nMaze-v1,0,2", "line 3: Maze-v1 is repeated"),
    ],
)
def test_bad_ranges(tmp_path, text, cause):
    (path := tmp_path / "ranges.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_ranges(path, ["Maze-v1"])


def test_with_monitor_files_all_are_compared_on_training_episodes(tmp_path):
    make_run(tmp_path / "ours", 100)
    for seed in (1, 2):
        make_monitor(tmp_path / f"ppo_{seed}/monitor.csv", [seed * n for n in range(1, 13)], start=seed)
    (ours, theirs), _, notes = compared(tmp_path, window=2)
    assert (ours.iqm, theirs.name, theirs.step, theirs.iqm) == (95, "ppo (SB3)", 1000, (9.5 + 19) / 2)
    assert "last 2 training episodes" in notes
