"""What the loop asks of a collector, and the one for Gymnasium environments."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from rlrun import seeds
from rlrun.envs.rollout import Job, Rollout
from rlrun.envs.workers import Workers
from rlrun.errors import RunError, SettingError, Stopped
from rlrun.policy.actor import uniforms
from rlrun.training.plan import Plan
from rlrun.training.program import HEALTH, Program


class Cycles(NamedTuple):
    """What some cycles of collecting and learning have to show."""

    reports: np.ndarray
    """`[cycle, column]`, as `Program.learn` gives them."""
    rewards: np.ndarray
    ended: np.ndarray
    """Both `[time, env]` over all the cycles, and the environment's own."""
    infos: dict[tuple[int, int], list[Any]]
    error: Exception | None = None
    """What ended the cycle after these."""
    taken: np.ndarray | None = None
    """`[time, env]`: which steps were taken, where the environments do not keep in step."""


class Collector(Protocol):
    most_cycles: int
    description: str

    def start(self, cycle: int, snapshot: Any) -> list[str | None]:
        """Begins, or goes on from a snapshot. Returns, for each environment, why it had to begin anew."""

    def run(self, cycle: int, numbers: np.ndarray) -> Cycles:
        """A cycle for each row of `numbers`, from `schedules.table`."""

    def snapshot(self) -> Any: ...

    def close(self) -> None: ...


def acting_noise(plan: Plan, program: Program, cycle: int, cycles: int) -> np.ndarray:
    """`[cycle, time, env, noise]`. It depends on the seed and the step, and on nothing else."""
    shape = (plan.settings.horizon, plan.count, program.agent.noise_size)
    return uniforms(seeds.generator(plan.spec.seed, seeds.Stream.ACTING, cycle * math.prod(shape)), (cycles, *shape))


class GymnasiumCollector:
    def __init__(self, plan: Plan, program: Program, stop: Any, debug: bool) -> None:
        self._plan, self._program, self._stop = plan, program, stop
        self._seed = seeds.derive(plan.spec.seed, seeds.Stream.LEARNING)
        self._workers, self._abandoned = plan.spec.env.workers, False
        if self._workers and not program.acting.model:
            raise SettingError("env.workers", "workers act through LiteRT, and this network has a layer that it lacks")
        make_actor, carry_size = program.acting.actor_maker(), program.agent.carry_size
        self._job = Job(
            plan.recipe,
            plan.layout,
            make_actor,
            carry_size,
            plan.count,
            plan.settings.horizon,
            plan.spec.seed,
            debug,
        )
        self._rollout: Any = None
        program.trace_learning()
        self.most_cycles = max(1, 2**20 // (plan.cycle * program.agent.noise_size))
        acting = "LiteRT" if program.acting.model else "TensorFlow, since LiteRT lacks one of the layers"
        self.description = (
            f"gymnasium{f' in {self._workers} workers' if self._workers else ''}, acting through {acting}"
        )

    def start(self, cycle: int, snapshot: Any) -> list[str | None]:
        job, stop = self._job, self._stop
        self._packed = self._program.acting.packed_weights().numpy()
        self._rollout = Workers(job, self._workers, stop) if self._workers else Rollout(job, range(job.count), stop)
        return self._rollout.start(cycle * self._plan.cycle, snapshot)

    def run(self, cycle: int, numbers: np.ndarray) -> Cycles:
        plan, program, horizon = self._plan, self._program, self._job.horizon
        noise = acting_noise(plan, program, cycle, len(numbers))
        size, error = plan.cycle, None
        reports, rewards, ended, infos = [], [], [], {}
        for index, row in enumerate(numbers):
            try:
                rolled = self._rollout.roll(
                    (cycle + index) * size, program.acting.held(self._packed, row), noise[index]
                )
            except (RunError, Stopped) as caught:
                error, self._abandoned = caught, True
                break
            report, self._packed = program.learn_segment(rolled.segment, row, self._seed, cycle + index)
            reports.append(report)
            rewards.append(rolled.rewards)
            ended.append(rolled.ended)
            for (time, env), cells in rolled.infos.items():
                infos[index * horizon + time, env] = cells
            if not math.isfinite(report[HEALTH]):
                break
        shape = (-1, plan.count)
        return Cycles(np.array(reports), np.reshape(rewards, shape), np.reshape(ended, shape), infos, error)

    def snapshot(self) -> Any:
        return self._rollout.snapshot(self._abandoned)

    def close(self) -> None:
        if self._rollout:
            self._rollout.close()
