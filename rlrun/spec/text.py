"""Between YAML or JSON text and plain data."""

import io
import json
import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.representer import SafeRepresenter

from rlrun.errors import InputError

MAX_BYTES = 100_000
MAX_DEPTH = 32
MAX_VALUES = 100_000  # after aliases are expanded

_FREE_TEXT = ("name", "label", "tags", "notes", "start_from")
_TAG = "tag:yaml.org,2002:"
_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"


def _prepare(root: Node, key: str) -> None:
    """Enforces the limits, and keeps free text such as `695e0514` or a date from being converted."""
    pending, seen = [(root, key, 0)], 0
    while pending:
        node, key, depth = pending.pop()
        seen += 1
        if depth > MAX_DEPTH:
            raise InputError(_TOO_DEEP)
        if seen > MAX_VALUES:
            raise InputError(f"its aliases expand past the limit of {MAX_VALUES:,} values")
        if isinstance(node, ScalarNode):
            if node.tag == f"{_TAG}timestamp" or (key in _FREE_TEXT and node.tag != f"{_TAG}null"):
                node.tag = f"{_TAG}str"
        elif isinstance(node, MappingNode):
            for name, value in node.value:
                if not isinstance(name, ScalarNode):
                    raise InputError(f"line {name.start_mark.line + 1}: a key should be a name")
                pending.append((value, f"{key}.{name.value}".lstrip("."), depth + 1))
        else:
            pending += [(item, key, depth + 1) for item in node.value]


def _explain(error: MarkedYAMLError, text: str) -> str:
    """The line and the cause of a syntax error, in plain words for the usual slips."""
    line = (error.problem_mark or error.context_mark).line + 1
    problem = re.sub(r'found duplicate key (".*?") with.*', r"the key \1 is repeated", error.problem or "")
    if "'\\t'" in problem:
        problem = "YAML is indented with spaces, and this line has a tab"
    elif "\xa0" in text:
        problem += "; the text has a no-break space, which YAML does not take for a space"
    elif problem in ("mapping values are not allowed here", "could not find expected ':'"):
        # `key:value` is one word to YAML, which only stumbles on a later line.
        for number, each in reversed(list(enumerate(text.splitlines()[:line], start=1))):
            if glued := re.match(r"[\ufeff ]*([\w.]+:)(?!//)\S", each):
                return f"line {number}: put a space after '{glued[1]}'"
    return f"line {line}: {problem}"


def parse_yaml(text: str | bytes, key: str = "") -> Any:
    """Plain data from YAML 1.2. `key` is the dotted key that the text is the value of."""
    yaml = YAML(typ="safe", pure=True)
    try:
        root = yaml.compose(text)
        if root is None:
            return None
        _prepare(root, key)
        return yaml.constructor.construct_document(root)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except MarkedYAMLError as error:
        source = text.decode(errors="replace") if isinstance(text, bytes) else text
        raise InputError(_explain(error, source)) from None
    except YAMLError as error:
        raise InputError(f"is not UTF-8 text ({str(error).splitlines()[0]})") from None
    except ValueError as error:
        raise InputError(str(error)) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = {}
    for key, value in pairs:
        if key in mapping:
            raise InputError(f'the key "{key}" is repeated')
        mapping[key] = value
    return mapping


def check_depth(data: Any, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise InputError(_TOO_DEEP)
    for item in data.values() if isinstance(data, dict) else data if isinstance(data, list | tuple) else ():
        check_depth(item, depth + 1)


def read(path: Path) -> Any:
    """The data of a YAML file, or of a JSON file by its ending."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"is larger than the limit of {MAX_BYTES:,} bytes")
        if path.suffix.lower() == ".json":
            data = json.loads(content, object_pairs_hook=_without_repeats)
            check_depth(data)
            return data
        return parse_yaml(content)
    except RecursionError:
        raise InputError(f"{path}: {_TOO_DEEP}") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: line {error.lineno} is not valid JSON: {error.msg}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_float(self, data: Any) -> ScalarNode:
        node = super().represent_float(data)
        node.value = re.sub(r"^(-?\d+)e", r"\1.0e", node.value)  # YAML 1.1 readers take 1e-05 for text
        return node

    def represent_list(self, data: Any) -> SequenceNode:
        return self.represent_sequence(f"{_TAG}seq", data, flow_style=True)


_Representer.add_representer(float, _Representer.represent_float)
_Representer.add_representer(list, _Representer.represent_list)


def dump_yaml(data: Any, flow: bool = False) -> str:
    """YAML that keeps the keys' order. With `flow`, one line with no ending."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = _Representer
    yaml.default_flow_style = flow
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = MAX_BYTES
    stream = io.StringIO()
    yaml.dump({"_": data} if flow else data, stream)
    return stream.getvalue().strip().removeprefix("{_:")[:-1].strip() if flow else stream.getvalue()
