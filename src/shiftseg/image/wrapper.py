"""Giving results the type of the user's image, such as a DataArray with its coordinates."""

from collections.abc import Callable
from typing import Any, NamedTuple

from shiftseg.arrays import Array


def _as_it_is(array: Any) -> Any:
    return array


class Wrapper(NamedTuple):
    """Converts between plain arrays and the user's type. A hierarchy or `Modes` keeps one."""

    as_labels: Callable[[Array], Any] = _as_it_is
    as_smoothed: Callable[[Array], Any] = _as_it_is
    plain_markers: Callable[[Any], Any] = _as_it_is

    def wrapped(self, result: Array, name: str | None = None) -> Any:
        """Wrap labels. With a `name`, wrap another image of that shape, in which 0 is a value."""
        wrapped = self.as_labels(result)
        if name and wrapped is not result:
            wrapped.name = name
            wrapped.attrs.pop("_FillValue", None)
        return wrapped
