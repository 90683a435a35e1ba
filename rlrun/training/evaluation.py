"""Scoring a policy on fresh episodes of Gymnasium's own environment, with no TensorFlow."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from rlrun import seeds
from rlrun.envs.faults import FAULTS, Misbehaviour, dead_end, failure, not_finite
from rlrun.envs.making import Recipe, layers
from rlrun.envs.player import Player
from rlrun.errors import Stopped
from rlrun.policy.actor import Actor, Held, uniforms
from rlrun.segment import ENDINGS, GOING, TRUNCATED
from rlrun.spaces import Layout
from rlrun.spec.document import merge
from rlrun.spec.model import EnvSettings, EvalSettings
from rlrun.spec.settings import validate

CAP = 10_000  # steps, for an environment with no time limit
_BLOCK = 64  # steps between two checks for NaN, and two draws of noise


class Episode(NamedTuple):
    seed: int
    """What the environment was reset with."""
    length: int
    reward: float
    ended: str
    capped: bool
    cells: list[Any]


def evaluation_settings(env: EnvSettings, evaluation: EvalSettings) -> EnvSettings:
    base = env.model_dump()
    if evaluation.env.get("id", env.id) != env.id:
        base["kwargs"] = {}
    limit = {"max_episode_steps": evaluation.max_episode_steps} if evaluation.max_episode_steps else {}
    return validate(EnvSettings, merge(base | limit, evaluation.env) | {"info": env.info}, "env")


def episode_seeds(seed: int, episodes: int, due: int | None = None) -> list[int]:
    """Of the periodic evaluation that is due at a step, or of the final one."""
    stream = (seeds.Stream.FINAL_EVALUATION,) if due is None else (seeds.Stream.PERIODIC_EVALUATION, due)
    return [seeds.derive(seed, *stream, episode) for episode in range(episodes)]


def mean_reward(episodes: Sequence[Episode]) -> float:
    return float(np.mean([episode.reward for episode in episodes]))


def cap_notice(episodes: Sequence[Episode]) -> str | None:
    capped = sum(episode.capped for episode in episodes)
    notice = f"evaluation cut {capped} of its episodes at the cap of {CAP:,} steps; eval.max_episode_steps sets another"
    return notice if capped else None


@contextmanager
def _own_globals(seed: int) -> Iterator[None]:
    """An environment that draws from the global generators must not move them on for training."""
    states = random.getstate(), np.random.get_state()
    seeds.seed_globals(seed)
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


@dataclass(frozen=True)
class Evaluator:
    """Plays episodes one after another, each to its end, so that none is favoured for being short."""

    recipe: Recipe
    layout: Layout
    actor: Actor
    carry_size: int
    noise_size: int

    def play(
        self, held: Held, stochastic: bool, env_seeds: Sequence[int], step: int, on_step: Callable[[gym.Env], Any]
    ) -> list[Episode]:
        """`on_step` is called before each step, and may raise `Stopped`.

        The environment is a new one, so that a score does not depend on the evaluations before it.
        """
        self.actor.hold({**held, "deterministic": np.array(not stochastic)})
        episodes: list[Episode] = []
        try:
            with _own_globals(env_seeds[0]), self.recipe.make() as env:
                for seed in env_seeds:
                    episodes.append(self._episode(env, seed, on_step))
        except Stopped:
            raise
        except FAULTS as error:
            raise failure(f"the environment of evaluation episode {len(episodes)}", step, error) from None
        return episodes

    def _episode(self, env: gym.Env, seed: int, on_step: Callable[[gym.Env], Any]) -> Episode:
        layout, actor, settings = self.layout, self.actor, self.recipe.settings
        columns, masks = layout.empty(_BLOCK + 1, 1), len(layout.masked)
        player, rows = Player(env, layout, settings, [each[:, 0] for each in columns]), list(zip(*columns, strict=True))
        limited = settings.atari or any(isinstance(layer, gym.wrappers.TimeLimit) for layer in layers(env))
        carry, generator = np.zeros((1, self.carry_size), np.float32), seeds.generator(seed, seeds.Stream.ACTING)
        seeds.seed_globals(seed)
        player.reset(0, seed)
        length, total, ended, cap = 0, 0.0, GOING, None if limited else CAP
        while not ended and length != cap:
            for time, noise in enumerate(uniforms(generator, (_BLOCK, 1, self.noise_size))):
                on_step(env)
                if masks and (name := layout.dead_end(rows[time][-masks:])):
                    raise dead_end(name)
                result = actor((*rows[time], carry, noise))
                carry = result[-1] if self.carry_size else carry
                reward, ended = player.step(layout.split_actions(result)[0], time + 1)
                length, total = length + 1, total + reward
                if ended or length == cap:
                    break
            if found := not_finite(dict(zip(layout.inputs, columns, strict=True)) | {"reward": np.full((1, 1), total)}):
                raise Misbehaviour(found[0].phrase)
            for column in columns:
                column[0] = column[-1]
        return Episode(seed, length, total, ENDINGS[ended or TRUNCATED], not ended, player.info_cells())
