import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from rlrun.analysis.statistics import bootstrap, improvement, iqm, pooled_iqm, verdict

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
samples = st.lists(st.integers(-20, 20), min_size=1, max_size=15).map(lambda values: np.array(values, float))


@quick
@given(samples)
def test_iqm_is_scipys_trimmed_mean(scores):
    assert iqm(scores) == pytest.approx(stats.trim_mean(scores, 0.25))


def test_an_environment_with_more_runs_weighs_no_more():
    few, many = np.array([1.0, 9, 4, 30]), np.array([2.0, 3, 5, 7, 11, 13, 17, 19])
    assert pooled_iqm(few, many) == pytest.approx(stats.trim_mean([*few, *few, *many], 0.25))


@pytest.mark.parametrize("means", [[0], [0, 3, 1]])
def test_the_interval_is_scipys_percentile_bootstrap(means):
    strata = [np.random.default_rng(mean).normal(mean, size=12) for mean in means]
    expected = stats.bootstrap(
        strata,
        lambda *strata, axis: stats.trim_mean(np.concatenate(strata, axis), 0.25, axis=axis),
        n_resamples=50_000,
        method="percentile",
        rng=1,
    ).confidence_interval
    assert bootstrap(strata) == pytest.approx(expected, abs=0.02 * (expected.high - expected.low))


def test_resampling_keeps_each_environments_share():
    assert bootstrap([np.zeros(4), np.ones(4)]) == (0.5, 0.5)


def test_the_interval_does_not_depend_on_the_order_of_runs():
    scores = np.random.default_rng(0).normal(size=30)
    assert bootstrap([scores]) == bootstrap([scores[::-1]])


def test_one_run_has_no_interval():
    assert np.isnan(bootstrap([np.array([1.0]), np.arange(5.0)])).all()


@quick
@given(samples, samples)
def test_improvement_is_the_share_of_pairs_won(scores, baseline):
    chance, p_value = improvement([(scores, baseline)])
    assert chance == pytest.approx(np.mean(np.sign(scores[:, None] - baseline) + 1) / 2)
    assert improvement([(baseline, scores)]) == pytest.approx((1 - chance, p_value))


def test_the_p_value_is_scipys():
    scores, baseline = np.array([3.0, 5, 5, 8, 9, 9, 12]), np.array([1.0, 2, 3, 5, 6, 9])
    expected = stats.mannwhitneyu(scores, baseline, method="asymptotic").pvalue
    assert improvement([(scores, baseline)])[1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("scores", "baseline", "expected"),
    [
        ([9, 9, 9], [1, 1, 1], "too few"),  # a clean sweep has p = 2/20
        ([99], range(60), "too few"),
        ([5, 6, 7, 8], [1, 2, 3, 4], "better"),  # p = 2/70
        ([1, 2, 3, 4], [5, 6, 7, 8], "worse"),
        ([3.5, 6, 7, 8], [1, 2, 3, 4], "unclear"),  # p = 4/70
        ([500] * 5, [500] * 5, "unclear"),
    ],
)
def test_verdicts(scores, baseline, expected):
    assert verdict([(np.array(scores), np.array(baseline))]) == expected


def test_environments_add_up_to_a_verdict():
    assert verdict([(np.array([4, 5, 6]), np.array([1, 2, 3]))] * 2) == "better"  # p = 2/400
