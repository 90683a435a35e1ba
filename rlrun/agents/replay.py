"""What DQN, SAC and TD3 have in common: storing each segment, and updating on batches from the memory."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar, NamedTuple

import tensorflow as tf
from pydantic import Field

from rlrun import noise
from rlrun.agents.agent import Agent, LearningSettings, Task, gradient_defaults
from rlrun.errors import SettingError
from rlrun.loops import averaged
from rlrun.memory.ring import MAX_SLOTS, Ring
from rlrun.optimizers.synchronization import Target, TargetSettings
from rlrun.policy.network import Encoder, network_defaults
from rlrun.policy.normalizers import RewardScale
from rlrun.returns import n_step_returns
from rlrun.segment import Segment, Window
from rlrun.spec.settings import NUMERIC, Count, Fraction, Scheduled, Settings, Whole
from rlrun.state import Metrics


class MemorySettings(Settings):
    """The replay memory."""

    capacity: Count = 1_000_000
    """Steps over all environments. A cut-off's final observation takes the place of one."""
    n_step: Annotated[Count, Field(le=1000)] = 1
    """Rewards in a return before it bootstraps."""
    prioritized: bool = False
    """Sample steps by the size of their last error (Schaul et al., 2016)."""
    priority_exponent: Fraction = 0.6
    """α: a step's priority is its error to this power."""
    correction: Scheduled = 0.5
    """β: the power of the importance weights. At 1 they undo the priorities' bias."""


class ReplaySettings(LearningSettings):
    memory: MemorySettings = MemorySettings()
    warm_up: Annotated[Whole, NUMERIC] = 1000
    """Steps of random actions before learning starts."""
    updates: Count = 1
    """Gradient steps in a cycle."""
    target: TargetSettings = TargetSettings()


class Transitions(NamedTuple):
    """A batch from the memory. The target of a value is `returns + discounts · value of after`."""

    before: Window
    actions: dict[str, tf.Tensor]
    returns: tf.Tensor
    discounts: tf.Tensor
    after: Window
    importance: tf.Tensor


class ReplayAgent(Agent):
    Settings = ReplaySettings
    environments = 1
    updates_per_step: ClassVar[float] = 1.0
    """Sets the default of `updates`."""
    burn_in = 0
    memory: Ring

    @abstractmethod
    def build_networks(self) -> list[Target]:
        """Makes the networks and optimizers on `self.encoder`, and returns the targets to keep in step."""

    @abstractmethod
    def update(self, batch: Transitions, now: Any, seed: tf.Tensor) -> Metrics:
        """One gradient step. Among the metrics, `errors` holds each transition's error, for its priority."""

    @classmethod
    def defaults(cls, given: Any, task: Task) -> dict[str, Any]:
        pictures = network_defaults(task.layout, given)
        capacity = 100_000 if pictures else 1_000_000
        # With more environments a cycle keeps its size, so that acting keeps up with learning and a signal is answered.
        horizon = given.horizon if "horizon" in task.given else max(1, given.horizon // task.environments)
        return (
            pictures
            | gradient_defaults(given.optimizer, cls.Settings.model_fields["learning_rate"].default, clip_norm=None)
            | {
                "memory": {"capacity": capacity},
                "horizon": horizon,
                "updates": max(1, round(cls.updates_per_step * horizon * task.environments)),
            }
        )

    def build(self) -> None:
        settings = self.settings
        least = self.count * (2 * settings.horizon + 1)
        if not least <= settings.memory.capacity < MAX_SLOTS - self.count * (self.layout.frames + 1):
            raise SettingError("agent.memory.capacity", f"should be at least {least:,}, two cycles, and below 2³¹")
        self.encoder = Encoder(self.state, self.layout, settings)
        self.reward_scale = RewardScale(self.state, self.count, settings.normalize.rewards)
        self.targets = self.build_networks()
        self.memory = Ring(
            self.state,
            self.layout,
            self.count,
            settings.memory.capacity,
            self.carry_size,
            settings.memory.prioritized,
        )

    def warming_up(self, now: Any, deterministic: tf.Tensor) -> tf.Tensor:
        """Whether `act` should choose at random."""
        return (now.step < now.warm_up) & ~deterministic

    def learn(self, segment: Segment, now: Any, seed: tf.Tensor) -> Metrics:
        _compiled(self.memory.add)(segment)
        self.encoder.update(segment.observations)
        scale = self.reward_scale.update(segment, now.gamma)

        @_compiled
        def sample(seed: tf.Tensor, gamma: tf.Tensor, correction: tf.Tensor) -> Any:
            steps, importance = self.memory.sample(now.batch_size, seed, correction)
            rewards, lengths, terminated = self.memory.outcome(steps, now.memory.n_step)
            returns, discounts = n_step_returns(rewards / scale, lengths, terminated, gamma)
            before, after = (self.memory.history(each, self.burn_in) for each in (steps, steps.plus(lengths)))
            return steps, Transitions(before, self.memory.actions(steps), returns, discounts, after, importance)

        def update(index: tf.Tensor) -> Metrics:
            sample_seed, update_seed = noise.split(noise.fold(seed, index), 2)
            steps, batch = sample(sample_seed, now.gamma, now.memory.correction)
            updates = self.updates.assign_add(1)
            metrics = self.update(batch, now, update_seed)
            priorities = (tf.abs(metrics.pop("errors")) + 1e-6) ** now.memory.priority_exponent
            if now.memory.prioritized:
                _compiled(self.memory.prioritize)(steps, priorities)
            for target in self.targets:
                target.synchronize(now.target, updates)
            # Values are reported in the environment's own units.
            return {
                name: value * scale if name.startswith("action_value") else value for name, value in metrics.items()
            }

        stored = now.step + self.count * now.horizon
        return averaged(tf.where(stored >= now.warm_up, now.updates, 0), update)


def _compiled(function: Any) -> Any:
    """The memory is only ever touched under XLA, also where the rest of `learn` is faster without it."""
    return tf.function(function, jit_compile=True, autograph=False)
