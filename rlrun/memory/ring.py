"""A fixed number of the latest steps of each parallel environment.

Each environment has a ring of slots, addressed by an index that counts up for ever. A step's next
observation is the observation in the next slot. So a cut-off step is followed by a FINAL slot, which
holds only its true final observation. The newest step is followed by one too, which the next step
overwrites. No FINAL slot is ever sampled.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from rlrun import noise
from rlrun.memory.priorities import Priorities
from rlrun.segment import GOING, TERMINATED, TRUNCATED, Segment, Window
from rlrun.spaces import Arrays, Layout
from rlrun.state import State

FINAL = 3
MAX_SLOTS = 2**31 - 1


class Steps(NamedTuple):
    """Places in the memory, as two int64 arrays that broadcast together."""

    env: tf.Tensor
    at: tf.Tensor

    def plus(self, offsets: tf.Tensor | int) -> Steps:
        return Steps(self.env, self.at + tf.cast(offsets, tf.int64))

    def around(self, offsets: tf.Tensor | np.ndarray) -> Steps:
        """With a new last axis of offsets."""
        return Steps(self.env[..., None], self.at[..., None]).plus(offsets)


def _leading(flags: tf.Tensor) -> tf.Tensor:
    """How many flags are true before the first false one, along the last axis."""
    size = flags.shape[-1]
    return tf.reduce_min(tf.where(flags, size, tf.range(size)), axis=-1)


class Ring:
    def __init__(
        self,
        state: State,
        layout: Layout,
        count: int,
        capacity: int,
        carry_size: int = 0,
        prioritized: bool = False,
    ) -> None:
        self.count, self._frames = count, layout.frames
        self.rows = math.ceil(capacity / count) + self._frames  # slots for each environment
        self._inputs, self._samples = list(layout.inputs), list(layout.samples)
        self._stacked = [part.name for part in layout.observations if self._frames > 1]
        self.columns: Arrays = {
            **{name: (shape[name in self._stacked :], dtype) for name, (shape, dtype) in layout.inputs.items()},
            **{f"action/{name}": column for name, column in layout.samples.items()},
            **({"carry": ((carry_size,), np.dtype(np.float32))} if carry_size else {}),
            "reward": ((), np.dtype(np.float32)),
            "ended": ((), np.dtype(np.int8)),
        }
        self.slot_bytes = sum(math.prod(shape) * dtype.itemsize for shape, dtype in self.columns.values())
        self.bytes = self.count * self.rows * (self.slot_bytes + 4 * prioritized)
        self.written = state.variable("memory/written", np.zeros(count, np.int64))
        self.priorities = Priorities(state, count * self.rows) if prioritized else None

    @cached_property
    def arrays(self) -> dict[str, tf.Variable]:
        """Each `[env · row, …]`. They are allocated on first use, so that their size can be checked first."""
        with tf.init_scope():
            return {
                name: tf.Variable(tf.zeros([self.count * self.rows, *shape], dtype), trainable=False)
                for name, (shape, dtype) in self.columns.items()
            }

    def _slots(self, steps: Steps) -> tf.Tensor:
        return tf.cast(steps.env * self.rows + steps.at % self.rows, tf.int32)

    def read(self, name: str, steps: Steps) -> tf.Tensor:
        return tf.gather(self.arrays[name], self._slots(steps))

    def _write(self, name: str, steps: Steps, values: tf.Tensor) -> None:
        shape, dtype = self.columns[name]
        slots = tf.reshape(self._slots(steps), [-1, 1])
        self.arrays[name].scatter_nd_update(slots, tf.reshape(tf.cast(values, dtype), [-1, *shape]))

    def _range(self, env: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The first index whose stack of frames is whole, and the index after the newest step."""
        end = tf.gather(self.written, env)
        return tf.maximum(end + (self._frames - self.rows), 0), end

    def add(self, segment: Segment) -> None:
        """Call this under XLA, which writes in place: outside it, TensorFlow copies the whole memory."""
        horizon = segment.rewards.shape[0]
        envs = tf.range(self.count, dtype=tf.int64)
        used = 1 + tf.cast(tf.equal(segment.ended, TRUNCATED), tf.int64)
        ends = self.written + tf.cumsum(used)
        steps = Steps(envs, ends - used)
        self.written.assign(ends[horizon - 1])
        # Every step's next slot is filled as a FINAL one first, and then most are overwritten by a step.
        for place, observations in (
            (steps.plus(1), segment.next_observations),
            (steps, segment.observations),
        ):
            for name, values in observations.items():
                self._write(name, place, values[:, :, -1] if name in self._stacked else values)
        self._write("ended", steps.plus(1), tf.fill(used.shape, FINAL))
        columns = {"ended": segment.ended, "reward": segment.rewards, "carry": segment.carry}
        for name, values in (columns | {f"action/{name}": each for name, each in segment.actions.items()}).items():
            if name in self.columns:
                self._write(name, steps, values)
        # The step's own next slot where it was cut off, and elsewhere the one after the newest step.
        finals = Steps(envs, tf.where(tf.equal(used, 2), ends - 1, ends[horizon - 1]))
        self._close_gap(envs, (steps, 1.0), (finals, 0.0))

    def _close_gap(self, envs: tf.Tensor, *shares: tuple[Steps, float]) -> None:
        """Marks the slot after the newest step FINAL, and keeps the priorities to the steps that are whole.

        Each of `shares` gets that part of the highest priority. One `set` serves all: between two, XLA
        would copy the tree.
        """
        gap = Steps(envs, self.written.read_value())
        self._write("ended", gap, tf.fill([self.count], FINAL))
        if self.priorities:
            slots, values = [], []
            for steps, share in (*shares, (gap.around(np.arange(self._frames)), 0.0)):
                slots.append(tf.reshape(self._slots(steps), [-1]))
                values.append(tf.fill(slots[-1].shape, share * self.priorities.highest))
            self.priorities.set(tf.concat(slots, 0), tf.concat(values, 0))

    def cut(self, chosen: tf.Tensor) -> None:
        """Ends the chosen environments' unfinished episodes as cut-offs. `chosen` is bool `[env]`."""
        envs = tf.range(self.count, dtype=tf.int64)
        newest = Steps(envs, self.written - 1)
        ended = self.read("ended", newest)
        cut = chosen & (self.written > 0) & tf.equal(ended, GOING)
        self._write("ended", newest, tf.where(cut, tf.constant(TRUNCATED, tf.int8), ended))
        self.written.assign_add(tf.cast(cut, tf.int64))
        self._close_gap(envs)

    def _draw(
        self, count: int, seed: tf.Tensor, accept: Callable[[Steps], tf.Tensor], tries: int
    ) -> tuple[Steps, tf.Tensor]:
        """Steps that are uniform over the accepted ones, by rejection, and whether each was found."""
        span = tf.cast(tf.minimum(tf.reduce_max(self.written), self.rows - self._frames), tf.float64)

        def attempt(turn: tf.Tensor, steps: Steps, found: tf.Tensor) -> tuple[tf.Tensor, Steps, tf.Tensor]:
            drawn = tf.cast(noise.uniform(noise.fold(seed, turn), [count], tf.float64) * (span * self.count), tf.int64)
            first, end = self._range(drawn % self.count)
            new = Steps(drawn % self.count, end - 1 - drawn // self.count)
            good = (new.at >= first) & tf.not_equal(self.read("ended", new), FINAL) & accept(new)
            return (
                turn + 1,
                Steps(*(tf.where(found, *pair) for pair in zip(steps, new, strict=True))),
                found | good,
            )

        start = (0, Steps(*[tf.zeros([count], tf.int64)] * 2), tf.zeros([count], tf.bool))
        return tf.while_loop(lambda turn, _, found: (turn < tries) & ~tf.reduce_all(found), attempt, start)[1:]

    def sample(self, count: int, seed: tf.Tensor, correction: tf.Tensor | float = 1.0) -> tuple[Steps, tf.Tensor]:
        """Steps, and their importance weights: to the power `correction`, and at most 1."""
        if not self.priorities:
            return self._draw(count, seed, lambda _: True, tries=1000)[0], tf.ones([count])
        slots, priorities = self.priorities.sample(count, seed)
        env, row = tf.cast(slots // self.rows, tf.int64), tf.cast(slots % self.rows, tf.int64)
        end = tf.gather(self.written, env)
        return Steps(env, end - (end - row) % self.rows), (tf.reduce_min(priorities) / priorities) ** correction

    def prioritize(self, steps: Steps, priorities: tf.Tensor) -> None:
        if self.priorities:
            self.priorities.set(self._slots(steps), priorities)

    def sample_episodes(self, count: int, longest: int, seed: tf.Tensor) -> tuple[Steps, tf.Tensor]:
        """The first steps and lengths of whole episodes of at most `longest` steps; 0 if none is found."""

        def is_whole(steps: Steps) -> tf.Tensor:
            known = tf.equal(steps.at, 0) | (steps.at > self._range(steps.env)[0])
            last = steps.plus(self.successors(steps, longest) - 1)
            return known & tf.equal(self.predecessors(steps, 1), 0) & tf.not_equal(self.read("ended", last), GOING)

        steps, found = self._draw(count, seed, is_whole, tries=100 * longest)
        return steps, tf.where(found, self.successors(steps, longest), 0)

    def _linked(self, steps: Steps, most: int, first: tf.Tensor) -> tf.Tensor:
        before = steps.around(-1 - np.arange(most))
        joined = tf.equal(self.read("ended", before), GOING) | tf.equal(self.read("ended", before.plus(1)), FINAL)
        return _leading(joined & (before.at >= first[..., None]))

    def predecessors(self, steps: Steps, most: int) -> tf.Tensor:
        """How many steps of its own episode the memory holds before each step, up to `most`."""
        return self._linked(steps, most, self._range(steps.env)[0]) if most else tf.zeros(steps.at.shape, tf.int32)

    def successors(self, steps: Steps, most: int) -> tf.Tensor:
        """How many steps of its own episode the memory holds from each step on, itself included."""
        if most == 1:
            return tf.ones(steps.at.shape, tf.int32)
        ahead = steps.around(np.arange(most - 1))
        return 1 + _leading(tf.equal(self.read("ended", ahead), GOING) & (ahead.at + 1 < self._range(ahead.env)[1]))

    def observations(self, steps: Steps) -> dict[str, tf.Tensor]:
        """Stacks of frames are built here. As in acting, an episode's first frame pads its first stacks."""
        frames = steps
        if self._stacked:
            reach = self._linked(steps, self._frames - 1, tf.zeros_like(steps.at))
            frames = steps.around(-tf.minimum(tf.range(self._frames - 1, -1, -1), reach[..., None]))
        return {name: self.read(name, frames if name in self._stacked else steps) for name in self._inputs}

    def actions(self, steps: Steps) -> dict[str, tf.Tensor]:
        return {name: self.read(f"action/{name}", steps) for name in self._samples}

    def history(self, steps: Steps, burn_in: int) -> Window:
        """Each step, last in a window of its predecessors. A window that is short is padded in front."""
        back, reach = tf.range(burn_in, -1, -1), self.predecessors(steps, burn_in)
        window = steps.around(-tf.minimum(back, reach[:, None]))
        carry = self.read("carry", steps.plus(-reach)) if "carry" in self.columns else tf.zeros([reach.shape[0], 0])
        starts = tf.equal(back, reach[:, None]) & (reach[:, None] < burn_in)
        return Window(self.observations(window), carry, starts)

    def outcome(self, steps: Steps, most: int) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The next `most` rewards `[step, most]`, how many of them count, and whether those end in termination."""
        lengths = self.successors(steps, most)
        terminated = tf.equal(self.read("ended", steps.plus(lengths - 1)), TERMINATED)
        return self.read("reward", steps.around(np.arange(most))), lengths, terminated

    def faults(self) -> list[str]:
        """The invariants that do not hold. This reads a whole column, so it is for debugging."""
        found, leaves = [], self.priorities.leaves() if self.priorities else None
        first, end = (each.numpy() for each in self._range(tf.range(self.count, dtype=tf.int64)))
        for env, column in enumerate(self.arrays["ended"].numpy().reshape(self.count, self.rows)):
            rows = np.arange(first[env], end[env] + 1) % self.rows
            ended = column[rows]
            if not end[env]:
                continue
            broken = {
                "its newest step has no next observation": ended[-1] != FINAL or ended[-2] == TRUNCATED,
                "a step has an ending that does not exist": ended.min() < GOING or ended.max() > FINAL,
                "its cut-offs and final observations do not pair up": (
                    (ended[:-2] == TRUNCATED) != (ended[1:-1] == FINAL)
                ).any(),
            }
            if leaves is not None:
                steps = np.zeros(self.rows, bool)
                steps[rows] = ended != FINAL
                own = leaves[env * self.rows : (env + 1) * self.rows]
                broken["the slots with a priority are not its steps"] = (np.sign(own) != steps).any()
            found += [f"environment {env}: {fault}" for fault, is_so in broken.items() if is_so]
        if self.priorities and not self.priorities.add_up():
            found.append("the sums of the priorities are wrong")
        return found
