"""Distributions over int and bool actions."""

import math
from collections.abc import Sequence
from typing import Self

import tensorflow as tf

from rlrun.distributions.base import Distribution, Values, as_tensor, is_one, times
from rlrun.errors import InputError


class Categorical(Distribution):
    """A choice among the last axis of `logits`. Samples are int32.

    An action has probability exactly 0 where `mask` is false or its logit is −∞. A row that allows no
    action, as a final step may, has 0 for its sample, log-probability, entropy, KL and soft value.
    """

    def __init__(self, logits: Values, mask: Values | None = None) -> None:
        self.logits = as_tensor(logits)
        self.mask = None if mask is None else as_tensor(mask, tf.bool)
        if self.logits.shape.rank == 0:
            raise InputError("logits need a last axis, with one entry for each action")

    @classmethod
    def from_probs(cls, probs: Values, mask: Values | None = None) -> Self:
        probs = as_tensor(probs)
        possible = probs > 0
        return cls(tf.where(possible, tf.math.log(tf.where(possible, probs, 1.0)), -math.inf), mask)

    @property
    def noise_size(self) -> int:
        return self.logits.shape[-1]

    def mode(self) -> tf.Tensor:
        return self._best(self.logits)

    def log_prob(self, x: Values) -> tf.Tensor:
        allowed, log_probs = self._log_probs()
        chosen = allowed & tf.equal(as_tensor(x, tf.int32)[..., None], tf.range(self.noise_size))
        possible = tf.reduce_any(chosen, -1) | ~tf.reduce_any(allowed, -1)
        return tf.where(possible, tf.reduce_sum(tf.where(chosen, log_probs, 0.0), -1), -math.inf)

    def likelihood_ratio(self, x: Values, old: Self) -> tf.Tensor:
        log_prob = self.log_prob(x)
        # An action that both laws rule out has the ratio 0, where ∞ − ∞ would give NaN.
        return tf.exp(log_prob - tf.where(log_prob > -math.inf, old.log_prob(x), 0.0))

    def entropy(self) -> tf.Tensor:
        _, log_probs = self._log_probs()
        return -tf.reduce_sum(tf.exp(log_probs) * log_probs, -1)

    def soft_value(self, temperature: Values) -> tf.Tensor:
        """τ·logsumexp(logits/τ) over the allowed actions; at τ = 0, their largest logit."""
        temperature = as_tensor(temperature)
        allowed = self._allowed()
        live = tf.reduce_any(allowed, -1)
        best = tf.where(live, tf.reduce_max(tf.where(allowed, self.logits, -math.inf), -1), 0.0)
        gaps = tf.where(allowed, self.logits - best[..., None], 0.0)
        weights = tf.exp(gaps / tf.where(temperature > 0, temperature, 1.0)[..., None])
        total = tf.reduce_sum(tf.where(allowed, weights, 0.0), -1)
        return best + temperature * tf.math.log(tf.where(live, total, 1.0))

    def summary(self) -> dict[str, tf.Tensor]:
        allowed, log_probs = self._log_probs()
        return {"probabilities": tf.where(allowed, tf.exp(log_probs), 0.0)}

    def _shapes(self) -> list[Sequence[int | None]]:
        return [each.shape[:-1] for each in (self.logits, self.mask) if each is not None]

    def _sample_from(self, uniforms: tf.Tensor, temperature: Values) -> tf.Tensor:
        # Gumbel-max. Scaling the noise, not the logits, makes temperature 0 no special case.
        if not is_one(temperature) and (temperature := as_tensor(temperature)).shape.rank:
            temperature = tf.expand_dims(temperature, -1)
        return self._best(self.logits - times(temperature, tf.math.log(-tf.math.log(uniforms))))

    def _tempered(self, temperature: Values) -> Self:
        allowed = self._allowed()
        # A logit of −∞ would make the temperature's gradient NaN.
        logits = tf.where(allowed, self.logits, 0.0)
        return type(self)(logits / tf.expand_dims(as_tensor(temperature), -1), allowed)

    def _kl(self, other: Self) -> tf.Tensor:
        allowed, log_probs = self._log_probs()
        other_allowed, other_log_probs = other._log_probs()
        terms = tf.where(other_allowed, tf.exp(log_probs) * (log_probs - other_log_probs), math.inf)
        return tf.reduce_sum(tf.where(allowed, terms, 0.0), -1)

    def _best(self, scores: tf.Tensor) -> tf.Tensor:
        if self.mask is not None:
            scores = tf.where(self.mask, scores, -math.inf)
        return tf.argmax(scores, -1, output_type=tf.int32)

    def _allowed(self) -> tf.Tensor:
        # Unlike `>`, this lets a NaN logit through to the loss, where it is noticed.
        possible = tf.not_equal(self.logits, -math.inf)
        return possible if self.mask is None else possible & self.mask

    def _log_probs(self) -> tuple[tf.Tensor, tf.Tensor]:
        """Which actions are allowed, and their log-probabilities, with 0 standing in for −∞."""
        allowed = self._allowed()
        log_probs = tf.nn.log_softmax(tf.where(allowed, self.logits, tf.float32.min))
        return allowed, tf.where(allowed, log_probs, 0.0)


class Bernoulli(Distribution):
    """True with probability sigmoid(`logits`). Samples are bool."""

    noise_size = 1

    def __init__(self, logits: Values) -> None:
        self.logits = as_tensor(logits)

    def mode(self) -> tf.Tensor:
        return self.logits > 0

    def log_prob(self, x: Values) -> tf.Tensor:
        return -tf.nn.softplus(tf.where(as_tensor(x, tf.bool), -self.logits, self.logits))

    def entropy(self) -> tf.Tensor:
        return -self._expectation(self.log_prob(True), self.log_prob(False))

    def summary(self) -> dict[str, tf.Tensor]:
        return {"probabilities": tf.sigmoid(self.logits)}

    def _shapes(self) -> list[Sequence[int | None]]:
        return [self.logits.shape]

    def _sample_from(self, uniforms: tf.Tensor, temperature: Values) -> tf.Tensor:
        uniform = tf.squeeze(uniforms, -1)
        return self.logits > times(temperature, tf.math.log(uniform / (1.0 - uniform)))

    def _tempered(self, temperature: Values) -> Self:
        return type(self)(self.logits / as_tensor(temperature))

    def _kl(self, other: Self) -> tf.Tensor:
        return self._expectation(*(self.log_prob(x) - other.log_prob(x) for x in (True, False)))

    def _expectation(self, if_true: tf.Tensor, if_false: tf.Tensor) -> tf.Tensor:
        # An outcome that never happens adds 0, even where its value is infinite.
        return sum(
            probability * tf.where(probability > 0, value, 0.0)
            for probability, value in (
                (tf.sigmoid(self.logits), if_true),
                (tf.sigmoid(-self.logits), if_false),
            )
        )
