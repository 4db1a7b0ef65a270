"""The way between plain arrays and those of the user's image, such as xarray's."""

from collections.abc import Callable
from typing import Any, NamedTuple

from shiftseg.arrays import Array


def _as_it_is(array: Any) -> Any:
    return array


class Wrapper(NamedTuple):
    """A result that makes more results later, such as a hierarchy, keeps its image's."""

    as_labels: Callable[[Array], Any] = _as_it_is
    as_smoothed: Callable[[Array], Any] = _as_it_is
    plain_markers: Callable[[Any], Any] = _as_it_is

    def wrapped(self, result: Array, name: str | None = None) -> Any:
        """Labels, or with a `name` another image of their shape, in which 0 is a value."""
        wrapped = self.as_labels(result)
        if name and wrapped is not result:
            wrapped.name = name
            wrapped.attrs.pop("_FillValue", None)
        return wrapped
