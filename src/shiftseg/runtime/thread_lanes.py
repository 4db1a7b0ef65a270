"""The primitives of `lanes` at width 1, for a GPU, where each thread is a lane.

They are plain functions in the subset of Python that `cupyx.jit` translates. That subset has no
local arrays, so a colour is a tree of nested pairs: five channels are (((a, b), (c, d)), e).
"""

from functools import cache
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.runtime.compiling import with_globals

math: Any = np
"""The module whose ufuncs are called. For a GPU, `bind` puts CuPy here."""


def splat(number: Any) -> Any:
    return np.float32(number)


def lane_numbers() -> Any:
    return np.float32(0)


def lane(value: Any, number: int) -> Any:
    return value


def nearest(value: Any) -> Any:
    return np.int32(math.floor(value + 0.5))


def load_some(array: Array, index: int, count: int) -> Any:
    return array[index]


def store(array: Array, index: int, value: Any, count: int) -> None:
    array[index] = value


def where(choice: bool, yes: Any, no: Any) -> Any:
    return np.float32(yes) if choice else np.float32(no)


def fma(a: Any, b: Any, c: Any) -> Any:
    return np.float32(a * b + c)


def exp2(x: Any, scale: Any) -> Any:
    return math.exp2(x * scale)


def power(x: Any, exponent: Any) -> Any:
    return math.exp2(math.log2(x) * exponent)


def compare(start: Any, color: Any, planes: Array, index: int, plane: int) -> Any:
    offset = add_weighted(load_color(planes, index, plane, 0), splat(-1), color)
    return add_squares(start, offset), offset


def zero_color(channels: int) -> Any:
    return np.float32(0)


def load_color(planes: Array, index: int, plane: int, channels: int) -> Any:
    return planes[index]


def store_color(planes: Array, index: int, plane: int, color: Any, count: int) -> None:
    planes[index] = color


def add_weighted(color: Any, weight: Any, other: Any) -> Any:
    return fma(weight, other, color)


def add_squares(start: Any, color: Any) -> Any:
    return fma(color, color, start)


# The five functions above handle one channel, and the five below handle a pair. `_for_channels`
# copies each of the latter, with HEAD and TAIL set to the functions for the pair's two members.
HEAD: Any = None
TAIL: Any = None
HEAD_CHANNELS = 1


def zero_pair(channels: int) -> Any:
    return HEAD(channels), TAIL(channels)


def load_pair(planes: Array, index: int, plane: int, channels: int) -> Any:
    rest = index + HEAD_CHANNELS * plane
    return HEAD(planes, index, plane, channels), TAIL(planes, rest, plane, channels)


def store_pair(planes: Array, index: int, plane: int, color: Any, count: int) -> None:
    HEAD(planes, index, plane, color[0], count)
    TAIL(planes, index + HEAD_CHANNELS * plane, plane, color[1], count)


def add_weighted_pair(color: Any, weight: Any, other: Any) -> Any:
    return HEAD(color[0], weight, other[0]), TAIL(color[1], weight, other[1])


def add_squares_pair(start: Any, color: Any) -> Any:
    return TAIL(HEAD(start, color[0]), color[1])


_PAIRS: dict[Any, Any] = {
    zero_color: zero_pair,
    load_color: load_pair,
    store_color: store_pair,
    add_weighted: add_weighted_pair,
    add_squares: add_squares_pair,
}


@cache
def _for_channels(single: Any, channels: int) -> Any:
    """The function that does for a colour of this many channels what `single` does for one."""
    if channels == 1:
        return single
    # The head is the largest power of two below `channels`, so that few functions are needed.
    head = 2 ** ((channels - 1).bit_length() - 1)
    halves = {"HEAD": _for_channels(single, head), "TAIL": _for_channels(single, channels - head)}
    return with_globals(_PAIRS[single], halves | {"HEAD_CHANNELS": head}, f"_{channels}")


def primitives(channels: int) -> dict[str, Any]:
    """The functions that `bind` puts in place of those that a kernel imports from `lanes`."""
    plain = splat, lane_numbers, lane, nearest, load_some, store, where, fma, exp2, power, compare
    names = {function.__name__: function for function in plain}
    names |= {single.__name__: _for_channels(single, channels) for single in _PAIRS}
    return names | {"splat_color": names["load_color"], "WIDTH": 1}
