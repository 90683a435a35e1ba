"""Which runs are seeds of the same experiment, and what to call each group of them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from rlrun.analysis.notes import Notes
from rlrun.analysis.result import Result
from rlrun.analysis.selection import fields, full_key, setting_text
from rlrun.spec.model import INCIDENTAL, is_under


@dataclass(eq=False)
class Group:
    env: str
    label: str
    settings: dict[str, Any]
    """The settings that define the group."""
    results: list[Result]
    name: str = ""
    """The label, and the settings that tell it from others of that label. It joins environments."""
    differing: dict[str, Any] = field(default_factory=dict)
    """The settings that tell it from the environment's other groups."""


def gather[T, K: Hashable](items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    gathered = defaultdict(list)
    for item in items:
        gathered[key(item)].append(item)
    return gathered


@cache
def _splits(key: str) -> bool:
    return not is_under(key, (*INCIDENTAL, "seed", "eval.every"))


def _frozen(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _frozen(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_frozen, value))
    return value if value == value else "nan"


def _defining(result: Result) -> dict[str, Any]:
    settings = result.settings | {"label": result.label, "code": result.record.get("code")}
    return {key: value for key, value in settings.items() if value is not None and _splits(key)}


def _shares(settings: dict[str, Any], results: Sequence[Result]) -> dict[str, str]:
    """Each schedule's length as a share of the budget, if the runs all started with one budget."""
    budgets = {result.first_budget for result in results}
    return {
        key: f"{value / max(*budgets, 1):.10g}×budget"
        for key, value in settings.items()
        if key.endswith(".over") and isinstance(value, int) and len(budgets) == 1
    }


def _experiments(results: Sequence[Result]) -> list[Group]:
    """Groups of equal settings. Schedules follow the budget, so those that take an equal share are equal."""
    merged: dict[Hashable, Group] = {}
    defining = {result: _defining(result) for result in results}
    for same in gather(results, lambda result: _frozen(defining[result])).values():
        settings = defining[same[0]]
        shares = _shares(settings, same)
        group = merged.setdefault(_frozen(settings | shares), Group(same[0].env, same[0].label, settings, []))
        if group.results:
            group.settings |= shares
        group.results += same
    return list(merged.values())


def _changed_midway(result: Result) -> bool:
    resumes = result.record.get("resumes")
    changes = [each.get("changes") for each in resumes if isinstance(each, dict)] if isinstance(resumes, list) else []
    keys = [str(key) for each in changes if isinstance(each, dict | list) for key in each]
    return any(_splits(key) and key not in ("steps", "label") for key in keys)


def _drop_repeats(group: Group, notes: Notes) -> None:
    """Of runs with one seed, keeps the one that got furthest. A monitor file's start stands for its seed."""
    seeds = gather(group.results, lambda run: _frozen(run.settings.get("seed", run.record.get("t_start"))))
    group.results = []
    for same in seeds.values():
        kept = max(same, key=lambda result: (result.complete, result.reach))
        group.results.append(kept)
        repeats = [f"{result.path} (repeats {kept.path})" for result in same if result is not kept]
        notes.add("The same settings and seed, counted once", repeats)


def _varying(groups: Sequence[Group]) -> set[str]:
    """The keys that differ. One agent's own settings are not held against another agent's."""
    varying = set()
    for agent, peers in [
        (None, groups),
        *gather(groups, lambda group: group.settings.get("agent.type")).items(),
    ]:
        for key in {key for group in peers for key in group.settings} - {"label", "env.id"}:
            own = key.startswith("agent.") and key != "agent.type"
            if (agent or not own) and len({_frozen(group.settings.get(key)) for group in peers}) > 1:
                varying.add(key)
    return varying


def _pick(group: Group, keys: Iterable[str]) -> dict[str, Any]:
    return {key: group.settings[key] for key in sorted(keys) if key in group.settings}


def describe(settings: dict[str, Any]) -> str:
    return " ".join(f"{key.removeprefix('agent.')}={setting_text(value)}" for key, value in settings.items())


def _name(groups: Sequence[Group]) -> None:
    for method in gather(groups, lambda group: group.label).values():
        keys = set().union(*map(_varying, gather(method, lambda group: group.env).values()))
        for group in method:
            group.name = f"{group.label} {describe(_pick(group, keys))}".strip()
    # Names are looked up, so even a label that imitates another group's name must not repeat it.
    seen: Counter[tuple[str, str]] = Counter()
    for group in groups:
        seen[group.env, group.name] += 1
        if (count := seen[group.env, group.name]) > 1:
            group.name += f" #{count}"


def _pool(groups: Sequence[Group], keys: Sequence[str], notes: Notes) -> list[Group]:
    origin = {result: group for group in groups for result in group.results}
    chosen = {result: {key: fields(result).get(key) for key in keys} for result in origin}
    pools, mixed = [], set()
    for (env, _), results in gather(origin, lambda result: (result.env, _frozen(chosen[result]))).items():
        settings = chosen[results[0]]
        name = setting_text(*settings.values()) if keys in (["label"], ["agent.type"]) else describe(settings)
        pools.append(Group(env, name, settings, results, name))
        mixed |= _varying(list({origin[result] for result in results}))
    notes.add("--by pools runs that differ in", sorted(mixed))
    return pools


def group_runs(results: Sequence[Result], notes: Notes, by: Sequence[str] = ()) -> dict[str, list[Group]]:
    """Each environment's groups, in the order in which they were found."""
    groups = _experiments(results)
    changed = [str(result.path) for result in results if _changed_midway(result)]
    notes.add("Resumed with other settings, and grouped by the last ones", changed)
    for group in groups:
        _drop_repeats(group, notes)
    if by:
        groups = _pool(groups, [full_key(key, results) for key in by], notes)
    else:
        _name(groups)
    by_env = gather(groups, lambda group: group.env)
    for peers in by_env.values():
        # A monitor file has no settings, which is not to say that they differ.
        keys = _varying([group for group in peers if "folder" not in group.settings])
        for group in peers:
            group.differing = _pick(group, keys)
    return dict(by_env)
