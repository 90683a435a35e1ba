"""The ring in blocks, so that a checkpoint writes only what is new and never copies the whole."""

from collections.abc import Iterable, Iterator

import numpy as np
import tensorflow as tf

from rlrun.memory.ring import Ring

BLOCK_BYTES = 2**23

Block = dict[str, np.ndarray]


class Blocks:
    def __init__(self, ring: Ring) -> None:
        self._ring = ring
        self._size = max(1, min(BLOCK_BYTES // ring.slot_bytes, ring.count * ring.rows))  # in slots
        self._saved = np.zeros(ring.count, np.int64)

    def unsaved_bytes(self) -> int:
        ring = self._ring
        return int(np.minimum(ring.written.numpy() - self._saved, ring.rows).sum()) * ring.slot_bytes

    def changed(self) -> Iterator[tuple[int, Block]]:
        """Each block that has changed since the last call, up to its last slot in use."""
        ring, written, dirty = self._ring, self._ring.written.numpy(), set()
        for env, (saved, newest) in enumerate(zip(self._saved, written, strict=True)):
            # From the step before the new ones, since an abort may have turned it into a cut-off.
            slots = env * ring.rows + np.arange(max(saved - 1, newest + 1 - ring.rows, 0), newest + 1) % ring.rows
            dirty.update(np.unique(slots // self._size).tolist())
        used = np.arange(ring.count) * ring.rows + np.minimum(written + 1, ring.rows)
        for index in sorted(dirty):
            start = index * self._size
            end = min(start + self._size, used[min((start + self._size - 1) // ring.rows, ring.count - 1)])
            yield index, {name: array[start:end].numpy() for name, array in ring.arrays.items()}
        self._saved = written

    def restore(self, blocks: Iterable[tuple[int, Block]]) -> None:
        @tf.function(jit_compile=True, autograph=False)
        def write(slots: tf.Tensor, block: Block) -> None:
            for name, array in self._ring.arrays.items():
                array.scatter_nd_update(slots[:, None], block[name])

        for index, block in blocks:
            # A short block repeats its last slot, so that all have one shape and compile once.
            rows = np.minimum(np.arange(self._size), len(block["reward"]) - 1)
            write(index * self._size + rows, {name: values[rows] for name, values in block.items()})
        self._saved = self._ring.written.numpy()
