"""What the training loop asks of an agent."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, ClassVar, NamedTuple

import tensorflow as tf
from pydantic import ConfigDict, PrivateAttr

from rlrun.memory.ring import Ring
from rlrun.optimizers.gradient import RATE_FACTORS, Gradient
from rlrun.optimizers.optimizer import OptimizerSettings
from rlrun.policy.network import NetworkSettings, Observations
from rlrun.segment import Segment
from rlrun.spaces import Layout
from rlrun.spec.model import AgentChoice
from rlrun.spec.settings import Count, Fraction, Scheduled
from rlrun.state import Metrics, State, Weights

Acted = tuple[dict[str, tf.Tensor], tf.Tensor]  # the samples by action name, and the carry


class AgentSettings(AgentChoice):
    model_config = ConfigDict(extra="forbid")

    horizon: Count = 128
    """Steps of each environment in one cycle."""
    _step: Any = PrivateAttr(None)

    @property
    def step(self) -> tf.Tensor:
        """On `now`: the environment steps taken before this cycle, as a float."""
        return self._step


class LearningSettings(NetworkSettings, AgentSettings):
    gamma: Fraction = 0.99
    """The discount."""
    batch_size: Count = 256
    """Steps in the batch of one update."""
    learning_rate: Scheduled = 3e-4
    """Of gradient steps: a number, or a schedule."""
    optimizer: OptimizerSettings = Gradient()
    """A Keras optimizer's name, `natural_gradient` or `evolutionary`, alone or as `{type: NAME, …}`."""


class Task(NamedTuple):
    """What an agent's defaults may depend on."""

    layout: Layout
    environments: int
    steps: int
    """The budget."""
    given: Collection[str]
    """The names of the agent settings that the user gave."""


def gradient_defaults(optimizer: Any, rate: float, clip_norm: float | None) -> dict[str, Any]:
    """For whichever optimizer the user chose, given the learning rate that suits Adam."""
    if not isinstance(optimizer, Gradient):
        return {"learning_rate": rate}
    section = {"type": optimizer.type, "clip_norm": clip_norm}
    return {"learning_rate": float(f"{rate * RATE_FACTORS.get(optimizer.type, 1):.3g}"), "optimizer": section}


class Agent(ABC):
    """`act` and `learn` are traced once, and then run compiled.

    Both get `now`: the agent's settings, in which each float and each schedule is a tensor with its
    value for this cycle. All that changes as the agent learns belongs in `state`.
    """

    Settings: ClassVar[type[AgentSettings]] = AgentSettings
    action_kinds: ClassVar[Collection[str]] = ("bool", "int", "float")
    environments: ClassVar[int] = 8
    """The default of `env.count`."""

    carry_size = 0
    """The width of the recurrent state."""
    noise_size = 1
    """How many uniform numbers `act` needs for one environment's step."""
    memory: Ring | None = None

    def __init__(self, settings: Any, layout: Layout, count: int, summaries: Collection[str]) -> None:
        self.settings, self.layout, self.count, self.summaries = settings, layout, count, summaries
        self.state = State()
        self.updates = self.state.variable("updates", tf.constant(0, tf.int64))
        self.build()

    @classmethod
    def defaults(cls, given: Any, task: Task) -> dict[str, Any]:
        """Settings that suit the task better than the declared defaults. The user's own still come first."""
        return {}

    def build(self) -> None:  # noqa: B027
        """Makes the networks and optimizers, and sets `noise_size` and `carry_size`."""

    @abstractmethod
    def act(
        self,
        weights: Weights,
        observations: Observations,
        carry: tf.Tensor,
        noise: tf.Tensor,
        now: Any,
        deterministic: tf.Tensor,
    ) -> Acted:
        """One step of a batch of environments, whose size is not known. A pure function of its arguments."""

    def learn(self, segment: Segment, now: Any, seed: tf.Tensor) -> Metrics:
        """Changes `state`, adds its gradient steps to `updates`, and returns scalars for `metrics.csv`."""
        return {}
