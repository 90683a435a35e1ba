"""The collector for compiled environments: collecting and learning, for many cycles, are one XLA program."""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from rlrun import noise, seeds
from rlrun.policy.actor import uniforms
from rlrun.segment import GOING, TERMINATED, TRUNCATED, Segment
from rlrun.training.acting import to_environment
from rlrun.training.calling import Compiled
from rlrun.training.collector import Cycles
from rlrun.training.plan import Plan
from rlrun.training.program import FIRST_METRIC, Program

Situation = tuple[tf.Tensor, tf.Tensor, tf.Tensor]  # of each environment: state, steps so far, carry


class CompiledCollector:
    description = "compiled, in one XLA program with learning"

    def __init__(self, plan: Plan, program: Program) -> None:
        assert plan.twin is not None
        self._plan, self._program, self._twin = plan, program, plan.twin
        self._seed = seeds.derive(plan.spec.seed, seeds.Stream.LEARNING)
        self.most_cycles = min(128, max(1, 2**14 // plan.cycle))
        first = uniforms(
            seeds.generator(plan.spec.seed, seeds.Stream.ENVIRONMENTS), (plan.count, self._twin.noise_size)
        )
        carry = np.zeros((plan.count, program.agent.carry_size), np.float32)
        self._situation = [
            self._twin.start(tf.constant(first)).numpy(),
            np.zeros(plan.count, np.int64),
            carry,
        ]
        self._numbers = np.zeros((self.most_cycles, len(program.acting.numbers)), np.float32)
        if (key := repr(self._twin)) not in program.compiled:
            program.compiled[key] = Compiled(
                self._cycles, [self._numbers, np.zeros(4, np.int64), *self._situation], xla=True
            )
        self._compiled = program.compiled[key]

    def _segment(self, situation: Situation, now: Any, limit: tf.Tensor, seed: tf.Tensor) -> tuple[Segment, Situation]:
        agent, twin, horizon = self._program.agent, self._twin, self._plan.settings.horizon
        (seen,), (part,), weights = agent.layout.observations, agent.layout.actions, agent.state.weights()
        shapes = [seen.shape, (agent.carry_size,), part.shape, (), (), seen.shape]
        sizes = list(map(math.prod, shapes))

        def step(time: tf.Tensor, situation: Situation, rows: tf.TensorArray) -> Any:
            state, elapsed, carry = situation
            acting, starting = tf.split(tf.gather(draws, time), [agent.noise_size, twin.noise_size], axis=1)
            observation = twin.observe(state)
            samples, next_carry = agent.act(weights, {seen.name: observation}, carry, acting, now, tf.constant(False))
            state, reward, terminated = twin.step(state, to_environment(part, samples[part.name]))
            ended = tf.where(terminated, TERMINATED, tf.where(elapsed + 1 >= limit, TRUNCATED, GOING))
            # One row of floats for the whole step: each array that a loop writes costs an operation.
            fields = (observation, carry, samples[part.name], reward, ended, twin.observe(state))
            row = tf.concat(
                [
                    tf.reshape(tf.cast(field, tf.float32), [agent.count, size])
                    for field, size in zip(fields, sizes, strict=True)
                ],
                1,
            )
            going = tf.equal(ended, GOING)
            state = tf.where(going[:, None], state, twin.start(starting))
            following = (
                state,
                (elapsed + 1) * tf.cast(going, tf.int64),
                tf.where(going[:, None], next_carry, 0.0),
            )
            return time + 1, following, rows.write(time, row)

        draws = noise.uniform(seed, [horizon, agent.count, agent.noise_size + twin.noise_size])
        rows = tf.TensorArray(tf.float32, horizon, element_shape=[agent.count, sum(sizes)])
        _, situation, rows = tf.while_loop(lambda time, *_: time < horizon, step, (0, situation, rows))
        observations, carry, actions, rewards, ended, following = (
            tf.reshape(field, [horizon, agent.count, *shape])
            for field, shape in zip(tf.split(rows.stack(), sizes, axis=2), shapes, strict=True)
        )
        actions = {part.name: tf.cast(actions, agent.layout.samples[part.name][1])}
        return Segment(
            {seen.name: observations},
            carry,
            actions,
            rewards,
            tf.cast(ended, tf.int32),
            {seen.name: following},
        ), situation

    def _cycles(self, numbers: tf.Tensor, counters: tf.Tensor, *situation: tf.Tensor) -> list[tf.Tensor]:
        seed, first, count, limit = tf.unstack(counters)

        @tf.function(autograph=False)
        def cycle(index: tf.Tensor, situation: Situation) -> tuple[Situation, tf.Tensor]:
            now = self._program.acting.now(tf.unstack(tf.gather(numbers, index)))
            acting_seed, learning_seed = noise.split(noise.fold(seed, first + tf.cast(index, tf.int64)), 2)
            segment, situation = self._segment(situation, now, limit, acting_seed)
            shown = [
                self._program.learn(segment, now, learning_seed),
                segment.rewards,
                tf.cast(segment.ended, tf.float32),
            ]
            return situation, tf.concat([tf.reshape(each, [-1]) for each in shown], 0)

        traced = cycle.get_concrete_function(tf.constant(0), situation)

        def body(index: tf.Tensor, situation: Situation, shown: tf.TensorArray) -> Any:
            situation, row = traced(index, situation)
            return index + 1, situation, shown.write(index, row)

        shown = tf.TensorArray(tf.float32, self.most_cycles, element_shape=traced.structured_outputs[1].shape)
        _, situation, shown = tf.while_loop(
            lambda index, *_: tf.cast(index, tf.int64) < count, body, (0, situation, shown)
        )
        return [shown.stack(), *situation]

    def start(self, cycle: int, snapshot: Any) -> list[str | None]:
        self._situation = snapshot or self._situation
        return []

    def run(self, cycle: int, numbers: np.ndarray) -> Cycles:
        count, plan = len(numbers), self._plan
        self._numbers[:count] = numbers
        counters = np.array([self._seed, cycle, count, plan.time_limit or 2**62], np.int64)
        shown, *self._situation = self._compiled(self._numbers, counters, *self._situation)
        width = FIRST_METRIC + len(self._program.metrics)
        reports, rewards, ended = np.split(shown[:count], [width, width + plan.cycle], axis=1)
        return Cycles(
            reports,
            rewards.reshape(-1, plan.count).astype(float),
            ended.reshape(-1, plan.count).astype(np.int32),
            {},
        )

    def snapshot(self) -> Any:
        return self._situation

    def close(self) -> None:
        pass
