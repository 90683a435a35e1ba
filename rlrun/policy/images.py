"""Which observations are images, where their channels are, and the network that they get by default."""

from typing import Any, Literal

from rlrun.errors import SettingError
from rlrun.spaces import Part

Channels = Literal["auto", "first", "last"]


def is_pixels(part: Part) -> bool:
    return part.kind == "float" and part.space.dtype == "uint8" and bool((part.high == 255).all())


def is_image(part: Part, frames: int) -> bool:
    """Pixels in rows and columns, or any array of three axes that is too large to be a list of features."""
    shape = part.shape[frames > 1 :]
    if is_pixels(part):
        return len(shape) in (2, 3, 4) and part.size // frames >= 25
    return part.kind != "int" and len(shape) == 3 and part.size // frames >= 1024


def _channels_are_first(name: str, shape: tuple[int, ...], channels: Channels) -> bool:
    first, middle, last = shape
    if channels != "auto":
        return channels == "first"
    if (first == middle) != (middle == last):  # the two equal sides are the rows and the columns
        return middle == last
    if (first <= 4) != (last <= 4):
        return first <= 4
    raise SettingError(
        "agent.channels", f"'{name}' has the shape {shape}, whose channels could be first or last; say which"
    )


def image_axes(part: Part, frames: int, channels: Channels) -> list[int]:
    """The part's axes in the order: rows, columns, then those that together make the channels."""
    rank = len(part.shape)
    if rank - (frames > 1) == 2 or _channels_are_first(part.name, part.shape[-3:], channels):
        spatial = [rank - 2, rank - 1]
    else:
        spatial = [rank - 3, rank - 2]
    return spatial + [axis for axis in range(rank) if axis not in spatial]


def default_convolutions(part: Part, frames: int, channels: Channels) -> list[Any]:
    """The network of Mnih et al. (2015), or a smaller one for an image that it would shrink to nothing."""
    side = min(part.shape[axis] for axis in image_axes(part, frames, channels)[:2])
    if side >= 36:
        sizes, padding = [(32, 8, 4), (64, 4, 2), (64, 3, 1)], "valid"
    else:
        sizes, padding = [(16, 3, 2 if side >= 16 else 1), (32, 3, 2)], "same"
    return [
        {
            "Conv2D": {
                "filters": count,
                "kernel_size": size,
                "strides": stride,
                "padding": padding,
                "activation": "relu",
            }
        }
        for count, size, stride in sizes
    ]
