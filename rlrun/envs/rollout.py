"""Steps some Gymnasium environments through whole segments, with no TensorFlow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rlrun import seeds
from rlrun.envs.faults import FAULTS, Misbehaviour, dead_end, failure, not_finite
from rlrun.envs.making import Recipe, layers
from rlrun.envs.player import Origin, Player
from rlrun.envs.tape import Tape
from rlrun.envs.wrappers import OwnEpisodes
from rlrun.errors import RunError, Stopped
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


class _Ending(NamedTuple):
    ended: int
    own_ended: int
    shown: list[np.ndarray]
    cells: list[Any]
    origin: Origin


_Endings = dict[tuple[int, int], _Ending]  # by time and place, in the order of time


class Rollout:
    """A place is an environment's position among `indices`, which number it within the whole run."""

    def __init__(self, job: Job, indices: range, stop: Any, position: Any = None) -> None:
        """`stop.value` abandons a segment. `position[0]` counts the steps begun, for whoever watches for a hang."""
        self._job, self._indices, self._stop = job, indices, stop
        self._position = [0] if position is None else position
        self._columns = job.layout.empty(job.horizon + 1, len(indices))
        self._rows = list(zip(*self._columns, strict=True))[:-1]
        self._shown = dict(zip(job.layout.inputs, self._columns, strict=True))
        self._observations = {name: column[:-1] for name, column in self._shown.items()}
        self._following = {name: column[1:] for name, column in self._shown.items()}
        self._no_carries = np.zeros((job.horizon, len(indices), 0), np.float32)
        self._actor = job.make_actor(len(indices))
        self._carry = np.zeros((len(indices), job.carry_size), np.float32)
        self._players: list[Player] = []
        self._tapes: list[Tape] = []
        self._own: list[OwnEpisodes] = []
        self._before = (self._tapes, self._carry)

    def start(self, step: int, snapshots: Sequence[Any] | None) -> list[str | None]:
        """Resets or restores each environment. Returns, for each, why it could not be restored."""
        seeds.seed_globals(seeds.derive(self._job.seed, seeds.Stream.GLOBAL, self._indices[0], step))
        problems = []
        for place, index in enumerate(self._indices):
            self._position[0] = place
            try:
                problems.append(self._start_one(place, step, snapshots[place] if snapshots else None))
            except Stopped:
                raise
            except FAULTS as error:
                raise failure(f"environment {index}", step, error) from None
        for own in self._own:
            own.take_reward()
            own.take_ending()
        return problems

    def _start_one(self, place: int, step: int, snapshot: Any) -> str | None:
        job, env, problem = self._job, self._job.recipe.make(training=True), None
        player = Player(env, job.layout, job.recipe.settings, [each[:, place] for each in self._columns], job.debug)
        self._players.append(player)
        self._own += [layer for layer in layers(env) if isinstance(layer, OwnEpisodes)]
        if snapshot:
            tape = Tape(**snapshot["tape"])
            problem = tape.replay(player, job.layout, job.horizon, self._replaying)
        if snapshot and not problem:
            self._carry[place] = snapshot["carry"]
        else:
            seed = seeds.derive(job.seed, seeds.Stream.ENVIRONMENTS, self._indices[place], step)
            player.reset(job.horizon, seed)
            tape = Tape.start(seed, None, job.layout, player, job.horizon)
        self._tapes.append(tape)
        return problem

    def _replaying(self) -> None:
        self._position[0] += len(self._indices)
        if self._stop.value:
            raise Stopped

    def snapshot(self, abandoned: bool) -> list[Any]:
        """Each environment as it is now, or as it was before the last segment if that was abandoned."""
        tapes, carry = self._before if abandoned else (self._tapes, self._carry)
        return [
            {"tape": tape.trimmed(self._job.layout)._asdict(), "carry": row}
            for tape, row in zip(tapes, carry, strict=True)
        ]

    def roll(self, step: int, held: Held, noise: np.ndarray) -> Rolled:
        """One segment. Its arrays are valid until the next call."""
        layout, players, actor = self._job.layout, self._players, self._actor
        stop, position, owns, split = self._stop, self._position, self._own, layout.split_actions
        carry, recurrent, masks = self._carry, self._job.carry_size, len(layout.masked)
        self._before = (self._tapes, carry)
        for column in self._columns:
            column[0] = column[-1]
        actor.hold(held)
        results, carries, endings = [], [], {}
        rewards: list[float] = []
        own_rewards: list[float] = []
        try:
            for time, row in enumerate(self._rows):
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
                        endings[time, place] = self._next_episode(place, time + 1, ended)
                        carry[place] = 0
        except Stopped:
            raise
        except FAULTS as error:
            self._check_finite(step, {})  # a NaN before the exception is the likelier cause
            time, place = divmod(position[0], len(players))
            raise self._failure(step, time, place, error) from None
        self._carry = carry
        return self._assemble(step, results, carries, rewards, own_rewards, endings)

    def _next_episode(self, place: int, row: int, ended: int) -> _Ending:
        player = self._players[place]
        shown, cells, origin = [column[row].copy() for column in player.columns], player.info_cells(), player.origin()
        player.reset(row)
        return _Ending(ended, self._own[place].take_ending() if self._own else ended, shown, cells, origin)

    def _assemble(
        self, step: int, results: list[Any], carries: list[Any], given: list[float], own: list[float], endings: _Endings
    ) -> Rolled:
        layout, shape = self._job.layout, (self._job.horizon, len(self._players))
        ended, own_ended, infos = np.zeros(shape, np.int32), np.zeros(shape, np.int32), {}
        following = {name: each.copy() for name, each in self._following.items()} if endings else self._following
        for where, ending in endings.items():
            ended[where], own_ended[where] = ending.ended, ending.own_ended
            for column, value in zip(following.values(), ending.shown, strict=True):
                column[where] = value
            if ending.cells:
                infos[where[0], self._indices[where[1]]] = ending.cells
        parts, rewards = len(layout.actions), np.array(given).reshape(shape)
        outputs = [np.array(each) for each in list(zip(*results, strict=True))[: 2 * parts]]
        segment = Segment(
            self._observations,
            np.array(carries) if carries else self._no_carries,
            dict(zip(layout.samples, outputs[parts:], strict=True)),
            rewards.astype(np.float32),
            ended,
            following,
        )
        others = {"reward": segment.rewards, **following} if endings else {"reward": segment.rewards}
        if own:
            others["own reward"] = np.array(own).reshape(shape)
        self._check_finite(step, others)
        self._extend_tapes(outputs[:parts], rewards, endings)
        return Rolled(segment, others.get("own reward", rewards), own_ended, infos)

    def _extend_tapes(self, actions: list[np.ndarray], rewards: np.ndarray, endings: _Endings) -> None:
        tapes, firsts = list(self._tapes), {place: time + 1 for time, place in endings}
        for place, player in enumerate(self._players):
            tape, row = tapes[place], firsts.get(place, 0)
            if row:
                tape = Tape.start(tape.seed, endings[row - 1, place].origin, self._job.layout, player, row)
            shown = [each[row + 1 :] for each in player.columns]
            tapes[place] = tape.extend([each[row:, place] for each in actions], shown, rewards[row:, place])
        self._tapes = tapes

    def _check_finite(self, step: int, others: dict[str, np.ndarray]) -> None:
        # Row 0 of the observations comes before the first step, and row 0 of the others after it.
        if found := not_finite(self._shown, lag=1) + not_finite(others):
            time, place, phrase = min(found, key=lambda each: each[:2])
            raise self._failure(step, time, place, Misbehaviour(phrase))

    def _report_dead_end(self, masks: Sequence[np.ndarray], begun: int) -> None:
        for place in range(len(self._players)):
            if name := self._job.layout.dead_end([mask[place] for mask in masks]):
                self._position[0] = begun + place
                raise dead_end(name)

    def _failure(self, step: int, time: int, place: int, error: BaseException) -> RunError:
        return failure(f"environment {self._indices[place]}", step + (time + 1) * self._job.count, error)

    def close(self) -> None:
        for player in self._players:
            player.env.close()
