"""Every agent finds the known answers of the probe environments.

They run on their defaults, but for SAC, TD3 and DDPG, which do so only with `pytest --full`.
"""

from pathlib import Path

import pandas as pd
import pytest

from rlrun import InputError

PROBES = Path(__file__).with_name("agent_probes.py")
ON_POLICY = ["ppo", "vpg", "a2c", "trpo"]
CRITICS = ["sac", "td3", "ddpg"]
CASES = [
    *((agent, "int", 40_000) for agent in ON_POLICY),
    ("dqn", "int", 10_000),
    *((agent, "float", 4_000) for agent in CRITICS),
]
DROPOUT = {"type": "dqn", "network": [8, {"Dropout": {"rate": 0.1}}]}
MEAN_VALUE = (2.71 + 1.9 + 1 + 8 + 10 + 10) / 6


def probe(name, **kwargs):
    return {"env.id": f"{PROBES}:{name}", "env.kwargs": kwargs, "eval.episodes": 40}


def table(run, name):
    return pd.read_csv(run.path / f"{name}.csv")


@pytest.fixture
def effort(request):
    """The settings with which an agent runs a probe."""

    def effort(agent, steps):
        if agent not in CRITICS:
            return {"agent.type": agent, "steps": steps}
        if request.config.getoption("--full"):
            return {"agent.type": agent, "steps": 12_000}
        # A target takes one step of bootstrapping in 1/τ updates.
        return {"agent.type": agent, "agent.network": [32, 32], "agent.target.tau": 0.05, "steps": steps}

    return effort


@pytest.mark.parametrize(("agent", "actions", "steps"), CASES)
def test_a_cut_off_bootstraps_from_its_final_observation_and_a_termination_does_not(
    train, effort, agent, actions, steps
):
    # An on-policy critic takes one step of bootstrapping in each cycle.
    settings = effort(agent, steps * (3 if agent in ON_POLICY else 1))
    settings |= {"agent.gamma": 0.9, "summaries": ["action-value"]}
    if agent == "sac":
        settings["agent.entropy_weight"] = 0.01  # soft values include the entropy
    run = train(probe("Values", actions=actions) | settings)
    values = table(run, "metrics")["value" if agent in ON_POLICY else "action_value"]
    # Ending at the cut-off would give 1.4; bootstrapping from the next episode 3.2; never ending over 7.
    assert values.tail(10).mean() == pytest.approx(MEAN_VALUE, abs=0.5)
    episodes = table(run, "episodes")
    assert set(episodes.length) == {3}
    assert set(zip(episodes.ended, episodes.reward, strict=True)) == {("terminated", 3), ("truncated", 1)}


@pytest.mark.parametrize(("agent", "actions", "steps"), [*CASES, ("ppo", "float", 40_000)])
def test_the_action_that_pays_later_is_found(train, effort, agent, actions, steps):
    assert train(probe("Choose", actions=actions) | effort(agent, steps)).score > 0.85


@pytest.mark.parametrize("head", ["gaussian", "squashed_gaussian", "clipped_gaussian", "beta"])
def test_each_float_head_learns_beside_bool_and_int_actions(train, head):
    run = train(probe("Mixed") | {"agent": "ppo", "agent.distribution": head, "steps": 30_000, "summaries": "all"})
    assert run.score > 0.9
    columns = {"entropy/aim", "entropy/pick", "kl/press", "probabilities/pick/2", "loss", "update_norm", "value"}
    assert table(run, "metrics")[list(columns)].notna().all().all()


# A state value cannot tell apart two states that differ only in their masks, so PPO takes whole returns here.
@pytest.mark.parametrize(("agent", "steps"), [({"type": "ppo", "gae_lambda": 1}, 30_000), ("dqn", 8_000)], ids=str)
def test_a_mask_holds_in_acting_and_in_targets(train, agent, steps):
    evaluations = table(train(probe("Trap") | {"agent": agent, "steps": steps}), "evals")
    assert set(evaluations.reward) == {0.5, 10}


@pytest.mark.parametrize(
    ("settings", "steps"),
    [
        ({"type": "ppo", "network": [{"GRU": {"units": 16}}]}, 30_000),
        ({"type": "ppo", "network": [{"LSTM": {"units": 16}}]}, 30_000),
        ({"type": "trpo", "network": [{"GRU": {"units": 16}}], "horizon": 64, "window": 4, "value_epochs": 2}, 15_000),
        (
            {
                "type": "dqn",
                "network": [{"GRU": {"units": 16}}],
                "burn_in": 4,
                "dueling": True,
                "memory": {"prioritized": True},
            },
            8_000,
        ),
    ],
    ids=["ppo-gru", "ppo-lstm", "trpo-gru", "dqn-with-every-option"],
)
def test_a_recurrent_policy_recalls_a_cue(train, settings, steps):
    assert train(probe("Recall") | {"agent": settings, "steps": steps}, debug=settings["type"] == "dqn").score == 1


def test_a_feed_forward_policy_cannot_recall(train):
    # It can only guess, and 40 fair guesses have a deviation of 0.16.
    assert abs(train(probe("Recall") | {"agent": "ppo", "steps": 30_000}).score) < 0.65


@pytest.mark.parametrize(
    ("agent", "actions", "steps"),
    [("ppo", "int", 12_000), ("dqn", "int", 3_000), ("sac", "float", 2_500), ("td3", "float", 2_500)],
)
def test_images_work_within_a_dict(train, agent, actions, steps):
    settings = {"agent": agent, "agent.batch_size": 64 if agent == "ppo" else 32, "steps": steps}
    if agent == "sac":
        settings["agent.entropy_weight"] = 0.02
    # Without seeing the cue, the best is 0.5 with ints and 0.45 with floats.
    assert train(probe("Picture", actions=actions) | settings).score > 0.7


def test_evolution_learns_without_gradients(train):
    assert (
        train(
            probe("Choose", actions="int") | {"agent": "ppo", "agent.optimizer": "evolutionary", "steps": 15_000}
        ).score
        == 1
    )


def test_trpo_stays_within_its_radius(train):
    settings = {"env": "CartPole-v1", "agent": "trpo", "agent.optimizer.radius": 0.02, "steps": 40_000}
    kl = table(train(settings | {"summaries": ["kl"], "log.every": 1}), "metrics").kl
    assert kl.max() <= 0.02 * (1 + 1e-4)
    assert kl.median() > 0.005


def test_a_batch_that_leaves_one_step_over_learns(train):
    settings = {"agent": {"type": "ppo", "horizon": 129, "batch_size": 64}, "env.count": 1, "steps": 8_000}
    run = train(probe("Choose", actions="int") | settings)
    assert run.score == 1
    assert table(run, "metrics").policy_loss.notna().all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env": "Pendulum-v1", "agent": "dqn"}, "these agents suit it: ppo, vpg, a2c, trpo, sac, td3, ddpg"),
        ({"env": "CartPole-v1", "agent": "sac"}, "these agents suit it: ppo, vpg, a2c, trpo, dqn"),
        ({"env": "Pendulum-v1", "agent": "td3", "agent.network": ["GRU"]}, "no recurrent layer"),
        ({"env": "CartPole-v1", "agent": "dqn", "agent.optimizer": "natural_gradient"}, "needs the KL"),
        ({"env": "CartPole-v1", "agent": "dqn", "agent.memory.capacity": 10}, "at least 65"),
        ({"env": "ALE/Pong-v5", "agent": "dqn", "agent.memory.capacity": 1e9}, r"needs 7.1 TB .* allows .*B"),
        ({"env": "CartPole-v1", "agent": DROPOUT | {"optimizer": "evolutionary"}}, "compares losses"),
        ({"env": "CartPole-v1", "agent": "ppo", "agent.window": 7}, "should divide the horizon"),
        ({"env": "CartPole-v1", "agent": "constant", "agent.action": 2}, "not in the space"),
    ],
)
def test_what_cannot_work_is_refused_before_a_folder_is_made(train, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        train(settings | {"steps": 10_000})
    assert not list(tmp_path.iterdir())
