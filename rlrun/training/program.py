"""An agent with its compiled functions. One program serves every run that differs only in numbers."""

import gc
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import tensorflow as tf

from rlrun import affinity, backend, machine, noise, schedules, seeds
from rlrun.errors import InputError, RlrunError, SettingError, describe
from rlrun.optimizers.optimizer import moments
from rlrun.segment import Segment
from rlrun.training import warm_start
from rlrun.training.acting import Acting
from rlrun.training.calling import Compiled
from rlrun.training.plan import Plan

KEPT_PROGRAMS = 8
HEALTH, UPDATES, FIRST_METRIC = 0, 1, 2
"""The columns of a cycle's report: a number that is finite if all is well, the updates made, the metrics."""

_idle: dict[str, Program] = {}


class Program:
    def __init__(self, plan: Plan) -> None:
        self.agent = plan.agent(_structure(plan), plan.layout, plan.count, tuple(plan.spec.summaries))
        self.acting = Acting(self.agent)
        self.metrics: list[str] = []
        """Their names, known once `learn` has been traced."""
        self.compiled: dict[str, Compiled] = {}
        layers = [layer.keras for group in self.agent.state.groups for layer in group.layers]
        self.xla = plan.spec.device != "cpu" or not any("Conv" in type(layer).__name__ for layer in layers)
        """On a CPU, convolutions are faster without XLA."""

    def learn(self, segment: Segment, now: Any, seed: tf.Tensor) -> tf.Tensor:
        """Inside a graph: one cycle's learning. Returns its report."""
        agent, before = self.agent, self.agent.updates.read_value()
        metrics = dict(
            sorted(agent.learn(segment, now, seed).items(), key=lambda item: ("loss" not in item[0], item[0]))
        )
        if "variables" in agent.summaries:
            for group in agent.state.groups:
                metrics |= moments("variable", group.unpack(group.vector))
        self.metrics = list(metrics)
        values = {name: tf.cast(value, tf.float32) for name, value in metrics.items()}
        sums = [tf.reduce_sum(group.vector) for group in agent.state.groups]
        health = tf.add_n([tf.constant(0.0), *sums, *(value for name, value in values.items() if "loss" in name)])
        return tf.stack([health, tf.cast(agent.updates - before, tf.float32), *values.values()])

    @cached_property
    def _learn_segment(self) -> Compiled:
        layout, leading = self.agent.layout, (self.agent.settings.horizon, self.agent.count)
        observations = dict(zip(layout.inputs, layout.empty(*leading), strict=True))
        example = Segment(
            observations,
            np.zeros((*leading, self.agent.carry_size), np.float32),
            {name: np.zeros((*leading, *shape), dtype) for name, (shape, dtype) in layout.samples.items()},
            np.zeros(leading, np.float32),
            np.zeros(leading, np.int32),
            observations,
        )

        def learn(numbers: tf.Tensor, key: tf.Tensor, *arrays: tf.Tensor) -> list[tf.Tensor]:
            rest = iter(arrays)
            fields = [
                {name: next(rest) for name in field} if isinstance(field, dict) else next(rest) for field in example
            ]
            seed = noise.fold(noise.fold(key[0], key[1]), key[2])
            report = self.learn(Segment(*fields), self.acting.now(tf.unstack(numbers)), seed)
            return [report, self.acting.packed_weights()]

        return Compiled(
            learn,
            [np.zeros(len(self.acting.numbers), np.float32), np.zeros(3, np.int32), *_arrays(example)],
            self.xla,
        )

    def trace_learning(self) -> None:
        self._learn_segment  # noqa: B018

    def learn_segment(self, segment: Segment, numbers: np.ndarray, seed: int, cycle: int) -> list[np.ndarray]:
        """One cycle's learning. Returns its report, and the packed weights after it."""
        return self._learn_segment(numbers, (seed, *divmod(cycle, 2**31)), *_arrays(segment))

    @cached_property
    def cut_episodes(self) -> Callable[[np.ndarray], Any]:
        """Tells the memory that the environments where a bool array is true have dropped their episodes."""
        memory = self.agent.memory
        return tf.function(memory.cut, jit_compile=True, autograph=False) if memory else lambda _: None

    def bytes_needed(self) -> int:
        """For the replay memory, and for a segment in its copies: collected, handed over, and as floats."""
        agent = self.agent
        row = sum(math.prod(shape) * (4 * dtype.itemsize + 4) for shape, dtype in agent.layout.inputs.values())
        return (agent.memory.bytes if agent.memory else 0) + row * agent.count * agent.settings.horizon

    def reset(self, plan: Plan) -> None:
        state = self.agent.state
        state.reset(seeds.derive(plan.spec.seed, seeds.Stream.WEIGHTS))
        if plan.first_weights:
            state.restore(warm_start.matching(plan.first_weights, state.variables))


def _arrays(segment: Segment) -> list[np.ndarray]:
    observations, carry, actions, rewards, ended, following = segment
    return [*observations.values(), carry, *actions.values(), rewards, ended, *following.values()]


def _structure(plan: Plan) -> Any:
    return schedules.replace_numbers(plan.settings, schedules.Unset)


def _check_memory(program: Program, jobs: int) -> None:
    needed, available = program.bytes_needed() * jobs, machine.memory()
    if needed > available:
        what = "this run needs" if jobs == 1 else f"{jobs} jobs at once need"
        key = "agent.memory.capacity" if program.agent.memory else "agent.horizon"
        wanted, allowed = map(machine.format_bytes, (needed, available))
        raise SettingError(key, f"{what} {wanted} of memory, and this machine allows {allowed}")


@contextmanager
def tracing(plan: Plan) -> Iterator[None]:
    """An error while building or tracing is in the agent's code, or in settings that it cannot work with."""
    try:
        yield
    except RlrunError:
        raise
    except Exception as error:
        raise InputError(f"the agent {plan.settings.type} cannot be built: {describe(error)}") from error


@contextmanager
def lease(plan: Plan, jobs: int = 1) -> Iterator[Program]:
    """A program at the start of the plan's run: an idle one of the same structure, or else a new one."""
    backend.configure(plan.spec.device, plan.spec.threads or 1)
    structure = (
        id(plan.agent),
        _structure(plan),
        plan.layout.describe(),
        plan.count,
        plan.spec.summaries,
        plan.spec.device,
    )
    key = repr(structure)
    program = _idle.pop(key, None)
    if program is None:
        # A replay memory is too large to keep for a run that may never come.
        for old in [
            old for age, old in enumerate(reversed(_idle), 1) if _idle[old].agent.memory or age >= KEPT_PROGRAMS
        ]:
            del _idle[old]
            gc.collect()
        with tracing(plan):
            program = Program(plan)
    _check_memory(program, jobs)
    program.reset(plan)
    try:
        yield program
    finally:
        _idle[key] = program
        affinity.free_pool()
