"""The public functions that segment and smooth. Their options are defined in `options`."""

import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar, Unpack

from shiftseg.errors import OptionError
from shiftseg.filters.modes import Modes
from shiftseg.hierarchies.hierarchy import Hierarchy
from shiftseg.image.intake import is_lazy
from shiftseg.image.wrapper import Wrapper
from shiftseg.methods import DEFAULT_FILTER, DEFAULT_GROUPING, FILTERS
from shiftseg.option_types import Choice
from shiftseg.options import (
    OF_THE_CUT,
    OPTIONS,
    FilterOptions,
    GroupingOptions,
    SegmentOptions,
    Settings,
    applicable,
    by_topic,
    described,
    names_in,
)
from shiftseg.pipeline.segmenting import (
    find_image_modes,
    group_modes,
    image_hierarchy,
    segment_image,
    smooth_image,
)

Function = TypeVar("Function", bound=Callable[..., Any])

_TREE_OPTIONS = set().union(*(applicable(name, DEFAULT_GROUPING) for name in FILTERS))


def _docstring_entry(name: str) -> str:
    text, kind = f"{name}: {described(name)}", OPTIONS[name].kind
    if isinstance(kind, Choice):
        text += f" It is {kind.wanted}."
    return textwrap.fill(text, 96, initial_indent=" " * 4, subsequent_indent=" " * 8) + "\n"


def _listing(names: Iterable[str]) -> Callable[[Function], Function]:
    """Add these options and their help to a function's docstring, before its "Returns:"."""
    section = "Keyword Args:\n"
    for topic in by_topic(names).values():
        section += "".join(map(_docstring_entry, topic)) + "\n"

    def decorate(function: Function) -> Function:
        text = inspect.getdoc(function) or ""
        function.__doc__ = text.replace("Returns:", f"{section}Returns:")
        return function

    return decorate


@_listing(OPTIONS)
def segment(image: Any, *, tile_size: int | None = None, **options: Unpack[SegmentOptions]) -> Any:
    """Cut an image into segments.

    By default, small bundled neural networks merge its regions, after a light filter in photos
    and none in scenes. The papers' method is an edge-preserving `filter`, then a `grouping`.

    Args:
        image: (H, W) or (H, W, C) of any real dtype, or a volume or series with `axes`; a Pillow
            image; or what `read_image` returns. A DataArray or Dataset gives a DataArray. A Dask
            array gives a Dask array, to be computed tile by tile.
        tile_size: For a Dask array, the side of the tiles, which do not follow its chunks.
        **options: The first few below are all that most images need. `filter` and `grouping`
            choose among the papers' methods, where larger bandwidths, `threshold` and `k` give
            larger segments.

    Returns:
        int32, with the image's axes but its bands: 1 to N in raster order, each one connected
        region; 0 where there is no data. Later frames keep the labels of earlier ones.

    References:
        "Color based image segmentation as edge preserving filtering and grouping", for all but
        `merge` and `max_likelihood`. The latter is from Backhouse, Gu and Wang, "ML nonlinear
        smoothing for image segmentation and its relationship to the mean shift".

    Example:
        >>> import numpy as np
        >>> image = np.zeros((20, 20, 3), np.uint8)
        >>> image[:, 10:] = 200, 40, 40
        >>> segment(image)[0, 8:12].tolist()
        [1, 1, 2, 2]
    """
    image, given, wrapper = _unwrapped(image, options)
    if _in_tiles(image, tile_size):
        from shiftseg.tiling.lazy import segment_lazily

        return wrapper.as_labels(segment_lazily(image, given, tile_size))
    return wrapper.as_labels(segment_image(image, given).labels)


@_listing(["filter", *names_in(FilterOptions)])
def smooth(
    image: Any,
    filter: str | None = DEFAULT_FILTER,
    *,
    tile_size: int | None = None,
    **options: Unpack[FilterOptions],
) -> Any:
    """Flatten an image's regions and keep its edges.

    Args:
        image, tile_size: As for `segment`, which also names the papers behind the filters.
        **options: Larger `spatial_bandwidth` and `range_bandwidth` smooth more.

    Returns:
        An array of the image's shape, dtype and colours. Pixels without data are unchanged.

    Example:
        >>> import numpy as np
        >>> row = np.array([[10, 12, 11, 90, 92, 91]], np.uint8)
        >>> smooth(row, range_bandwidth=10).tolist()
        [[11, 11, 11, 91, 91, 91]]
    """
    image, given, wrapper = _unwrapped(image, {"filter": filter, **options})
    if _in_tiles(image, tile_size):
        from shiftseg.tiling.lazy import smooth_lazily

        return wrapper.as_smoothed(smooth_lazily(image, given, tile_size))
    return wrapper.as_smoothed(smooth_image(image, given)[0])


@_listing(["filter", *names_in(FilterOptions)])
def find_modes(
    image: Any, filter: str | None = DEFAULT_FILTER, **options: Unpack[FilterOptions]
) -> Modes:
    """Filter once, to `group` many times. The image is as for `segment`, but not a Dask array.

    Returns:
        `Modes`, with the filtered colours as (H, W, C) `values`, how far each pixel moved as
        (H, W, 2) `shift`, and the `settings` that were used.

    Example:
        >>> import numpy as np
        >>> modes = find_modes(np.zeros((4, 5, 3), np.uint8))
        >>> modes.values.shape, modes.shift.shape, modes.settings["range_bandwidth"]
        ((4, 5, 3), (4, 5, 2), 6.5)
    """
    image, given, wrapper = _unwrapped(image, {"filter": filter, **options})
    modes = find_image_modes(image, given)
    modes._wrapper = wrapper
    return modes


@_listing(["grouping", *names_in(GroupingOptions)])
def group(modes: Modes, grouping: str | None = None, **options: Unpack[GroupingOptions]) -> Any:
    """Group the pixels of `modes`, a filtered image from `find_modes`, into segments.

    Returns:
        int32 (H, W) labels, as from `segment`.

    Example:
        >>> import numpy as np
        >>> modes = find_modes(np.array([[10, 12, 11, 90, 92, 91]]), range_bandwidth=10)
        >>> group(modes, "components", min_size=1).tolist()
        [[1, 1, 1, 2, 2, 2]]
    """
    if not isinstance(modes, Modes):
        raise OptionError("group takes what find_modes returns: for an image, call segment")
    return modes._wrapper.as_labels(group_modes(modes, {"grouping": grouping, **options}))


@_listing(name for name in OPTIONS if name in _TREE_OPTIONS - {*OF_THE_CUT})
def hierarchy(image: Any, **options: Unpack[SegmentOptions]) -> Hierarchy:
    """Merge an image's small regions into one tree, of which every level of detail is a cut.

    Args:
        image: As for `segment`, but not a Dask array.

    Returns:
        A `Hierarchy`, whose `cut(n_segments=...)` or `cut(level=...)` gives labels at once. For
        a DataArray or Dataset, its cuts, selections and contours are DataArrays.

    Example:
        >>> import numpy as np
        >>> image = np.repeat(np.repeat([[0, 80], [160, 240]], 20, axis=0), 20, axis=1)
        >>> int(hierarchy(image).cut(n_segments=3).max())
        3
    """
    image, given, wrapper = _unwrapped(image, options)
    return replace(image_hierarchy(image, given), _wrapper=wrapper)


def _unwrapped(image: Any, options: Mapping[str, Any]) -> tuple[Any, Settings, Wrapper]:
    """Turn a DataArray or an `Image` into an array, options, and a wrapper for the results."""
    if not (hasattr(image, "_with_options") or hasattr(image, "coords")):
        return image, dict(options), Wrapper()  # This spares arrays the import below.
    from shiftseg.files.reading.xarrays import unwrapped

    return unwrapped(image, options)


def _in_tiles(image: Any, tile_size: int | None) -> bool:
    """Whether the image is a Dask array. Any other image is refused a `tile_size`."""
    if tile_size is not None and not is_lazy(image):
        raise OptionError("tile_size needs a Dask array: pass dask.array.from_array(image)")
    return is_lazy(image)
