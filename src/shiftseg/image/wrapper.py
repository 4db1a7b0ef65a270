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

    def wrapped(self, result: Array) -> Any:
        """Labels, a selection or contours. Only in labels does 0 mean no data."""
        wrapped = self.as_labels(result)
        if wrapped is not result and result.dtype.kind != "i":
            wrapped.name = "selected" if result.dtype == bool else "contours"
            wrapped.attrs.pop("_FillValue", None)
        return wrapped
