"""TensorFlow's gradients, with those of matrix products in the form that XLA runs fastest on a CPU.

XLA sends a product whose left side is transposed, as in every kernel's gradient, to a slower library and another
thread. Here the smaller side is transposed first, behind a barrier that keeps XLA from undoing that.
"""

from collections.abc import Callable

import tensorflow as tf
from tensorflow.compiler.tf2xla.python.xla import optimization_barrier


def gradient_of[Extras](
    function: Callable[[tf.Tensor], tuple[tf.Tensor, Extras]], at: tf.Tensor
) -> tuple[tf.Tensor, Extras]:
    """Inside a graph: the gradient of the scalar that `function` returns first, and what it returns second."""
    point, compiled = tf.identity(at), tf.__internal__.get_enclosing_xla_context() is not None
    with point.graph.gradient_override_map({"MatMul": "RlrunProduct"} if compiled else {}):
        value, extras = function(point)
    return tf.gradients(value, point, unconnected_gradients="zero")[0], extras


def _transposed_product(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """leftᵀ · right"""
    if (right.shape[1] or 0) < (left.shape[1] or 0):
        return tf.transpose(*optimization_barrier(_transposed_product(right, left)))
    return tf.matmul(*optimization_barrier(tf.transpose(left)), right)


@tf.RegisterGradient("RlrunProduct")
def _product_gradient(operation: tf.Operation, upstream: tf.Tensor) -> list[tf.Tensor]:
    flips = [operation.get_attr(name) for name in ("transpose_a", "transpose_b")]

    def flipped(pair: list[tf.Tensor]) -> list[tf.Tensor]:
        return [tf.transpose(each) if flip else each for each, flip in zip(pair, flips, strict=True)]

    left, right = flipped(list(operation.inputs))
    return flipped([tf.matmul(upstream, right, transpose_b=True), _transposed_product(left, upstream)])
