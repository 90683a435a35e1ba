import numpy as np
import pytest
import tensorflow as tf

from rlrun.loops import averaged
from rlrun.optimizers.synchronization import Target, TargetSettings
from rlrun.state import State


def source_and_target():
    source = State().parameters("q")
    source.add_weight("value", 2.0)
    target = Target(source)
    source.state.reset(0)
    return source, target


@pytest.mark.parametrize("first", [0, 2**31 - 10, 2**40 + 3])
def test_a_period_fires_at_its_own_rate_whatever_a_cycle_holds(first):
    source, target = source_and_target()
    updates = tf.Variable(first, dtype=tf.int64)

    @tf.function(jit_compile=True, autograph=False)
    def cycle(period):
        def update(_):
            source.vector.assign_add([1.0])
            now = TargetSettings().model_copy(update={"period": period, "tau": 1.0})
            target.synchronize(now, updates.assign_add(1))
            return {}

        averaged(4, update)

    for made in range(4, 41, 4):
        cycle(tf.constant(7.0))  # numeric settings reach compiled code as floats
        assert target.weights()["value"] == 2 + max(made - (first + made) % 7, 0)


def test_a_move_goes_a_fraction_of_the_way_and_is_returned():
    source, target = source_and_target()
    source.vector.assign([10.0])
    now = TargetSettings(period=2, tau=0.25)
    changes = [target.synchronize(now, tf.constant(updates, tf.int64)).numpy().item() for updates in (1, 2, 3, 4)]
    assert changes == [0, 2, 0, 1.5]
    assert (target.weights()["value"], source.vector) == (5.5, 10)


def test_a_target_starts_from_restored_weights_unless_it_was_saved_too():
    source, target = source_and_target()
    source.state.restore({"weights/q": np.float32([7])})
    assert target.weights()["value"] == 7
    source.state.restore({"weights/q": np.float32([8]), "target/q": np.float32([3])})
    assert target.weights()["value"] == 3
