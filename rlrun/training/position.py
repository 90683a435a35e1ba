"""How far a run has come, and whether it has further to go."""

from dataclasses import dataclass, field
from typing import Any

from rlrun.training.plan import Plan


@dataclass
class Position:
    cycles: int = 0
    evaluated: int = 0
    """The multiple of `eval.every` that was last served."""
    evaluation: float | None = None
    best: dict[str, Any] = field(default_factory=dict)
    """The best evaluation's mean reward, with the step and the weights of its policy."""
    ended_by: str | None = None

    @staticmethod
    def restore(saved: dict[str, Any], plan: Plan) -> Position:
        """A run that reached `stop.reward` goes on if the plan asks for more."""
        position = Position(**saved["position"])
        if position.ended_by == "stop.reward" and not position.reaches(plan.spec.stop.reward):
            position.ended_by = None
        return position

    def reaches(self, reward: float | None) -> bool:
        return reward is not None and self.evaluation is not None and self.evaluation >= reward

    def is_done(self, plan: Plan) -> bool:
        return self.ended_by is not None or (self.cycles + 1) * plan.cycle > plan.spec.steps
