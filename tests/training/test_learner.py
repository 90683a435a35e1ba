import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium import spaces

import rlrun
from rlrun import seeds
from rlrun.errors import InputError, RunError
from rlrun.segment import GOING, TERMINATED, TRUNCATED
from rlrun.training.program import Program

BOX, THREE = spaces.Box(-np.inf, np.inf, (1,)), spaces.Discrete(3)
RANDOM = {"agent": {"type": "random", "horizon": 2}, "env.count": 2, "steps": 1000}


@pytest.fixture
def make(tmp_path):
    made = []

    def make(settings=None, observations=BOX, actions=THREE, spec=RANDOM):
        made.append(rlrun.Learner(spec, observations, actions, settings, out=tmp_path / "learner"))
        return made[-1]

    yield make
    for learner in made:
        learner.close()


@pytest.fixture
def segments(monkeypatch):
    """What the agent is given to learn from."""
    seen, original = [], Program.learn_segment

    def spy(self, segment, *rest):
        seen.append((segment.rewards.T.tolist(), segment.ended.T.tolist()))
        return original(self, segment, *rest)

    monkeypatch.setattr(Program, "learn_segment", spy)
    return seen


def step(learner, envs, reward=1.0, terminated=False):
    size = len(envs)
    learner.act(np.zeros((size, 1)), envs=envs)
    learner.observe([reward] * size, [terminated] * size, [False] * size, np.zeros((size, 1)), envs=envs)


def table(run, name="episodes"):
    return pd.read_csv(run.path / f"{name}.csv").drop(columns="seconds")


@pytest.mark.parametrize(
    "agent",
    [
        {"type": "ppo", "network": [{"GRU": {"units": 4}}], "epochs": 2, "learning_rate": {"from": 0.01, "to": 0}},
        {"type": "dqn", "network": [8], "warm_up": 64, "memory": {"capacity": 1000}},
    ],
    ids=["recurrent ppo", "dqn"],
)
def test_it_learns_just_as_train_does_and_unrecorded_steps_change_nothing(make, tmp_path, agent):
    env = {"id": "CartPole-v1", "count": 2, "backend": "gymnasium", "max_episode_steps": 15, "action_mask": False}
    spec = {
        "env": env,
        "agent": agent | {"horizon": 16},
        "steps": 320,
        "log.every": 100,
        "eval": {"every": 128, "episodes": 2},
    }
    trained = rlrun.train(spec, out=tmp_path / "trained")

    envs = [gym.make("CartPole-v1", max_episode_steps=15) for _ in range(2)]
    seen = [env.reset(seed=seeds.derive(0, seeds.Stream.ENVIRONMENTS, index, 0))[0] for index, env in enumerate(envs)]
    learner = make(None, envs[0].observation_space, envs[0].action_space, spec)
    while not learner.done:
        learner.act(np.ones((1, 4)), envs=[1], record=False)
        learner.reset([0], record=False)
        steps = [env.step(action) for env, action in zip(envs, learner.act(seen), strict=True)]
        following, rewards, terminated, truncated, _ = zip(*steps, strict=True)
        learner.observe(rewards, terminated, truncated, following)
        seen = [env.reset()[0] if own[2] or own[3] else own[0] for env, own in zip(envs, steps, strict=True)]

    for name in ("episodes", "metrics", "evals"):
        pd.testing.assert_frame_equal(table(learner, name), table(trained, name))
    assert (learner.close().status, learner.close().score) == ("finished", trained.score)
    assert envs[0].action_space.contains(learner.act(seen, deterministic=True)[0])


def test_surplus_steps_are_tracked_and_not_learnt_from(make, segments):
    learner = make()
    for reward in (1, 2, 3, 4):
        step(learner, [0], reward, terminated=reward == 4)
    learner.act([[0.0]], envs=[0])
    for reward in (5, 6):
        step(learner, [1], reward)
    learner.observe([7], [False], [False], [[0.0]], envs=[0])  # its action came from the old policy
    step(learner, [1, 0], 8)
    step(learner, [0, 1], 9, terminated=True)
    assert [rewards for rewards, _ in segments] == [[[1, 2], [5, 6]], [[8, 9], [8, 9]]]
    rows = table(learner.close()).sort_values(["env", "episode"])[["env", "length", "reward"]].to_numpy().tolist()
    assert rows == [[0, 4, 10], [0, 3, 24], [1, 4, 28]]


def test_replay_learns_from_surplus_steps_and_hears_of_an_abort_between_cycles(make, segments):
    learner = make({"agent": "dqn", "agent.network": [2], "agent.memory.capacity": 100})
    for reward in (1, 2, 3, 4):
        step(learner, [0], reward)
    for reward in (5, 6, 7, 8):
        step(learner, [1], reward)
    assert [rewards for rewards, _ in segments] == [[[1, 2], [5, 6]], [[3, 4], [7, 8]]]
    learner.reset([1])
    memory = learner._session.program.agent.memory
    assert memory.arrays["ended"].numpy().reshape(2, -1)[:, 3].tolist() == [GOING, TRUNCATED]


def test_an_abort_is_a_cut_off_that_adds_no_step(make, segments):
    learner = make()
    learner.reset()
    step(learner, [0, 1], 3)
    learner.act([[0.0]], envs=[0])
    learner.reset([0])
    learner.reset([0])
    learner.reset([])
    step(learner, [0, 1], 4, terminated=True)
    assert segments == [([[3, 4], [3, 4]], [[TRUNCATED, TERMINATED], [GOING, TERMINATED]])]
    rows = sorted(table(learner.close())[["env", "length", "reward", "ended"]].to_numpy().tolist())
    assert rows == [[0, 1, 3, "truncated"], [0, 1, 4, "terminated"], [1, 2, 7, "terminated"]]


def test_no_step_is_lost_where_even_and_uneven_cycles_mix(make):
    learner = make({"log.every": 1000})
    for length in (7, 3, 6):
        for _ in range(length):
            step(learner, [0, 1], 2)
        learner.reset([0])
    step(learner, [1], 5, terminated=True)
    assert learner.steps == 32
    rows = table(learner.close()).sort_values(["env", "episode"])[["length", "reward"]].to_numpy().tolist()
    assert rows == [[7, 14], [3, 6], [6, 12], [17, 37]]


def test_named_actions_obey_masks_in_either_form(make):
    observations = spaces.Dict(place=spaces.Discrete(4, start=1), speed=BOX)
    actions = spaces.Dict(move=spaces.Discrete(3, start=-1), power=spaces.Box(0, 1, (2,)))
    learner = make(None, observations, actions)
    forms = [
        ([{"place": 1, "speed": [0.0]}] * 2, [{"move": [1, 0, 0]}, {"move": [0, 0, 1]}]),
        ({"place": [1, 1], "speed": np.zeros((2, 1))}, {"move": np.array([[1, 0, 0], [0, 0, 1]])}),
    ]
    for seen, masks in forms * 10:
        chosen = learner.act(seen, masks)
        learner.observe([0, 0], [False] * 2, [False] * 2, seen)
        assert [each["move"] for each in chosen] == [-1, 1] and all(map(actions.contains, chosen))
    for seen, cause in [({"place": [0, 1], "speed": [[0], [0]]}, "outside"), ({"place": [1, 1]}, "speed' is missing")]:
        with pytest.raises(InputError, match=cause):
            learner.act(seen)


def test_a_wrong_call_is_refused_and_changes_nothing(make, segments):
    learner, seen, no = make(), np.zeros((2, 1)), [False, False]

    def refused(cause, call, *arguments, **options):
        with pytest.raises(InputError, match=cause):
            call(*arguments, **options)

    refused("call act first", learner.observe, [1, 1], no, no, seen)
    refused(r"shape \(1,\), and should have \(2, 1\)", learner.act, [0.0])
    refused("NaN or infinity in row 1", learner.act, [[0], [np.nan]])
    refused("type", learner.act, [["a"], ["b"]])
    refused("no choice", learner.act, seen, [[1, 1, 1], [0, 0, 0]])
    refused("masks do not fit", learner.act, seen, [[1, 1], [1, 1]])
    for envs in ([0, 0], [0, 2], [-1, 0], [True, False], 0):
        refused("envs should list", learner.act, seen, envs=envs)
    learner.act(seen)
    refused("has acted already", learner.act, seen)
    refused("rewards has NaN", learner.observe, [1.0, np.inf], no, no, seen)
    refused("terminated has the type", learner.observe, [1, 1], [0.5, 0], no, seen)
    learner.observe([1, 2], no, [0, 1], seen)
    step(learner, [0, 1], 3)
    assert segments == [([[1, 3], [2, 3]], [[GOING, GOING], [TRUNCATED, GOING]])]


@pytest.mark.parametrize("key", ["env.workers", "env.frame_stack", "stop.reward"])
def test_a_setting_that_would_do_nothing_is_refused(make, tmp_path, key):
    with pytest.raises(InputError, match=key):
        make({key: 2})
    assert not (tmp_path / "learner").exists()


def test_it_goes_on_in_the_same_folder(make):
    with make({"steps": 12}) as learner:
        for _ in range(3):
            step(learner, [0, 1], 1, terminated=True)
    assert learner.close().status == "interrupted"
    with pytest.raises(InputError, match="space"):
        make({"steps": 12}, actions=spaces.Discrete(4))

    learner = make({"steps": 12})
    assert learner.steps == 4
    while not learner.done:
        step(learner, [0, 1], 2, terminated=True)
    own = table(learner).query("env == 0")
    assert own[["step", "episode", "reward"]].to_numpy().tolist() == [[2 * n + 2, n, 1 + (n > 1)] for n in range(6)]
    assert learner.close().status == "finished"
    assert make({"steps": 12}).done
    assert len(rlrun.load_runs(learner.path).summary) == 1
    assert THREE.contains(rlrun.load_policy(learner.path).act(np.zeros(1)))


def test_an_error_while_learning_fails_the_run(tmp_path):
    learner = rlrun.Learner(RANDOM | {"log.every": 4}, BOX, THREE, out=tmp_path, on_record=lambda _: 1 / 0)
    step(learner, [0, 1], terminated=True)
    with pytest.raises(RunError, match="ZeroDivisionError"):
        step(learner, [0, 1])
    assert learner.done and learner.close().status == "failed"
