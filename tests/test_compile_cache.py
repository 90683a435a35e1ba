import stat

import pytest

from rlrun import compile_cache
from rlrun.compile_cache import CompileCache


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "rlrun"


def compile_(compatibility="this machine", hint="program"):
    """Does as TensorFlow does, in a new process. Returns whether it found its compilation."""
    cache = CompileCache(compatibility)
    with cache.compiling(hint):
        file = cache.staging / "program.pb"
        found = file.exists()
        if found:
            assert file.read_bytes() == b"machine\ncode"
        file.write_bytes(b"machine\ncode")
    return found


def test_a_compilation_is_reused_only_where_it_is_compatible(home):
    assert [compile_(), compile_(), compile_("another processor")] == [False, True, False]
    assert stat.S_IMODE(home.stat().st_mode) == 0o700


@pytest.mark.parametrize("damage", [lambda old: b"", lambda old: old[:-1], lambda old: old[:-1] + b"x"])
def test_a_damaged_entry_is_rebuilt(home, damage):
    compile_()
    (entry,) = home.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [compile_(), compile_()] == [False, True]


def test_the_cache_stays_small(home, monkeypatch):
    monkeypatch.setattr(compile_cache, "KEPT", 3)
    for hint in "abcde":
        compile_(hint=hint)
    assert len(list(home.iterdir())) == 3


def test_a_cache_that_cannot_be_written_is_no_error(home):
    home.write_text("a file in the folder's place")
    assert [compile_(), compile_()] == [False, False]
