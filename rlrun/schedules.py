"""Numeric settings: their values as a run goes on, and how they reach compiled code as tensors."""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np

from rlrun.spec.settings import NUMERIC, STRUCTURAL, Schedule, Settings


def value_at(setting: float | Schedule, steps: Any) -> np.ndarray:
    if not isinstance(setting, Schedule):
        return np.full(np.shape(steps), float(setting))
    progress = np.minimum(np.asarray(steps, float) / setting.over, 1.0)
    if setting.shape == "exponential":
        return setting.start * (setting.to / setting.start) ** progress
    if setting.shape == "cosine":
        progress = (1 - np.cos(np.pi * progress)) / 2
    return (1 - progress) * setting.start + progress * setting.to


def replace_numbers[S: Settings](settings: S, replacement: Callable[[str, Any], Any], prefix: str = "") -> S:
    """A copy in which each numeric setting is `replacement(dotted key, value)`."""

    def visit(key: str, value: Any, marks: list[Any]) -> Any:
        if STRUCTURAL in marks or value is None:
            return value
        if isinstance(value, float | Schedule | Unset) or NUMERIC in marks:
            return replacement(key, value)
        if isinstance(value, Settings):
            return replace_numbers(value, replacement, f"{key}.")
        if isinstance(value, list) and all(isinstance(item, Settings) for item in value):
            return [visit(f"{key}.{index}", item, []) for index, item in enumerate(value)]
        return value

    fields = type(settings).model_fields
    changed = {name: visit(prefix + name, getattr(settings, name), field.metadata) for name, field in fields.items()}
    return settings.model_copy(update=changed)


def numbers(settings: Settings) -> dict[str, float | Schedule]:
    """The numeric settings by dotted key."""
    found: dict[str, float | Schedule] = {}
    replace_numbers(settings, found.setdefault)
    return found


def table(numeric: Mapping[str, float | Schedule], steps: np.ndarray) -> np.ndarray:
    """`[step, 1 + setting]`: each step, then the settings' values at it."""
    return np.stack([steps, *(value_at(each, steps) for each in numeric.values())], axis=-1).astype(np.float32)


class Unset:
    """Stands for a numeric setting while an agent is built, since one build serves all its values."""

    def __init__(self, key: str, _: Any = None) -> None:
        self.key = key

    def __repr__(self) -> str:
        return f"<{self.key}>"

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            f"'{self.key}' is a numeric setting: read it from `now` in act or learn, "
            "or declare it as Annotated[float, STRUCTURAL] to use it while building"
        )

    __bool__ = __float__ = __int__ = __index__ = __array__ = __neg__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _refuse
    __eq__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse


def round_period(steps: float) -> int:
    """The largest of 1, 2, 5, 10, 20, 50 … that is at most `steps`."""
    power = 10 ** (len(str(max(int(steps), 1))) - 1)
    return next((factor * power for factor in (5, 2) if factor * power <= steps), power)
