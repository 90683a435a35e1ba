"""What an agent uses: the spec's step and modifiers, applied to one group of weights."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Annotated, Any

import tensorflow as tf
from pydantic import BeforeValidator, Discriminator

from rlrun.errors import SettingError, suggest
from rlrun.optimizers.evolutionary import Evolutionary
from rlrun.optimizers.gradient import KERAS, Gradient, GradientStep
from rlrun.optimizers.modifiers import LineSearch, type_of
from rlrun.optimizers.natural_gradient import NaturalGradient
from rlrun.optimizers.problem import Problem, Step
from rlrun.spec.settings import Settings, branch
from rlrun.state import Metrics, Parameters, Weights

_OWN = ("natural_gradient", "evolutionary")


def _long_form(given: Any) -> Any:
    if isinstance(given, Settings):
        return given
    given = given if isinstance(given, dict) else {"type": given}
    if (name := str(given.get("type", "adam")).lower()) not in (*_OWN, *KERAS):
        raise ValueError(f"there is no optimizer '{name}'; {suggest(name, [*_OWN, *KERAS])}")
    return given | {"type": name}


OptimizerSettings = Annotated[
    Annotated[Gradient, branch("gradient")]
    | Annotated[NaturalGradient, branch("natural_gradient")]
    | Annotated[Evolutionary, branch("evolutionary")],
    Discriminator(lambda given: f"<{type_of(given)}>" if type_of(given) in _OWN else "<gradient>"),
    BeforeValidator(_long_form),
]

Loss = Callable[[Weights, Any], tuple[tf.Tensor, Metrics]]
Divergence = Callable[[Weights, Any], Callable[[Weights], tf.Tensor]]


class Optimizer:
    def __init__(
        self,
        parameters: Parameters,
        settings: OptimizerSettings,
        summaries: Collection[str] = (),
        has_kl: bool = False,
    ) -> None:
        """`has_kl` promises that `minimize` will be given a divergence."""
        searches = [each for each in settings.modifiers if isinstance(each, LineSearch) and each.radius is not None]
        if not has_kl and (isinstance(settings, NaturalGradient) or searches):
            raise SettingError(
                "agent.optimizer",
                f"{'a line search with a radius' if searches else 'a natural gradient'} needs the KL divergence "
                "of a policy, which this agent's loss has not; ppo, vpg, a2c and trpo have one",
            )
        compares = {"evolutionary", "line_search", "doublecheck"} & set(map(type_of, [settings, *settings.modifiers]))
        if compares and any(layer.differs_in_training for layer in parameters.layers):
            raise SettingError(
                "agent.optimizer",
                f"{min(compares)} compares losses, and dropout or batch normalisation changes the loss at every "
                "pass; LayerNormalization or an l2 weight would work",
            )
        self._parameters, self._summaries = parameters, summaries
        self._vector = parameters.vector
        self._gradient_step = GradientStep(parameters, settings) if isinstance(settings, Gradient) else None

    def minimize(
        self,
        loss: Loss,
        batch: Any,
        now: Any,
        rate: tf.Tensor,
        seed: tf.Tensor,
        divergence: Divergence | None = None,
    ) -> Metrics:
        """One update. `loss(weights, batch)` returns a scalar and extras, which this returns in turn.

        `now` is the optimizer's settings for this cycle, and `rate` the learning rate.
        """
        parameters, others = self._parameters, self._parameters.state.weights()
        suffix = f"/{parameters.name}" if len(parameters.state.groups) > 1 else ""

        def weights(vector: tf.Tensor) -> Weights:
            return others | parameters.unpack(vector)

        def penalized(vector: tf.Tensor, batch: Any) -> tuple[tf.Tensor, Metrics]:
            own = weights(vector)
            value, extras = loss(own, batch)
            value += parameters.penalty(own)
            return value, extras | ({f"loss{suffix}": value} if "loss" in self._summaries else {})

        def from_vector(vector: tf.Tensor, batch: Any) -> Callable[[tf.Tensor], tf.Tensor]:
            assert divergence is not None
            measure = divergence(weights(vector), batch)
            return lambda other: measure(weights(other))

        step: Step = partial(self._gradient_step, now, rate) if self._gradient_step else now
        for modifier in now.modifiers:
            step = partial(modifier, step)
        radius = now.radius if isinstance(now, NaturalGradient) else None
        before = self._vector.read_value()
        change, extras = step(Problem(penalized, batch, from_vector if divergence else None, radius), before, seed)
        made = self._vector.assign(before + change) - before
        if "update-norm" in self._summaries:
            extras[f"update_norm{suffix}"] = tf.norm(made)
        return extras | (moments("update", parameters.unpack(made)) if "updates" in self._summaries else {})


def moments(label: str, arrays: Weights) -> Metrics:
    """The mean and the variance of each array."""
    metrics = {}
    for name, array in arrays.items():
        metrics[f"{label}_mean/{name}"], metrics[f"{label}_variance/{name}"] = tf.nn.moments(tf.reshape(array, [-1]), 0)
    return metrics
