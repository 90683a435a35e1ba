"""The shipped JSON Schema, which tells of the agents' settings without importing TensorFlow."""

import json
import textwrap
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from rlrun.spec.text import dump_yaml

FILE = Path(__file__).with_name("schema.json")
"""`python -m rlrun.training.reference` writes it."""
WIDTH = 100

Schema = dict[str, Any]


@cache
def load() -> Schema:
    return json.loads(FILE.read_bytes())


def _section(setting: Schema) -> Schema:
    """The group of settings that a setting refers to, or the setting itself."""
    for option in (setting, *setting.get("anyOf", ())):
        if "$ref" in option:
            return _long_form(load()["$defs"][option["$ref"].rpartition("/")[2]])
    return setting


def _long_form(group: Schema) -> Schema:
    return group["anyOf"][0] | {"description": group.get("description", "")} if "anyOf" in group else group


def sections(agent: str) -> dict[str, dict[str, Schema]]:
    """The settings of each of the spec's sections, with those of a built-in agent."""
    found = {name: _section(setting).get("properties") for name, setting in load()["properties"].items()}
    own = load()["$defs"].get(agent, load()["$defs"]["AgentChoice"])
    return {name: settings for name, settings in found.items() if settings} | {"agent": _long_form(own)["properties"]}


def homes(name: str) -> list[str]:
    """The dotted keys of the settings that have this name within a section."""
    groups = [sections(agent) for agent in load()["$defs"] if agent.islower()]  # other groups are named as classes
    return sorted({f"{key}.{name}" for group in groups for key, settings in group.items() if name in settings})


def _comment(text: str, indent: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")


def _lines(data: Mapping[str, Any], settings: dict[str, Schema], inner: dict[str, Any], indent: str) -> Iterator[str]:
    for name, value in data.items():
        setting = settings.get(name, {})
        if not indent:
            yield ""
        yield from _comment(setting.get("description") or _section(setting).get("description", ""), indent)
        if name in inner and value:
            yield f"{indent}{name}:"
            yield from _lines(value, inner[name], {}, indent + "  ")
        else:
            yield f"{indent}{name}: {dump_yaml(value, flow=True)}"
    if others := [name for name in settings if name not in data and name != "$schema"]:
        yield from [""] * (not indent) + _comment(f"Other settings: {', '.join(others)}.", indent)


def commented(data: Mapping[str, Any]) -> str:
    """A spec in its long form as YAML, with each setting's description above it."""
    header = "An rlrun spec. `rlrun check` on it shows every setting's value, and `rlrun train` runs it."
    lines = _lines(data, load()["properties"], sections(data["agent"]["type"].lower()), "")
    return "\n".join([*_comment(header, ""), *lines, ""])
