"""Choosing and ordering runs by any setting or fact."""

import json
import operator
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any, TypeGuard

from rlrun.analysis.result import Result
from rlrun.errors import InputError, suggest
from rlrun.spec.document import parse_overrides

_SHORT = {"env": "env.id", "agent": "agent.type"}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_CONDITION = re.compile(r"\s*([^<>=!\s]+)\s*(<=|>=|!=|==|[<>=])\s*(.*)", re.DOTALL)


def setting_text(value: Any) -> str:
    """A value much as it is typed in an override."""
    if isinstance(value, str):
        return value
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str).replace('"', "")


def fields(result: Result) -> dict[str, Any]:
    return result.settings | result.facts() | {"label": result.label}


def full_key(key: str, results: Sequence[Result]) -> str:
    """The key that the user means, which some run must have."""
    key = _SHORT.get(key, key)
    if not any(key in fields(result) for result in results):
        known = {name for result in results for name in fields(result)}
        inside = [name for name in known if name.startswith(f"{key}.") or name.endswith(f".{key}")]
        hint = f"use {' or '.join(sorted(inside))}" if inside else suggest(key, known)
        raise InputError(f"no run has the setting '{key}'; {hint}")
    return key


def _is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _equals(value: Any, wanted: Any, typed: str) -> bool:
    if isinstance(value, str):  # only * is special, so that a name with brackets matches itself
        return fnmatchcase(value, re.sub(r"([\[?])", r"[\1]", typed))
    return value == wanted or (isinstance(value, list) and any(_equals(item, wanted, typed) for item in value))


def select(results: list[Result], conditions: Iterable[str]) -> list[Result]:
    """The runs that meet every condition: KEY, then one of = != < <= > >=, then a value."""
    chosen = results
    for condition in conditions:
        if not (match := _CONDITION.fullmatch(condition)):
            raise InputError(f"'{condition}' should be a condition, such as agent=ppo or 'score>=200'")
        key, sign, typed = full_key(match[1], results), match[2], match[3]
        try:
            wanted = parse_overrides([f"value={typed}"])["value"]
        except InputError:
            wanted = typed  # a pattern such as *ppo is not YAML
        values = [fields(result).get(key) for result in chosen]
        if sign not in _ORDERS:
            kept = [_equals(value, wanted, typed) != (sign == "!=") for value in values]
        elif _is_number(wanted):
            kept = [_is_number(value) and _ORDERS[sign](value, wanted) for value in values]
        else:
            raise InputError(f"{condition}: {sign} needs a number, not '{typed}'")
        chosen = [result for result, keep in zip(chosen, kept, strict=True) if keep]
        if not chosen:
            raise InputError(f"no run is left after the condition {condition}")
    return chosen


def sort(results: list[Result], keys: Sequence[str]) -> list[Result]:
    """By each key in turn, descending if it starts with `-`. Runs without a value come last."""
    for given in reversed(keys):
        key = full_key(given.removeprefix("-"), results)
        values = {result: fields(result).get(key) for result in results}
        ranks = {
            result: (0, value) if _is_number(value) else (1, setting_text(value))
            for result, value in values.items()
            if value is not None
        }
        present = sorted(ranks, key=ranks.__getitem__, reverse=given.startswith("-"))
        results = present + [result for result in results if result not in ranks]
    return results
