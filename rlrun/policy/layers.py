"""A list of widths and Keras layers, as a pure function with a recurrent carry."""

import inspect
import math
import re
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import keras
import tensorflow as tf
from pydantic import BeforeValidator, Discriminator

from rlrun.errors import SettingError, suggest
from rlrun.spec.model import Named, name_and_arguments
from rlrun.spec.settings import Count, branch
from rlrun.state import Layer, Parameters, Weights

LayerList = Annotated[
    list[
        Annotated[
            Annotated[Count, branch("width")] | Annotated[Named, branch("layer")],
            Discriminator(lambda item: "<width>" if isinstance(item, int | float) else "<layer>"),
        ]
    ],
    BeforeValidator(lambda value: value if isinstance(value, list) else [value]),
]
Initializer = Callable[[], Any]

MAX_WEIGHTS = 2**30  # in one width's kernel
# Each run builds its layers anew, and TensorFlow keeps 36 kB for every name that a variable has ever had.
_NAME = "layer"
_CELLS = {"GRU": "GRUCell", "LSTM": "LSTMCell", "SimpleRNN": "SimpleRNNCell"}
_CLASSES = {
    name.lower(): kind
    for name, kind in vars(keras.layers).items()
    if isinstance(kind, type) and issubclass(kind, keras.Layer) and name != "TFSMLayer"  # that one runs a file
}


def orthogonal(gain: float = math.sqrt(2)) -> Initializer:
    return lambda: keras.initializers.Orthogonal(gain)


def fan_in() -> Any:
    return keras.initializers.VarianceScaling(1 / 3, "fan_in", "uniform")


def is_recurrent(item: Any) -> bool:
    names = [name.lower() for pair in _CELLS.items() for name in pair]
    return not isinstance(item, int | float) and name_and_arguments(item)[0].lower() in names


def flatten(values: tf.Tensor) -> tf.Tensor:
    return values if len(values.shape) == 2 else tf.reshape(values, [-1, math.prod(values.shape[1:])])


def dense(
    parameters: Parameters,
    name: str,
    inputs: int,
    outputs: int,
    initializer: Initializer,
    activation: str | None = None,
) -> Layer:
    def make() -> keras.Layer:
        layer = keras.layers.Dense(outputs, activation, kernel_initializer=initializer(), name=_NAME)
        layer.build((None, inputs))
        return layer

    return parameters.add_layer(name, make)


def _find(key: str, item: Any) -> tuple[type, dict[str, Any]]:
    name, arguments = name_and_arguments(item)
    if name.lower() not in _CLASSES:
        names = [kind.__name__ for kind in _CLASSES.values()]
        raise SettingError(key, f"Keras has no layer '{name}'; {suggest(name, names)}")
    kind = _CLASSES[name.lower()]
    kind = _CLASSES[_CELLS.get(kind.__name__, name).lower()]
    if issubclass(kind, keras.layers.RNN | keras.layers.Bidirectional):
        raise SettingError(key, f"{name} cannot carry state from step to step; {', '.join(_CELLS)} can")
    accepted = [*(each for each in inspect.signature(kind).parameters if each != "kwargs"), "l2"]
    for argument in arguments:
        if argument not in accepted:
            raise SettingError(key, f"{name} has no argument '{argument}'; {suggest(argument, accepted)}")
        if argument.endswith(("_regularizer", "_constraint")):
            raise SettingError(key, f"'{argument}' would have no effect here; for weight decay, give l2: WEIGHT")
        if argument.endswith("dropout") and is_recurrent(item) and arguments[argument]:
            raise SettingError(key, f"{name} takes no '{argument}' here; put a Dropout layer before it")
    return kind, arguments


class Stack:
    """Layers in a row. Its output is always flat, and so is the input of a width or a recurrent layer."""

    def __init__(
        self,
        parameters: Parameters,
        name: str,
        key: str,
        items: Sequence[Any],
        shape: tuple[int, ...],
        activation: str,
        initializer: Initializer,
    ) -> None:
        """`key` is the setting that the items come from, and `shape` is that of one input row."""
        self._layers: list[tuple[Layer, tuple[int, ...], list[int]]] = []  # with input shape and state sizes
        output: tuple[int, ...]
        states: list[int]
        for index, item in enumerate(items):
            if isinstance(item, int):
                shape, states = (math.prod(shape),), []
                if shape[0] * item > MAX_WEIGHTS:
                    raise SettingError(f"{key}.{index}", f"{shape[0]:,} × {item:,} weights pass the limit of 2³⁰")
                layer, output = (
                    dense(parameters, f"{name}/{index}", shape[0], item, initializer, activation),
                    (item,),
                )
            else:
                layer, shape, output, states = _add(
                    parameters, f"{name}/{index}", f"{key}.{index}", item, shape, initializer
                )
            self._layers.append((layer, shape, states))
            shape = output
        self.width = math.prod(shape)
        self.carry_size = sum(sum(states) for _, _, states in self._layers)

    def __call__(
        self,
        weights: Weights,
        values: tf.Tensor,
        carry: tf.Tensor | None = None,
        starts: tf.Tensor | None = None,
        training: bool = False,
    ) -> tuple[tf.Tensor, tf.Tensor | None]:
        """The output and the carry after it.

        Without `starts`, each row of `values` is one step from its own row of `carry`. With
        `starts[sequence, time]`, the rows are the sequences end to end, `carry` has a row for each
        sequence, and it is zeroed before every step that starts an episode.
        """
        sizes = [size for _, _, states in self._layers for size in states]
        before, after = tf.split(carry, sizes, axis=1) if sizes else [], []
        for layer, shape, states in self._layers:
            if tuple(values.shape[1:]) != shape:
                values = tf.reshape(values, [-1, *shape])
            if states:
                own, before = before[: len(states)], before[len(states) :]
                values, own = (
                    layer(weights, values, own) if starts is None else _unroll(layer, weights, values, own, starts)
                )
                after += tf.nest.flatten(own)
            else:
                values = layer(weights, values, training=training)
        return flatten(values), tf.concat(after, axis=1) if after else carry


def _add(
    parameters: Parameters, name: str, key: str, item: Any, shape: tuple[int, ...], initializer: Initializer
) -> tuple[Layer, tuple[int, ...], tuple[int, ...], list[int]]:
    """A Keras layer by name, with its input shape, its output shape and the sizes of its states."""
    kind, arguments = _find(key, item)
    l2, recurrent = arguments.pop("l2", 0.0), is_recurrent(item)
    if isinstance(l2, bool) or not isinstance(l2, int | float) or l2 < 0:
        raise SettingError(key, f"l2 should be a number of at least 0, not {l2!r}")
    if recurrent:
        shape = (math.prod(shape),)
    elif kind.__name__.endswith(f"{len(shape)}D"):  # a board or a signal with no axis for channels
        shape = (*shape, 1)

    def make() -> keras.Layer:
        own = kind in (keras.layers.Dense, keras.layers.Conv2D)
        layer = kind(**({"kernel_initializer": initializer()} if own else {}) | arguments | {"name": _NAME})
        layer.build((None, *shape))
        layer.built = True
        return layer

    try:
        layer = parameters.add_layer(name, make, l2)
        if recurrent:
            return layer, shape, (layer.keras.output_size,), tf.nest.flatten(layer.keras.state_size)
        output = tuple(layer.keras(keras.Input(shape)).shape[1:])
    except (TypeError, ValueError, IndexError) as error:
        lines = [line.strip() for line in re.sub(r"\x1b\[\d+m", "", str(error)).splitlines()]
        cause = next((line for line in lines if line and not line.startswith("Exception encountered")), "")
        raise SettingError(key, f"{kind.__name__} cannot be built on inputs of shape {shape}: {cause}") from None
    if not all(output):
        raise SettingError(key, f"{kind.__name__} leaves nothing of inputs of shape {shape}")
    return layer, shape, output, []


def _unroll(
    cell: Layer, weights: Weights, values: tf.Tensor, states: list[tf.Tensor], starts: tf.Tensor
) -> tuple[tf.Tensor, list[tf.Tensor]]:
    sequences, length = starts.shape
    inputs = tf.transpose(tf.reshape(values, [sequences, length, -1]), [1, 0, 2])
    kept = tf.cast(~tf.transpose(starts), tf.float32)[..., None]
    rows = tf.TensorArray(tf.float32, length, element_shape=inputs.shape[1:]).unstack(inputs)

    def step(time: tf.Tensor, states: list[tf.Tensor], outputs: tf.TensorArray) -> Any:
        keep = tf.gather(kept, time)
        output, states = cell(weights, rows.read(time), [state * keep for state in states])
        return time + 1, tf.nest.flatten(states), outputs.write(time, output)

    outputs = tf.TensorArray(tf.float32, length, element_shape=[sequences, cell.keras.output_size])
    _, states, outputs = tf.while_loop(
        lambda time, *_: time < length, step, (0, states, outputs), maximum_iterations=length
    )
    return tf.reshape(tf.transpose(outputs.stack(), [1, 0, 2]), [sequences * length, -1]), states
