"""What a preview shows of a stack: three orthogonal slices of a volume, or a strip of frames."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array
from shiftseg.files.metadata.header import Header
from shiftseg.lattice.windows import Window
from shiftseg.regions.statistics import Runs

_MOST_FRAMES = 6
_LONGEST_VIEW, _LONGEST_STRIP = 1024, 3072
_GUTTER = 4
_TRACK_COLORS = np.array(
    [(255, 60, 60), (255, 80, 255), (255, 150, 0), (60, 160, 255), (0, 220, 120)], np.uint8
)


class _View(NamedTuple):
    """One plane of the stack, and its place in the montage."""

    through: Sequence[int]
    """The index of a pixel that lies in the view."""
    axes: tuple[int, int]
    """The image's axes that run down and across the view."""
    size: tuple[int, int]
    """Its height and width in the montage."""
    corner: tuple[int, int]
    """Its top and left in the montage."""


def montage(
    header: Header, labels: Callable[[Window], Array], pixels: Callable[[Window], Array]
) -> tuple[Array, Array]:
    """The labels and the pixels of a stack's views, side by side. Nothing else of it is read."""
    views = _frames(header) if header.series_shape else _slices(header)
    return _pasted(header, views, labels).filled(0), _pasted(header, views, pixels)


def draw_tracks(picture: Array, header: Header, labels: Callable[[Window], Array]) -> None:
    """On the RGB montage of frames in time, draw the path by which each segment came to its place.

    It reads every frame's labels, one at a time.
    """
    if "t" not in header.axes:
        return
    from PIL import Image, ImageDraw

    series, views = header.series_shape, _frames(header)
    left_of = {tuple(view.through[: len(series)]): view.corner[1] for view in views}
    height, width = views[0].size
    for at in np.ndindex(series):
        if at[-1] == 0:  # A sequence in time begins. Each path is drawn in its label's value.
            paths = Image.new("I", (width, height))
            last: dict[int, list[float]] = {}
            draw_line = ImageDraw.Draw(paths).line
        frame = labels((*(slice(n, n + 1) for n in at), *header.whole[len(series) :]))
        names, centres = _centres(frame)
        places = (centres + 0.5) * (width / header.width, height / header.height)
        for name, place in zip(names.tolist(), places.tolist(), strict=True):
            draw_line([*last.get(name, place), *place], name)
            last[name] = place
        if at in left_of:
            drawn = np.asarray(paths)
            is_there = np.isin(drawn, names)  # The paths of segments that have ended are hidden.
            view = picture[:, left_of[at] : left_of[at] + width]
            view[is_there] = _TRACK_COLORS[drawn[is_there] % len(_TRACK_COLORS)]


def _centres(labels: Array) -> tuple[Array, Array]:
    """A frame's labels but 0, and the (x, y) of each one's centre."""
    height, width = labels.shape[-2:]
    runs = Runs.of(labels)
    names, rows = np.unique(runs.labels, return_inverse=True)
    y, x = np.divmod(runs.starts % (height * width), width)
    middle_x = x + (runs.lengths - 1) / 2
    sizes = np.bincount(rows, runs.lengths)
    centres = [np.bincount(rows, runs.lengths * place) / sizes for place in (middle_x, y)]
    return names[names != 0], np.column_stack(centres)[names != 0]


def _slices(header: Header) -> list[_View]:
    """The middle slice, with the cut along y to its right and that along x below, in proportion."""
    steps = np.broadcast_to(header.spacing or 1.0, 3)
    extents = header.shape * steps / steps.min()
    scaled = np.rint(extents * min(1, _LONGEST_VIEW / extents.max())).clip(min=1)
    depth, height, width = map(int, scaled)
    middle = [length // 2 for length in header.shape]
    return [
        _View(middle, (1, 2), (height, width), (0, 0)),
        _View(middle, (1, 0), (height, depth), (0, width + _GUTTER)),
        _View(middle, (0, 2), (depth, width), (height + _GUTTER, 0)),
    ]


def _frames(header: Header) -> list[_View]:
    """Frames from the first to the last, evenly spaced. Of volumes, their middle slices."""
    count, ndim = int(np.prod(header.series_shape)), len(header.shape)
    shown = np.linspace(0, count - 1, min(count, _MOST_FRAMES)).round().astype(int)
    scale = min(1, _LONGEST_STRIP / (len(shown) * header.width), _LONGEST_VIEW / header.height)
    height, width = (max(1, round(scale * length)) for length in header.shape[-2:])
    middle = [length // 2 for length in header.frame_shape]
    places = ([*map(int, np.unravel_index(at, header.series_shape)), *middle] for at in shown)
    return [
        _View(place, (ndim - 2, ndim - 1), (height, width), (0, at * (width + _GUTTER)))
        for at, place in enumerate(places)
    ]


def _pasted(header: Header, views: Sequence[_View], read: Callable[[Window], Array]) -> Any:
    """The views on a canvas that is masked between them, each scaled by its nearest pixels."""
    shape = np.max([np.add(view.corner, view.size) for view in views], axis=0)
    canvas = None
    for through, axes, size, (top, left) in views:
        window = [slice(at, at + 1) for at in through]
        index: list[Any] = [0] * len(window)
        for axis, steps in zip(axes, np.indices(size, sparse=True), strict=True):
            window[axis] = header.whole[axis]
            index[axis] = ((steps + 0.5) * header.shape[axis] / steps.size).astype(int)
        part = read(tuple(window))[tuple(index)]
        if canvas is None:
            canvas = np.ma.array(np.zeros((*shape, *part.shape[2:]), part.dtype), mask=True)
        canvas[top : top + size[0], left : left + size[1]] = part
    return canvas
