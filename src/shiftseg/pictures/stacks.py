"""What a preview shows of a stack: three orthogonal slices of a volume, or a strip of frames."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array
from shiftseg.files.metadata.header import Header
from shiftseg.lattice.windows import Window, corner_of
from shiftseg.regions.statistics import Runs

_MOST_FRAMES = 6
_LONGEST_VIEW, _LONGEST_STRIP = 1024, 3072
_GUTTER = 4
_TRACK_COLORS = np.array(
    [(255, 60, 60), (255, 80, 255), (255, 150, 0), (60, 160, 255), (0, 220, 120)], np.uint8
)


class _View(NamedTuple):
    window: Window
    axes: tuple[int, int]
    """The image's axes that run down and across the view. The window is 1 along the others."""
    size: tuple[int, int]
    corner: tuple[int, int]


def montage(
    header: Header, labels: Callable[[Window], Array], pixels: Callable[[Window], Array]
) -> tuple[Array, Array]:
    """The labels and the pixels of a stack's views, side by side. Nothing else of it is read."""
    views = _frames(header) if header.series_shape else _slices(header)
    shape = np.max([np.add(view.corner, view.size) for view in views], axis=0)
    return _pasted(views, shape, labels).filled(0), _pasted(views, shape, pixels)


def draw_tracks(picture: Array, header: Header, labels: Callable[[Window], Array]) -> None:
    """On the RGB montage of frames in time, draw the path by which each segment came to its place.

    It reads every frame's labels, one at a time.
    """
    if "t" not in header.axes:
        return
    from PIL import Image, ImageDraw

    series, views = header.series_shape, _frames(header)
    shown = {corner_of(view.window)[: len(series)]: view.corner[1] for view in views}
    height, width = views[0].size
    for at in np.ndindex(series):
        if at[-1] == 0:
            paths, last = Image.new("I", (width, height)), dict[int, list[float]]()
            draw_line = ImageDraw.Draw(paths).line
        frame = labels((*(slice(n, n + 1) for n in at), *header.whole[len(series) :]))
        names, centres = _centres(frame)
        places = (centres + 0.5) * (width / header.width, height / header.height)
        for name, place in zip(names.tolist(), places.tolist(), strict=True):
            draw_line([*last.get(name, place), *place], name)
            last[name] = place
        if at in shown:
            drawn = np.asarray(paths)
            is_there = np.isin(drawn, names)
            view = picture[:, shown[at] : shown[at] + width]
            view[is_there] = _TRACK_COLORS[drawn[is_there] % len(_TRACK_COLORS)]


def _centres(labels: Array) -> tuple[Array, Array]:
    """A frame's labels but 0, and the (x, y) of each one's centre."""
    height, width = labels.shape[-2:]
    runs = Runs.of(labels.reshape(-1, width))
    names, rows = np.unique(runs.labels, return_inverse=True)
    y, x = np.divmod(runs.starts % (height * width), width)
    sums = [np.bincount(rows, runs.lengths * each) for each in (1, x + (runs.lengths - 1) / 2, y)]
    return names[names != 0], (np.column_stack(sums[1:]) / sums[0][:, None])[names != 0]


def _slices(header: Header) -> list[_View]:
    """The middle slice, with the cut along y to its right and that along x below, in proportion."""
    steps = np.broadcast_to(header.spacing or 1.0, 3)
    extents = header.shape * steps / steps.min()
    scaled = np.rint(extents * min(1, _LONGEST_VIEW / extents.max())).clip(min=1)
    depth, height, width = map(int, scaled)
    middle = [length // 2 for length in header.shape]
    return [
        _view(header, middle, (1, 2), (height, width), (0, 0)),
        _view(header, middle, (1, 0), (height, depth), (0, width + _GUTTER)),
        _view(header, middle, (0, 2), (depth, width), (height + _GUTTER, 0)),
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
        _view(header, place, (ndim - 2, ndim - 1), (height, width), (0, at * (width + _GUTTER)))
        for at, place in enumerate(places)
    ]


def _view(
    header: Header,
    through: Sequence[int],
    axes: tuple[int, int],
    size: tuple[int, int],
    corner: tuple[int, int],
) -> _View:
    window = (
        header.whole[axis] if axis in axes else slice(at, at + 1) for axis, at in enumerate(through)
    )
    return _View(tuple(window), axes, size, corner)


def _pasted(views: Sequence[_View], shape: Array, read: Callable[[Window], Array]) -> Any:
    canvas = None
    for window, axes, size, (top, left) in views:
        part = read(window)
        index: list[Any] = [0] * len(window)
        for axis, length, nearest in zip(axes, size, (np.s_[:, None], np.s_[:]), strict=True):
            index[axis] = ((np.arange(length) + 0.5) * part.shape[axis] / length).astype(int)[
                nearest
            ]
        if canvas is None:
            canvas = np.ma.array(
                np.zeros((*shape, *part.shape[len(window) :]), part.dtype), mask=True
            )
        canvas[top : top + size[0], left : left + size[1]] = part[tuple(index)]
    return canvas
