"""Loops inside compiled code."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def averaged(count: int | tf.Tensor, body: Callable[[tf.Tensor], dict[str, tf.Tensor]]) -> dict[str, tf.Tensor]:
    """Runs `body(index)` `count` times, and gives the mean of what it returns: zeros for a count of 0."""
    if isinstance(count, int) and count == 1:
        return body(tf.constant(0))
    traced = tf.function(body, autograph=False).get_concrete_function(tf.TensorSpec([], tf.int32))

    def add(index: tf.Tensor, totals: dict[str, tf.Tensor]) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        return index + 1, tf.nest.map_structure(tf.add, totals, traced(index))

    zeros = tf.nest.map_structure(lambda value: tf.zeros(value.shape, value.dtype), traced.structured_outputs)
    _, totals = tf.while_loop(lambda index, _: index < count, add, (0, zeros), parallel_iterations=1)
    return {name: total / tf.cast(tf.maximum(count, 1), total.dtype) for name, total in totals.items()}


def take(tree: Any, indices: tf.Tensor) -> Any:
    """The given rows of every array in a nest."""
    return tf.nest.map_structure(lambda array: tf.gather(array, indices), tree)


def merge_axes(tree: Any) -> Any:
    """`[a, b, …]` to `[a · b, …]`, for every array in a nest."""
    return tf.nest.map_structure(
        lambda array: tf.reshape(array, [array.shape[0] * array.shape[1], *array.shape[2:]]), tree
    )
