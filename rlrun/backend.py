"""Starting TensorFlow: quietly, on the chosen device, with the chosen number of threads."""

import importlib
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from rlrun.errors import SettingError

_XLA_FLAGS = "--xla_cpu_prefer_vector_width=512 --xla_cpu_enable_fast_min_max=false"

_threads: int | None = None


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


def import_tensorflow() -> ModuleType:
    """Call this before importing any module that imports TensorFlow."""
    if "tensorflow" not in sys.modules:
        os.environ["KERAS_BACKEND"] = "tensorflow"
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        os.environ["XLA_FLAGS"] = f"{_XLA_FLAGS} {os.environ.get('XLA_FLAGS', '')}"
        with quiet():
            importlib.import_module("tensorflow")
        for name in ("tensorflow", "absl"):
            logging.getLogger(name).setLevel(logging.ERROR)
    return sys.modules["tensorflow"]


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
            except RuntimeError:  # the calling program has started TensorFlow already
                threads = tf.config.threading.get_intra_op_parallelism_threads() or os.cpu_count() or 1
            _threads = threads
        has_gpu = bool(tf.config.list_logical_devices("GPU"))
    if device == "gpu" and not has_gpu:
        raise SettingError("device", "TensorFlow finds no GPU on this machine; use cpu")
