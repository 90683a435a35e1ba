"""Reading thousands of `spec.yaml` files, ten times faster than `spec.text` does and with its meaning."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from rlrun.errors import InputError
from rlrun.spec import text

# libyaml finds the structure only: it would read `no` as false and `1e6` as text.
_plain_value = lru_cache(maxsize=4096)(text.parse_yaml)


class _Unusual(Exception):
    """An alias, a tag, a repeated key or something else that rlrun never writes."""


def _value(parser: Any, event: Any, key: str, depth: int) -> Any:
    kind = type(event)
    if kind is yaml.ScalarEvent and not event.tag:
        return event.value if event.style else _plain_value(event.value, key)
    if depth < text.MAX_DEPTH and kind is yaml.SequenceStartEvent and not event.tag:
        items = []
        while type(item := parser.get_event()) is not yaml.SequenceEndEvent:
            items.append(_value(parser, item, key, depth + 1))
        return items
    if depth < text.MAX_DEPTH and kind is yaml.MappingStartEvent and not event.tag:
        mapping = {}
        while type(name := parser.get_event()) is yaml.ScalarEvent and name.value not in mapping:
            inner = f"{key}.{name.value}" if key else name.value
            mapping[name.value] = _value(parser, parser.get_event(), inner, depth + 1)
        if type(name) is yaml.MappingEndEvent:
            return mapping
    raise _Unusual


def read_spec(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(text.MAX_BYTES + 1)
        if len(content) > text.MAX_BYTES:
            raise _Unusual
        parser = yaml.CBaseLoader(content)
        _stream, _document, root = (parser.get_event() for _ in range(3))
        spec = _value(parser, root, "", 0)
    except _Unusual, yaml.YAMLError, OSError, InputError:
        spec = text.read(path)  # reads all of YAML, and has the messages for what is wrong
    if not isinstance(spec, dict):
        raise InputError(f"{path} is not a spec")
    return spec
