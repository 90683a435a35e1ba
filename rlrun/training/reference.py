"""Writes what follows from the settings' declarations: the JSON Schema, and the tables of docs/spec.md.

After changing a setting or a default, run `python -m rlrun.training.reference` in a checkout. Only that command
reads the settings' docstrings. With `--check`, it writes nothing, and fails if a file is out of date.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import numpy as np
from gymnasium import spaces
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema, models_json_schema
from pydantic_core import to_jsonable_python

from rlrun.agents import BUILT_IN
from rlrun.spaces import Layout
from rlrun.spec import schema
from rlrun.spec.code import Code
from rlrun.spec.model import Spec, flatten
from rlrun.spec.settings import Schedule, Settings
from rlrun.spec.sweep import SweepSettings
from rlrun.spec.text import dump_yaml
from rlrun.training.plan import agent_settings, find_agent

PAGE = Path(__file__).parents[2] / "docs" / "spec.md"
MARK = "<!-- `python -m rlrun.training.reference` writes everything below. -->"
BUDGET = 1_000_000


class _AsWritten(GenerateJsonSchema):
    """The schema of settings as people write them, with the short forms.

    It has no defaults, since many follow the task, and requires nothing, since an override can supply it.
    """

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> Any:
        return self.generate_inner(schema["schema"])

    def int_schema(self, schema: Any) -> Any:
        whole = {key: value for key, value in super().int_schema(schema).items() if value != 2**63}
        return whole | {"type": ["integer", "string"], "pattern": r"^\d+(_\d+)+$"}  # editors read 100_000 as text

    def tagged_union_schema(self, schema: Any) -> Any:
        return {"anyOf": super().tagged_union_schema(schema)["oneOf"]}

    def function_before_schema(self, schema: Any) -> Any:
        inner = super().function_before_schema(schema)
        return {"anyOf": [inner, inner["items"]]} if inner.get("type") == "array" else inner

    def model_schema(self, schema: Any) -> Any:
        group = super().model_schema(schema)
        group = {key: value for key, value in group.items() if key not in ("title", "required")}
        settings, short = group["properties"], []
        if main := settings.get("type", settings.get("id")):
            short.append(main)
            if "const" in main:  # a modifier's {name: {…}}
                short.append({"type": "object", "required": [main["const"]], "maxProperties": 1})
        elif schema["cls"].__name__ == "Normalize":
            short.append({"type": "boolean"})
        return {"description": group.pop("description", ""), "anyOf": [group, *short]} if short else group


def json_schema(agents: dict[str, Any]) -> dict[str, Any]:
    kinds: list[Any] = [Spec, SweepSettings, *(agent.Settings for agent in agents.values())]
    references, whole = models_json_schema([(kind, "validation") for kind in kinds], schema_generator=_AsWritten)
    groups = whole["$defs"]
    names = {name: references[each.Settings, "validation"]["$ref"].rpartition("/")[2] for name, each in agents.items()}
    groups |= {name: groups[own] for name, own in names.items()}
    spec = groups.pop("Spec")
    settings = spec["properties"] | {"$schema": {"type": "string"}}
    settings["sweep"] = references[SweepSettings, "validation"] | {"description": settings["sweep"]["description"]}
    settings["summaries"]["anyOf"].append({"const": "all"})
    settings["agent"] = {
        "description": "The agent. `agent: TYPE` is short for `agent: {type: TYPE}`.",
        "allOf": [
            settings["agent"],
            *(
                {
                    "if": {"type": "object", "required": ["type"], "properties": {"type": {"const": name}}},
                    "then": {"$ref": f"#/$defs/{name}"},
                }
                for name in agents
            ),
        ],
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **spec,
        "properties": settings,
        "patternProperties": {r"\.": {"description": "A setting by its dotted key."}},
        "$defs": {name: group for name, group in groups.items() if name not in names.values()},
    }


def _groups(annotation: Any) -> Iterator[type[Settings]]:
    """The groups of settings that a type can hold."""
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        yield annotation
    for inner in get_args(annotation):
        yield from _groups(inner)


def _fields(kind: type[Settings], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Each setting by its dotted key. Sections are opened, but not the choices between groups."""
    for name, field in kind.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Settings):
            yield from _fields(field.annotation, f"{prefix}{name}.")
        else:
            yield prefix + (field.alias or name), field


def _code(value: Any) -> str:
    return f"`{dump_yaml(to_jsonable_python(value), flow=True)}`"


def _table(title: str, intro: str, rows: list[tuple[str, str, str | None]]) -> str:
    cells = [(f"`{key}`", default, " ".join((text or "").split()).replace("|", r"\|")) for key, default, text in rows]
    lines = ["| setting | default | meaning |", "|---|---|---|", *(f"| {' | '.join(row)} |" for row in cells)]
    return "\n\n".join(filter(None, [f"### {title}", intro, "\n".join(lines) if rows else ""]))


def _declared(title: str, kind: type[Settings], prefix: str = "", skip: tuple[str, ...] = ()) -> str:
    rows = []
    for key, field in _fields(kind, prefix):
        default = "required" if field.is_required() else field.get_default(call_default_factory=True)
        if key not in skip:
            shown = default if field.is_required() else "" if default in (None, "") else _code(default)
            rows.append((key, shown, field.description))
    return _table(title, (kind.__doc__ or "").strip().splitlines()[0], rows)


def _defaults(name: str, agent: Any) -> dict[str, str]:
    """The values that the agent gets on a small task, marked where another task would change them."""
    vector, image = spaces.Box(-1, 1, (4,)), spaces.Box(0, 255, (84, 84, 3), np.uint8)
    actions: list[Any] = [spaces.Discrete(2)] * ("int" in agent.action_kinds)
    actions += [spaces.Box(-1, 1, (size,)) for size in (1, 17) if "float" in agent.action_kinds]

    def resolve(
        seen: Any = vector, action: Any = actions[0], count: int = agent.environments, steps: int = BUDGET, **given: Any
    ) -> dict[str, Any]:
        return agent_settings(agent, {"type": name, **given}, Layout(seen, action), count, steps).model_dump()

    changes: dict[str, Any] = {"network": [{"GRU": {"units": 8}}], "horizon": 7, "optimizer": "evolutionary"}
    # Each with the setting that was given for it, if any.
    others: list[Any] = [(None, resolve(seen)) for seen in (image, spaces.Box(-1, 1, (300,)), spaces.Discrete(500))]
    others += [(None, resolve(action=action)) for action in actions]
    others += [(None, resolve(count=count)) for count in (1, 64)]
    others += [(None, resolve(steps=steps)) for steps in (10_000, 100 * BUDGET)]
    others += [(key, resolve(**{key: value})) for key, value in changes.items() if key in agent.Settings.model_fields]

    def value(settings: dict[str, Any], key: str) -> str:
        own = {
            each.removeprefix(f"{key}."): item for each, item in flatten(settings) if f"{each}.".startswith(f"{key}.")
        }
        if key == "optimizer":  # the rest is in the optimizers' own tables
            own = {each: own[each] for each in ("type", "clip_norm") if own.get(each)}
            own |= {"modifiers": kinds} if (kinds := [each["type"] for each in settings[key]["modifiers"]]) else {}
        return _code(own.get(key, own))

    usual = resolve()
    return {
        key: value(usual, key)
        + " †" * any(value(other, key) != value(usual, key) for own, other in others if own != key)
        for key, _ in _fields(agent.Settings)
        if key != "type"
    }


def _agent_tables(agents: dict[str, Any]) -> Iterator[str]:
    """A table for each set of agents that share settings."""
    rows: dict[tuple[str, str | None], dict[str, str]] = {}
    for name, agent in agents.items():
        fields = dict(_fields(agent.Settings))
        for key, default in _defaults(name, agent).items():
            rows.setdefault((key, fields[key].description), {})[name] = default
    tables: dict[tuple[str, ...], list[Any]] = {}
    for (key, description), defaults in rows.items():
        users = {value: [name for name in defaults if defaults[name] == value] for value in defaults.values()}
        shown = [f"{', '.join(names)}: " * (len(users) > 1) + value for value, names in users.items()]
        tables.setdefault(tuple(defaults), []).append((f"agent.{key}", "<br>".join(shown), description))
    for names in sorted(tables, key=len, reverse=True):
        yield _table("Every agent" if len(names) == len(agents) else ", ".join(names), "", tables[names])


def tables(agents: dict[str, Any]) -> str:
    optimizers = list(_groups(agents["ppo"].Settings.model_fields["optimizer"].annotation))
    modifiers = list(_groups(optimizers[0].model_fields["modifiers"].annotation))
    counts = ", ".join(f"{name} {agent.environments}" for name, agent in agents.items())
    return "\n\n".join(
        [
            "## Settings",
            _declared("The run", Spec, skip=("sweep",)),
            _declared("Schedules", Schedule),
            _declared("The search", SweepSettings, "sweep."),
            "## Agents' settings",
            f"These are the defaults for a short vector of observations, {BUDGET:,} steps and the agent's own "
            f"`env.count` ({counts}). Those marked † follow the spaces, the budget, `env.count` or other "
            "settings; `rlrun check` shows the values for a spec.",
            *_agent_tables(agents),
            "## Optimizers and modifiers",
            "An agent may choose other defaults for its optimizer, as the row `agent.optimizer` shows.",
            *(
                _declared(f"`{kind.model_fields['type'].default}`", kind, skip=("type",))
                for kind in (*optimizers, *modifiers)
            ),
        ]
    )


def generate() -> dict[Path, str]:
    """What each file should hold."""
    agents = {name: find_agent(name, Code(Path.cwd())) for name in BUILT_IN}
    written = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    return {
        schema.FILE: json.dumps(json_schema(agents), indent=1) + "\n",
        PAGE: f"{written}{MARK}\n\n{tables(agents)}\n",
    }


if __name__ == "__main__":
    for path, content in generate().items():
        if "--check" not in sys.argv:
            path.write_text(content, encoding="utf-8")
        elif path.read_text(encoding="utf-8") != content:
            sys.exit(f"{path.name} is out of date; run: python -m rlrun.training.reference")
