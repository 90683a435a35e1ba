"""The user's own Python files: finding them, importing them, and what they import."""

import ast
import importlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from rlrun.errors import InputError, suggest

FOLDER = "code"

_imported: dict[str, tuple[Path, bytes]] = {}  # by module name: the file and the text that were run


def _module_files(root: Path, module: str) -> list[Path]:
    """The files under `root` that importing `module` runs."""
    parts = module.split(".")
    stems = [root.joinpath(*parts[: end + 1]) for end in range(len(parts)) if parts[end]]
    return [file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py")) if file.is_file()]


def _module_name(root: Path, file: Path) -> str:
    return ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")


def _imports(root: Path, file: Path) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes(), file.name)
    except SyntaxError as error:
        raise InputError(f"{file.name}, line {error.lineno}: {error.msg}") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = file.relative_to(root).parts[: -node.level] if node.level else ()
            yield from (".".join([*package, *filter(None, [node.module]), alias.name]) for alias in node.names)
        elif isinstance(node, ast.keyword) and node.arg == "entry_point" and isinstance(node.value, ast.Constant):
            yield str(node.value.value).partition(":")[0]  # Gymnasium imports it by name


def _closure(root: Path, files: list[Path]) -> list[Path]:
    """The files, and every file under `root` that they import."""
    found = list(files)
    for file in found:
        for module in _imports(root, file):
            if module.split(".")[0] != "rlrun":
                found += [each for each in _module_files(root, module) if each not in found]
    return found


@dataclass
class Code:
    """Imports what a spec names, and notes which local files that took."""

    base: Path
    files: dict[str, Path] = field(default_factory=dict)
    """The originals, by their path within a run's `code/`."""

    def _locate(self, place: str) -> tuple[Path, list[Path]] | None:
        """The folder to import from and the local files, or None for an installed module."""
        if place.endswith(".py"):
            if "." in Path(place).stem:
                raise InputError(f"Python cannot import {place}, whose name has a second dot; rename it")
            for folder in (self.base, Path.cwd()):
                if (file := (folder / Path(place).expanduser()).resolve()).is_file():
                    return file.parent, [file]
            nearby = [str(Path(place).with_name(each.name)) for each in (self.base / place).parent.glob("*.py")]
            raise InputError(f"there is no file {place}" + (f"; {suggest(place, nearby)}" if nearby else ""))
        for root in (self.base / FOLDER, self.base, Path.cwd()) if place.split(".")[0] != "rlrun" else ():
            if files := _module_files(root, place):
                return root, files
        return None

    def module(self, place: str) -> ModuleType:
        """Imports `file.py` or a module's name."""
        located = self._locate(place)
        if located is None:
            return importlib.import_module(place)
        root, files = located
        sources = {_module_name(root, file): (file, file.read_bytes()) for file in _closure(root, files)}
        for file, source in sources.values():
            if self.files.setdefault(file.relative_to(root).as_posix(), file).read_bytes() != source:
                raise InputError(f"two different files are both called {file.name}; rename one")
        _make_importable(root, sources)
        # Bytecode holds absolute paths, which a run's folder should not, and `check` writes nothing.
        before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            return importlib.import_module(_module_name(root, files[0]) if place.endswith(".py") else place)
        except ImportError as error:
            if place.endswith(".py") and (error.name == root.name or "relative import" in str(error)):
                module = ".".join(Path(place).with_suffix("").parts)
                raise InputError(f"{error}; name a file within a package as a module, as in {module}:Name") from None
            raise
        finally:
            sys.dont_write_bytecode = before

    def attribute(self, reference: str) -> Any:
        """What `file.py:Name`, `module:Name` or `module.Name` refers to."""
        place, _, name = reference.rpartition(":" if ":" in reference else ".")
        if not place or name == "py":
            raise InputError(f"'{reference}' should be file.py:Name or module.Name")
        module = self.module(place)
        if not hasattr(module, name):
            public = [each for each in dir(module) if each[0] != "_" and callable(getattr(module, each))]
            own = [each for each in public if getattr(getattr(module, each), "__module__", "") == module.__name__]
            raise InputError(f"{place} has no '{name}'; {suggest(name, own if place.endswith('.py') else public)}")
        return getattr(module, name)


def _make_importable(root: Path, sources: dict[str, tuple[Path, bytes]]) -> None:
    """Puts `root` first on the path, and forgets modules of the same names from other specs."""
    for name, (file, _) in sources.items():
        loaded = getattr(sys.modules.get(name), "__file__", file) or ""
        if name not in _imported and Path(loaded).resolve() != file:
            raise InputError(f"{file.name} has the name of the module '{name}', which is in use; rename it")
    if any(_imported.get(name, source) != source for name, source in sources.items()):
        for name in sources:
            sys.modules.pop(name, None)
    _imported.update(sources)
    sys.path[:] = [str(root), *(entry for entry in sys.path if entry != str(root))]
    importlib.invalidate_caches()


def stored(reference: str) -> str:
    """How a run's own spec refers to `file.py:Name`. Any other reference stays as it is."""
    place, _, name = reference.rpartition(":")
    return f"{FOLDER}/{Path(place).name}:{name}" if place.endswith(".py") else reference
