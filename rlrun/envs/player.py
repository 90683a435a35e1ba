"""One Gymnasium environment, which writes what it shows into rows of arrays."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.envs.faults import Misbehaviour
from rlrun.envs.making import method
from rlrun.runs.packing import pack, unpack
from rlrun.runs.tables import as_text
from rlrun.segment import GOING, TERMINATED, TRUNCATED
from rlrun.spaces import Layout
from rlrun.spec.model import EnvSettings

Origin = dict[str, Any]
"""What decides an environment's next episode: its generators, and any state that outlives an episode."""


class Player:
    def __init__(
        self, env: gym.Env, layout: Layout, settings: EnvSettings, columns: Sequence[np.ndarray], debug: bool = False
    ) -> None:
        """`columns` has an array `[row, …]` for each of the layout's inputs."""
        self.env, self.columns = env, columns
        self.info: dict[str, Any] = {}
        self._layout, self._keys, self._debug = layout, settings.info, debug
        self._core, self._obeys_masks = env.unwrapped, bool(settings.action_mask and layout.masked)
        self._masks = method(env, "action_masks")
        self._expects_no_mask = settings.action_mask and not layout.masked and layout.has_choices
        # Either name alone means something else in many environments, MuJoCo's among them.
        self._set_state = method(env, "set_state")
        self._get_state = self._set_state and method(env, "get_state")
        plain = len(columns) == 1 and not layout.observations[0].route
        self._only = columns[0] if plain else None

    def reset(self, row: int, seed: int | None = None) -> None:
        if seed is not None:  # an environment may draw an opponent's moves from its action space
            self._core.action_space.seed(seed + 1)
        result = self.env.reset(seed=seed)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise Misbehaviour("did not return (observation, info) from reset")
        observation, self.info = result
        if seed is not None or self._debug:
            self._check(observation)
        self._show(observation, row)

    def step(self, action: Any, row: int) -> tuple[float, int]:
        """The reward, and how the step ended."""
        if self._debug and not self.env.action_space.contains(action):
            raise Misbehaviour(f"would get the action {action!r}, which is outside {self.env.action_space}")
        result = self.env.step(action)
        try:
            observation, reward, terminated, truncated, self.info = result
            reward = float(reward)
        except TypeError, ValueError:
            raise Misbehaviour(
                "did not return (observation, reward, terminated, truncated, info) from step, with one number as reward"
            ) from None
        if self._debug:
            self._check(observation)
        if self._expects_no_mask and "action_mask" in self.info:
            raise Misbehaviour("gave an action mask from step but none from reset")
        self._show(observation, row)
        return reward, TERMINATED if terminated else TRUNCATED if truncated else GOING

    def _show(self, observation: Any, row: int) -> None:
        if self._only is not None:
            self._only[row] = observation
            return
        mask = (self._masks() if self._masks else self.info.get("action_mask")) if self._obeys_masks else None
        try:
            values = self._layout.split(observation, mask)
        except ValueError as error:
            raise Misbehaviour(f"gave a wrong mask: {error}") from None
        for column, value in zip(self.columns, values, strict=True):
            column[row] = value

    def _check(self, observation: Any) -> None:
        try:
            self._layout.check_values(self._layout.split(observation, None))
        except (ValueError, LookupError, TypeError) as error:
            raise Misbehaviour(f"gave an observation that does not fit {self.env.observation_space}: {error}") from None
        for part in self._layout.observations if self._debug else ():
            # A float is rounded as its bounds were. An integer is not cast, since it would wrap into them.
            value = np.asarray(part.pick(observation), part.space.dtype if part.space.dtype.kind == "f" else None)
            if not ((part.low <= value) & (value <= part.high)).all():
                raise Misbehaviour(f"gave '{part.name}' = {value}, which is outside {part.space}")

    def info_cells(self) -> list[Any]:
        """The chosen keys of the latest `info`, as cells of a table."""
        return [_cell(self.info.get(key)) for key in self._keys]

    def origin(self) -> Origin:
        """Call this between an episode's end and the reset."""
        return {
            "generator": self._core.np_random.bit_generator.state,
            "actions": self._core.action_space.np_random.bit_generator.state,
            "state": _packed(self._get_state()) if self._get_state else None,
        }

    def return_to(self, origin: Origin) -> None:
        if origin["state"] is not None and self._set_state:
            self._set_state(unpack(origin["state"]))
        self._core.np_random.bit_generator.state = origin["generator"]
        self._core.action_space.np_random.bit_generator.state = origin["actions"]


def _packed(state: Any) -> bytes:
    """At once, so that a state that no checkpoint can hold is found in the first episode."""
    try:
        return pack(state)
    except TypeError as error:
        raise Misbehaviour(f"gave a state from get_state() that cannot be saved: {error}") from None


def _cell(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray) and value.size == 1:
        value = value.item()
    if isinstance(value, bool):
        return int(value)
    return value if isinstance(value, int | float | None) else as_text(" ".join(str(value).split()))
