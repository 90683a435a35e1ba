import numpy as np
import pytest
import tensorflow as tf
from scipy import stats

from rlrun.optimizers.modifiers import ClipUpdate, Doublecheck, LineSearch, Repeat, Subsample
from rlrun.optimizers.problem import Problem
from rlrun.segment import Window

ONE = tf.constant([1.0])


def parabola(vector, batch):
    return tf.reduce_sum(vector**2), {"at": vector}


def squared_distance(old, batch):
    return lambda new: tf.reduce_sum((new - old) ** 2)


def modified(modifier, change, **problem):
    """What becomes of a fixed change, from 1 on the parabola x²."""
    result, extras = modifier(
        lambda problem, vector, seed: (tf.constant(change), problem.at(vector)[1]),
        Problem(parabola, (), **problem),
        tf.ones([len(change)]),
        0,
    )
    assert (extras["at"].numpy() == 1).all()
    return result.numpy().tolist()


def parts(fraction, size, seeds):
    """The batches that the inner step gets. Each number in sequence i is i · 10 plus its time."""
    steps = tf.range(size)[:, None] * 10 + tf.range(4)
    problem = Problem(lambda _, batch: (0.0, {"rows": batch[1]}), (Window({"seen": steps}, steps[:, :1], steps), steps))
    subsample = tf.function(
        lambda seed: Subsample(fraction=fraction)(lambda inner, *_: (inner.batch, {}), problem, ONE, seed),
        autograph=False,
    )
    for seed in range(seeds):
        part, extras = subsample(tf.constant(seed))
        assert len(extras["rows"]) == size  # priorities need an error for every sample
        yield part


@pytest.mark.parametrize(("fraction", "size", "expected"), [(0.5, 8, 4), (0.28, 25, 7), (0.01, 8, 1), (1.0, 7, 7)])
def test_subsample_takes_whole_windows_without_replacement(fraction, size, expected):
    for window, steps in parts(fraction, size, 5):
        assert len(set(steps[:, 0].numpy())) == len(steps) == expected
        assert (steps.numpy() == window.carry.numpy() + np.arange(4)).all()
        assert (window.observations["seen"].numpy() == steps.numpy()).all()


def test_subsample_favours_no_sample():
    _, counts = np.unique([steps[:, 0] for _, steps in parts(0.3, 10, 500)], return_counts=True)
    assert len(counts) == 10 and stats.chisquare(counts).pvalue > 1e-4


def test_repeat_goes_on_from_each_step_with_a_new_seed():
    seeds = []

    def halve(problem, vector, seed):
        seeds.append(int(seed))
        return -vector / 2, {}

    change, extras = Repeat(count=3)(halve, Problem(parabola, ()), ONE, 0)
    assert (change, extras["at"], len(set(seeds))) == (-0.875, 1, 3)


@pytest.mark.parametrize(("change", "expected"), [([3.0, 4.0], [1.2, 1.6]), ([0.3, 0.4], [0.3, 0.4]), ([0.0], [0.0])])
def test_clip_update_keeps_the_direction(change, expected):
    assert modified(ClipUpdate(norm=2.0), change) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "tries", "expected"),
    [(-1.5, 1, -1.5), (-12.0, 4, -1.5), (-12.0, 3, 0.0), (-2.0, 2, -1.0), (1.0, 9, 0.0), (np.nan, 2, 0.0)],
)
def test_line_search_takes_the_first_try_that_improves(change, tries, expected):
    assert modified(LineSearch(factor=0.5, tries=tries), [change]) == pytest.approx([expected])


@pytest.mark.parametrize(("own", "of_step", "expected"), [(None, None, -1), (None, 0.3, -0.5), (0.1, 0.3, -0.25)])
def test_line_search_stays_within_its_own_radius_or_else_the_steps(own, of_step, expected):
    search = LineSearch(factor=0.5, radius=own)
    assert modified(search, [-1.0], divergence=squared_distance, radius=of_step) == pytest.approx([expected])


@pytest.mark.parametrize(("change", "expected"), [(-1.5, -1.5), (-2.5, 0.0), (np.inf, 0.0), (np.nan, 0.0)])
def test_doublecheck_undoes_a_step_for_the_worse(change, expected):
    assert modified(Doublecheck(), [change], divergence=squared_distance, radius=1e-3) == [expected]
