"""Whether a plain picture is a photo or a scene, judged from a small view of all of it.

Photos have a top and a bottom, a subject, and parts that are calm or busy. Scenes look alike all
over and from any side. A small network weighs such cues. Frames, caption bars and other flat
margins are left out. Gaps in the data are filled with what lies beside them.

By its layout alone, a plant or a particle in the middle of a picture looks like a photo's subject.
So unless the layout leaves no doubt, the scene model is asked too. It finds such objects with high
confidence, which it seldom has in a photo.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.image.projection import overall_contrast
from shiftseg.image.raster import Raster
from shiftseg.image.survey import Survey
from shiftseg.image.views import joined_views
from shiftseg.image.wild_pixels import tamed
from shiftseg.lattice.distances import nearest_marks
from shiftseg.lattice.windows import shape_of
from shiftseg.merging.leaves import LEAF_SIZE
from shiftseg.rules.models import bundled_arrays, bundled_model

_SIDE = 64  # The layout is judged in a square of this side.
_RANKS = [82, 655, 2048, 3440, 4013]  # of its pixels, at 2, 16, 50, 84 and 98%
# From red, green and blue to brightness and two opponent colours.
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, 0, -1], [-0.5, 1, -0.5]])
# From those three to the planes of a `Projection`, which the scene model reads.
_PLANE_GAINS = np.array([3**0.5, 0.5**0.5, -(1.5**-0.5)])[:, None, None]
_FLAT = 0.004  # A smaller step in brightness, whose range is 1, may be only noise of compression.
_SURE = 3.0  # Beyond these log-odds, a pixel is surely on an object, or surely not.


def is_photo(survey: Survey) -> bool:
    """Judge an image of one or three bands. Where there is doubt, it is a photo."""
    if not survey.values.size or math.prod(shape_of(survey.bounds or ())) < _SIDE**2:
        return True  # It is too small to judge.
    *_, whole = joined_views(survey.view_pieces).values()
    if not whole.valid.any():
        return True
    weights, pixels = bundled_arrays("content"), _gaps_mirrored(whole)
    colours = colours_of(pixels)
    odds = log_odds(content_cues(pixels, colours), weights)
    if not odds > 0:
        return False
    if odds > weights["usual_odds"]:  # It is more like a photo than half of all photos are.
        return True
    return bool(sureness(whole, colours) < weights["too_sure"])


def _gaps_mirrored(view: Raster) -> Array:
    """The pixels, with the data mirrored into its gaps. A flat fill would pass for a calm sky."""
    if view.valid.all():
        return view.pixels
    numbers = np.arange(1, view.valid.size + 1).reshape(view.shape)
    nearest = np.array(np.unravel_index(nearest_marks(numbers * view.valid)[1] - 1, view.shape))
    opposite = (2 * nearest - np.indices(view.shape)).clip(0, np.c_[[*view.shape]][..., None] - 1)
    return np.asarray(view.pixels[*nearest][*opposite])


def sureness(view: Raster, colours: Array) -> float:
    """Of the pixels that the scene model cannot rule out as objects, the share it is sure of."""
    planes = (colours * _PLANE_GAINS)[: view.bands].astype(np.float32)
    planes = tamed((planes - np.median(planes[:, ::4, ::4], (1, 2), keepdims=True)) * view.valid)
    planes /= np.float32(overall_contrast(planes, view.valid))
    odds = bundled_model("scene").sums(planes, view.valid).objects[view.valid]
    return float((odds > _SURE).sum() / ((odds > -_SURE).sum() + LEAF_SIZE))


def log_odds(cues: Array, weights: dict[str, Array]) -> float:
    """The log-odds that an image with these cues is a photo."""
    hidden = np.maximum(np.einsum("c,ch->h", cues, weights["hidden"]) + weights["hidden_bias"], 0)
    return float(hidden @ weights["output"] + weights["output_bias"])


def content_cues(pixels: Array, colours: Array) -> Array:
    """Numbers that depend neither on the image's size, nor on its unit, nor on its margins."""
    steps = [abs(np.diff(colours[0], axis=axis, append=0)) for axis in (0, 1)]
    detailed = (np.minimum(*steps) > 0) & (np.maximum(*steps) > _FLAT)
    inside = _without_margins(detailed)
    if detailed[inside].size < detailed.size:
        colours = colours_of(pixels[inside])
    margins = [detailed.mean(), detailed[inside].mean(), detailed[inside].size / detailed.size]
    return np.concatenate([_layout_cues(colours), margins])


def _without_margins(detailed: Valid) -> tuple[slice, ...]:
    """The box that leaves out outer rows and columns with much less detail than most have."""
    box = []
    for shares in (detailed.mean(axis=1), detailed.mean(axis=0)):
        # Keep the run of lines whose detail above a threshold has the largest sum.
        scores = np.append(0, np.cumsum(shares - 0.4 * np.quantile(shares, 0.7) - 1e-6))
        stop = int(np.argmax(scores - np.minimum.accumulate(scores)))
        box.append(slice(int(np.argmin(scores[: stop + 1])), stop))
    return tuple(box) if detailed[*box].size > 16**2 else np.s_[:, :]


def _layout_cues(colours: Array) -> Array:
    """Statistics of brightness, colour and edges, and of how they vary across the picture."""
    small = _resized(colours, _SIDE)
    light, variances = small[0], small.var(axis=(1, 2))
    standard = (light - light.mean()) / (np.sqrt(variances[0]) + 1e-4)
    squares = standard * standard
    tinting = (small[1:] * standard).mean(axis=(1, 2))
    bumps = 4 * light[1:-1, 1:-1] - light[2:, 1:-1] - light[:-2, 1:-1]
    bumps -= light[1:-1, 2:] + light[1:-1, :-2]
    busy = abs(bumps) / (bumps.std() + 1e-4)
    cues: list[Any] = [
        np.diff(np.sort(light, axis=None)[_RANKS]) ** 0.5,
        np.arcsinh([(squares * standard).mean(), (squares * squares).mean()]),
        np.arcsinh([(busy**2 * np.copysign(busy, bumps)).mean()]),
        [light.mean(), (busy * standard[1:-1, 1:-1]).mean()],
        np.log([*variances + 1e-4, *abs(variances[1:] - tinting**2) + 1e-4]),
        np.arcsinh([*5 * small[1:].mean(axis=(1, 2)), *20 * tinting]),
        np.arcsinh(10 * (small[:2, :16] - small[:2, -16:]).mean(axis=(1, 2))),
        _edge_cues(_resized(colours[0], 3 * _SIDE // 2)),
        *(_edge_cues(_resized(light, side)) for side in (_SIDE, _SIDE // 2, _SIDE // 4)),
    ]
    # The share of the variance that lies between large blocks, between rows and between columns.
    for coarse in (_resized(small, 3), _resized(small, 8), small.mean(axis=2), small.mean(axis=1)):
        part = coarse.reshape(3, -1).var(axis=1)
        shares = part[0] / (variances[0] + 1e-5), part[1:].sum() / (variances[1:].sum() + 1e-5)
        cues.append(np.log(np.add(shares, 0.01)))
    return np.concatenate(cues)


def colours_of(pixels: Array) -> Array:
    """Brightness from about 0 to 1, and two opponent colours."""
    bands = pixels.astype(float).clip(-1e100, 1e100)[..., np.arange(3) % pixels.shape[2]]
    values = np.einsum("cb,yxb->cyx", _OPPONENTS, bands)
    ordered = np.sort(values[0], axis=None)
    black, white = ordered[len(ordered) // 200], ordered[-1 - len(ordered) // 200]
    # A lamp in a dark picture must not flatten the rest.
    white = min(white, black + (3 * (ordered[-1 - len(ordered) // 30] - black) or np.inf))
    values[0] -= black
    values /= white - black or 1.0
    values[0], values[1:] = values[0].clip(-0.2, 1.2), values[1:].clip(-2, 2)
    return np.asarray(values)


def _edge_cues(light: Array) -> list[float]:
    """How strong the edges are, which way they run, and how evenly they are spread."""
    falling, rising = light[1:, 1:] - light[:-1, :-1], light[1:, :-1] - light[:-1, 1:]
    down, across = falling + rising, falling - rising
    size = np.sqrt(down * down + across * across) + 1e-4
    level, slant = (down * down - across * across) / size, 2 * down * across / size
    mean, blocks = size.mean(), _resized(np.array([size, level, slant]), 4)
    busy = np.log(blocks[0])
    return [
        np.log(mean),
        np.log((size * size).mean() / mean**2),
        np.log(size).mean() - np.log(mean),
        abs(level.mean()) / mean,
        ((level * level - slant * slant) / size).mean() / mean,
        (np.hypot(blocks[1], blocks[2]) / blocks[0]).mean(),
        np.log(busy.std() + 0.02),
        busy[1:3, 1:3].mean() - busy.mean(),
        (busy[0] - busy[3]).mean(),
        np.log((busy.mean(axis=1).var() + 0.003) / (busy.mean(axis=0).var() + 0.003)),
    ]


def _resized(images: Array, side: int) -> Array:
    """Resize the last two axes by area. A matrix product would wake BLAS's threads."""
    for _ in range(2):  # Each pass resizes the rows, and swaps them with the columns.
        rows, shares = _overlaps(images.shape[-2], side)
        images = np.einsum("...yrx,yr->...xy", images.take(rows, -2), shares)
    return images


@lru_cache(32)
def _overlaps(length: int, side: int) -> tuple[Array, Array]:
    """For each of `side` new rows, the few old ones that it may overlap, and their shares in it."""
    cuts = np.linspace(0, length, side + 1)[:, None]
    rows = cuts[:-1].astype(np.intp) + np.arange(length // side + 2)
    shared = np.minimum(cuts[1:], rows + 1) - np.maximum(cuts[:-1], rows)
    return rows.clip(max=length - 1), shared.clip(0) * side / length
