"""Steps some Gymnasium environments through whole segments, with no TensorFlow."""

import random
from collections.abc import Callable, MutableSequence, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rlrun import seeds
from rlrun.envs.making import Recipe, layers
from rlrun.envs.player import Misbehaviour, Player, first_not_finite
from rlrun.envs.tape import Tape, before_reset
from rlrun.envs.wrappers import OwnEpisodes
from rlrun.errors import RunError, Stopped, describe
from rlrun.policy.actor import Actor, Held
from rlrun.segment import Segment
from rlrun.spaces import Layout


class Rolled(NamedTuple):
    segment: Segment
    rewards: np.ndarray
    ended: np.ndarray
    """Both `[time, env]`, and the environment's own, from beneath the training wrappers."""
    infos: dict[tuple[int, int], list[Any]]
    """The cells of `env.info`, by the time and the index of an episode's end."""


@dataclass(frozen=True)
class Job:
    """What a rollout needs to know, in a form that can go to a worker."""

    recipe: Recipe
    layout: Layout
    make_actor: Callable[[int], Actor]
    carry_size: int
    count: int
    """Environments in the whole run."""
    horizon: int
    seed: int
    debug: bool


def seed_globals(seed: int) -> None:
    """For environments that draw from Python's or NumPy's global generator, and not from their own."""
    random.seed(seed)
    np.random.seed(seed)


def failure(who: str, step: int, error: BaseException) -> RunError:
    if isinstance(error, Misbehaviour):
        return RunError(f"at step {step}, {who} {error}")
    return RunError(f"at step {step}, {who} raised {describe(error)}")


class Rollout:
    def __init__(self, job: Job, indices: range, stop: Any, position: MutableSequence[int] | None = None) -> None:
        """`stop.value` abandons a segment. `position[0]` counts the steps begun, for whoever watches for a hang."""
        self._job, self._indices, self._stop = job, indices, stop
        self._position = [0] if position is None else position
        self._columns = job.layout.empty(job.horizon + 1, len(indices))
        self._rows = list(zip(*self._columns, strict=True))
        self._actor = job.make_actor(len(indices))
        self._carry = np.zeros((len(indices), job.carry_size), np.float32)
        self._players: list[Player] = []
        self._tapes: list[Tape] = []
        self._own: list[OwnEpisodes] = []
        self._before = (self._tapes, self._carry)

    def start(self, step: int, snapshots: Sequence[Any] | None) -> list[str | None]:
        """Resets or restores each environment. Returns, for each, why it could not be restored."""
        job, last, problems = self._job, self._job.horizon, []
        seed_globals(seeds.derive(job.seed, seeds.Stream.GLOBAL, self._indices[0], step))
        for place, index in enumerate(self._indices):
            self._position[0] = place
            try:
                env = job.recipe.make(training=True)
                player = Player(
                    env,
                    job.layout,
                    job.recipe.settings,
                    [each[:, place] for each in self._columns],
                    job.debug,
                )
                self._players.append(player)
                problems.append(snapshots and self._restore(player, place, snapshots[place]))
                if not snapshots or problems[-1]:
                    seed = seeds.derive(job.seed, seeds.Stream.ENVIRONMENTS, index, step)
                    env.action_space.seed(seed)
                    player.reset(last, seed)
                    self._tapes.append(Tape.start(seed, None, job.layout, [each[last] for each in player.columns]))
            except Exception as error:
                raise failure(f"environment {index}", step, error) from None
            self._own += [layer for layer in layers(env) if isinstance(layer, OwnEpisodes)]
        for own in self._own:
            own.take_reward(), own.take_ending()
        return problems

    def _restore(self, player: Player, place: int, snapshot: Any) -> str | None:
        tape = Tape(**snapshot["tape"])
        try:
            problem = tape.replay(player, self._job.layout, self._job.horizon)
        except Exception as error:  # an episode that has gone another way may refuse the old actions
            problem = f"its replay raised {type(error).__name__}"
        if problem is None:
            self._tapes.append(tape)
            self._carry[place] = snapshot["carry"]
        return problem

    def snapshot(self, abandoned: bool) -> list[Any]:
        """Each environment as it is now, or as it was before the last segment if that was abandoned."""
        tapes, carry = self._before if abandoned else (self._tapes, self._carry)
        return [
            {"tape": tape.trimmed(self._job.layout)._asdict(), "carry": row}
            for tape, row in zip(tapes, carry, strict=True)
        ]

    def roll(self, step: int, held: Held, noise: np.ndarray) -> Rolled:
        """One segment. Its arrays are valid until the next call."""
        layout, players, actor, stop, position = (
            self._job.layout,
            self._players,
            self._actor,
            self._stop,
            self._position,
        )
        self._before = (self._tapes, self._carry)
        for column in self._columns:
            column[0] = column[-1]
        actor.hold(held)
        carry, recurrent, masks = self._carry, self._job.carry_size, len(layout.masked)
        split, owns = layout.split_actions, self._own
        results, carries, finals = [], [], {}
        rewards: list[float] = []
        own_rewards: list[float] = []
        try:
            for time, row in enumerate(self._rows[:-1]):
                if masks and layout.dead_end(row[-masks:]):
                    self._report_dead_end(row[-masks:], len(rewards))
                result = actor((*row, carry, noise[time]))
                results.append(result)
                if recurrent:
                    carries.append(carry)
                    carry = result[-1]
                for place, action in enumerate(split(result)):
                    position[0] = len(rewards)
                    if stop.value:
                        raise Stopped
                    reward, ended = players[place].step(action, time + 1)
                    rewards.append(reward)
                    if owns:
                        own_rewards.append(owns[place].take_reward())
                    if ended:
                        finals[time, place] = self._next_episode(place, time + 1, ended)
                        carry[place] = 0
        except Stopped:
            raise
        except Exception as error:
            time, place = divmod(position[0], len(players))
            self._check_finite(step, time + 1, {})  # a NaN before the exception is the likelier cause
            raise self._failure(step, time, place, error) from None
        self._carry = carry
        return self._assemble(step, results, carries, rewards, own_rewards, finals)

    def _next_episode(self, place: int, row: int, ended: int) -> "_Ending":
        player = self._players[place]
        shown, cells, origin = (
            [column[row].copy() for column in player.columns],
            player.info_cells(),
            before_reset(player.env),
        )
        player.reset(row)
        return _Ending(ended, self._own[place].take_ending() if self._own else ended, shown, cells, origin)

    def _assemble(
        self,
        step: int,
        results: list[Any],
        carries: list[Any],
        rewards: list[float],
        own_rewards: list[float],
        finals: dict[tuple[int, int], "_Ending"],
    ) -> Rolled:
        layout, shape = self._job.layout, (self._job.horizon, len(self._players))
        ended, own_ended = np.zeros((2, *shape), np.int32)
        following = [column[1:].copy() if finals else column[1:] for column in self._columns]
        for where, ending in finals.items():
            ended[where], own_ended[where] = ending.ended, ending.own_ended
            for column, value in zip(following, ending.shown, strict=True):
                column[where] = value
        parts, exact_rewards = len(layout.actions), np.array(rewards).reshape(shape)
        outputs = [np.array(each) for each in list(zip(*results, strict=True))[: 2 * parts]]
        segment = Segment(
            observations={name: column[:-1] for name, column in zip(layout.inputs, self._columns, strict=True)},
            carry=np.array(carries, np.float32).reshape(*shape, self._job.carry_size),
            actions=dict(zip(layout.samples, outputs[parts:], strict=True)),
            rewards=exact_rewards.astype(np.float32),
            ended=ended,
            next_observations=dict(zip(layout.inputs, following, strict=True)),
        )
        self._check_finite(step, shape[0], {"reward": segment.rewards, **(segment.next_observations if finals else {})})
        self._record(outputs[:parts], exact_rewards, finals)
        infos = {(time, self._indices[place]): ending.cells for (time, place), ending in finals.items() if ending.cells}
        return Rolled(segment, np.array(own_rewards).reshape(shape) if self._own else exact_rewards, own_ended, infos)

    def _record(self, actions: list[np.ndarray], rewards: np.ndarray, finals: dict[tuple[int, int], "_Ending"]) -> None:
        tapes, latest = (
            list(self._tapes),
            {place: (time + 1, ending) for (time, place), ending in finals.items()},
        )
        for place, (tape, player) in enumerate(zip(tapes, self._players, strict=True)):
            row, ending = latest.get(place, (0, None))
            if ending:
                tape = Tape.start(tape.seed, ending.origin, self._job.layout, [each[row] for each in player.columns])
            shown = [each[row + 1 :] for each in player.columns]
            tapes[place] = tape.extend([each[row:, place] for each in actions], shown, rewards[row:, place])
        self._tapes = tapes

    def _check_finite(self, step: int, rows: int, others: dict[str, np.ndarray]) -> None:
        shown = {name: column[: rows + 1] for name, column in zip(self._job.layout.inputs, self._columns, strict=True)}
        # Row 0 of the observations comes before the first step, and row 0 of the others after it.
        found = [
            (what, time - lag, place)
            for lag, arrays in ((1, shown), (0, others))
            if (hit := first_not_finite(arrays))
            for what, time, place in [hit]
        ]
        if found:
            what, time, place = min(found, key=lambda each: each[1:])
            raise self._failure(step, time, place, Misbehaviour(what))

    def _report_dead_end(self, masks: Sequence[np.ndarray], begun: int) -> None:
        for place in range(len(self._players)):
            if name := self._job.layout.dead_end([mask[place] for mask in masks]):
                self._position[0] = begun + place
                raise Misbehaviour(f"gave a mask that allows no choice for '{name}' in an episode that goes on")

    def _failure(self, step: int, time: int, place: int, error: BaseException) -> RunError:
        return failure(f"environment {self._indices[place]}", step + (time + 1) * self._job.count, error)

    def close(self) -> None:
        for player in self._players:
            player.env.close()


class _Ending(NamedTuple):
    ended: int
    own_ended: int
    shown: list[np.ndarray]
    cells: list[Any]
    origin: dict[str, Any]
