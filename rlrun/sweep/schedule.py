"""Which run comes next. Nothing that it decides depends on the order in which runs end."""

from bisect import insort
from collections import defaultdict, deque
from statistics import median
from typing import NamedTuple

from rlrun.runs.folder import Run
from rlrun.sweep.jobs import Outcome
from rlrun.sweep.journal import Journal
from rlrun.sweep.search import make_search
from rlrun.sweep.trials import Sweep, Trial

PRUNING_PEERS = 5
"""The finished trials that it takes for their median to prune another."""


class Turn(NamedTuple):
    trial: Trial
    name: str
    medians: dict[float, float] | None = None


class Schedule:
    """With pruning, a trial's first seed goes ahead alone, and the others follow if it finishes."""

    def __init__(self, sweep: Sweep, journal: Journal) -> None:
        self._sweep, self._journal, self._settings = sweep, journal, sweep.settings
        self._search = make_search(sweep.space, sweep.seed)
        self._ready: deque[Turn] = deque()
        self._opened = self._known = 0  # counts of trials: handed out, and taken into account
        self._evaluations: dict[float, list[float]] = defaultdict(list)  # by due step, in order of size
        self._is_confirming = False
        self._forget_what_runs_again()

    def _forget_what_runs_again(self) -> None:
        sweep = self._sweep
        sweep.outcomes = {
            name: outcome
            for name, outcome in sweep.outcomes.items()
            if Run.exists(sweep.path / name) and (outcome.status == "finished" or not sweep.is_set)
        }
        for trial in sweep.trials:
            trial.outcomes = {name: outcome for name, outcome in trial.outcomes.items() if name in sweep.outcomes}

    def take(self) -> Turn | None:
        """None if the next run has to wait for one that is under way, or there is none left."""
        while not self._ready and self._open():
            pass
        return self._ready.popleft() if self._ready else None

    def _learn(self, count: int) -> bool:
        """Takes the first `count` trials into account, if they have ended."""
        while self._known < count:
            trial = self._sweep.trials[self._known]
            if trial.status == "unfinished":
                return False
            finished = trial.status == "finished"
            self._search.tell(trial.number, self._sweep.merit(trial) if finished else None)
            for due, mean in trial.outcomes[next(iter(trial.runs))].evaluations if finished else ():
                insort(self._evaluations[due], mean)
            self._known += 1
        return True

    def _open(self) -> bool:
        sweep, number = self._sweep, self._opened
        if number == sweep.space.trials:
            return self._confirm()
        past = number + 1 - self._settings.lag
        looks_back = self._search.needs_results(number) or (self._settings.prune and past >= PRUNING_PEERS)
        if looks_back and not self._learn(past):
            return False
        if number == len(sweep.trials):
            self._journal.trial(number, sweep.add(self._search.suggest()).point)
        trial = sweep.trials[number]
        self._search.add(trial.point)
        self._opened += 1
        scout = next(iter(trial.runs))
        if self._settings.prune and scout not in trial.outcomes:
            medians = {due: median(means) for due, means in self._evaluations.items() if len(means) >= PRUNING_PEERS}
            self._ready.append(Turn(trial, scout, medians))
        else:
            self._queue(trial)
        return True

    def _queue(self, trial: Trial) -> None:
        if trial.status == "unfinished":
            self._ready.extend(Turn(trial, name) for name in trial.runs if name not in trial.outcomes)

    def _confirm(self) -> bool:
        if self._is_confirming or not self._learn(self._opened):
            return False
        self._is_confirming = True
        for winner in self._sweep.leaders(1):
            self._queue(self._sweep.confirmation(winner))
        return True

    def record(self, turn: Turn, outcome: Outcome) -> None:
        self._journal.outcome(turn.name, outcome)
        self._sweep.outcomes[turn.name] = turn.trial.outcomes[turn.name] = outcome
        if turn.medians is not None:
            self._queue(turn.trial)
