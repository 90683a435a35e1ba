"""Learning for a simulator that owns the loop."""

import atexit
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
from gymnasium import Space

from rlrun import backend, seeds
from rlrun.errors import InputError
from rlrun.policy.actor import uniforms
from rlrun.runs.folder import Run
from rlrun.segment import GOING, TERMINATED, TRUNCATED
from rlrun.spaces import Layout
from rlrun.spec.document import Source, load
from rlrun.spec.model import NO_ENV
from rlrun.training import batches
from rlrun.training.opening import examine
from rlrun.training.options import Options
from rlrun.training.pending import Envs, Pending

backend.import_tensorflow()

from rlrun.training.collector import Cycles  # noqa: E402
from rlrun.training.loop import live  # noqa: E402
from rlrun.training.program import tracing  # noqa: E402


class _Simulator:
    """Takes the collector's place in a session."""

    description = "a simulator, through rlrun.Learner"

    def __init__(self, plan: Any, program: Any, _: Options) -> None:
        self._count = plan.count
        with tracing(plan):
            program.trace_learning()

    def start(self, cycle: int, snapshot: Any) -> list[str | None]:
        return ["the simulator's state is not saved" if cycle else None] * self._count

    def snapshot(self) -> None:
        pass

    def close(self) -> None:
        pass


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
        self._stack = ExitStack()
        self._session, _ = self._stack.enter_context(live(opening, Options(on_record=on_record), _Simulator))
        self._closed = False
        atexit.register(self.close)
        plan, agent = self._session.plan, self._session.program.agent
        self.count: int = plan.count
        self.path: Path = self._session.folder
        self._pending = Pending(
            self._layout, plan.settings.horizon, self.count, agent.carry_size, agent.memory is not None
        )
        self._waiting: set[int] = set()
        self._log: list[tuple[Envs, Any, Any, bool]] = []  # since the last cycle: envs, rewards, endings, taken
        self._begun = np.zeros(self.count, bool)
        # Unrecorded steps have a carry and noise of their own, so that they change nothing in training.
        self._carries = np.zeros((2, self.count, agent.carry_size), np.float32)
        self._noises = [self._noise(seeds.Stream.FINAL_EVALUATION), self._noise(seeds.Stream.ACTING)]
        self._actor = lru_cache(maxsize=8)(self._make_actor)
        self._hold(self._session.program.acting.packed_weights().numpy())
        self._since = self._session.seconds
        if self._session.done:
            self.close()

    @property
    def steps(self) -> int:
        """The steps of the whole cycles so far."""
        return self._session.steps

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

    def _make_actor(self, size: int, deterministic: bool) -> list[Any]:
        actor = self._session.program.acting.actor_maker()(size)
        actor.hold({"deterministic": np.array(deterministic)})
        return [actor, None]  # with the values that it holds

    def _hold(self, packed: np.ndarray) -> None:
        self._numbers = self._session.numbers(1)[0]
        self._held = self._session.program.acting.held(packed, self._numbers)

    def _choose(self, envs: Sequence[int] | None) -> tuple[Envs, Sequence[int]]:
        if envs is None:
            return slice(None), range(self.count)
        chosen = np.asarray(envs)
        listed = chosen.tolist()
        if (
            chosen.ndim != 1
            or chosen.dtype.kind not in "iu"
            or len(set(listed)) < len(listed)
            or not 0 <= min(listed) <= max(listed) < self.count
        ):
            raise InputError(f"envs should list different indices below env.count, {self.count}, not {envs!r}")
        return chosen, listed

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
        if record and not self._waiting.isdisjoint(listed):
            raise InputError(
                f"environment {min(self._waiting.intersection(listed))} has acted already; call observe or reset first"
            )
        inputs = batches.inputs(layout, observations, masks, len(listed))
        if masks is not None and (name := layout.dead_end(inputs[len(layout.observations) :])):
            raise InputError(f"after step {self.steps}, a mask allows no choice for '{name}'")
        entry, carries = self._actor(len(listed), bool(deterministic)), self._carries[int(record)]
        if entry[1] is not self._held:
            entry[0].hold(self._held)
            entry[1] = self._held
        carry, parts = carries[where], len(layout.actions)
        result = entry[0]((*inputs, carry, next(self._noises[record])[where]))
        if record:
            self._pending.acted(where, [*inputs, carry, *result[parts : 2 * parts]])
            self._waiting.update(listed)
        if carry.size:
            carries[where] = result[-1]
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
        if not (self._closed or self._waiting.issuperset(listed)):
            raise InputError(f"environment {min(set(listed) - self._waiting)} has no action to observe; call act first")
        shape = (len(listed),)
        rewards = np.array(batches.checked("rewards", rewards, shape, float))
        terminated, truncated = (
            batches.checked("terminated", terminated, shape, bool),
            batches.checked("truncated", truncated, shape, bool),
        )
        following = batches.inputs(self._layout, next_observations, next_masks, len(listed))
        ended = np.where(terminated, TERMINATED, truncated * TRUNCATED)
        if self._carries.size:
            self._carries[int(not self._closed), where] *= (ended == GOING)[:, None]
        if self._closed:
            return
        self._waiting.difference_update(listed)
        self._begun[where] = ended == GOING
        self._log.append((where, rewards, ended, True))
        if self._pending.observed(where, [rewards, ended, *following]):
            self._learn()

    def reset(self, envs: Sequence[int] | None = None, record: bool = True) -> None:
        """Aborts these environments' episodes, as cut-offs. Without `record`, starts unrecorded episodes."""
        _, listed = self._choose(envs)
        self._carries[0, listed] = 0
        if record and not self._closed:
            self._carries[1, listed] = 0
            self._waiting.difference_update(listed)
            self._session.program.cut_episodes(np.isin(range(self.count), self._pending.cut(np.array(listed))))
            self._log.append((np.array(listed), 0.0, self._begun[listed] * TRUNCATED, False))
            self._begun[listed] = False

    def _take_log(self, reports: list[np.ndarray]) -> Cycles:
        shape = (len(self._log), self.count)
        rewards, ended, taken = np.zeros(shape), np.zeros(shape, np.int32), np.zeros(shape, bool)
        for row, (where, *values) in enumerate(self._log):
            rewards[row, where], ended[row, where], taken[row, where] = values
        self._log.clear()
        return Cycles(np.array(reports), rewards, ended, {}, taken=taken)

    def _learn(self) -> None:
        session = self._session
        try:
            seed = seeds.derive(session.plan.spec.seed, seeds.Stream.LEARNING)
            report, packed = session.program.learn_segment(
                self._pending.segment(), self._numbers, seed, session.position.cycles
            )
            self._pending.advance(list(self._waiting))
            session.record(self._take_log([report]), self._since)
            session.serve_duties()
        except Exception:
            self._closed = True
            with self._stack:  # marks the run as failed
                raise
        self._hold(packed)
        self._since = session.seconds
        if session.done:
            self.close()

    def close(self) -> Run:
        """Saves the run. Before the budget is spent, that leaves it interrupted, to go on with the same `out`."""
        atexit.unregister(self.close)
        if not self._closed:
            self._closed, session = True, self._session
            self._carries[0] = self._carries[1]
            with self._stack:
                if session.done:
                    session.finish()
                else:
                    session.suspend("closed")
                    if self._log:
                        session.recorder.episodes(session.steps, self._take_log([]), self._since, session.seconds)
        return Run(self.path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()
