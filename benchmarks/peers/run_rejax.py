"""Runs one job on Rejax's PPO, and prints the result as JSON.

`speed.py` calls it in Rejax's own environment, with the job as one JSON argument.
"""

import json
import sys
import time
from typing import Any

import jax
import jax.numpy as jnp
import rejax

Json = dict[str, Any]

STEPS_A_CALL = 2**16


def build(spec: Json, steps: int) -> rejax.PPO:
    """PPO that does the same work as the rlrun spec for `steps` steps, and never evaluates."""
    agent, count = spec["agent"], spec["env"]["count"]
    if steps % (count * agent["horizon"]):
        raise ValueError(f"{steps} steps are not whole cycles, so Rejax would take more")
    return rejax.PPO.create(
        env=spec["env"]["id"],
        agent_kwargs={"hidden_layer_sizes": agent["network"], "activation": agent["activation"]},
        num_envs=count,
        num_steps=agent["horizon"],
        num_epochs=agent["epochs"],
        num_minibatches=count * agent["horizon"] // agent["batch_size"],
        learning_rate=agent["learning_rate"],
        gamma=agent["gamma"],
        gae_lambda=agent["gae_lambda"],
        clip_eps=agent["clip_range"],
        ent_coef=agent["entropy_weight"],
        normalize_observations=agent["normalize"]["observations"],
        normalize_rewards=agent["normalize"]["rewards"],
        total_timesteps=steps,
        eval_freq=steps,
        skip_initial_evaluation=True,
    ).replace(eval_callback=lambda *_: None)


def steady(job: Json) -> float:
    ppo = build(job["spec"], STEPS_A_CALL)
    train = jax.jit(lambda state: ppo.train(train_state=state)[0])
    state = ppo.init_state(jax.random.PRNGKey(job["seed"]))
    for _ in range(2):  # the second call compiles again if the first changed a weak type
        state = jax.block_until_ready(train(state))
    first_step, start = int(state.global_step), time.perf_counter()
    while (seconds := time.perf_counter() - start) < job["seconds"]:
        state = jax.block_until_ready(train(state))
    return (int(state.global_step) - first_step) / seconds


def sweep(job: Json) -> None:
    ppo, key = build(job["spec"], job["spec"]["steps"]), jax.random.PRNGKey(job["seed"])
    train = jax.jit(jax.vmap(lambda rate: ppo.replace(learning_rate=rate).train(key)[0].actor_ts.params))
    jax.block_until_ready(train(jnp.array(job["learning_rates"])))


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    print(json.dumps({"steady": steady, "sweep": sweep}[job["kind"]](job)))
