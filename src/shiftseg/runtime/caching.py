"""A cached property on which threads never wait for each other."""

import functools
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

Value = TypeVar("Value")


def cached_property(compute: Callable[[Any], Value]) -> functools.cached_property[Value]:
    """`functools.cached_property` without a lock, as it is from Python 3.12 on.

    In 3.11 all instances share one lock for each property. Threads would take turns even on
    different tiles, and would deadlock if they read two properties in opposite orders.
    """
    cached = functools.cached_property(compute)
    vars(cached)["lock"] = nullcontext()
    return cached
