import numpy as np
import pytest
import tensorflow as tf
from scipy import stats

from rlrun.memory.priorities import Priorities
from rlrun.state import State


def draw(size, slots, values, count):
    tree = Priorities(State(), size)

    @tf.function(jit_compile=True, autograph=False)
    def set_and_sample(slots, values):
        tree.set(slots, tf.fill(values.shape, 1e9))  # a running sum would keep the rounding of this
        tree.set(slots, values)
        return tree.sample(count, 0)

    drawn = [each.numpy() for each in set_and_sample(np.int32(slots), np.float32(values))]
    assert tree.add_up()
    return drawn


@pytest.mark.parametrize("size", [1, 17, 70_000])
def test_slots_are_drawn_in_proportion_and_never_without_a_priority(size):
    random = np.random.default_rng(0)
    slots = np.unique([0, size - 1, *random.integers(size, size=40), *random.integers(min(size, 300), size=40)])
    values = np.float32(1e-6 * random.uniform(0.1, 3, len(slots)))
    drawn, priorities = draw(size, slots, values, 50_000)
    found, counts = np.unique(drawn, return_counts=True)
    assert found.tolist() == slots.tolist()
    assert (priorities == values[np.searchsorted(slots, drawn)]).all()
    assert size == 1 or stats.chisquare(counts, 50_000 * np.float64(values) / values.sum(dtype=float)).pvalue > 1e-4
