"""Learning for a simulator that owns the loop."""

import atexit
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from gymnasium import Space

from rlrun import backend, seeds
from rlrun.errors import InputError, SettingError
from rlrun.policy.actor import Actor, Held, uniforms
from rlrun.runs.folder import Run
from rlrun.spaces import Layout
from rlrun.spec.document import Source, load
from rlrun.spec.model import NO_ENV
from rlrun.training import checkpoints
from rlrun.training.batches import Batches
from rlrun.training.opening import examine
from rlrun.training.options import Options
from rlrun.training.pending import BACKLOG, Envs, Outcomes, Pending
from rlrun.training.saved_policy import SavedPolicy

backend.import_tensorflow()

from rlrun.training.driven import DrivenCycles, Simulator  # noqa: E402
from rlrun.training.loop import live  # noqa: E402


def _check_spaces(run: Run, layout: Layout) -> None:
    """Without an environment, equal specs say nothing of the spaces."""
    if (run.path / checkpoints.FOLDER / "last").exists():
        try:
            SavedPolicy.load(run).layout.check_fits(layout)
        except SettingError as error:
            raise InputError(f"{run.path} holds a run with other spaces: {error.problem}") from None


@dataclass
class _Holder:
    """An actor, and the weights that it was last given."""

    actor: Actor
    held: Held | None = None


class Learner:
    """The same learning and the same run folder as `rlrun.train`, through `act` and `observe`.

    Every argument has a row for each of `envs`, which by default are all `env.count` environments.
    The spec needs no `env.id`; with one, that environment serves for evaluation.
    """

    def __init__(
        self,
        spec: Source,
        observation_space: Space,
        action_space: Space,
        overrides: Mapping[str, Any] | None = None,
        out: str | os.PathLike[str] | None = None,
        on_record: Callable[[dict[str, Any]], Any] | None = None,
    ) -> None:
        document = load(spec, overrides)
        env = document.data.setdefault("env", {})
        if isinstance(env, dict) and "id" not in env:
            document.data["env"] = {"id": NO_ENV, "count": 1} | env
        masked = not isinstance(env, dict) or env.get("action_mask") is not False
        self._layout = Layout(observation_space, action_space, masked)
        opening = examine(document, None if out is None else Path(out), layout=self._layout)
        if opening.earlier:
            _check_spaces(opening.earlier, self._layout)
        self._stack = ExitStack()
        self._session, _ = self._stack.enter_context(live(opening, Options(on_record=on_record), Simulator))
        self._closed = False
        atexit.register(self.close)
        plan, agent = self._session.plan, self._session.program.agent
        self.count: int = plan.count
        self.path: Path = self._session.folder
        backlog = BACKLOG if agent.memory else 0
        self._pending = Pending(self._layout, plan.settings.horizon, self.count, agent.carry_size, backlog)
        self._outcomes = Outcomes(self.count)
        self._cycles = DrivenCycles(self._session, self._outcomes)
        self._waiting: set[int] = set()  # for `observe`
        self._everyone = slice(None), list(range(self.count))
        # Unrecorded steps have a carry and noise of their own, so that they change nothing in training.
        self._carries = np.zeros((2, self.count, agent.carry_size), np.float32)
        self._noises = [self._noise(seeds.Stream.FINAL_EVALUATION), self._noise(seeds.Stream.ACTING)]
        self._recurrent = agent.carry_size > 0
        self._holder = lru_cache(maxsize=64)(self._make_holder)
        self._batches = lru_cache(maxsize=64)(lambda size: Batches(self._layout, size))
        self._held = self._cycles.held()
        if self._session.done:
            self.close()

    @property
    def steps(self) -> int:
        """The steps of the whole cycles so far."""
        return self._cycles.steps

    @property
    def done(self) -> bool:
        """Whether the run has ended. From then on `act` still works, and nothing more is learnt."""
        return self._closed

    @property
    def metrics(self) -> dict[str, Any]:
        """The latest row of `metrics.csv`."""
        return dict(self._session.recorder.latest)

    def _noise(self, stream: seeds.Stream) -> Iterator[np.ndarray]:
        size = self._session.program.agent.noise_size
        generator = seeds.generator(self._session.plan.spec.seed, stream, self.steps * size)
        while True:
            yield from uniforms(generator, (64, self.count, size))

    def _make_holder(self, size: int, deterministic: bool) -> _Holder:
        actor = self._session.program.acting.actor_maker()(size)
        actor.hold({"deterministic": np.array(deterministic)})
        return _Holder(actor)

    def _choose(self, envs: Any) -> tuple[Envs, list[int]]:
        if envs is None:
            return self._everyone
        chosen = np.asarray(envs)
        listed = chosen.tolist()
        if listed == []:
            return chosen.astype(int), listed
        is_indices = chosen.ndim == 1 and chosen.dtype.kind in "iu"
        if not (is_indices and len(set(listed)) == len(listed) and 0 <= min(listed) <= max(listed) < self.count):
            raise InputError(f"envs should list different indices below env.count, {self.count}, not {envs!r}")
        return self._everyone if listed == self._everyone[1] else (chosen, listed)

    def act(
        self,
        observations: Any,
        masks: Any = None,
        envs: Sequence[int] | None = None,
        deterministic: bool = False,
        record: bool = True,
    ) -> Any:
        """An action for each environment. Unless `record` is false, `observe` must follow for each."""
        (where, listed), layout, record = self._choose(envs), self._layout, record and not self._closed
        if not listed:
            return []
        if record and not self._waiting.isdisjoint(listed):
            first = min(self._waiting.intersection(listed))
            raise InputError(f"environment {first} has acted already; call observe or reset first")
        inputs = self._batches(len(listed)).inputs(observations, masks)
        if masks is not None and (name := layout.dead_end(inputs[len(layout.observations) :])):
            raise InputError(f"after step {self.steps}, a mask allows no choice for '{name}'")
        holder = self._holder(len(listed), bool(deterministic))
        if holder.held is not self._held:
            holder.actor.hold(self._held)
            holder.held = self._held
        own, parts = 1 if record else 0, len(layout.actions)
        inputs.append(self._carries[own, where])
        result = holder.actor([*inputs, next(self._noises[own])[where]])
        if record:
            self._pending.acted(where, inputs + result[parts : 2 * parts])
            self._waiting.update(listed)
        if self._recurrent:
            self._carries[own, where] = result[-1]
        return layout.split_actions(result)

    def observe(
        self,
        rewards: Any,
        terminated: Any,
        truncated: Any,
        next_observations: Any,
        envs: Sequence[int] | None = None,
        next_masks: Any = None,
    ) -> None:
        """What followed the actions. At an episode's end, give its true final observation."""
        where, listed = self._choose(envs)
        if not listed:
            return
        if not (self._closed or self._waiting.issuperset(listed)):
            raise InputError(f"environment {min(set(listed) - self._waiting)} has no action to observe; call act first")
        batches = self._batches(len(listed))
        rewards, ended = batches.rewards(rewards), batches.endings(terminated, truncated)
        following = batches.inputs(next_observations, next_masks)
        if self._recurrent and any(ended):
            self._carries[0 if self._closed else 1, np.array(listed)[np.flatnonzero(ended)]] = 0
        if self._closed:
            return
        self._waiting.difference_update(listed)
        self._outcomes.add(listed, rewards, ended)
        if self._pending.observed(where, [rewards, ended, *following]):
            self._learn()

    def reset(self, envs: Sequence[int] | None = None, record: bool = True) -> None:
        """Aborts these environments' episodes, as cut-offs. Without `record`, starts unrecorded episodes."""
        chosen = np.array(self._choose(envs)[1], int)
        if self._closed or not record:
            self._carries[0, chosen] = 0
            return
        self._carries[1, chosen] = 0
        self._waiting.difference_update(chosen.tolist())
        self._outcomes.abort(chosen.tolist())
        if len(in_memory := self._pending.cut(chosen)):
            self._session.program.cut_episodes(np.isin(range(self.count), in_memory))

    def _learn(self) -> None:
        try:
            self._held = self._cycles.learn(self._pending.segment())
            self._pending.advance()
        except Exception:
            self._closed = True
            with self._stack:  # marks the run as failed
                raise
        if self._session.done:
            self.close()

    def close(self) -> Run:
        """Saves the run. Before the budget is spent, that leaves it interrupted, to go on with the same `out`."""
        atexit.unregister(self.close)
        if not self._closed:
            self._closed = True
            self._carries[0] = self._carries[1]
            with self._stack:
                self._cycles.end()
        return Run(self.path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()
