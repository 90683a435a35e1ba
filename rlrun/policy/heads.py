"""From an embedding to the distribution of one action, with parameters of shape `[batch, element]`."""

import math
from typing import Annotated, Any, Literal

import numpy as np
import tensorflow as tf
from pydantic import Discriminator

from rlrun import distributions
from rlrun.errors import SettingError
from rlrun.policy import choices
from rlrun.policy.layers import dense, orthogonal
from rlrun.policy.network import NetworkSettings, Observations
from rlrun.spaces import Part
from rlrun.spec.settings import AnyCase, Positive, Scheduled, branch
from rlrun.state import Parameters, Weights

FloatHead = Annotated[Literal["gaussian", "squashed_gaussian", "clipped_gaussian", "beta"], AnyCase]

_SMALL = orthogonal(0.01)  # so that a new policy is close to uniform, or centred
_CERTAIN = 1e6  # a logit whose other outcome has probability exactly 0 in float32
LOG_STD_RANGE = (-20.0, 2.0)


class HeadSettings(NetworkSettings):
    distribution: Annotated[
        Annotated[FloatHead, branch("all")] | Annotated[dict[str, FloatHead], branch("each")],
        Discriminator(lambda value: "<each>" if isinstance(value, dict) else "<all>"),
    ] = "gaussian"
    """gaussian, squashed_gaussian, clipped_gaussian or beta: for all float actions, or by action name."""
    deviation: Positive = 1.0
    """A Gaussian's first standard deviation, in half-widths of the action's range."""
    predict_deviation: bool = False
    """Predict the deviation from the state, in place of one for all states."""
    temperature: Scheduled = 1.0
    """Of sampling: it divides logits, multiplies deviations, and divides α and β."""
    learned_temperature: Annotated[Literal["none", "global", "predicted"], AnyCase] = "none"
    """A categorical head's own temperature: one for all states, or predicted from the state."""
    state_value: bool = False
    """Categorical logits are a state value plus centred advantages, and their soft value is the critic."""


def unit_scale(part: Part) -> tuple[np.ndarray, np.ndarray]:
    """The centre and half-width that map [−1, 1] onto a float action's range, or just inside its one bound."""
    low, high = part.low.ravel().astype(float), part.high.ravel().astype(float)
    low = np.where(part.has_low.ravel(), low, np.where(part.has_high.ravel(), high - 2, -1))
    high = np.where(part.has_high.ravel(), high, low + 2)
    return ((low + high) / 2).astype(np.float32), np.where(high > low, (high - low) / 2, 1).astype(np.float32)


def require_bounds(part: Part, key: str, user: str, remedy: str) -> None:
    if not (part.has_low & part.has_high).all():
        raise SettingError(key, f"{user} needs finite bounds, and '{part.name}' is {part.space}; {remedy}")


class CategoricalHead:
    def __init__(self, parameters: Parameters, name: str, part: Part, width: int, settings: HeadSettings) -> None:
        self._part, self._learned = part, settings.learned_temperature
        self._values = choices.ChoiceValues(parameters, name, part, width, _SMALL, settings.state_value)
        self.noise_size = choices.grid(part)[1]
        if self._learned == "global":
            self._raw = parameters.add_weight(f"{name}/temperature", np.zeros((1, part.size)))
        elif self._learned == "predicted":
            self._predict = dense(parameters, f"{name}/temperature", width, part.size, _SMALL)

    def temperature(self, weights: Weights, embedding: tf.Tensor) -> tf.Tensor | float:
        if self._learned == "none":
            return 1.0
        raw = weights[self._raw] if self._learned == "global" else self._predict(weights, embedding)
        return (tf.nn.softplus(raw) + 0.2) / (math.log(2) + 0.2)

    def untempered(
        self, weights: Weights, embedding: tf.Tensor, observations: Observations
    ) -> distributions.Categorical:
        return distributions.Categorical(self._values(weights, embedding), choices.allowed(self._part, observations))

    def __call__(self, weights: Weights, embedding: tf.Tensor, observations: Observations, now: Any) -> Any:
        return self.untempered(weights, embedding, observations).tempered(self.temperature(weights, embedding))


class BernoulliHead:
    noise_size = distributions.Bernoulli.noise_size

    def __init__(self, parameters: Parameters, name: str, part: Part, width: int) -> None:
        self._part, self._logits = part, dense(parameters, name, width, part.size, _SMALL)

    def __call__(self, weights: Weights, embedding: tf.Tensor, observations: Observations, now: Any) -> Any:
        logits, mask = self._logits(weights, embedding), choices.allowed(self._part, observations)
        if mask is not None:
            logits = tf.where(mask[:, :, 1], tf.where(mask[:, :, 0], logits, _CERTAIN), -_CERTAIN)
        return distributions.Bernoulli(logits)


class GaussianHead:
    noise_size = distributions.Gaussian.noise_size

    def __init__(self, parameters: Parameters, name: str, part: Part, width: int, kind: str, predict: bool) -> None:
        self._part, self._kind, self._predict = part, kind, predict
        self._outputs = dense(parameters, name, width, part.size * (1 + predict), _SMALL)
        if not predict:
            self._log_std = parameters.add_weight(f"{name}/log_std", np.zeros(part.size))

    def __call__(self, weights: Weights, embedding: tf.Tensor, observations: Observations, now: Any) -> Any:
        mean = self._outputs(weights, embedding)
        if self._predict:
            mean, log_std = tf.split(mean, 2, axis=1)
            log_std = tf.clip_by_value(log_std, *LOG_STD_RANGE)
        else:
            log_std = weights[self._log_std]
        log_std += tf.math.log(now.deviation)
        low, high = self._part.low.ravel(), self._part.high.ravel()
        if self._kind == "squashed_gaussian":
            return distributions.SquashedGaussian(mean, log_std, low, high)
        centre, half = unit_scale(self._part)
        mean, log_std = mean * half + centre, log_std + np.log(half)
        if self._kind == "clipped_gaussian":
            low, high = (
                np.where(self._part.has_low.ravel(), low, -np.inf),
                np.where(self._part.has_high.ravel(), high, np.inf),
            )
            return distributions.ClippedGaussian(mean, log_std, low, high)
        return distributions.Gaussian(mean, log_std)


class BetaHead:
    noise_size = distributions.Beta.noise_size

    def __init__(self, parameters: Parameters, name: str, part: Part, width: int) -> None:
        self._part, self._outputs = part, dense(parameters, name, width, 2 * part.size, _SMALL)

    def __call__(self, weights: Weights, embedding: tf.Tensor, observations: Observations, now: Any) -> Any:
        alpha, beta = tf.split(1.0 + tf.nn.softplus(self._outputs(weights, embedding)), 2, axis=1)
        return distributions.Beta(alpha, beta, self._part.low.ravel(), self._part.high.ravel())


def float_head(part: Part, settings: HeadSettings) -> str:
    given = settings.distribution
    return given.get(part.name, "gaussian") if isinstance(given, dict) else given


def make_head(parameters: Parameters, part: Part, width: int, settings: HeadSettings) -> Any:
    name, kind = f"{parameters.name}/head/{part.name}", float_head(part, settings)
    if part.kind == "int":
        return CategoricalHead(parameters, name, part, width, settings)
    if part.kind == "bool":
        return BernoulliHead(parameters, name, part, width)
    if kind in ("beta", "squashed_gaussian"):
        require_bounds(part, "agent.distribution", kind, "gaussian and clipped_gaussian take any bounds")
    if kind == "beta":
        return BetaHead(parameters, name, part, width)
    return GaussianHead(parameters, name, part, width, kind, settings.predict_deviation)
