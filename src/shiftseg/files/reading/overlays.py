"""Headers that show another header's pixels: picked planes, or a file laid over an image's grid."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import ImageError, OptionError
from shiftseg.files.metadata.header import Decoded, Header
from shiftseg.lattice.windows import Window, shape_of

At = str | Mapping[str, int]
"""Places along a stack's axes, counted from 0: {"z": 12, "t": 0}, or "z=12,t=0"."""

_SLACK = 1e-6
_SAME_AFFINE = 1e-3  # Files hold an affine as float32, mostly in millimetres.


def places_of(at: At) -> dict[str, int]:
    """The index that `at` names for each letter."""
    pairs = [re.fullmatch(r"\s*(\w)\s*=\s*([0-9]+)\s*", part) for part in str(at).split(",")]
    places = dict(at) if isinstance(at, Mapping) else {m[1].lower(): int(m[2]) for m in pairs if m}
    is_whole = isinstance(at, Mapping) or len(places) == len(pairs)
    if not (
        is_whole
        and all(k in ("z", "t", "i") and isinstance(n, Integral) for k, n in places.items())
    ):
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
        length = header.stack_shape[axis] if axis >= 0 else 1
        if not 0 <= index < length:
            has = (
                f"{letter} runs from 0 to {length - 1}" if axis >= 0 else f"it has no axis {letter}"
            )
            raise OptionError(f"{what} has no plane at {letter}={index}: {has}")
        if axis >= 0:
            fixed[axis] = index
    if not fixed:
        return header
    kept = [axis for axis in range(len(header.stack_axes)) if axis not in fixed]
    file_axes, is_volume = header.file_axes, "z" in header.stack_axes and "z" not in places
    for letter in places:
        file_axes = file_axes.replace(letter, "", 1)
    block = zip(range(len(header.shape)), header.block_shape, strict=True)
    return replace(
        header,
        decode=partial(_picked, header, fixed),
        stack_axes="".join(header.stack_axes[axis] for axis in kept),
        stack_shape=tuple(header.stack_shape[axis] for axis in kept),
        file_axes=file_axes if kept else "",
        block=tuple(side for axis, side in block if axis not in fixed),
        slice_size=header.slice_size if is_volume else None,
        spacing=header.spacing if is_volume else None,
        orientation=header.orientation and header.orientation.at(places),
    )


def _picked(header: Header, fixed: Mapping[int, int], window: Window) -> Decoded:
    free, axes = iter(window), range(len(header.shape))
    full = (slice(fixed[axis], fixed[axis] + 1) if axis in fixed else next(free) for axis in axes)
    samples, valid = header.decode(tuple(full))
    return samples.squeeze(tuple(fixed)), None if valid is None else valid.squeeze(tuple(fixed))


def laid_over(header: Header, image: Header, what: str) -> Header:
    """A file that lies on an image, as if it had that image's shape.

    It may be on a coarser grid of the same place, and one plane or volume serves for all frames.
    """
    if header.shape[-2:] == image.shape[-2:]:
        check_same_place(what, header, image)
    else:
        header = _on_grid(header, image, what)
    if not repeats_in(header, image):
        raise ImageError(
            f"{what} has the shape {header.shape} ({header.axes}), and the image {image.shape} "
            f"({image.axes}): give it the image's axes, or only the last of them"
        )
    stack = {"stack_axes": image.stack_axes, "stack_shape": image.stack_shape}
    if header.shape == image.shape:
        return replace(header, **stack)  # type: ignore[arg-type]
    return replace(header, **stack, decode=partial(_repeated, header), windowed=True)  # type: ignore[arg-type]


def repeats_in(header: Header, image: Header) -> bool:
    """Whether a file's stack is the image's, or is that of its last axes.

    Programs often save frames as slices, so a letter counts only if the image has that axis too.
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
        raise ImageError(
            f"{what} lies elsewhere on the map, or in another CRS: warp it to the image's grid"
        )


def _on_grid(header: Header, image: Header, what: str) -> Header:
    """Give each of the image's pixels the value of the coarser pixel that holds its centre."""
    place, wanted = header.georeference, image.georeference
    sizes = [f"{each.width}×{each.height}" for each in (header, image)]
    error = ImageError(
        f"{what} is {sizes[0]} and the image {sizes[1]}, and is no coarser grid of the same place "
        "on a map: resample it"
    )
    if not (place and wanted and place.transform and wanted.transform):
        raise error
    own, others = (np.reshape(each.transform, (3, 3)) for each in (place, wanted))
    (across, shear, left), (skew, down, top), _ = np.linalg.solve(own, others)
    if max(abs(across), abs(down)) > 1 + _SLACK or abs(shear) + abs(skew) > _SLACK:
        raise error

    def lines(start: float, step: float, count: int, length: int) -> Array:
        # Where one side is no multiple of the other, the ends differ by part of a coarse pixel.
        if np.abs(np.sort([start, start + step * count]) - (0, length)).max() > 1 - _SLACK:
            raise error
        return np.floor(start + step * (np.arange(count) + 0.5)).astype(int).clip(0, length - 1)

    rows = lines(top, down, image.height, header.height)
    columns = lines(left, across, image.width, header.width)
    tall, wide = header.block[-2:]
    result = replace(
        header,
        decode=partial(_resampled, header, rows, columns),
        height=image.height,
        width=image.width,
        block=(round(tall / abs(down)), round(wide / abs(across))),
        georeference=replace(wanted, crs=place.crs),
    )
    check_same_place(what, result, image)
    return result


def _resampled(header: Header, rows: Array, columns: Array, window: Window) -> Decoded:
    rows, columns = rows[window[-2]], columns[window[-1]]
    spans = (slice(int(lines.min()), int(lines.max()) + 1) for lines in (rows, columns))
    samples, valid = header.decode((*window[:-2], *spans))
    rows, columns = rows[:, None] - rows.min(), columns - columns.min()
    return samples[..., rows, columns, :], None if valid is None else valid[..., rows, columns]
