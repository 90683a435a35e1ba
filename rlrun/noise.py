"""Random numbers inside compiled code, as pure functions of a seed.

They come from the SplitMix64 hash of a counter. XLA fuses that into the operation that uses it:
256 numbers take 0.2 µs, where `tf.random.stateless_uniform` takes 12 µs and is slow to compile.
"""

import math
from collections.abc import Sequence

import tensorflow as tf

_GOLDEN_RATIO = 0x9E3779B97F4A7C15
_SHUFFLE_ROUNDS = 8


def _word(value: int | tf.Tensor) -> tf.Tensor:
    return tf.cast(value, tf.uint64) if tf.is_tensor(value) else tf.constant(value % 2**64, tf.uint64)


def _mix(word: tf.Tensor) -> tf.Tensor:
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        word = (word ^ tf.bitwise.right_shift(word, _word(shift))) * _word(multiplier)
    return word ^ tf.bitwise.right_shift(word, _word(31))


def fold(seed: int | tf.Tensor, index: int | tf.Tensor) -> tf.Tensor:
    """A seed for each index, unrelated to the others and to `seed`."""
    return _mix(_mix(_word(seed) + _word(_GOLDEN_RATIO)) + (_word(index) + _word(1)) * _word(_GOLDEN_RATIO))


def split(seed: int | tf.Tensor, count: int) -> list[tf.Tensor]:
    return [fold(seed, index) for index in range(count)]


def _bits(seed: int | tf.Tensor, shape: Sequence[int], count: int) -> tf.Tensor:
    # Negative indices keep these words apart from the seeds that `split` derives from the same seed.
    words = fold(seed, -1 - tf.reshape(tf.range(math.prod(shape), dtype=tf.int64), shape))
    return tf.cast(tf.bitwise.right_shift(words, _word(64 - count)), tf.int64)


def uniform(seed: int | tf.Tensor, shape: Sequence[int], dtype: tf.DType = tf.float32) -> tf.Tensor:
    """Uniform numbers strictly between 0 and 1."""
    count = 52 if dtype == tf.float64 else 23
    return (tf.cast(_bits(seed, shape, count), dtype) + 0.5) * 2.0**-count


def to_normal(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """A standard normal number from two uniform ones (Box–Muller), by operations that LiteRT has."""
    return tf.sqrt(-2.0 * tf.math.log(first)) * tf.cos(2.0 * math.pi * second)


def normal(seed: int | tf.Tensor, shape: Sequence[int]) -> tf.Tensor:
    return to_normal(*(uniform(each, shape) for each in split(seed, 2)))


def permutation(seed: int | tf.Tensor, size: int) -> tf.Tensor:
    """The numbers below `size` in a random order, without the sort that is slow under XLA.

    Each round of the swap-or-not shuffle (Hoang, Morris and Rogaway, 2012) pairs every position with
    its mirror image about a random pivot, and swaps the pair on a coin toss.
    """

    def shuffle(turn: tf.Tensor, order: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        key = fold(seed, turn)
        partner = tf.cast(_bits(key, [], 31), tf.int32) % size - order
        partner += tf.where(partner < 0, size, 0)
        heads = fold(key, tf.maximum(order, partner)) < _word(2**63)
        return turn + 1, tf.where(heads, partner, order)

    rounds = _SHUFFLE_ROUNDS + size.bit_length()
    return tf.while_loop(lambda turn, _: turn < rounds, shuffle, (0, tf.range(size)))[1]
