import sys

import pytest

from rlrun.errors import InputError
from rlrun.spec.code import Code


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return Code(folder)


def test_the_local_modules_that_a_file_imports_are_found_and_no_others(tmp_path):
    files = {
        "quarry.py": "import json\nfrom rocks.sizes import SIZE\ndef later():\n    import lazily\n",
        "rocks/__init__.py": "",
        "rocks/sizes.py": "from .units import UNIT\nSIZE = 3 * UNIT",
        "rocks/units.py": "UNIT = 2",
        "lazily.py": "",
    }
    code = write(tmp_path, files | {"unused.py": "", "rocks/unused.py": ""})
    assert code.attribute("quarry.py:SIZE") == 6
    assert set(code.files) == set(files)
    assert not list(tmp_path.rglob("__pycache__"))


def test_files_of_one_name_in_two_specs_are_not_confused(tmp_path):
    for size in (1, 2):
        code = write(tmp_path / str(size), {"twice.py": "from twice_inner import N", "twice_inner.py": f"N = {size}"})
        assert code.attribute("twice.py:N") == size


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ("mazee.py:Maze", "did you mean 'maze.py'"),
        ("maze.py:Mase", "did you mean 'Maze'"),
        ("maze.py", "file.py:Name"),
        ("broken.py:Maze", "broken.py, line 2"),
        ("json.py:Maze", "'json', which is in use; rename it"),
        ("maze.v2.py:Maze", "second dot"),
        ("nested/inner.py:Maze", "as in nested.inner:Name"),
    ],
)
def test_a_bad_reference_says_what_would_work(tmp_path, reference, cause):
    files = {"maze.py": "class Maze: pass", "broken.py": "\ndef (", "json.py": "", "nested/inner.py": "from . import x"}
    with pytest.raises(InputError, match=cause):
        write(tmp_path, files).attribute(reference)
