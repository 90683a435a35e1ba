import numpy as np
import pytest

from rlrun.errors import InputError
from rlrun.spec.document import load, merge, parse_overrides
from rlrun.spec.model import Spec
from rlrun.spec.settings import validate

LEAST = {"env": "CartPole-v1", "agent": "ppo", "steps": 1000}


def test_override_values_are_yaml_but_names_are_text():
    words = ["a=1e-3", "steps=100_000", "b=[1, x]", "name=695e0514", "notes=a=b: c", "tags=1e3"]
    expected = {"a": 0.001, "steps": 100_000, "b": [1, "x"], "name": "695e0514", "notes": "a=b: c", "tags": "1e3"}
    assert parse_overrides(words) == expected


@pytest.mark.parametrize(
    ("words", "cause"), [(["steps"], "KEY=VALUE"), (["seed=1", "seed=2"], "repeated"), (["a=[1,"], r"a=\[1,: ")]
)
def test_a_bad_override_is_refused(words, cause):
    with pytest.raises(InputError, match=cause):
        parse_overrides(words)


@pytest.mark.parametrize("order", [list, reversed])
def test_short_forms_mix_with_dotted_keys_in_any_order(order):
    given = dict(order([("env", "Acrobot-v1"), ("env.count", 4)]))
    assert load(given).data == load(None, given).data == {"env": {"id": "Acrobot-v1", "count": 4}}


def test_an_override_reaches_into_a_short_form():
    agent = {"optimizer": "sgd", "normalize": False, "learning_rate": 0.1}
    overrides = {"agent.optimizer.momentum": 0.9, "agent.normalize.rewards": True, "agent.learning_rate.to": 0}
    assert load({"agent": agent}, overrides).data["agent"] == {
        "optimizer": {"type": "sgd", "momentum": 0.9},
        "normalize": {"observations": False, "rewards": True},
        "learning_rate": {"from": 0.1, "to": 0},
    }
    assert agent["optimizer"] == "sgd"


def test_another_optimizer_drops_the_settings_of_the_default_one():
    defaults = {"optimizer": {"type": "adam", "clip_norm": 0.5}}
    assert merge(defaults, {"optimizer": "evolutionary"}) == {"optimizer": {"type": "evolutionary"}}
    assert merge(defaults, {"optimizer": {"beta_1": 0}})["optimizer"] == defaults["optimizer"] | {"beta_1": 0}


def test_an_environments_argument_may_be_infinite():
    spec = validate(Spec, load(LEAST, parse_overrides(["env.kwargs.healthy_z_range=[0.7, .inf]"])).data)
    assert spec.model_dump()["env"]["kwargs"] == {"healthy_z_range": [0.7, np.inf]}


def test_numpy_values_and_empty_sections_are_taken():
    spec = validate(Spec, load(LEAST | {"seed": np.int64(3), "eval": None, "notes": None, "env.kwargs": None}).data)
    assert (spec.seed, spec.eval.episodes, spec.notes, spec.env.kwargs) == (3, 10, "", {})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"stpes": 1}, "stpes: unknown setting; did you mean 'steps'"),
        ({"learning_rate": 1}, "did you mean 'agent.learning_rate'"),
        ({"total_timesteps": 1}, "did you mean 'steps'"),
        ({"env.n_envs": 4}, "env.n_envs: .*did you mean 'env.count'"),
        ({"eval.evry": 1}, "eval.evry: .*'every'"),
        ({"steps": "10k"}, "steps: .*100_000 or 1e5"),
        ({"steps": "100"}, "steps: .*integer, not the text '100'"),
        ({"steps": 1.5}, "steps: .*integer"),
        ({"steps": True}, "steps: .*integer"),
        ({"env.kwargs.maker": [print]}, "env.kwargs.maker: .*plain data"),
        ({"seed": -1}, "seed: .*greater than or equal to 0"),
        ({"summaries": "rewrd"}, "did you mean 'reward'"),
        ({"eval": {"every:1": None}}, "a space follows the colon"),
    ],
)
def test_a_bad_setting_is_named_with_its_file(settings, message):
    document = load("cartpole-ppo", settings)
    with pytest.raises(InputError, match=rf"^cartpole-ppo \(overridden\): .*{message}"), document.blamed():
        validate(Spec, document.data)


def test_a_missing_spec_gets_the_nearest_name():
    with pytest.raises(InputError, match="did you mean 'cartpole-ppo'"):
        load("cartpole-pppo")
