"""A live run: what happens between cycles, whoever drives them."""

import math
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rlrun import schedules
from rlrun.errors import RunError
from rlrun.memory.blocks import Blocks
from rlrun.policy.actor import Model
from rlrun.runs.status import Status
from rlrun.training import checkpoints
from rlrun.training.collector import Cycles
from rlrun.training.debugging import Inspector
from rlrun.training.evaluation import Evaluator, cap_notice, episode_seeds, mean_reward
from rlrun.training.options import Options, Progress
from rlrun.training.plan import Plan
from rlrun.training.position import Position
from rlrun.training.program import FIRST_METRIC, HEALTH, Program
from rlrun.training.recorder import Recorder
from rlrun.training.saved_policy import SavedPolicy

MAX_UNSAVED_BYTES = 2**29  # of replay memory, so that a save on a signal takes only seconds


class Session:
    def __init__(
        self,
        plan: Plan,
        program: Program,
        folder: Path,
        status: Status,
        store: checkpoints.Checkpoints,
        saved: dict[str, Any] | None,
        options: Options,
        snapshot: Callable[[], Any],
    ) -> None:
        """`saved` is the checkpoint to go on from, and `snapshot` gives the environments' part of the next."""
        self.plan, self.program, self.options = plan, program, options
        self.folder, self.status = folder, status
        self._store, self._snapshot = store, snapshot
        self._numeric = schedules.numbers(plan.settings)
        self._blocks = Blocks(program.agent.memory) if program.agent.memory else None
        self._lacks_memory = bool(saved and saved["lacks_memory"])
        self._told_of_cap = False
        self._is_closing = False  # the last checkpoint has been saved
        self.position = Position.restore(saved, plan) if saved else Position()
        self._origin = time.monotonic() - (saved["seconds"] if saved else 0.0)
        self.recorder = Recorder(folder, plan, program, options.on_record, saved and saved["recorder"])
        if saved:
            program.agent.state.restore(saved["agent"])
            if self._blocks:
                self._blocks.restore(store.blocks())
            if best := self.position.best:
                self._save_policy("best", best["held"], best["step"])
        self._saved_step, self._saved_seconds = self.steps, self.seconds
        self._inspector = Inspector(program.agent, self.log) if options.debug else None

    @property
    def steps(self) -> int:
        return self.position.cycles * self.plan.cycle

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._origin

    @property
    def done(self) -> bool:
        return self.position.is_done(self.plan)

    def log(self, message: str) -> None:
        self.status.log(message)
        self.options.on_message(message)

    def cycles_to_next_duty(self) -> int:
        spec, size = self.plan.spec, self.plan.cycle
        dues = [(self.steps // every + 1) * every for every in (spec.eval.every, spec.checkpoint.every) if every]
        counts = [(spec.steps - self.steps) // size, *(-((self.steps - due) // size) for due in dues)]
        # The first cycle that learns comes alone: it is so much slower that a long call would keep a signal waiting.
        if (warming := getattr(self.plan.settings, "warm_up", 0) - self.steps) > 0:
            counts.append(max(1, (warming - 1) // size))
        return min(counts)

    def numbers(self, cycles: int) -> np.ndarray:
        """The numeric settings of the next cycles."""
        return schedules.table(self._numeric, self.steps + self.plan.cycle * np.arange(cycles))

    def record(self, cycles: Cycles, since: float) -> None:
        """Takes in cycles that began at `since` on the run's clock, and raises whatever ended them."""
        if len(cycles.reports) and not (healthy := np.isfinite(cycles.reports[:, HEALTH])).all():
            cycles = self._up_to_fault(cycles, int(np.argmin(healthy)))
        if len(cycles.reports):
            self.recorder.cycles(self.steps, cycles, since, self.seconds)
            self.position.cycles += len(cycles.reports)
            self._report()
        if cycles.error:
            raise cycles.error
        if self._inspector:
            self._inspector.check(self.steps)

    def _up_to_fault(self, cycles: Cycles, index: int) -> Cycles:
        values = dict(zip(self.program.metrics, cycles.reports[index, FIRST_METRIC:].tolist(), strict=True))
        losses = [f"{name} is {value}" for name, value in values.items() if "loss" in name and not math.isfinite(value)]
        cause = (
            f"the loss is not finite: {', '.join(losses)}" if losses else "an update made the weights NaN or infinite"
        )
        error = RunError(f"at step {self.steps + (index + 1) * self.plan.cycle}, {cause}")
        rows = index * self.plan.settings.horizon
        return Cycles(cycles.reports[:index], cycles.rewards[:rows], cycles.ended[:rows], cycles.infos, error)

    def _report(self) -> None:
        self.status.record.update(steps=self.steps, seconds=round(self.seconds, 3))
        length, reward = np.mean(self.recorder.recent, axis=0).tolist() if self.recorder.recent else (None, None)
        self.options.on_progress(
            Progress(self.steps, self.plan.spec.steps, self.seconds, length, reward, self.position.evaluation)
        )

    def serve_duties(self) -> None:
        """The evaluation and the checkpoint that are due."""
        spec, position = self.plan.spec, self.position
        due = self.steps // spec.eval.every * spec.eval.every if spec.eval.every and self.plan.has_env else 0
        if due > position.evaluated:
            mean = self._evaluate(due, "periodic")
            position.evaluated = due
            reached = position.reaches(spec.stop.reward)
            position.ended_by = "stop.reward" if reached else self.options.on_evaluation(due, mean)
        every = spec.checkpoint.every
        if not self.done and (
            (every and self.steps // every > self._saved_step // every)
            or self.seconds - self._saved_seconds > spec.checkpoint.seconds
            or (self._blocks and self._blocks.unsaved_bytes() > MAX_UNSAVED_BYTES)
        ):
            self.checkpoint()

    def _held(self) -> dict[str, np.ndarray]:
        acting = self.program.acting
        return acting.held(acting.packed_weights().numpy(), self.numbers(1)[0])

    @cached_property
    def _evaluator(self) -> Evaluator:
        agent, actor = self.program.agent, self.program.acting.actor_maker()(1)
        return Evaluator(self.plan.eval_recipe, self.plan.layout, actor, agent.carry_size, agent.noise_size)

    def _evaluate(self, due: int, kind: str) -> float:
        settings, held, stop = self.plan.spec.eval, self._held(), self.options.stop
        seeds = episode_seeds(self.plan.spec.seed, settings.episodes, due if kind == "periodic" else None)
        episodes = self._evaluator.play(held, settings.stochastic, seeds, self.steps, lambda _: stop.check())
        self.recorder.evaluation(self.steps, due, kind, episodes, self.seconds)
        self.position.evaluation = mean = mean_reward(episodes)
        self.status.log(f"step {self.steps}: {kind} evaluation, mean reward {mean:.6g} over {len(episodes)} episodes")
        if not self._told_of_cap and (notice := cap_notice(episodes)):
            self._told_of_cap = True
            self.log(notice)
        if mean > self.position.best.get("reward", -math.inf):
            self.position.best = {"reward": mean, "step": self.steps, "held": held}
            self._save_policy("best", held, self.steps)
        self._report()
        return mean

    def _save_policy(self, name: str, held: dict[str, np.ndarray], step: int) -> None:
        acting, agent = self.program.acting, self.program.agent
        model = acting.model or Model(b"", acting.inputs, agent.carry_size, agent.noise_size)
        SavedPolicy(self.plan.layout, model, held, step).save(self.folder / checkpoints.FOLDER / name)

    def checkpoint(self, keep_memory: bool = True) -> None:
        """The policies come first: a run that goes on from the checkpoint does not come back to save them."""
        held = self._held()
        for name in ["last", *([f"step-{self.steps}"] if self.plan.spec.checkpoint.keep_policies else [])]:
            self._save_policy(name, held, self.steps)
        self._lacks_memory |= bool(self._blocks) and not keep_memory
        state = {
            "position": vars(self.position),
            "seconds": self.seconds,
            "recorder": self.recorder.snapshot(),
            "agent": {name: np.asarray(variable) for name, variable in self.program.agent.state.variables.items()},
            "environments": self._snapshot(),
            "lacks_memory": self._lacks_memory,
        }
        self._store.save(state, self._blocks.changed() if self._blocks and not self._lacks_memory else None)
        self._saved_step, self._saved_seconds = self.steps, self.seconds
        self.status.log(f"step {self.steps}: checkpoint")

    def finish(self) -> None:
        """The checkpoint comes first, so that a run that is extended shows no trace of having ended here."""
        self.checkpoint(self.plan.spec.checkpoint.keep_memory)
        self._is_closing = True
        self.recorder.flush_metrics(self.steps, self.seconds)
        score = self._evaluate(self.plan.spec.steps, "final") if self.plan.has_env else None
        self._end("finished", self.position.ended_by or "budget", score=score)

    def suspend(self, reason: str) -> None:
        if not self._is_closing:
            self.checkpoint()
        self._end("interrupted", reason)

    def _end(self, status: str, reason: str, **details: Any) -> None:
        self.status.end(status, reason=reason, steps=self.steps, seconds=round(self.seconds, 3), **details)
        self.status.log(f"step {self.steps}: {status} ({reason})")

    def close(self) -> None:
        self.recorder.close()
