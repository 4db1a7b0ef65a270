"""Soft edges for a selection, by the closed-form matting of Levin, Lischinski and Weiss (2008).

Within each window of 3 pixels on a side, opacity should be a linear function of colour. That gives
a sparse linear system for the pixels near the outline, which is solved from coarse to fine.
"""

import itertools
import math
from collections.abc import Callable

import numpy as np

from shiftseg.arrays import Array, Floats, Indices, Planes, Valid
from shiftseg.image.blur import blur
from shiftseg.lattice.distances import nearest_marks
from shiftseg.lattice.neighbours import strides_of
from shiftseg.lattice.windows import Tile, Window, box_of
from shiftseg.runtime.compiling import kernel

_REACH = 0.025  # Pixels may be translucent up to this share of the image's side from the outline.
_COARSEST_REACH = 6.0  # The image is halved until the reach is at most this many pixels.
_NOISE = 0.2  # in levels of 255: a window whose colours spread less is taken to be flat
_PULL = 0.03  # how strongly opacity is drawn to the hard selection, over the whole reach
_SLACK = 0.04  # An opacity this near to 0 or 1 becomes exactly 0 or 1.
_STEPS = 30  # of conjugate gradients, at each size
_BLUR = 2  # The colours of opaque and of clear pixels are averaged over about this many pixels.
_FRAME = 2  # A pixel's equation involves the pixels up to this far away.


def soft_edged(selected: Valid, valid: Valid, planes_in: Callable[[Window], Planes]) -> Floats:
    """Opacity from 0 to 1. `planes_in` gives the colours of a window."""
    opacity = np.zeros(selected.shape, np.float32)
    if selected.any():
        side = math.sqrt(math.prod(selected.shape[-2:]))
        thickness = int(selected.sum()) / max(int(_outline(selected).sum()), 1)
        reach = max(min(_REACH * side, 2 * thickness), _COARSEST_REACH)
        box = _box_around(selected, math.ceil(2 * reach))
        layers = np.concatenate([selected[box][None], planes_in(box)], dtype=np.float32)
        stretched = (_opacity(layers, valid[box], reach) - _SLACK) / (1 - 2 * _SLACK)
        opacity[box] = stretched.clip(0, 1) * valid[box]
    return opacity


def _box_around(mask: Valid, margin: int) -> Window:
    """The window that holds a mask, which is not empty, with a margin where there is room."""
    box = box_of(mask, (0,) * mask.ndim) or ()
    return Tile(box, mask.shape).grown(margin, margin)


def own_colours(samples: Array, opacity: Floats, valid: Valid) -> Array:
    """(..., C) samples, with the background taken out of the translucent pixels."""
    if not (mixed := (opacity > 0) & (opacity < 1)).any():
        return samples
    box, own = _box_around(mixed, 2 * _BLUR), samples.copy()
    planes = np.ascontiguousarray(np.moveaxis(np.nan_to_num(samples[box]), -1, 0), np.float32)
    opacity, mixed, valid = opacity[box], mixed[box], valid[box]
    places = np.arange(1, opacity.size + 1, dtype=np.int32).reshape(opacity.shape)

    def nearest_colours(pure: Valid) -> Floats:
        nearest = nearest_marks(places * pure)[1][mixed] - 1
        return blur(planes, pure, _BLUR).reshape(len(planes), -1).take(nearest, axis=1)

    front, back = (
        nearest_colours(valid & (opacity == end(opacity[valid]))) for end in (np.max, np.min)
    )
    # The nearest pure colours are changed as little as will make their mixture the pixel's.
    share = opacity[mixed]
    unexplained = planes[:, mixed] - share * front - (1 - share) * back
    front += unexplained * share / (share**2 + (1 - share) ** 2)
    if samples.dtype.kind in "iu":
        front = np.rint(front).clip(np.iinfo(samples.dtype).min, np.iinfo(samples.dtype).max)
    own[box][mixed] = front.T
    return own


def _opacity(layers: Planes, valid: Valid, reach: float) -> Floats:
    """Solve from coarse to fine. `layers` is each pixel's selected share, and then its colours."""
    selected = layers[0]
    if reach > _COARSEST_REACH and min(valid.shape) > 2 * _COARSEST_REACH:
        coarse = _opacity(_halved(layers), _halved(valid[None] * np.float32(1))[0] == 1, reach / 2)
        is_mixed = (abs(coarse - 0.5) < 0.5 - _SLACK) | _outline(coarse > 0.5)
        unknown = _doubled(_widened(is_mixed), valid.shape)
        opacity = _doubled(coarse, valid.shape)
        opacity = np.where(unknown, opacity, opacity.round())
    else:
        outline = _outline(selected > 0.5) | ((selected > 0) & (selected < 1))
        depths = nearest_marks(outline & valid)[0]
        # The middle of a narrow part stays as it is, or the part would fade away.
        unknown, opacity = (depths < reach) & (depths < np.maximum(_widened(depths), 2)), selected
    return _solved(opacity, unknown & valid, layers, valid, _PULL / reach**2)


def _solved(start: Floats, unknown: Valid, layers: Planes, valid: Valid, pull: float) -> Floats:
    """`start`, with its unknown pixels brought nearer to the solution."""
    opacity, unknown, valid = np.pad(start, _FRAME), np.pad(unknown, _FRAME), np.pad(valid, _FRAME)
    layers = np.pad(layers, [(0, 0)] + [(_FRAME, _FRAME)] * valid.ndim).reshape(len(layers), -1)
    window, stencil = (
        np.array(list(itertools.product(range(-far, far + 1), repeat=valid.ndim)))
        @ strides_of(valid.shape)
        for far in (1, _FRAME)
    )
    pixels, rows = np.flatnonzero(unknown), np.full(valid.size, -1, np.int32)
    rows[pixels] = np.arange(len(pixels))
    centres = np.flatnonzero(_widened(unknown) & ~_widened(~valid))
    # The system's matrix has a row for each unknown pixel, and a column for each `stencil` offset.
    weights = np.zeros((len(pixels), len(stencil)), np.float32)
    weights[:, len(stencil) // 2] = pull
    columns = np.searchsorted(stencil, window - window[:, None])
    basis = np.empty((len(layers), len(window) + len(layers)), np.float32)
    _add_windows(layers[1:], centres, window, columns, rows, basis, weights)

    def times(image: Floats) -> Floats:
        product = np.empty(len(pixels), np.float32)
        _multiply(weights, pixels, stencil, image, product)
        return product

    # Conjugate gradients, with the diagonal as preconditioner.
    flat, image, diagonal = opacity.ravel(), np.zeros(valid.size, np.float32), weights.max(axis=1)
    values, residual = flat[pixels], np.float32(pull) * layers[0, pixels] - times(flat)
    direction, before = np.zeros_like(values), 1.0
    for _ in range(_STEPS):
        scaled = residual / diagonal
        if (error := float(np.einsum("n,n", residual, scaled))) < 1e-9:
            break
        image[pixels] = direction = scaled + error / before * direction
        change, before = times(image), error
        length = error / float(np.einsum("n,n", direction, change))
        values += length * direction
        residual -= length * change
    flat[pixels] = values.clip(0, 1)
    return opacity[(slice(_FRAME, -_FRAME),) * valid.ndim]


@kernel
def _add_windows(
    colours: Floats,
    centres: Array,
    window: Array,
    columns: Array,
    rows: Indices,
    basis: Floats,
    weights: Floats,
) -> None:
    """Add the terms of the window around each of the `centres` to the system's matrix, `weights`.

    A window's cost is the part of its opacities that a ridge regression on colour leaves over.
    Gram and Schmidt's method gives an orthonormal `basis` of the constant and the colours. Each
    colour has one more entry after those of the pixels, which is the ridge.
    """
    size = len(window)
    for centre in centres:
        for term in range(len(basis)):
            for at in range(basis.shape[1]):
                basis[term, at] = _NOISE if term and at == size + term else 0
            for at in range(size):
                basis[term, at] = colours[term - 1, centre + window[at]] if term else 1
            for earlier in range(term + 1):
                product = np.float32(0)
                for at in range(basis.shape[1]):
                    product += basis[term, at] * basis[earlier, at]
                share = product if earlier < term else 1 - 1 / np.sqrt(product)
                for at in range(basis.shape[1]):
                    basis[term, at] -= share * basis[earlier, at]
        for one in range(size):
            row = rows[centre + window[one]]
            for other in range(size * (row >= 0)):
                weight = np.float32(one == other)
                for term in range(len(basis)):
                    weight -= basis[term, one] * basis[term, other]
                weights[row, columns[one, other]] += weight


@kernel
def _multiply(weights: Floats, pixels: Array, stencil: Array, image: Floats, out: Floats) -> None:
    for row in range(len(pixels)):
        total = np.float32(0)
        for column in range(len(stencil)):
            total += weights[row, column] * image[np.uint64(pixels[row] + stencil[column])]
        out[row] = total


def _widened(image: Array) -> Array:
    """The highest value among each pixel and all that touch it, corners included."""
    for axis in range(image.ndim):
        lines, image = np.moveaxis(image, axis, 0), image.copy()
        wider = np.moveaxis(image, axis, 0)
        np.maximum(wider[1:], lines[:-1], out=wider[1:])
        np.maximum(wider[:-1], lines[1:], out=wider[:-1])
    return image


def _outline(mask: Valid) -> Valid:
    return _widened(mask) & _widened(~mask)


def _halved(planes: Array) -> Array:
    for axis in range(1, planes.ndim):
        lines = np.moveaxis(planes, axis, 0)
        sums = lines[::2] / 2
        sums[: len(lines) // 2] += lines[1::2] / 2
        sums[len(lines) // 2 :] *= 2  # An odd last line stands alone.
        planes = np.moveaxis(sums, 0, axis)
    return planes


def _doubled(image: Array, shape: tuple[int, ...]) -> Array:
    for axis in range(image.ndim):
        image = image.repeat(2, axis)
    return image[tuple(map(slice, shape))]
