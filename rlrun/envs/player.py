"""One Gymnasium environment, which writes what it shows into rows of arrays."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.envs.making import method
from rlrun.runs.tables import as_text
from rlrun.segment import GOING, TERMINATED, TRUNCATED
from rlrun.spaces import Layout
from rlrun.spec.model import EnvSettings


class Misbehaviour(Exception):
    """An environment broke its side of the interface. The message is a phrase that says how."""


class Player:
    def __init__(
        self,
        env: gym.Env,
        layout: Layout,
        settings: EnvSettings,
        columns: Sequence[np.ndarray],
        debug: bool = False,
    ) -> None:
        """`columns` has an array `[row, …]` for each of the layout's inputs."""
        self.env, self.columns, self.info = env, columns, {}
        self._layout, self._keys, self._debug = layout, settings.info, debug
        self._masks = method(env, "action_masks") if layout.masked else None
        self._expects_no_mask = settings.action_mask and not layout.masked and layout.has_choices
        plain = len(columns) == 1 and not layout.observations[0].route
        self._only = columns[0] if plain else None

    def reset(self, row: int, seed: int | None = None) -> None:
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
        observation, reward, terminated, truncated, self.info = self.env.step(action)
        if self._debug:
            self._check(observation)
        if self._expects_no_mask and "action_mask" in self.info:
            raise Misbehaviour("gave an action mask from step but none from reset")
        self._show(observation, row)
        return float(reward), TERMINATED if terminated else TRUNCATED if truncated else GOING

    def _show(self, observation: Any, row: int) -> None:
        if self._only is not None:
            self._only[row] = observation
            return
        mask = self._masks() if self._masks else self.info.get("action_mask")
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
            value = np.asarray(part.pick(observation)).astype(part.space.dtype if part.kind == "float" else np.int64)
            if not ((part.low <= value) & (value <= part.high)).all():
                raise Misbehaviour(f"gave '{part.name}' = {value}, which is outside {part.space}")

    def info_cells(self) -> list[Any]:
        """The chosen keys of the latest `info`, as cells of a table."""
        return [_cell(self.info.get(key)) for key in self._keys]


def _cell(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray) and value.size == 1:
        value = value.item()
    if isinstance(value, bool):
        return int(value)
    return value if isinstance(value, int | float | None) else as_text(" ".join(str(value).split()))


def first_not_finite(arrays: dict[str, np.ndarray]) -> tuple[str, int, int] | None:
    """The earliest NaN or infinity among arrays `[time, env, …]`: a phrase for it, its time and its env."""
    found = []
    for name, array in arrays.items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            place = tuple(np.argwhere(~np.isfinite(array))[0])
            found.append(
                (
                    f"gave {'NaN' if np.isnan(array[place]) else 'infinity'} in its {name}",
                    *map(int, place[:2]),
                )
            )
    return min(found, key=lambda each: each[1:], default=None)  # type: ignore[return-value]
