import random

import numpy as np
import pytest
import tensorflow as tf

from rlrun.optimizers.synchronization import Target
from rlrun.policy.layers import Stack, orthogonal
from rlrun.state import State

LAYERS = [3, 3, {"Dropout": {"rate": 0.5}}, "BatchNormalization", {"LSTM": {"units": 2}}]


def make():
    state = State()
    parameters = state.parameters("net")
    Stack(parameters, "net", "network", LAYERS, (3,), "tanh", orthogonal())
    parameters.add_weight("offset", [1.5, 2.5])
    Target(parameters)
    state.variable("updates", np.int64(3))
    return state


def values(state, seed):
    state.reset(seed)
    return {name: variable.numpy().tolist() for name, variable in state.variables.items()}


def test_a_seed_gives_the_same_start_in_a_new_state_and_in_a_used_one():
    used = make()
    used.reset(1)
    for variable in used.variables.values():
        variable.assign(variable + 1)
    first = values(used, 0)
    assert first == values(make(), 0)
    assert (first["updates"], first["target/net"]) == (3, first["weights/net"])
    assert used.weights()["offset"].numpy().tolist() == [1.5, 2.5]


def test_other_seeds_and_other_layers_get_other_random_weights():
    state, drawn = make(), []
    for seed in (0, 1):
        state.reset(seed)
        weights = state.weights()
        drawn += [value.numpy().tobytes() for name, value in weights.items() if "kernel" in name or name[:5] == "net/2"]
    assert len(set(drawn)) == len(drawn) == 10


def test_a_reset_leaves_pythons_generator_alone():
    state = make()
    before = random.getstate()
    state.reset(0)
    assert random.getstate() == before


def test_the_flat_vector_holds_the_weights_end_to_end():
    parameters = State().parameters("net")
    parameters.add_weight("matrix", [[1, 2], [3, 4]])
    parameters.add_weight("scalar", 5)
    parameters.state.reset(0)
    assert parameters.vector.numpy().tolist() == [1, 2, 3, 4, 5]
    unpacked = parameters.unpack(tf.range(5.0))
    assert (unpacked["matrix"].numpy().tolist(), unpacked["scalar"].numpy().tolist()) == ([[0, 1], [2, 3]], 4)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda state: state.variable("updates", 0), "two variables"),
        (lambda state: state.parameters("other").add_weight("offset", 0), "two weights"),
        (lambda state: state.groups[0].add_weight("late", 0), "before making the optimizer"),
    ],
)
def test_an_agents_mistakes_are_named(mistake, words):
    with pytest.raises(ValueError, match=words):
        mistake(make())
