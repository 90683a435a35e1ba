"""The session's side of a run that a simulator drives."""

import math
from typing import Any

import numpy as np

from rlrun import seeds
from rlrun.policy.actor import Held
from rlrun.segment import Segment
from rlrun.training.collector import Cycles
from rlrun.training.loop import CALL_SECONDS
from rlrun.training.options import Options
from rlrun.training.pending import Outcomes
from rlrun.training.program import HEALTH, tracing
from rlrun.training.session import Session

LONGEST_STRETCH = 64


class Simulator:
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


class DrivenCycles:
    """Learns from each segment at once, and records a stretch of cycles at a time.

    Recording each alone would cost half as much as a small agent's learning.
    """

    def __init__(self, session: Session, outcomes: Outcomes) -> None:
        self._session, self._plan, self._outcomes = session, session.plan, outcomes
        self._seed = seeds.derive(session.plan.spec.seed, seeds.Stream.LEARNING)
        self._reports: list[np.ndarray] = []  # of the stretch so far
        self._begin_stretch()

    @property
    def steps(self) -> int:
        return self._session.steps + len(self._reports) * self._plan.cycle

    def _begin_stretch(self) -> None:
        session, period = self._session, self._plan.spec.log.every or 1
        to_next_row = math.ceil((period - session.steps % period) / self._plan.cycle)
        self._numbers = session.numbers(max(1, min(session.cycles_to_next_duty(), to_next_row, LONGEST_STRETCH)))
        self._since = session.seconds

    def held(self, packed: np.ndarray | None = None) -> Held:
        """What an actor holds for the next cycle."""
        acting = self._session.program.acting
        packed = acting.packed_weights().numpy() if packed is None else packed
        return acting.held(packed, self._numbers[len(self._reports)])

    def _take(self, end: int | None = None) -> Cycles:
        reports, self._reports = np.array(self._reports), []
        rewards, ended, taken = self._outcomes.take(end)
        return Cycles(reports, rewards, ended, {}, taken=None if len(reports) > 1 else taken)

    def _record_even_cycles(self) -> None:
        if self._reports:
            self._session.record(self._take(len(self._reports) * self._plan.cycle), self._since)
            self._since = self._session.seconds

    def learn(self, segment: Segment) -> Held:
        session, turn = self._session, len(self._reports)
        cycle = session.position.cycles + turn
        report, packed = session.program.learn_segment(segment, self._numbers[turn], self._seed, cycle)
        is_even = self._outcomes.are_even(turn * self._plan.cycle, self._plan.settings.horizon)
        if not is_even:  # the recorder takes such a cycle only alone
            self._record_even_cycles()
        self._reports.append(report)
        is_due = turn + 1 == len(self._numbers) or session.seconds - self._since > CALL_SECONDS
        if is_due or not is_even or not math.isfinite(report[HEALTH]):
            session.record(self._take(), self._since)
            session.serve_duties()
            self._begin_stretch()
        return self.held(packed)

    def end(self) -> None:
        session = self._session
        self._record_even_cycles()
        if session.done:
            session.finish()
            return
        session.suspend("closed")
        if self._outcomes:  # after the checkpoint, so that a run that goes on drops them
            session.recorder.episodes(session.steps, self._take(), self._since, session.seconds)
