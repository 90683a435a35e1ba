import numpy as np
import tensorflow as tf
from gymnasium import spaces

from rlrun import schedules
from rlrun.spaces import Layout
from rlrun.spec.document import load
from rlrun.training.plan import prepare
from rlrun.training.program import Program

VECTOR, CHOICE = spaces.Box(-1, 1, (3,)), spaces.Discrete(2)


class Built:
    """An agent as a run builds it, for two environments."""

    def __init__(self, settings, observations=VECTOR, actions=CHOICE, masked=False, frames=1, summaries=()):
        self.layout = Layout(observations, actions, masked, frames)
        agent = {"type": "ppo", "horizon": 8} | settings
        spec = {"env": {"id": "none", "count": 2}, "agent": agent, "steps": 1000, "summaries": list(summaries)}
        plan = prepare(load(spec), layout=self.layout)
        self.program = Program(plan)
        self.program.reset(plan)
        self.agent, self.acting = self.program.agent, self.program.acting
        self.numbers = schedules.table(schedules.numbers(plan.settings), np.array([500]))[0]
        self.now = self.acting.now(tf.unstack(self.numbers))
        self.random = np.random.default_rng(0)

    def scramble(self, scale=0.5):
        """A new policy is close to uniform, which would hide most faults."""
        for group in self.agent.state.groups:
            group.vector.assign(self.random.normal(0, scale, group.vector.shape))
        return self

    def weights(self):
        return self.agent.state.weights()

    def observations(self, *leading):
        """Random ones. Each mask allows the last choice of every element, and half of the others."""
        seen = {}
        for part in self.layout.observations:
            low, high, shape = part.low, part.high, leading + part.shape
            values = (
                self.random.uniform(low, high, shape)
                if part.kind == "float"
                else self.random.integers(low, high + 1, shape)
            )
            seen[part.name] = values.astype(self.layout.inputs[part.name][1])
        for part in self.layout.masked:
            seen[part.mask] = self.random.random((*leading, part.choices.sum())) < 0.5
            seen[part.mask][..., np.cumsum(part.choices) - 1] = True
        return seen

    def noise(self, count):
        return self.random.uniform(1e-6, 1 - 1e-6, (count, self.agent.noise_size)).astype(np.float32)
