import gc
import os
import subprocess
import sys
from itertools import count

import pytest
from hypothesis import settings

from rlrun import backend

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run the probes on pure defaults, which takes minutes more")


def pytest_sessionstart():
    # Most of the tests' time goes to compiling, which this shortens by a third, at some cost in speed afterwards.
    os.environ.setdefault("XLA_FLAGS", "--xla_backend_extra_options=xla_cpu_disable_new_fusion_emitters")
    backend.configure("cpu", 1)  # one thread, as a command would choose for these small networks
    gc.freeze()  # or Hypothesis's collections walk through all of TensorFlow's objects


@pytest.fixture(scope="session", autouse=True)
def own_compile_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def train(tmp_path):
    """Trains in this process, from dotted settings, into a new folder unless `out` is given."""
    import rlrun

    numbers = count()

    def train(settings, out=None, **options):
        spec = {"eval.every": 0, "eval.episodes": 2} | settings
        return rlrun.train(spec, out=out or tmp_path / f"run-{next(numbers)}", **options)

    return train


@pytest.fixture
def command(tmp_path):
    """Runs `rlrun` as a process of its own in `tmp_path`."""

    def command(*words, **options):
        arguments = [sys.executable, "-m", "rlrun", *map(str, words)]
        return subprocess.run(
            arguments, **{"cwd": tmp_path, "capture_output": True, "text": True, "timeout": 300} | options
        )

    return command
