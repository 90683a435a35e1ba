"""Choosing a sweep's next point. The choice depends only on the seed, the earlier points and what it was told."""

import itertools
from collections.abc import Iterator
from typing import Any

from rlrun.spec.sweep import Range
from rlrun.sweep.space import Point, Space, tidy

RANDOM_TRIALS = 10
"""TPE draws this many points at random before it has a model."""
_MODEL_ATTEMPTS = 3
_TIDY_ATTEMPTS = 100


def quiet_optuna() -> Any:
    import optuna  # a grid does without it

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna


def distributions(space: Space) -> dict[str, Any]:
    kinds = quiet_optuna().distributions

    def distribution(values: list[Any] | Range) -> Any:
        if isinstance(values, list):
            return kinds.CategoricalDistribution(range(len(values)))
        return (kinds.IntDistribution if values.is_whole else kinds.FloatDistribution)(*values.ends, log=values.is_log)

    return {key: distribution(space.parameters[key]) for key in sorted(space.parameters)}


class Search:
    """A grid. The other searches replace its candidates."""

    def __init__(self, space: Space, seed: int) -> None:
        self._space, self._seed, self._grid = space, seed, space.grid()
        self._seen: set[frozenset[tuple[str, Any]]] = set()

    def needs_results(self, number: int) -> bool:
        return False

    def _candidates(self) -> Iterator[Point]:
        return self._grid

    def suggest(self) -> Point:
        """A point that has not been added."""
        return next(point for point in self._candidates() if frozenset(point.items()) not in self._seen)

    def add(self, point: Point) -> None:
        """Notes the next trial's point, whether it was just suggested or comes from the journal."""
        self._seen.add(frozenset(point.items()))

    def tell(self, number: int, merit: float | None) -> None:
        """Higher is better. None is for a trial that was pruned or failed."""


class RandomSearch(Search):
    def __init__(self, space: Space, seed: int) -> None:
        super().__init__(space, seed)
        self._optuna, self._distributions = quiet_optuna(), distributions(space)

    def _trial_seed(self) -> int:
        from rlrun.seeds import Stream, derive

        return derive(self._seed, Stream.GLOBAL, len(self._seen))

    def _tidy(self, point: Point) -> Point:
        spans = {key: each for key, each in self._space.parameters.items() if isinstance(each, Range)}
        return point | {key: tidy(point[key], span) for key, span in spans.items() if not span.is_whole}

    def _candidates(self) -> Iterator[Point]:
        sampler = self._optuna.samplers.RandomSampler(self._trial_seed())
        for attempt in itertools.count():
            point = {key: sampler.sample_independent(None, None, key, own) for key, own in self._distributions.items()}
            yield self._tidy(point) if attempt < _TIDY_ATTEMPTS else point  # the tidy values can be used up


class TreeParzenSearch(RandomSearch):
    def __init__(self, space: Space, seed: int) -> None:
        super().__init__(space, seed)
        self._study, self._states = self._optuna.create_study(direction="maximize"), self._optuna.trial.TrialState
        self._numbers: list[int] = []  # Optuna's number for each trial
        self._asked = 0

    def needs_results(self, number: int) -> bool:
        return number >= RANDOM_TRIALS

    def _candidates(self) -> Iterator[Point]:
        if self.needs_results(len(self._seen)):
            self._study.sampler = self._optuna.samplers.TPESampler(n_startup_trials=1, seed=self._trial_seed())
            for _ in range(_MODEL_ATTEMPTS):
                trial = self._study.ask(self._distributions)
                self._asked += 1
                # TPE ignores a failed trial. Only `add` shapes the model, so a resumed search has the same one.
                self._study.tell(trial, state=self._states.FAIL)
                yield self._tidy(trial.params)
        yield from super()._candidates()

    def add(self, point: Point) -> None:
        super().add(point)
        self._numbers.append(len(self._numbers) + self._asked)
        self._study.add_trial(
            self._optuna.create_trial(state=self._states.RUNNING, params=point, distributions=self._distributions)
        )

    def tell(self, number: int, merit: float | None) -> None:
        self._study.tell(self._numbers[number], merit, self._states.PRUNED if merit is None else self._states.COMPLETE)


def make_search(space: Space, seed: int) -> Search:
    return {"grid": Search, "random": RandomSearch, "tpe": TreeParzenSearch}[space.method](space, seed)
