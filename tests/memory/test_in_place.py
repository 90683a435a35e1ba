"""A cycle's cost must not grow with the capacity, so XLA may copy none of the memory's arrays."""

import re

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf

from rlrun import schedules
from rlrun.segment import Segment
from rlrun.spaces import Layout
from rlrun.spec.document import load
from rlrun.training.compiled_collector import CompiledCollector
from rlrun.training.plan import prepare
from rlrun.training.program import Program

CAPACITY = 100_000
AGENT = {"type": "dqn", "network": [4], "horizon": 4, "updates": 2, "batch_size": 8}
SPEC = {"env": "CartPole-v1", "steps": 100, "agent": AGENT | {"memory": {"capacity": CAPACITY, "prioritized": True}}}


def large_results(function, *arguments):
    """The operations of the compiled program that yield an array of a column's size, other than by writing into one."""
    text = tf.function(function, jit_compile=True, autograph=False).experimental_get_compiler_ir(*arguments)(
        stage="optimized_hlo"
    )
    results = re.findall(r"= \w+\[([\d,]+)\]\S* ([\w-]+)\(", text)
    large = {operation for shape, operation in results if np.prod(np.array(shape.split(","), int)) >= CAPACITY}
    assert "parameter" in large
    return large - {"parameter", "get-tuple-element", "bitcast", "scatter", "dynamic-update-slice", "fusion"}


def learning(program):
    horizon, layout = program.agent.settings.horizon, program.agent.layout

    def learn(numbers, seen, carry, actions, rewards, ended):
        segment = Segment({"observation": seen}, carry, {"action": actions}, rewards, ended, {"observation": seen})
        return program.learn(segment, program.acting.now(tf.unstack(numbers)), tf.constant(0, tf.uint64))

    floats, ints = tf.zeros([horizon, 1]), tf.zeros([horizon, 1], tf.int32)
    seen = tf.constant(layout.empty(horizon, 1)[0])
    return learn, tf.ones([len(program.acting.numbers)]), seen, tf.zeros([horizon, 1, 0]), ints, floats, ints


def test_the_check_sees_a_copy():
    column = tf.Variable(tf.zeros([CAPACITY]))
    assert large_results(lambda at: (column.read_value(), column.scatter_nd_update(at, [1.0])), tf.constant([[0]]))


def test_learning_from_a_gymnasium_segment_copies_no_column():
    assert not large_results(*learning(Program(prepare(load(SPEC)))))


def test_compiled_cycles_copy_no_column():
    plan = prepare(load(SPEC))
    collector = CompiledCollector(plan, Program(plan))
    numbers = schedules.table(schedules.numbers(plan.settings), np.zeros(collector.most_cycles))
    arguments = map(tf.constant, (numbers, np.ones(4, np.int64), *collector.snapshot()))
    assert not large_results(collector._cycles, *arguments)


@pytest.mark.parametrize("prioritized", [False, True])
def test_beside_convolutions_only_compiled_calls_touch_the_memory(prioritized):
    layout = Layout(gym.spaces.Box(0, 255, (8, 8), np.uint8), gym.spaces.Discrete(2))
    settings = {"agent": AGENT, "steps": 100, "env": "none", "agent.memory.prioritized": prioritized}
    program = Program(prepare(load(settings | {"agent.memory.capacity": CAPACITY}), layout=layout))
    assert not program.xla
    learn, *arguments = learning(program)
    graph = tf.function(learn, autograph=False).get_concrete_function(*arguments).graph.as_graph_def()
    functions = {each.signature.name: each for each in graph.library.function}

    def uncompiled(nodes):
        for node in nodes:
            yield node
            for name in {each.func.name for each in node.attr.values()} - {""}:
                if "_XlaMustCompile" not in functions[name].attr:
                    yield from uncompiled(functions[name].node_def)

    operations = {node.op for node in uncompiled(graph.node)}
    assert "Conv2DBackpropFilter" in operations
    assert not {each for each in operations if each.startswith(("ResourceScatter", "ResourceGather"))}
