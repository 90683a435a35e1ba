import pytest
import tensorflow as tf

from rlrun.loops import averaged, merge_axes, take


@pytest.mark.parametrize("xla", [False, True])
def test_a_loop_runs_in_order_and_gives_the_mean_or_zero_for_no_turn(xla):
    digits = tf.Variable(0)

    def body(index):
        digits.assign(10 * digits + index + 1)
        return {"square": tf.cast(index, tf.float32) ** 2, "pair": tf.ones([2])}

    run = tf.function(lambda count: averaged(count, body), jit_compile=xla, autograph=False)
    for count, square, order in [(tf.constant(4), 3.5, 1234), (tf.constant(0), 0, 0), (1, 0, 1), (2, 0.5, 12)]:
        digits.assign(0)
        means = run(count)
        assert (means["square"], digits, means["pair"].numpy().tolist()) == (square, order, [order > 0] * 2)


def test_rows_are_merged_in_order_and_taken_from_every_array_even_an_empty_one():
    tree = {"steps": tf.reshape(tf.range(6), [2, 3]), "carry": tf.zeros([2, 3, 0])}
    taken = take(merge_axes(tree), tf.constant([4, 1]))
    assert (taken["steps"].numpy().tolist(), taken["carry"].shape) == ([4, 1], (2, 0))
