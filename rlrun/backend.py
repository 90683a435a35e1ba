"""Starting TensorFlow: quickly, quietly, on the chosen device, with the chosen number of threads."""

import gc
import importlib
import logging
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import ModuleType

from rlrun import affinity, machine
from rlrun.compile_cache import CompileCache
from rlrun.errors import SettingError

_XLA_FLAGS = (
    "--xla_cpu_prefer_vector_width=512",
    "--xla_cpu_scheduler_type=CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    "--xla_cpu_enable_fast_min_max=false",  # so that a ReLU passes a NaN on to where it is noticed
)
_OWN_PROCESS = "RLRUN_OWN_PROCESS"
# TensorFlow and Keras import these if they can, for drawing, audio and remote files, which rlrun never asks of them.
_UNUSED = ("cv2", "fsspec", "matplotlib", "scipy")

_threads: int | None = None
_cache: CompileCache | None = None


def claim_process() -> None:
    """Says that this process and its workers run only rlrun, which allows shortcuts that a library should not take."""
    os.environ[_OWN_PROCESS] = "1"


@contextmanager
def quiet() -> Iterator[None]:
    """Drops what native libraries write to standard error, some of which no setting turns off."""
    sys.stderr.flush()
    original = os.dup(2)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        sys.stderr.flush()
        os.dup2(original, 2)
        os.close(original)


@contextmanager
def _shortcuts() -> Iterator[None]:
    global _cache
    hidden = [name for name in _UNUSED if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    gc.disable()
    if os.name == "posix":  # TensorFlow's libraries link 100,000 functions, and a run calls few of them
        sys.setdlopenflags(os.RTLD_LAZY)
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
        gc.freeze()  # else every full collection, and the exit, walks through all of TensorFlow's objects
        gc.enable()
    from numpy._core._multiarray_umath import __cpu_features__

    version, flags = sys.modules["tensorflow"].__version__, sorted(set(os.environ["XLA_FLAGS"].split()))
    _cache = CompileCache(repr((platform.machine(), machine.processor(), __cpu_features__, version, flags)))
    directory = f'--tf_xla_persistent_cache_directory="{_cache.staging if _cache.has_room() else ""}"'
    os.environ["TF_XLA_FLAGS"] = f"{os.environ.get('TF_XLA_FLAGS', '')} {directory}"


def import_tensorflow() -> ModuleType:
    """Call this before importing any module that imports TensorFlow."""
    if "tensorflow" not in sys.modules:
        os.environ["KERAS_BACKEND"] = "tensorflow"
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        os.environ["XLA_FLAGS"] = " ".join([*_XLA_FLAGS, os.environ.get("XLA_FLAGS", "")])
        with quiet(), _shortcuts() if _OWN_PROCESS in os.environ else nullcontext():
            importlib.import_module("tensorflow")
            importlib.import_module("keras")
        for name in ("tensorflow", "absl"):
            logging.getLogger(name).setLevel(logging.ERROR)
    return sys.modules["tensorflow"]


def compiling(hint: str) -> AbstractContextManager[None]:
    """Around the first call of a compiled function, to reuse an earlier command's compilation of it."""
    return _cache.compiling(f"{_threads} {hint}") if _cache else nullcontext()


def threads_in_use() -> int | None:
    """None until `configure` has run. From then on the count is fixed for the life of the process."""
    return _threads


def configure(device: str, threads: int) -> None:
    global _threads
    tf = import_tensorflow()
    with quiet():
        if _threads is None:
            try:
                tf.config.threading.set_intra_op_parallelism_threads(threads)
                tf.config.threading.set_inter_op_parallelism_threads(1)
                if device == "cpu":
                    tf.config.set_visible_devices([], "GPU")
                    with affinity.starting_pool() if threads == 1 else nullcontext():
                        tf.config.list_logical_devices()
            except RuntimeError:  # the calling program has started TensorFlow already
                threads = tf.config.threading.get_intra_op_parallelism_threads() or os.cpu_count() or 1
            _threads = threads
        has_gpu = bool(tf.config.list_logical_devices("GPU"))
    if device == "gpu" and not has_gpu:
        raise SettingError("device", "TensorFlow finds no GPU on this machine; use cpu")
