"""The ring against plain lists, under XLA. A step's reward is its serial number, which identifies it in a sample."""

from dataclasses import dataclass
from functools import cache
from itertools import count, takewhile

import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from rlrun.memory.ring import FINAL, Ring
from rlrun.segment import GOING, TERMINATED, TRUNCATED, Segment
from rlrun.spaces import Layout
from rlrun.state import State

ENVS, HORIZON, SHARE = 3, 2, 9  # SHARE is each environment's part of the capacity
N_STEP, BURN_IN, LONGEST, DRAWS = 3, 2, 4, 4096
KINDS = {"uniform": (1, False), "stacked": (3, False), "prioritized": (1, True), "stacked-prioritized": (3, True)}


@dataclass
class Step:
    number: int
    seen: list[int]
    next_seen: list[int]
    ended: int
    priority: float


def mask_of(frame):
    return [bool(frame >> bit & 1) for bit in range(4)]


class Pair:
    """A ring, and a list of all the steps of each environment."""

    def __init__(self, frames, prioritized):
        self.frames, self.state = frames, State()
        self.shape = (frames,) if frames > 1 else ()
        layout = Layout(spaces.Box(0, 2**15 - 1, self.shape, np.int16), spaces.Discrete(4), True, frames)
        self.ring = Ring(self.state, layout, ENVS, ENVS * SHARE, carry_size=1, prioritized=prioritized)
        self._add, self._cut, self._prioritize, self._sample, self._episodes = (
            tf.function(each, jit_compile=True, autograph=False)
            for each in (self.ring.add, self.ring.cut, self._reweigh, self._batch, self._whole_episodes)
        )

    def reset(self):
        """As for a new run, the arrays keep what the last one left in them."""
        self.state.reset(0)
        self.lists, self.numbers, self.highest = [[] for _ in range(ENVS)], count(1), 1.0
        return self

    def _step(self, steps, ended):
        going = steps and steps[-1].ended == GOING
        seen = steps[-1].next_seen if going else [next(self.numbers)] * self.frames
        steps.append(Step(next(self.numbers), seen, [*seen[1:], next(self.numbers)], ended, self.highest))
        return steps[-1]

    def add(self, endings):
        rows = [[self._step(steps, ended) for steps, ended in zip(self.lists, row, strict=True)] for row in endings]

        def column(field, dtype):
            return np.array([[field(step) for step in row] for row in rows], dtype)

        def observations(field):
            stacks = column(field, np.int16).reshape(HORIZON, ENVS, *self.shape)
            return {"observation": stacks, "mask/action": column(lambda step: mask_of(field(step)[-1]), bool)}

        numbers = column(lambda step: step.number, np.float32)
        before, after = observations(lambda step: step.seen), observations(lambda step: step.next_seen)
        actions = {"action": numbers.astype(np.int32) % 4}
        self._add(Segment(before, -numbers[..., None], actions, numbers, np.array(endings, np.int32), after))

    def cut(self, chosen):
        self._cut(np.array(chosen))
        for steps, is_chosen in zip(self.lists, chosen, strict=True):
            if is_chosen and steps and steps[-1].ended == GOING:
                steps[-1].ended = TRUNCATED

    def _reweigh(self, seed):
        steps, _ = self.ring.sample(8, seed)
        numbers = self.ring.read("reward", steps)
        self.ring.prioritize(steps, 0.5 + numbers % 4)
        return numbers

    def prioritize(self, seed):
        if self.ring.priorities and self.lists[0]:
            held = self.held()
            for number in self._prioritize(np.array(seed)).numpy():
                steps, index = held[number]
                steps[index].priority = 0.5 + number % 4
                self.highest = max(self.highest, steps[index].priority)

    def held(self):
        """By number, the steps that fit, as places in lists. A cut-off takes the room of two."""
        places = {}
        for steps in self.lists:
            room = np.cumsum([1 + (step.ended == TRUNCATED) for step in reversed(steps)])
            kept = steps[len(steps) - (room <= SHARE).sum() :]
            places |= {step.number: (kept, index) for index, step in enumerate(kept)}
        return places

    def _batch(self, seed):
        ring = self.ring
        steps, importance = ring.sample(DRAWS, seed, 0.7)
        rewards, lengths, terminated = ring.outcome(steps, N_STEP)
        return {
            "number": rewards[:, 0],
            "importance": importance,
            "action": ring.actions(steps)["action"],
            "rewards": rewards,
            "length": lengths,
            "terminated": terminated,
            "predecessors": ring.predecessors(steps, BURN_IN),
            "before": ring.history(steps, BURN_IN),
            "after": ring.history(steps.plus(lengths), BURN_IN),
        }

    def sample(self, seed=0):
        return tf.nest.map_structure(np.array, self._sample(np.array(seed)))

    def _whole_episodes(self, seed):
        steps, lengths = self.ring.sample_episodes(DRAWS // 4, LONGEST, seed)
        return self.ring.read("reward", steps.around(np.arange(LONGEST))), lengths

    def episodes(self):
        rewards, lengths = map(np.array, self._episodes(np.array(0)))
        return [tuple(row[:length]) for row, length in zip(rewards.tolist(), lengths, strict=True) if length]


@cache
def compiled(kind):
    return Pair(*KINDS[kind])


def episode_before(steps, index):
    return list(takewhile(lambda step: step.ended == GOING, reversed(steps[:index])))[:BURN_IN][::-1]


def episode_from(steps, index, most):
    going = len(list(takewhile(lambda step: step.ended == GOING, steps[index:])))
    return steps[index:][: min(going + 1, most)]


def check_window(window, earlier, last, last_number):
    stacks = [step.seen for step in earlier] + [last]
    padded = stacks[:1] * (BURN_IN - len(earlier)) + stacks
    assert window.observations["observation"].reshape(BURN_IN + 1, -1).tolist() == padded
    assert window.observations["mask/action"].tolist() == [mask_of(stack[-1]) for stack in padded]
    assert window.carry.tolist() == [-(earlier[0].number if earlier else last_number)]
    # After padding the carry starts afresh; a full window goes on from the stored one.
    assert np.flatnonzero(window.starts).tolist() == ([BURN_IN - len(earlier)] if len(earlier) < BURN_IN else [])


endings = st.sampled_from([GOING, GOING, GOING, TERMINATED, TRUNCATED])
adds = st.tuples(st.just("add"), st.tuples(*[st.tuples(*[endings] * ENVS)] * HORIZON))
cuts = st.tuples(st.just("cut"), st.tuples(*[st.booleans()] * ENVS))
histories = st.lists(
    st.one_of(adds, adds, adds, cuts, st.tuples(st.just("prioritize"), st.integers(0, 99))), min_size=1
)
long_histories = st.builds(list.__add__, st.lists(adds, min_size=1, max_size=12), histories)


def replay(kind, history):
    pair = compiled(kind).reset()
    for name, argument in history:
        getattr(pair, name)(argument)
        assert pair.ring.faults() == []
    return pair


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=40)
@given(history=long_histories)
def test_samples_are_the_steps_that_fit_with_their_own_windows(kind, history):
    pair = replay(kind, history)
    batch, held = pair.sample(), pair.held()
    numbers, places = np.unique(batch["number"], return_index=True)
    assert set(numbers) == set(held)
    least = min(steps[index].priority for steps, index in held.values())
    for number, place in zip(numbers, places, strict=True):
        row, (steps, index) = tf.nest.map_structure(lambda array, place=place: array[place], batch), held[number]
        step, earlier, ahead = steps[index], episode_before(steps, index), episode_from(steps, index, N_STEP)
        assert row["action"] == step.number % 4
        assert row["importance"] == pytest.approx((least / step.priority) ** 0.7, rel=1e-5)
        assert row["rewards"][: row["length"]].tolist() == [each.number for each in ahead]
        assert row["terminated"] == (ahead[-1].ended == TERMINATED)
        assert row["predecessors"] == len(earlier)
        check_window(row["before"], earlier, step.seen, step.number)
        if not row["terminated"]:
            check_window(row["after"], (earlier + ahead)[-BURN_IN:], ahead[-1].next_seen, None)


@pytest.mark.parametrize("kind", ["uniform", "stacked-prioritized"])
@settings(max_examples=25)
@given(history=long_histories)
def test_whole_episodes_have_their_start_and_their_end(kind, history):
    pair = replay(kind, history)
    held, possible, certain = pair.held(), set(), set()
    for steps in pair.lists:
        for index, step in enumerate(steps):
            episode = episode_from(steps, index, LONGEST)
            if step.number in held and not episode_before(steps, index) and episode[-1].ended != GOING:
                possible.add(numbers := tuple(each.number for each in episode))
                # The ring cannot always tell whether its oldest step began an episode.
                certain |= {numbers} if index == 0 or steps[index - 1].number in held else set()
    assert certain <= set(pair.episodes()) <= possible


def uneven(kind, cycles):
    """The first environment is cut off at every step, so it holds half as many; the last never ends."""
    return replay(kind, [("add", [(TRUNCATED, GOING, GOING), (TRUNCATED, TERMINATED, GOING)])] * cycles)


@pytest.mark.parametrize("cycles", [2, 11])
@pytest.mark.parametrize("kind", KINDS)
def test_steps_are_drawn_in_proportion_to_their_priorities_or_uniformly(kind, cycles):
    pair = uneven(kind, cycles)
    pair.prioritize(0)
    priorities = np.array([steps[index].priority for _, (steps, index) in sorted(pair.held().items())], float)
    assert (len(set(priorities)) > 1) == ("prioritized" in kind)
    _, counts = np.unique([pair.sample(seed)["number"] for seed in range(10)], return_counts=True)
    assert stats.chisquare(counts, counts.sum() * priorities / priorities.sum()).pvalue > 1e-4


def test_episodes_are_drawn_uniformly_whatever_their_length():
    episodes = uneven("uniform", 2).episodes()
    counts = [episodes.count(each) for each in set(episodes)]
    assert sorted(map(len, set(episodes))) == [1, 1, 1, 1, 2, 2]
    assert stats.chisquare(counts).pvalue > 1e-4


@pytest.mark.parametrize(
    ("env", "slot", "ending", "fault"),
    [
        (2, 4, GOING, "no next observation"),
        (2, 3, TRUNCATED, "no next observation"),
        (0, 1, GOING, "do not pair up"),
        (2, 1, FINAL, "do not pair up"),
        (1, 0, TRUNCATED, "do not pair up"),
        (1, 0, 9, "does not exist"),
    ],
)
def test_a_damaged_ending_is_found(env, slot, ending, fault):
    ring = uneven("uniform", 2).ring
    column = ring.arrays["ended"].numpy()
    column[env * ring.rows + slot] = ending
    ring.arrays["ended"].assign(column)
    (found,) = ring.faults()
    assert found.startswith(f"environment {env}:") and fault in found


@pytest.mark.parametrize(("slot", "priority"), [(0, 0.0), (0, np.nan), (1, 1.0), (9, 1.0)])
def test_a_damaged_priority_is_found(slot, priority):
    ring = uneven("prioritized", 2).ring
    ring.priorities.set(tf.constant([slot]), tf.constant([priority]))
    assert "environment 0: the slots with a priority are not its steps" in ring.faults()


def test_a_damaged_sum_of_priorities_is_found():
    pair = uneven("prioritized", 2)
    sums = pair.state.variables["priorities/1"]
    sums.assign(sums * 1.01)
    assert pair.ring.faults() == ["the sums of the priorities are wrong"]


def test_the_ring_goes_on_past_two_to_the_31_steps():
    pair = compiled("stacked-prioritized").reset()
    pair.ring.written.assign([2**31 - 20] * ENVS)
    for _ in range(12):
        pair.add([(GOING, TERMINATED, GOING), (GOING, GOING, TRUNCATED)])
    assert pair.ring.written.numpy().min() > 2**31
    assert set(pair.sample()["number"]) == set(pair.held())
    assert pair.ring.faults() == []


def test_one_frame_is_stored_for_each_step_in_its_own_type():
    layout = Layout(spaces.Box(0, 255, (4, 8, 8), np.uint8), spaces.Discrete(2), frames=4)
    ring = Ring(State(), layout, 2, 1000)
    stored = sum(array.numpy().nbytes for array in ring.arrays.values())
    assert stored == ring.bytes == pytest.approx(1000 * (8 * 8 + 4 + 4 + 1), rel=0.01)
