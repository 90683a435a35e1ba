"""Returns and advantages, as pure functions of time-major arrays."""

import tensorflow as tf

from rlrun.segment import GOING, TERMINATED


def discounted_sums(values: tf.Tensor, discounts: tf.Tensor, start: tf.Tensor, reverse: bool) -> tf.Tensor:
    """`sums[t] = values[t] + discounts[t] · sums[t − 1]`, or `sums[t + 1]` in reverse. `[time, env]`"""
    return tf.scan(lambda total, step: step[0] + step[1] * total, (values, discounts), start, reverse=reverse)


def generalized_advantages(
    rewards: tf.Tensor,
    values: tf.Tensor,
    next_values: tf.Tensor,
    ended: tf.Tensor,
    gamma: tf.Tensor,
    gae_lambda: tf.Tensor,
) -> tf.Tensor:
    """GAE (Schulman et al., 2016). A cut-off bootstraps and a termination does not. `[time, env]`"""
    errors = rewards + gamma * tf.where(tf.equal(ended, TERMINATED), 0.0, next_values) - values
    discounts = tf.where(tf.equal(ended, GOING), gamma * gae_lambda, 0.0)
    return discounted_sums(errors, discounts, tf.zeros_like(errors[0]), reverse=True)


def n_step_returns(
    rewards: tf.Tensor, lengths: tf.Tensor, terminated: tf.Tensor, gamma: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The discounted sum of the first `lengths` of `rewards[batch, n]`, and the weight of the bootstrap."""
    steps = rewards.shape[1]
    powers = tf.math.cumprod(tf.concat([[1.0], tf.fill([steps], gamma)], 0))
    returns = tf.reduce_sum(tf.where(tf.sequence_mask(lengths, steps), rewards * powers[:-1], 0.0), axis=1)
    return returns, tf.where(terminated, 0.0, tf.gather(powers, lengths))
