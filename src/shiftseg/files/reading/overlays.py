"""Views of a file's pixels, as headers: some of its planes, or the file on an image's grid."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import ElsewhereError, ImageError, OptionError, require
from shiftseg.files.metadata.georeference import Georeference, composed, turned_near
from shiftseg.files.metadata.header import Decoded, Header
from shiftseg.lattice.windows import Window, shape_of

At = str | Mapping[str, int]
"""Places along a stack's axes, counted from 0: {"z": 12, "t": 0}, or "z=12,t=0"."""

_Locate = Callable[[Array, Array], tuple[Array, Array]]
"""Maps the image's rows and columns to a file's. In both, the first pixel's centre is at 0.5."""

_SLACK = 1e-6  # in pixels, for rounding errors
_MOST_PIXELS_PER_READ = 1 << 24  # of a file that is finer than the image
_SAME_AFFINE = 1e-3  # Files hold an affine as float32, mostly in millimetres.


def places_of(at: At | None) -> dict[str, int]:
    """The index that `at` names for each letter."""
    if at is None or isinstance(at, Mapping):
        places = dict(at or {})
        is_valid = all(isinstance(index, Integral) for index in places.values())
    else:
        pairs = [re.fullmatch(r"\s*(\w)\s*=\s*([0-9]+)\s*", part) for part in str(at).split(",")]
        places = {pair[1].lower(): int(pair[2]) for pair in pairs if pair}
        is_valid = len(places) == len(pairs)
    if not (is_valid and places.keys() <= {"z", "t", "i"}):
        raise OptionError(
            f"at must name places along z, t or i, counted from 0, as in z=12,t=0, not {at!r} "
            "(channels are picked with --bands)"
        )
    return {letter: int(index) for letter, index in places.items()}


def picked(header: Header, places: Mapping[str, int], what: object) -> Header:
    """The planes at these places. Of several axes `i`, the first is meant."""
    fixed = {}
    for letter, index in places.items():
        axis = header.stack_axes.find(letter)
        if axis < 0 and index == 0:
            continue
        if axis < 0 or not 0 <= index < header.shape[axis]:
            runs = f"{letter} runs from 0 to {header.shape[axis] - 1}"
            cause = f"it has no axis {letter}" if axis < 0 else runs
            raise OptionError(f"{what} has no plane at {letter}={index}: {cause}")
        fixed[axis] = index
    if not fixed:
        return header
    kept = [axis for axis in range(len(header.stack_axes)) if axis not in fixed]
    file_axes, is_volume = header.file_axes, "z" in header.stack_axes and "z" not in places
    for letter in places:
        file_axes = file_axes.replace(letter, "", 1)
    return replace(
        header,
        decode=partial(_picked, header, fixed),
        stack_axes="".join(header.stack_axes[axis] for axis in kept),
        stack_shape=tuple(header.stack_shape[axis] for axis in kept),
        file_axes=file_axes if kept else "",
        block=tuple(side for axis, side in enumerate(header.block_shape) if axis not in fixed),
        spacing=header.spacing if is_volume else None,
        orientation=header.orientation and header.orientation.at(places),
    )


def _picked(header: Header, fixed: Mapping[int, int], window: Window) -> Decoded:
    free, axes = iter(window), range(len(header.shape))
    full = (slice(fixed[axis], fixed[axis] + 1) if axis in fixed else next(free) for axis in axes)
    samples, valid = header.decode(tuple(full))
    return samples.squeeze(tuple(fixed)), None if valid is None else valid.squeeze(tuple(fixed))


def laid_over(header: Header, image: Header, what: str, *, partly: bool = False) -> Header:
    """A view of a file that has the image's shape.

    If both are georeferenced, the file may have any grid and CRS. It must cover the whole image,
    unless `partly` is set. A single plane or volume is repeated for all frames.
    """
    header = on_grid(header, image, what, partly=partly)
    if not repeats_in(header, image):
        raise ImageError(
            f"{what} has the shape {header.shape} ({header.axes}), and the image {image.shape} "
            f"({image.axes}): give it the image's axes, or only the last of them"
        )
    laid = replace(header, stack_axes=image.stack_axes, stack_shape=image.stack_shape)
    if header.shape == image.shape:
        return laid
    return replace(laid, decode=partial(_repeated, header), windowed=True)


def repeats_in(header: Header, image: Header) -> bool:
    """Whether a file's stack has the shape of the image's, or that of its last few axes.

    Programs often save frames as slices, so the names of the file's axes have to match only if the
    image has axes of those names.
    """
    own, others = header.stack_axes, image.stack_axes
    is_misplaced = set(own) <= set(others) and not others.endswith(own)
    return header.stack_shape == image.shape[-len(header.shape) : -2] and not is_misplaced


def _repeated(header: Header, window: Window) -> Decoded:
    samples, valid = header.decode(window[-len(header.shape) :])
    shape = shape_of(window)
    samples = np.broadcast_to(samples, (*shape, samples.shape[-1]))
    return samples, None if valid is None else np.broadcast_to(valid, shape)


def check_same_place(what: str, header: Header, image: Header) -> None:
    """Refuse a file that is meant to overlay the image, if both have a place and those differ."""
    own, other = header.orientation, image.orientation
    is_alike = header.frame_shape == image.frame_shape
    if own and other and is_alike and not np.allclose(own.affine, other.affine, atol=_SAME_AFFINE):
        raise ImageError(f"{what} has another affine than the image: resample it to match")
    place, wanted = header.georeference, image.georeference
    if place and wanted and not place.matches(wanted, image.height, image.width):
        raise _elsewhere(what)


def shared_grid(headers: Sequence[Header]) -> Header:
    """The header with the finest pixels, cut down to the ground that the smallest one covers."""
    placed = [(each, place) for each in headers if (place := _affine_place(each))]
    # Only those in the CRS of the first can be compared.
    placed = [(each, place) for each, place in placed if _is_same_crs(placed[0][0], place)]
    if not placed:
        return max(headers, key=lambda each: (each.size, bool(each.georeference)))
    pixel_areas = [_area(place, 1) for _, place in placed]
    whole_areas = [_area(place, each.height * each.width) for each, place in placed]
    finest, place = placed[np.argmin(pixel_areas)]
    smallest, its_place = placed[np.argmin(whole_areas)]
    # Grids of one scene may differ at their ends by part of the coarser one's pixel. So a margin
    # is cut off only if it is as wide as that pixel.
    least_margin = np.sqrt(_area(its_place, 1) / _area(place, 1)) - _SLACK
    window, lattice = [], _lattice(smallest, _locator(smallest, its_place, place), finest, place)
    for axis, lines in zip((-2, -1), lattice, strict=True):
        start, stop, length = round(lines.min()), round(lines.max()), finest.shape[axis]
        margins = np.array([start, length - stop])
        is_cut = (
            abs(margins) if axis == -1 and _goes_round(finest, place) else margins
        ) >= least_margin
        window.append((start if is_cut[0] else 0, stop if is_cut[1] else length))
    (top, bottom), (left, right) = window
    # If the files don't meet, laying them over the grid will report that.
    if top >= bottom or left >= right or (bottom - top, right - left) == finest.shape[-2:]:
        return finest
    moved = composed(place.transform, place.transform.translation(left, top))
    grid = replace(finest, height=bottom - top, width=right - left)
    return on_grid(finest, replace(grid, georeference=Georeference(place.crs, moved)), "the image")


def on_grid(header: Header, image: Header, what: str, *, partly: bool = False) -> Header:
    """Give each pixel of the image's planes the value of the file's pixel that holds its centre."""
    place, wanted = _affine_place(header), _affine_place(image)
    is_alike = header.shape[-2:] == image.shape[-2:]
    if is_alike and (not (place and wanted) or place.matches(wanted, image.height, image.width)):
        check_same_place(what, header, image)
        return header
    sizes = f"is {header.width}×{header.height} and the image {image.width}×{image.height}"
    if not (place and wanted):
        raise ImageError(f"{what} {sizes}, and no map's transform aligns them: resample it")
    place = replace(place, crs=place.crs or wanted.crs)
    locate, block = _locator(image, wanted, place), []
    # Check that the file covers the image, and find the size of its blocks in the image's pixels.
    for axis, lines in zip((-2, -1), _lattice(image, locate, header, place), strict=True):
        length = header.shape[axis]
        if not lines.size or lines.max() <= 0 or lines.min() >= length:
            raise _elsewhere(what)
        has_ends = not (partly or (axis == -1 and _goes_round(header, place)))
        if has_ends and max(-lines.min(), lines.max() - length) > 1 - _SLACK:
            raise ImageError(f"{what} {sizes}, and lies partly elsewhere: it must cover the image")
        block.append(max(1, round(header.block[axis] * image.shape[axis] / np.ptp(lines))))
    return replace(
        header,
        decode=partial(_resampled, header, place, locate, partly),
        height=image.height,
        width=image.width,
        block=(*header.block[:-2], *block),
        georeference=wanted,
        stores_mask=header.stores_mask or partly,
    )


def _elsewhere(what: str) -> ElsewhereError:
    return ElsewhereError(f"{what} lies elsewhere on the map, or in another CRS: check its place")


def _affine_place(header: Header) -> Georeference | None:
    place = header.georeference
    return place if place and place.transform else None


def _area(place: Georeference, pixels: int) -> float:
    """The area of so many pixels, to nine digits, so that equal areas compare as equal."""
    return float(f"{abs(place.transform.determinant) * pixels:.9g}")


def _is_same_crs(image: Header, other: Georeference) -> bool:
    """Whether the image would lie on the same ground if its numbers were in the other's CRS."""
    place = image.georeference
    assert place
    return place.matches(replace(place, crs=other.crs), image.height, image.width)


def _locator(image: Header, place: Georeference, other: Georeference) -> _Locate:
    if _is_same_crs(image, other):
        return partial(_moved, composed(~other.transform, place.transform))
    return partial(_reprojected, place, other)


def _goes_round(header: Header, place: Georeference) -> bool:
    """Whether a map has all longitudes, so that its first column follows its last."""
    return 0 < place.turn <= header.width + 0.5


def _lattice(image: Header, locate: _Locate, file: Header, place: Georeference) -> list[Array]:
    """A file's rows and columns for 17×17 points that cover the image from corner to corner.

    In longitudes they run on without a jump, in the turn of the globe that is nearest to the file.
    """
    shares = np.linspace(0, 1, 17)
    found = locate(shares[:, None] * image.height, shares * image.width)
    rows, columns = (lines[np.isfinite(lines)] for lines in found)  # Some may lie off the globe.
    if place.turn and columns.size:
        middle = turned_near(columns[columns.size // 2], file.width / 2, place.turn)
        columns = turned_near(columns, middle, place.turn)
    return [rows, columns]


def _moved(transform: Any, rows: Array, columns: Array) -> tuple[Array, Array]:
    a, b, c, d, e, f = transform[:6]
    if b == d == 0:  # Without rotation, rows and columns can stay one-dimensional.
        return e * rows + f, a * columns + c
    return d * columns + e * rows + f, a * columns + b * rows + c


def _reprojected(
    place: Georeference, other: Georeference, rows: Array, columns: Array
) -> tuple[Array, Array]:
    pyproj = require("pyproj", "geo")
    try:
        to_file = pyproj.Transformer.from_crs(
            place.crs.to_wkt(), other.crs.to_wkt(), always_xy=True
        )
    except pyproj.exceptions.ProjError:  # A local grid cannot be transformed to a map.
        return rows * np.nan, columns * np.nan
    y, x = np.broadcast_arrays(*_moved(place.transform, rows, columns))
    x, y = np.nan_to_num(to_file.transform(x, y), nan=np.nan, posinf=np.nan)
    return _moved(~other.transform, y, x)


def _resampled(
    header: Header, place: Georeference, locate: _Locate, partly: bool, window: Window
) -> Decoded:
    *stack, down, across = window
    rows, columns = locate(*(centres + 0.5 for centres in np.ogrid[down, across]))
    if place.turn:
        is_off = (columns < 0) | (columns >= header.width)
        columns = np.where(is_off, turned_near(columns, header.width / 2, place.turn), columns)
    if _goes_round(header, place):  # A centre may fall on its seam.
        columns = columns.clip(0, header.width - 1)
    inside = (rows >= 0) & (rows < header.height) & (columns >= 0) & (columns < header.width)
    rows = np.nan_to_num(rows).clip(0, header.height - 1).astype(np.intp)
    columns = np.nan_to_num(columns).clip(0, header.width - 1).astype(np.intp)
    spans = tuple(slice(int(lines.min()), int(lines.max()) + 1) for lines in (rows, columns))
    is_too_much = math.prod(shape_of(spans)) > max(_MOST_PIXELS_PER_READ, 2 * inside.size)
    # A much finer file may have too many pixels under the window, which is then read in halves.
    if is_too_much and header.windowed and len(inside) > 1:
        middle = (down.start + down.stop) // 2
        halves = slice(down.start, middle), slice(middle, down.stop)
        parts = (
            _resampled(header, place, locate, partly, (*stack, half, across)) for half in halves
        )
        pixels, masks = zip(*parts, strict=True)
        return np.concatenate(pixels, -3), None if masks[0] is None else np.concatenate(masks, -2)
    samples, valid = header.decode((*stack, *spans))
    rows, columns = rows - spans[0].start, columns - spans[1].start
    samples = samples[..., rows, columns, :]
    valid = None if valid is None else valid[..., rows, columns]
    if partly:
        valid = np.broadcast_to(inside if valid is None else valid & inside, samples.shape[:-1])
    return samples, valid
