"""A stochastic policy over named actions."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from rlrun.distributions import Distribution
from rlrun.policy import choices
from rlrun.policy.heads import CategoricalHead, HeadSettings, make_head
from rlrun.policy.layers import Initializer, flatten, orthogonal
from rlrun.policy.network import Observations, action_embeddings, check_names
from rlrun.spaces import Layout, Part
from rlrun.state import Metrics, Parameters, Weights

ByAction = Mapping[str, tf.Tensor]


def total(by_action: ByAction) -> tf.Tensor:
    return tf.add_n(list(by_action.values()))


def summarize(label: str, by_action: ByAction) -> Metrics:
    """The means, by action name where there are several actions."""
    several = len(by_action) > 1
    return {f"{label}/{name}" if several else label: tf.reduce_mean(each) for name, each in by_action.items()}


class Law:
    """The actions' distributions in a batch of states. Each result is `[batch]`, summed over elements."""

    def __init__(self, distributions: dict[Part, Distribution]) -> None:
        self.distributions = distributions

    def _by_action(self, measure: Any) -> dict[str, tf.Tensor]:
        sums = {}
        for part, distribution in self.distributions.items():
            values, free = measure(part, distribution), (part.low != part.high).ravel()
            sums[part.name] = tf.reduce_sum(values if free.all() else tf.where(free, values, 0.0), axis=1)
        return sums

    def log_prob(self, actions: ByAction) -> tf.Tensor:
        return total(self._by_action(lambda part, each: each.log_prob(flatten(actions[part.name]))))

    def entropies(self) -> dict[str, tf.Tensor]:
        return self._by_action(lambda _, each: each.entropy())

    def kls(self, other: Law) -> dict[str, tf.Tensor]:
        return self._by_action(lambda part, each: each.kl(other.distributions[part]))

    def sample(self, noise: tf.Tensor, deterministic: tf.Tensor) -> dict[str, tf.Tensor]:
        sizes = [part.size * each.noise_size for part, each in self.distributions.items()]
        temperature, samples = 1.0 - tf.cast(deterministic, tf.float32), {}
        for (part, each), uniforms in zip(self.distributions.items(), tf.split(noise, sizes, 1), strict=True):
            uniforms = tf.reshape(uniforms, [-1, part.size, each.noise_size])
            samples[part.name] = choices.as_sample(part, each.sample_from(uniforms, temperature))
        return samples

    def summary(self) -> Metrics:
        """The mean of each parameter. A categorical action has a probability for each of its first choices."""
        metrics = {}
        for part, distribution in self.distributions.items():
            suffix = f"/{part.name}" if len(self.distributions) > 1 else ""
            for name, values in distribution.summary().items():
                if len(values.shape) < 3:
                    metrics[name + suffix] = tf.reduce_mean(values)
                else:
                    means = tf.unstack(tf.reduce_mean(values[..., :32], axis=[0, 1]))
                    metrics |= {f"{name}{suffix}/{choice}": mean for choice, mean in enumerate(means)}
        return metrics


class Heads:
    """A head for each action, on the shared embedding or on layers of its own."""

    def __init__(
        self,
        parameters: Parameters,
        layout: Layout,
        width: int,
        settings: HeadSettings,
        initializer: Initializer | None = None,
    ) -> None:
        if isinstance(settings.distribution, dict):
            floats = [part.name for part in layout.actions if part.kind == "float"]
            check_names("agent.distribution", settings.distribution, floats)
        self._own = action_embeddings(parameters, layout, settings, width, initializer or orthogonal())
        self._heads = {
            part: make_head(parameters, part, self._own[part.name].width, settings) for part in layout.actions
        }
        self.noise_size = sum(part.size * head.noise_size for part, head in self._heads.items())

    def __call__(self, weights: Weights, embedding: tf.Tensor, observations: Observations, now: Any) -> Law:
        """The law that actions are sampled from, so at the sampling temperature."""
        return Law(
            {
                part: head(weights, self._own[part.name](weights, embedding)[0], observations, now).tempered(
                    now.temperature
                )
                for part, head in self._heads.items()
            }
        )

    def categorical(
        self, weights: Weights, embedding: tf.Tensor, observations: Observations
    ) -> tuple[dict[str, tf.Tensor], dict[str, tf.Tensor]]:
        """The soft values τ·logsumexp(q/τ) `[batch, element]`, and the temperatures τ, of the int actions."""
        values, temperatures = {}, {}
        for part, head in self._heads.items():
            if isinstance(head, CategoricalHead):
                own = self._own[part.name](weights, embedding)[0]
                temperatures[part.name] = temperature = head.temperature(weights, own)
                values[part.name] = head.untempered(weights, own, observations).soft_value(temperature)
        return values, temperatures
