"""Acting through LiteRT agrees with XLA, and learning sees the very policy that acted."""

import re

import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from policy.building import Built

from rlrun.policy.actor import LiteActor
from rlrun.segment import GOING, TERMINATED, TRUNCATED, Segment
from rlrun.training.acting import FunctionActor, to_environment

FLOAT_HEADS = ["gaussian", "squashed_gaussian", "clipped_gaussian", "beta"]
RANGE = spaces.Box(np.float32([0, -3, 2]), np.float32([1, 5, 2]))
CHOICES = {
    "pick": spaces.MultiDiscrete([2, 4], start=[-1, 3]),
    "one": spaces.Discrete(3),
    "flags": spaces.MultiBinary(2),
}
EVERY = {
    "observations": spaces.Dict(place=spaces.Box(-1, 1, (3,)), room=spaces.Discrete(3, start=1)),
    "actions": spaces.Dict(CHOICES | dict.fromkeys(FLOAT_HEADS, RANGE)),
    "masked": True,
}
HEADS = {"distribution": {name: name for name in FLOAT_HEADS}, "temperature": 0.6, "network": [6]}
GRU, LSTM = ({"network": [6, {cell: {"units": 4}}]} for cell in ("GRU", "LSTM"))
CASES = {
    "heads": (HEADS | {"learned_temperature": "global", "embeddings": {"one": [3]}}, EVERY),
    "gru": (HEADS | GRU | {"learned_temperature": "predicted", "predict_deviation": True}, EVERY),
    "lstm": (LSTM | {"state_value": True}, {}),
    "images": ({"network": [6]}, {"observations": spaces.Box(0, 255, (2, 6, 7, 3), np.uint8), "frames": 2}),
    "dqn": (
        LSTM | {"type": "dqn", "dueling": True, "epsilon": 0.5, "warm_up": 0},
        EVERY | {"actions": spaces.Dict(CHOICES)},
    ),
    "sac": ({"type": "sac", "network": [6], "warm_up": 0}, {"actions": RANGE}),
    "td3": ({"type": "td3", "network": [6], "warm_up": 0}, {"actions": RANGE}),
}


def actor_for(built, actor, deterministic=False):
    held = built.acting.held(built.acting.packed_weights().numpy(), built.numbers)
    actor.hold(held | {"deterministic": np.array(deterministic)})
    return actor


@pytest.mark.parametrize("case", CASES)
def test_litert_and_xla_give_the_same_actions_from_the_same_noise(case):
    settings, layout = CASES[case]
    built = Built(settings, **layout).scramble(0.1 if case == "images" else 0.5)
    agent, parts = built.agent, built.layout.actions
    if case == "heads":
        agent.model.encoder.update(built.observations(4, 2))

    @tf.function(jit_compile=True, autograph=False)
    def under_xla(seen, carry, noise, deterministic):
        samples, carry = agent.act(built.weights(), seen, carry, noise, built.now, deterministic)
        actions = [to_environment(part, samples[part.name]) for part in parts]
        return [*actions, *(samples[part.name] for part in parts), *([carry] if agent.carry_size else [])]

    seen, noise = built.observations(200), built.noise(200)
    carry, results = built.random.normal(size=(200, agent.carry_size)).astype(np.float32), []
    for deterministic in (False, True):
        results.append(under_xla(seen, carry, noise, np.array(deterministic)))
        for actor in (LiteActor(built.acting.model, built.layout, 200), FunctionActor(built.acting)):
            found = actor_for(built, actor, deterministic)([*seen.values(), carry, noise])
            for own, expected in zip(found, results[-1], strict=True):
                assert own.dtype == expected.dtype
                np.testing.assert_allclose(own, expected, rtol=1e-4, atol=1e-4)
    assert all(np.any(sampled != greedy) for sampled, greedy, _ in zip(*results, parts, strict=False))


def collect(built):
    """A segment through LiteRT, which starts in the middle of episodes and has both kinds of ending."""
    ended = np.full((8, 2), GOING, np.int32)
    ended[1, 0], ended[3, 1], ended[5, 1] = TERMINATED, TRUNCATED, TERMINATED
    actor, names = actor_for(built, built.acting.actor_maker()(2)), list(built.layout.samples)
    seen, carries, samples = built.observations(9, 2), [np.full((2, built.agent.carry_size), 0.5, np.float32)], []
    for time in range(8):
        results = actor([*(each[time] for each in seen.values()), carries[-1], built.noise(2)])
        samples.append(results[len(names) : 2 * len(names)])
        carries.append(results[-1] * (ended[time, :, None] == GOING) if built.agent.carry_size else carries[-1])
    return Segment(
        {name: each[:-1] for name, each in seen.items()},
        np.array(carries[:-1]),
        dict(zip(names, map(np.array, zip(*samples, strict=True)), strict=True)),
        built.random.normal(size=(8, 2)).astype(np.float32),
        ended,
        {name: each[1:] for name, each in seen.items()},
    )


@pytest.mark.parametrize("network", [{}, GRU | {"window": 4}, LSTM | {"window": 8, "shared_trunk": True}], ids=str)
def test_the_likelihood_ratio_before_the_first_step_is_one(network):
    built = Built(HEADS | network | {"learning_rate": 0.0, "epochs": 2, "batch_size": 8}, **EVERY).scramble()
    # The loss now reports the ratio's distance from 1, as a mean over batches that hold every step.
    built.agent.objective = lambda now, log_probs, ratios, advantages: -tf.abs(ratios - 1)
    learn = tf.function(lambda segment: built.agent.learn(segment, built.now, 0)["policy_loss"], autograph=False)
    for _ in range(2):  # the second cycle acts with the normaliser that the first one moved
        assert 0 <= learn(collect(built)) < 1e-5


@pytest.mark.parametrize(
    ("optimizer", "settings", "layout"),
    [("natural_gradient", HEADS, EVERY), ("natural_gradient", GRU, {}), ("evolutionary", LSTM, {})],
    ids=["natural-heads", "natural-gru", "evolutionary-lstm"],
)
def test_other_steps_compile_and_stay_within_the_radius(optimizer, settings, layout):
    section = {"type": optimizer, "modifiers": [{"line_search": {"radius": 0.005, "tries": 20}}]}
    built = Built(
        settings | {"type": "trpo", "window": 2, "epochs": 1, "optimizer": section}, **layout, summaries=["kl"]
    )
    report, _ = built.program.learn_segment(collect(built), built.numbers, 0, 0)
    kls = [value for name, value in zip(built.program.metrics, report[2:], strict=True) if name.startswith("kl")]
    assert np.isfinite(report).all() and len(kls) == len(built.layout.actions)
    assert 0 < sum(kls) <= 0.005


@pytest.mark.parametrize(
    "settings",
    [{"type": "ppo"}, {"type": "trpo"}, {"type": "ppo", "optimizer": "evolutionary"}, {"type": "dqn", "warm_up": 0}],
    ids=str,
)
def test_no_data_is_baked_into_a_recurrent_program(settings):
    """XLA makes a constant of an argument that may decide a shape, and then compiles anew for each of its values."""
    built = Built(GRU | settings)
    learn = tf.function(lambda segment: built.program.learn(segment, built.now, 0), jit_compile=True, autograph=False)
    segments = (tf.nest.map_structure(tf.constant, collect(built)) for _ in range(2))
    programs = (learn.experimental_get_compiler_ir(segment)("hlo") for segment in segments)
    # TensorFlow numbers the constants that it folds in no fixed order, so names are left out.
    first, second = (re.sub(r"%[\w.-]+|metadata=\{.*", "", program) for program in programs)
    assert first == second
