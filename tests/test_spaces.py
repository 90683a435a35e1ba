import json

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from rlrun.errors import InputError
from rlrun.spaces import Layout

VECTOR = spaces.Box(-1, 1, (2,))
LEAVES = [
    spaces.Discrete(3, start=-1),
    spaces.MultiDiscrete([[2, 3], [4, 2]], np.int16, start=[[1, 1], [-1, 0]]),
    spaces.MultiBinary((2, 2)),
    spaces.Box(0, 1, (2,), bool),
    spaces.Box(1, 3, (2,), np.uint8),
    spaces.Box(0, np.inf, ()),
    spaces.Box(np.array([0.1, -np.inf, 2]), np.array([0.3, np.inf, 2]), dtype=np.float64),
]
SPACES = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3).map(spaces.Tuple)
        | st.dictionaries(st.sampled_from("zyx"), inner, min_size=1).map(lambda own: spaces.Dict(list(own.items())))
    ),
    max_leaves=4,
)


@given(SPACES)
def test_an_action_comes_back_in_its_own_space(space):
    space.seed(0)
    layout, action = Layout(VECTOR, space), space.sample()
    batch = [np.array([part.pick(action)], layout.samples[part.name][1]) for part in layout.actions]
    (back,) = layout.split_actions(batch)
    assert space.contains(back)
    for part in layout.actions:
        assert part.pick(back).dtype == part.space.dtype
        np.testing.assert_allclose(part.pick(back), part.pick(action), rtol=1e-6)


def test_a_bound_that_float32_cannot_hold_is_not_overstepped():
    layout = Layout(VECTOR, spaces.Box(0, 0.1, (1,), np.float64))
    assert layout.split_actions([np.array([[0.1]], np.float32)])[0] <= np.float64(0.1)


@given(SPACES)
def test_a_layout_survives_json(space):
    again = Layout.rebuild(json.loads(json.dumps(Layout(space, space).describe(), allow_nan=False)))
    assert again.observation_space == again.action_space == space


def test_the_order_of_a_dicts_keys_changes_nothing():
    pairs = [("a", VECTOR), ("b", spaces.Discrete(2))]
    for order in (pairs, pairs[::-1]):
        layout = Layout(spaces.Dict(order), VECTOR)
        assert layout.split({"b": 1, "a": [0, 0]}, None) == layout.split({"a": [0, 0], "b": 1}, None) == [[0, 0], 1]


NAMED = spaces.Dict(move=spaces.Discrete(2), fire=spaces.Discrete(3), power=VECTOR)


@pytest.mark.parametrize(
    ("space", "mask", "flat"),
    [
        (spaces.Discrete(3), np.array([1, 0, 1], np.int8), [[1, 0, 1]]),
        (spaces.Discrete(3), None, [[1, 1, 1]]),
        (spaces.MultiDiscrete([2, 3]), [0, 1, 1, 0, 1], [[0, 1, 1, 0, 1]]),
        (spaces.MultiDiscrete([2, 3]), (np.array([0, 1]), np.array([1, 0, 1])), [[0, 1, 1, 0, 1]]),
        (spaces.MultiBinary(2), np.array([[1.0, 0], [1, 1]]), [[1, 0, 1, 1]]),
        (NAMED, {"move": [False, True]}, [[1, 1, 1], [0, 1]]),
        (spaces.Tuple([VECTOR, spaces.Discrete(2)]), (None, [0, 1]), [[0, 1]]),
    ],
)
def test_each_form_of_mask(space, mask, flat):
    assert [each.tolist() for each in Layout(VECTOR, space, masked=True).split_mask(mask)] == flat


@pytest.mark.parametrize(
    ("space", "mask", "cause"),
    [
        (spaces.Discrete(3), [1, 0], "has 2 values, and should have 3"),
        (spaces.Discrete(3), [0, 1, 2], "other than 0 and 1"),
        (spaces.Discrete(3), [0, -np.inf, 0], "other than 0 and 1"),
        (NAMED, {"mvoe": [0, 1]}, "did you mean 'move'"),
        (NAMED, [1, 1, 1, 1, 1], "mapping by name"),
    ],
)
def test_a_wrong_mask_is_refused(space, mask, cause):
    with pytest.raises(ValueError, match=cause):
        Layout(VECTOR, space, masked=True).split_mask(mask)


def test_every_element_needs_a_choice():
    layout = Layout(VECTOR, spaces.MultiDiscrete([2, 3]), masked=True)
    assert layout.dead_end(layout.split_mask([0, 1, 1, 0, 0])) is None
    assert layout.dead_end(layout.split_mask([1, 1, 0, 0, 0])) == "action"


@pytest.mark.parametrize(
    ("space", "cause"),
    [
        (spaces.Dict(mission=spaces.Text(5), view=VECTOR), "Text at 'mission'.*FilterObservation"),
        (spaces.Dict(), "empty"),
        (spaces.Discrete(1_000_001), "limit of 1,000,000 choices"),
        (spaces.MultiDiscrete([200] * 6000, np.uint8), "limit of 1,000,000 choices"),
    ],
)
def test_a_space_that_cannot_work_is_refused(space, cause):
    with pytest.raises(InputError, match=cause):
        Layout(space, VECTOR)
