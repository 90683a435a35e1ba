"""A spec as the user gave it: plain data from a file, a shipped experiment or a dict, with overrides."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rlrun.errors import InputError, SettingError, suggest
from rlrun.spec import text
from rlrun.spec.model import is_under

Source = str | os.PathLike[str] | Mapping[str, Any] | None

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the experiments inside the package; a checkout has them beside it.
EXPERIMENTS = _PACKAGE / "experiments" if (_PACKAGE / "experiments").is_dir() else _PACKAGE.parent / "experiments"

_MAIN_KEY = {"env": "id", "agent": "type", "optimizer": "type"}


@dataclass(frozen=True)
class Document:
    data: dict[str, Any]
    base: Path
    """The folder that the spec's own files are relative to."""
    file: str | None = None
    overridden: tuple[str, ...] = ()

    def override(self, overrides: Mapping[str, Any]) -> Document:
        """A copy with each dotted key set."""
        data = copy.deepcopy(self.data)
        for key, value in overrides.items():
            assign(data, key, value)
        return replace(self, data=data, overridden=(*self.overridden, *overrides))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Adds to a bad setting's message where the setting came from."""
        try:
            yield
        except SettingError as error:
            given = [key for key in self.overridden if key not in _MAIN_KEY]
            changed = is_under(error.key, tuple(given)) or any(is_under(key, (error.key,)) for key in given)
            where = f"{self.file}{' (overridden)' if changed else ''}: " if self.file else ""
            raise InputError(f"{where}{error}") from None


def _section(name: str, value: Any) -> dict[str, Any]:
    """The long form of a value, so that a setting inside it can be given."""
    if isinstance(value, dict):
        return value
    if isinstance(value, str) and name in _MAIN_KEY:
        return {_MAIN_KEY[name]: value}
    if isinstance(value, bool) and name == "normalize":
        return {"observations": value, "rewards": value}
    return {"from": value} if isinstance(value, int | float) else {}


def _plain(value: Any) -> Any:
    """A copy in which what Python callers pass (tuples, NumPy values, paths) is plain data."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value


def assign(data: dict[str, Any], key: str, value: Any) -> None:
    *path, last = str(key).split(".")
    if "" in (*path, last):
        raise InputError(f"'{key}' is not a setting's name")
    text.check_depth(value, len(path))
    for name in path:
        if isinstance(data.get(name), list):
            raise InputError(f"{key}: '{name}' is a list; give all of it, as in {name}=[…]")
        data[name] = _section(name, data.get(name))
        data = data[name]
    if not path and last in ("env", "agent") and isinstance(value, str | Mapping):
        data[last] = _section(last, data.get(last)) | _section(last, _plain(value))
    else:
        data[last] = _plain(value)


def merge(defaults: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """`given` over `defaults`. A whole schedule, or a section of another type, replaces the default."""
    merged = dict(defaults)
    for name, value in given.items():
        default = defaults.get(name)
        if (name, type(value)) in (("optimizer", str), ("normalize", bool)):
            value = _section(name, value)
        if isinstance(value, dict) and not {"from", "to"} <= set(value):
            default = _section(name, default) if isinstance(default, dict) or "to" in value else {}
            if "type" not in value or str(value["type"]).lower() == default.get("type"):
                value = merge(default, value)
        merged[name] = value
    return merged


def parse_overrides(words: Iterable[str]) -> dict[str, Any]:
    """Settings from `KEY=VALUE` words, each value read as YAML."""
    overrides: dict[str, Any] = {}
    for word in words:
        key, equals, value = word.partition("=")
        if not equals:
            raise InputError(f"'{word}' should be KEY=VALUE, such as steps=100_000")
        if key in overrides:
            raise InputError(f"{key}: this override is repeated")
        try:
            overrides[key] = value if key in ("name", "label", "notes") else text.parse_yaml(value, key)
        except InputError as error:
            raise InputError(f"{word}: {str(error).removeprefix('line 1: ')}") from None
    return overrides


def experiments() -> dict[str, Path]:
    return {path.stem: path for path in sorted(EXPERIMENTS.glob("*.yaml"))}


def _find(source: str | os.PathLike[str]) -> Path:
    path, shipped = Path(source), experiments()
    if path.exists() and not path.is_dir():
        return path
    if str(source).lower() in shipped:
        return shipped[str(source).lower()]
    if path.is_dir():
        raise InputError(f"{source} is a folder, not a spec. To go on with a run, use `rlrun resume`.")
    nearby = [str(file) for ending in ("yaml", "yml", "json") for file in path.parent.glob(f"*.{ending}")]
    raise InputError(f"{source}: no such file or shipped experiment; {suggest(source, [*nearby, *shipped])}")


def load(source: Source = None, overrides: Mapping[str, Any] | None = None) -> Document:
    if source is None or isinstance(source, Mapping):
        given, document = source or {}, Document({}, Path.cwd())
    else:
        path = _find(source)
        file = path.stem if path.parent == EXPERIMENTS else str(source)
        given, document = text.read(path), Document({"name": path.stem}, path.parent.resolve(), file)
        if not isinstance(given, dict):
            raise InputError(f"{source}: a spec is a mapping with at least env, agent and steps")
    # Dotted keys come last, so that they add to a section wherever they stand.
    for key in sorted(given, key=lambda key: str(key).count(".")):
        if key != "$schema":
            assign(document.data, key, given[key])
    return document.override(overrides or {})
