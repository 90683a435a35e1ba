"""The learner of PPO, VPG, A2C and TRPO, which differ in their objective and their defaults."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, NamedTuple

import tensorflow as tf

from rlrun import noise
from rlrun.agents.agent import Acted, Agent, LearningSettings, Task, gradient_defaults
from rlrun.errors import SettingError
from rlrun.loops import averaged, merge_axes, take
from rlrun.optimizers.gradient import Gradient
from rlrun.optimizers.optimizer import Optimizer
from rlrun.policy.actor_critic import ActorCritic, ActorCriticSettings
from rlrun.policy.layers import is_recurrent
from rlrun.policy.network import Normalize, Observations, network_defaults
from rlrun.policy.normalizers import RewardScale
from rlrun.policy.policy import summarize, total
from rlrun.returns import generalized_advantages
from rlrun.segment import GOING, TRUNCATED, Segment, Window
from rlrun.spec.settings import Count, Fraction, Scheduled, Weight
from rlrun.state import Metrics, Weights


class PolicyGradientSettings(ActorCriticSettings, LearningSettings):
    normalize: Normalize = Normalize(observations=True, rewards=True)
    epochs: Count = 1
    """Passes over each cycle's steps."""
    gae_lambda: Fraction = 0.95
    """Of generalised advantage estimation: 0 is one-step errors, and 1 is whole returns."""
    standardize_advantages: bool = True
    """Give each cycle's advantages a mean of 0 and a deviation of 1."""
    entropy_weight: Scheduled = 0.0
    """Of the bonus for the policy's entropy."""
    value_weight: Weight = 0.5
    """Of the critic's squared error, where one gradient step serves both policy and critic."""
    value_epochs: Count = 10
    """With `natural_gradient` or `evolutionary`, Adam fits the critic apart, in this many passes."""
    value_batch_size: Count = 128
    """Steps in a batch of those passes."""
    window: Count = 1
    """Steps in a sequence that recurrent layers learn from. It divides `horizon`."""


class Batch(NamedTuple):
    """Sequences to learn from. Each array but the carry starts with `[sequence, time]`."""

    window: Window
    actions: dict[str, tf.Tensor]
    log_probs: tf.Tensor
    advantages: tf.Tensor
    returns: tf.Tensor


class Tuned(NamedTuple):
    """The defaults that differ from one agent or optimizer to the next."""

    horizon: int
    """With fewer environments than the agent's default, it grows so that a cycle keeps its size."""
    learning_rate: float
    epochs: int = 1
    batch_size: int | None = None
    """None is the whole cycle."""


_TUNED = {"natural_gradient": Tuned(256, 1e-3), "evolutionary": Tuned(128, 1e-3, epochs=4)}


class PolicyGradient(Agent):
    Settings = PolicyGradientSettings
    tuned: ClassVar[Tuned] = Tuned(horizon=128, learning_rate=1e-3)

    @abstractmethod
    def objective(self, now: Any, log_probs: tf.Tensor, ratios: tf.Tensor, advantages: tf.Tensor) -> tf.Tensor:
        """What the policy maximises, for each step. `ratios` are to the policy that collected the steps."""

    def advantages(self, returns: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
        return returns - values

    @classmethod
    def defaults(cls, given: Any, task: Task) -> dict[str, Any]:
        chosen = network_defaults(task.layout, given)
        chosen["shared_trunk"] = bool(chosen)  # convolutions are too dear to run twice
        tuned = _TUNED.get(given.optimizer.type, cls.tuned)
        horizon = (
            given.horizon if "horizon" in task.given else tuned.horizon * max(1, cls.environments // task.environments)
        )
        if any(map(is_recurrent, given.network)):
            chosen["window"] = max(size for size in range(1, 17) if horizon % size == 0)
        chosen |= {
            "horizon": horizon,
            "epochs": tuned.epochs,
            "batch_size": tuned.batch_size or horizon * task.environments,
        }
        return chosen | gradient_defaults(given.optimizer, tuned.learning_rate, clip_norm=0.5)

    def build(self) -> None:
        settings = self.settings
        if settings.horizon % settings.window:
            raise SettingError("agent.window", f"{settings.window} should divide the horizon, {settings.horizon}")
        self.joint = isinstance(settings.optimizer, Gradient)
        if settings.state_value and not self.joint:
            raise SettingError("agent.state_value", "this critic is part of the policy, so it needs a gradient step")
        policy = self.state.parameters("policy")
        critic = policy if self.joint else self.state.parameters("critic")
        self.model = ActorCritic(policy, critic, self.layout, settings)
        self.noise_size, self.carry_size = self.model.heads.noise_size, self.model.carry_size
        self.reward_scale = RewardScale(self.state, self.count, settings.normalize.rewards)
        self.optimizer = Optimizer(policy, settings.optimizer, self.summaries, has_kl=True)
        if not self.joint:
            self.critic_optimizer = Optimizer(critic, Gradient(), self.summaries)

    def act(
        self,
        weights: Weights,
        observations: Observations,
        carry: tf.Tensor,
        noise: tf.Tensor,
        now: Any,
        deterministic: tf.Tensor,
    ) -> Acted:
        outputs, carry = self.model.step(weights, observations, carry)
        return outputs.law(now).sample(noise, deterministic), carry

    def policy_loss(self, now: Any, weights: Weights, batch: Batch) -> tuple[tf.Tensor, Metrics]:
        outputs = self.model.unroll(weights, batch.window)
        actions, old_log_probs, advantages, returns = merge_axes(batch[1:])
        law = outputs.law(now)
        log_probs = law.log_prob(actions)
        ratios = tf.exp(tf.minimum(log_probs - old_log_probs, 20.0))  # a ratio of infinity would make a NaN
        metrics = {"policy_loss": -tf.reduce_mean(self.objective(now, log_probs, ratios, advantages))}
        loss = metrics["policy_loss"] - now.entropy_weight * tf.reduce_mean(total(law.entropies()))
        if self.joint:
            metrics["value_loss"] = tf.reduce_mean(tf.square(outputs.values() - returns))
            loss += now.value_weight * metrics["value_loss"]
        return loss, metrics

    def value_loss(self, weights: Weights, batch: Batch) -> tuple[tf.Tensor, Metrics]:
        loss = tf.reduce_mean(tf.square(self.model.unroll(weights, batch.window).values() - merge_axes(batch.returns)))
        return loss, {"value_loss": loss}

    def divergence(self, now: Any, weights: Weights, batch: Batch) -> Callable[[Weights], tf.Tensor]:
        old = self.model.unroll(weights, batch.window).law(now)
        return lambda new: tf.reduce_mean(total(old.kls(self.model.unroll(new, batch.window).law(now))))

    def learn(self, segment: Segment, now: Any, seed: tf.Tensor) -> Metrics:
        weights, steps, shape = self.state.weights(), merge_axes(segment), segment.rewards.shape
        outputs, next_carry = self.model.step(weights, steps.observations, steps.carry)
        old, values = outputs.law(now), tf.reshape(outputs.values(), shape)
        next_values = self._next_values(weights, segment, values, tf.reshape(next_carry, segment.carry.shape))
        scale = self.reward_scale.update(segment, now.gamma)
        returns = values + generalized_advantages(
            segment.rewards / scale, values, next_values, segment.ended, now.gamma, now.gae_lambda
        )
        advantages = self.advantages(returns, values)
        if now.standardize_advantages:
            advantages = (advantages - tf.reduce_mean(advantages)) / (tf.math.reduce_std(advantages) + 1e-8)
        batch = _sequences(segment, tf.reshape(old.log_prob(steps.actions), shape), advantages, returns, now.window)

        def improve_policy(batch: Batch, seed: tf.Tensor) -> Metrics:
            self.updates.assign_add(1)
            loss, divergence = partial(self.policy_loss, now), partial(self.divergence, now)
            return self.optimizer.minimize(loss, batch, now.optimizer, now.learning_rate, seed, divergence)

        def improve_critic(batch: Batch, seed: tf.Tensor) -> Metrics:
            return self.critic_optimizer.minimize(self.value_loss, batch, Gradient(), now.learning_rate, seed)

        policy_seed, critic_seed = noise.split(seed, 2)
        metrics = _epochs(improve_policy, batch, now.epochs, now.batch_size, policy_seed)
        if not self.joint:
            metrics |= _epochs(improve_critic, batch, now.value_epochs, now.value_batch_size, critic_seed)

        if "kl" in self.summaries:
            new = self.model.unroll(self.state.weights(), batch.window).law(now)
            metrics |= summarize("kl", self.model.unroll(weights, batch.window).law(now).kls(new))
        if "entropy" in self.summaries:
            metrics |= summarize("entropy", old.entropies())
        if "distribution" in self.summaries:
            metrics |= old.summary() | outputs.temperatures(now)
        if "action-value" in self.summaries:
            metrics["value"] = tf.reduce_mean(values) * scale
        # Last, so that this cycle learnt from the very policy that collected its steps.
        self.model.encoder.update(segment.observations)
        return metrics

    def _next_values(self, weights: Weights, segment: Segment, values: tf.Tensor, carry: tf.Tensor) -> tf.Tensor:
        """Each is the next row's value, except in the last row and at a cut-off: only those cost a pass."""
        times = tf.range(values.shape[0])
        missing = tf.equal(segment.ended, TRUNCATED) | tf.equal(times, times[-1])[:, None]

        def fill(pending: tf.Tensor, next_values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            time = tf.reduce_max(tf.where(pending, times, 0))
            row = self.model.step(weights, *take((segment.next_observations, carry), time))[0].values()
            return pending & (times < time), tf.where(missing & tf.equal(times, time)[:, None], row, next_values)

        start = (tf.reduce_any(missing, axis=1), tf.concat([values[1:], values[:1]], 0))
        return tf.while_loop(lambda pending, _: tf.reduce_any(pending), fill, start)[1]


def _sequences(segment: Segment, log_probs: tf.Tensor, advantages: tf.Tensor, returns: tf.Tensor, length: int) -> Batch:
    """Cuts each environment's steps into sequences."""

    def cut(array: tf.Tensor) -> tf.Tensor:
        time, envs, *rest = array.shape
        pieces = tf.reshape(array, [time // length, length, envs, math.prod(rest)])
        return tf.reshape(tf.transpose(pieces, [0, 2, 1, 3]), [time // length * envs, length, *rest])

    done = tf.not_equal(segment.ended, GOING)
    starts = tf.concat([tf.zeros_like(done[:1]), done[:-1]], 0)
    columns = (segment.observations, starts, segment.actions, log_probs, advantages, returns)
    observations, starts, *rest = tf.nest.map_structure(cut, columns)
    return Batch(Window(observations, merge_axes(segment.carry[::length]), starts), *rest)


def _epochs(
    update: Callable[[Batch, tf.Tensor], Metrics], batch: Batch, epochs: int, size: int, seed: tf.Tensor
) -> Metrics:
    """Each pass shuffles afresh, so the sequences that do not fill a last batch differ from pass to pass."""
    sequences, length = batch.returns.shape
    taken = min(max(size // length, 1), sequences)

    def epoch(index: tf.Tensor) -> Metrics:
        order_seed, update_seed = noise.split(noise.fold(seed, index), 2)
        if taken == sequences:
            return update(batch, update_seed)
        order = tf.reshape(noise.permutation(order_seed, sequences)[: sequences // taken * taken], [-1, taken])
        return averaged(
            order.shape[0],
            lambda turn: update(take(batch, tf.gather(order, turn)), noise.fold(update_seed, turn)),
        )

    return averaged(epochs, epoch)
