"""Calling a compiled function at the least cost."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context, execute
from tensorflow.python.framework.ops import EagerTensor

from rlrun import affinity, backend

_SMALL = 2**14  # bytes, which take as long to copy as one more argument takes to pass
_SHORT = 0.005  # seconds: a longer call gains little from one core, and would keep the scheduler from moving it


class Compiled:
    """A TensorFlow function from NumPy arrays to NumPy arrays.

    It goes straight to the runtime, because `tf.function` and concrete functions take 150 µs and more to
    match their arguments: as long as three updates of a small network. Even there each argument takes
    4 µs, so the small arrays of 32-bit numbers travel as one.
    """

    def __init__(self, function: Callable[..., Sequence[tf.Tensor]], examples: Sequence[np.ndarray], xla: bool) -> None:
        small = [index for index, each in enumerate(examples) if each.itemsize == 4 and each.nbytes <= _SMALL]
        self._others = [index for index in range(len(examples)) if index not in small]
        sizes = [examples[index].size for index in small]
        self._words = np.zeros(sum(sizes), np.int32)
        pieces = zip(small, np.split(self._words, np.cumsum(sizes)), strict=False)
        self._views = [
            (index, piece.view(examples[index].dtype).reshape(examples[index].shape)) for index, piece in pieces
        ]

        def unpacking(words: tf.Tensor, *others: tf.Tensor) -> Sequence[tf.Tensor]:
            arguments = dict(zip(self._others, others, strict=True))
            for (index, view), piece in zip(self._views, tf.split(words, sizes), strict=True):
                arguments[index] = tf.reshape(tf.bitcast(piece, view.dtype), view.shape)
            return function(*(arguments[index] for index in range(len(examples))))

        specs = [
            tf.TensorSpec(each.shape, each.dtype)
            for each in (self._words, *(examples[index] for index in self._others))
        ]
        self._function = tf.function(unpacking, jit_compile=xla, autograph=False).get_concrete_function(*specs)
        self._name, self._outputs = self._function.name, len(self._function.outputs)
        self._captured, self._context = self._function.captured_inputs, context.context()
        shapes = [tensor.shape for tensor in self._function.inputs]
        self._first_call = backend.compiling(f"{self._name} {shapes}") if xla else None
        self._is_short = False

    def __call__(self, *arrays: Any) -> list[np.ndarray]:
        if self._first_call:
            with self._first_call:
                self._first_call = None
                return self(*arrays)
        for index, view in self._views:
            view[...] = arrays[index]
        inputs = [EagerTensor(self._words, ""), *[EagerTensor(arrays[index], "") for index in self._others]]
        call = partial(execute.execute, self._name, self._outputs, inputs + self._captured, None, self._context)
        start = time.perf_counter()
        if self._is_short:
            outputs = affinity.share_core(call)
        else:
            affinity.free_pool()
            outputs = call()
        self._is_short = time.perf_counter() - start < _SHORT
        return [np.asarray(memoryview(output)) for output in outputs]
