"""Agents that learn nothing, to compare against."""

from typing import Annotated, Any

import numpy as np
import tensorflow as tf
from pydantic import JsonValue

from rlrun import noise as random
from rlrun.agents.agent import Acted, Agent, AgentSettings
from rlrun.errors import SettingError
from rlrun.policy import choices
from rlrun.policy.heads import unit_scale
from rlrun.policy.network import Observations, check_names
from rlrun.spaces import Part
from rlrun.spec.settings import STRUCTURAL
from rlrun.state import Weights


class Random(Agent):
    """Uniform over what is allowed; exponential from a single bound; normal without any. Also in evaluation."""

    def build(self) -> None:
        self.sizes = [
            2 * part.size if part.kind == "float" else choices.noise_size(part) for part in self.layout.actions
        ]
        self.noise_size = sum(self.sizes)

    def act(
        self,
        weights: Weights,
        observations: Observations,
        carry: tf.Tensor,
        noise: tf.Tensor,
        now: Any,
        deterministic: tf.Tensor,
    ) -> Acted:
        actions = {}
        for part, draw in zip(self.layout.actions, tf.split(noise, self.sizes, axis=1), strict=True):
            if part.kind == "float":
                values = _random_floats(part, *tf.split(draw, 2, axis=1))
            else:
                values = choices.best(part, tf.reshape(draw, [-1, *choices.grid(part)]), observations)
            actions[part.name] = choices.as_sample(part, values)
        return actions, carry


def _random_floats(part: Part, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    has_low, has_high = part.has_low.ravel(), part.has_high.ravel()
    one_sided = (tf.math.log(first) + 1) * np.where(has_low, -1, 1).astype(np.float32)
    unbounded = tf.where(has_low | has_high, one_sided, random.to_normal(first, second))
    centre, half = unit_scale(part)
    return centre + half * tf.where(has_low & has_high, 2 * first - 1, unbounded)


class Constant(Agent):
    """Repeats one action. Where a mask forbids it, the first allowed choice stands in."""

    class Settings(AgentSettings):
        action: Annotated[JsonValue, STRUCTURAL] = None
        """In the environment's own values, by name if there are several actions. Default: the nearest to 0."""

    def build(self) -> None:
        given, parts = self.settings.action, self.layout.actions
        if isinstance(given, dict):
            check_names("agent.action", given, [part.name for part in parts])
        self.actions = {
            part: _checked(part, given.get(part.name) if isinstance(given, dict) else given) for part in parts
        }

    def act(
        self,
        weights: Weights,
        observations: Observations,
        carry: tf.Tensor,
        noise: tf.Tensor,
        now: Any,
        deterministic: tf.Tensor,
    ) -> Acted:
        zeros, actions = tf.minimum(noise, 0.0), {}  # [batch, 1]
        for part, action in self.actions.items():
            if part.kind == "float":
                values = zeros + action.astype(np.float32)
            else:
                wanted = np.arange(choices.grid(part)[1]) == (action - part.low.ravel())[:, None]
                values = choices.best(part, zeros[:, :, None] + wanted.astype(np.float32), observations)
            actions[part.name] = choices.as_sample(part, values)
        return actions, carry


def _checked(part: Part, given: Any) -> np.ndarray:
    """The action's elements in a row."""
    if given is None:
        return np.clip(np.zeros(part.size), part.low.ravel(), part.high.ravel())
    try:
        action = np.broadcast_to(np.asarray(given, float), part.shape)
        rounded = action.astype(part.space.dtype)
        if (
            (part.low <= rounded).all()
            and (rounded <= part.high).all()
            and (part.kind == "float" or (rounded == action).all())
        ):
            return action.ravel()
    except TypeError, ValueError, OverflowError:
        pass
    raise SettingError("agent.action", f"{given!r} is not in the space of '{part.name}', {part.space}")
