"""Statistics over runs, after Agarwal et al. (2021). A stratum is one environment's scores.

They are written on NumPy and tested against `scipy.stats`, which takes too long to import.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

RESAMPLES = 10_000
SIGNIFICANCE = 0.05
FEWEST_RUNS = 3  # for a verdict
_BATCH = 2_000_000  # resampled values in memory at a time


def iqm(scores: np.ndarray) -> np.ndarray:
    """The interquartile mean over the last axis: the mean without the lowest and highest quarter."""
    count = scores.shape[-1]
    return np.sort(scores)[..., count // 4 : count - count // 4].mean(-1)


def pooled_iqm(*strata: np.ndarray) -> np.ndarray:
    """The interquartile mean of all scores, with the same weight on each stratum, whatever its size."""
    scores, sizes = np.concatenate(strata, -1), [stratum.shape[-1] for stratum in strata]
    if len(set(sizes)) == 1:
        return iqm(scores)
    order = np.argsort(scores)
    weights = np.repeat([1 / (size * len(sizes)) for size in sizes], sizes)[order]
    cut = sum(sizes) // 4 / sum(sizes)
    kept = np.diff(np.clip(np.cumsum(weights, -1), cut, 1 - cut), prepend=cut)
    return (np.take_along_axis(scores, order, -1) * kept).sum(-1) / (1 - 2 * cut)


def bootstrap(
    strata: Sequence[np.ndarray],
    statistic: Callable[..., np.ndarray] = pooled_iqm,
    resamples: int = RESAMPLES,
) -> tuple[np.ndarray, np.ndarray]:
    """A 95% percentile interval, from resampling the runs (the last axis) within each stratum.

    It is NaN if a stratum has one run, which says nothing of the spread.
    """
    if min(stratum.shape[-1] for stratum in strata) < 2:
        unknown = np.full(np.shape(statistic(*strata)), np.nan)
        return unknown, unknown
    # A fixed seed and order, so that the same scores give the same interval.
    random, strata = np.random.default_rng(0), [np.sort(stratum) for stratum in strata]
    batch = max(1, _BATCH // sum(stratum.size for stratum in strata))
    estimates = []
    for done in range(0, resamples, batch):
        size = min(batch, resamples - done)
        drawn = [s[..., random.integers(s.shape[-1], size=(size, s.shape[-1]))] for s in strata]
        estimates.append(statistic(*drawn))
    low, high = np.percentile(np.concatenate(estimates, -1), [2.5, 97.5], axis=-1)
    return low, high


def improvement(pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[float, float]:
    """The probability that a run beats a baseline's run, and the two-sided p-value of its being ½.

    Each pair is one environment's scores and the baseline's. A tie counts as half a win. The test is
    Mann and Whitney's, in its normal form with corrections for ties and continuity, averaged over pairs.
    """
    chances, variances, corrections, orders = [], [], [], 1
    for scores, baseline in pairs:
        n, m, ranked = len(scores), len(baseline), np.sort(baseline)
        wins = (np.searchsorted(ranked, scores, "left") + np.searchsorted(ranked, scores, "right")).sum() / 2
        ties = np.unique(np.concatenate([scores, baseline]), return_counts=True)[1]
        chances.append(wins / (n * m))
        variances.append((n + m + 1 - (ties**3 - ties).sum() / ((n + m) * (n + m - 1))) / (12 * n * m))
        corrections.append(0.5 / (n * m))
        orders *= math.comb(n + m, n)
    excess = abs(sum(chances) - len(pairs) / 2) - max(corrections)
    p_value = math.erfc(excess / math.sqrt(2 * sum(variances))) if excess > 0 else 1.0
    # With few runs the normal form can claim more than even a clean sweep shows.
    return float(np.mean(chances)), max(p_value, 2 / orders)


def verdict(pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> str:
    """`better`, `worse` or `unclear`; or `too few`, where no scores at all could have told."""
    orders = math.prod(math.comb(len(scores) + len(baseline), len(scores)) for scores, baseline in pairs)
    runs = min(sum(map(len, side)) for side in zip(*pairs, strict=True))
    if runs < FEWEST_RUNS or 2 / orders > SIGNIFICANCE:
        return "too few"
    chance, p_value = improvement(pairs)
    return "unclear" if p_value > SIGNIFICANCE else "better" if chance > 0.5 else "worse"
