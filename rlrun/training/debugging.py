"""What `--debug` checks after every cycle. The checks against the spaces are in the `Player`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rlrun.agents.agent import Agent
from rlrun.errors import RunError


class Inspector:
    def __init__(self, agent: Agent, log: Callable[[str], Any]) -> None:
        self._agent, self._log = agent, log
        self._named: set[str] = set()
        self._weights, self._updates = self._trainable(), int(agent.updates)

    def _trainable(self) -> dict[str, np.ndarray]:
        groups = self._agent.state.groups
        return {name: value.numpy() for group in groups for name, value in group.unpack(group.vector).items()}

    def check(self, step: int) -> None:
        if self._agent.memory and (faults := self._agent.memory.faults()):
            raise RunError(f"at step {step}, the replay memory is broken: {'; '.join(faults)}")
        updates = int(self._agent.updates)
        if updates < self._updates + getattr(self._agent.settings, "policy_delay", 1):
            return
        weights = self._trainable()
        still = [
            name
            for name, value in weights.items()
            if name not in self._named and np.array_equal(value, self._weights[name])
        ]
        if still:
            self._log(f"step {step}: learning left these variables unchanged: {', '.join(still)}")
        self._named.update(still)
        self._weights, self._updates = weights, updates
