"""Whether a plain picture is a photo or a scene, judged from its layout.

Photos have a top and a bottom, a subject, and parts that are calm or busy. Scenes look alike all
over and from any side. A small network weighs such cues, measured on the survey's lattice.
"""

import math
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.image.survey import Survey
from shiftseg.lattice.windows import shape_of

_SIDE = 64
_DOUBT = 0.25  # in log-odds
# From red, green and blue to brightness and two opponent colours.
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, 0, -1], [-0.5, 1, -0.5]])


def is_photo(survey: Survey) -> bool:
    """For an image of one or three bands. Where there is doubt, it is a photo."""
    if not survey.values.size or math.prod(shape_of(survey.bounds or ())) < _SIDE**2:
        return True  # It is too small to judge.
    return log_odds(layout_cues(survey), _weights()) > -_DOUBT


def log_odds(cues: Array, weights: dict[str, Array]) -> float:
    """That an image with these cues is a photo."""
    hidden = np.maximum(cues @ weights["hidden"] + weights["hidden_bias"], 0)
    return float(hidden @ weights["output"] + weights["output_bias"])


@cache
def _weights() -> dict[str, Array]:
    with np.load(Path(__file__).with_name("content.npz")) as stored:
        return dict(stored)


def layout_cues(survey: Survey) -> Array:
    """Numbers that depend neither on the image's size, nor on its unit, nor on a masked frame."""
    sums = _lattice(survey).cumsum(axis=1)
    small = _from_sums(sums, _SIDE)
    light, variances = small[0], small.var(axis=(1, 2))
    standard = (light - light.mean()) / (np.sqrt(variances[0]) + 1e-4)
    squares = standard * standard
    tinting = (small[1:] * standard).mean(axis=(1, 2))
    bumps = 4 * light[1:-1, 1:-1] - light[2:, 1:-1] - light[:-2, 1:-1]
    bumps -= light[1:-1, 2:] + light[1:-1, :-2]
    busy = abs(bumps) / (bumps.std() + 1e-4)
    cues: list[Any] = [
        np.diff(np.sort(light, axis=None)[[82, 655, 2048, 3440, 4013]]) ** 0.5,
        np.arcsinh([(squares * standard).mean(), (squares * squares).mean()]),
        np.arcsinh([(busy**2 * np.copysign(busy, bumps)).mean()]),
        [light.mean(), (busy * standard[1:-1, 1:-1]).mean()],
        np.log([*variances + 1e-4, *abs(variances[1:] - tinting**2) + 1e-4]),
        np.arcsinh([*5 * small[1:].mean(axis=(1, 2)), *20 * tinting]),
        np.arcsinh(10 * (small[:2, :16] - small[:2, -16:]).mean(axis=(1, 2))),
        _edge_cues(_from_sums(sums[0], 3 * _SIDE // 2)),
        *(_edge_cues(_resized(light, side)) for side in (_SIDE, _SIDE // 2, _SIDE // 4)),
    ]
    # The share of the variance that lies between large blocks, between rows and between columns.
    for coarse in (_resized(small, 3), _resized(small, 8), small.mean(axis=2), small.mean(axis=1)):
        part = coarse.reshape(3, -1).var(axis=1)
        shares = part[0] / (variances[0] + 1e-5), part[1:].sum() / (variances[1:].sum() + 1e-5)
        cues.append(np.log(np.add(shares, 0.01)))
    return np.concatenate(cues)


def _lattice(survey: Survey) -> Array:
    """Brightness from about 0 to 1, and two opponent colours, over the box that has data."""
    values = _OPPONENTS @ survey.values[np.arange(3) % survey.bands].clip(-1e100, 1e100)
    ordered = np.sort(values[0, :: values.shape[1] // 4000 + 1])
    black, white = ordered[len(ordered) // 200], ordered[-1 - len(ordered) // 200]
    # A lamp in a dark picture must not flatten the rest.
    white = min(white, black + (3 * (ordered[-1 - len(ordered) // 30] - black) or np.inf))
    values[0] -= black
    values = (values / (white - black or 1.0)).clip([[-0.2], [-2], [-2]], [[1.2], [2], [2]])
    places = survey.places - survey.places.min(axis=1, keepdims=True)
    shape = places.max(axis=1) + 1
    if shape.prod() == values.shape[1]:
        return np.asarray(values.reshape(3, *shape))
    lattice = np.zeros((3, *shape)) + values.mean(axis=1)[:, None, None]
    lattice[:, *places] = values
    return np.asarray(lattice)


def _edge_cues(light: Array) -> list[float]:
    """How strong the edges are, which way they run, and how evenly they are spread."""
    falling, rising = light[1:, 1:] - light[:-1, :-1], light[1:, :-1] - light[:-1, 1:]
    down, across = falling + rising, falling - rising
    size = np.sqrt(down * down + across * across) + 1e-4
    mean, level, slant = (
        size.mean(),
        (down * down - across * across) / size,
        2 * down * across / size,
    )
    blocks = _resized(np.array([size, level, slant]), 4)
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


def _from_sums(sums: Array, side: int) -> Array:
    """Like `_resized`, from a large image's running sums down its columns.

    A matrix product of that size would wake BLAS's threads, which then spin on our cores.
    """

    def means(sums: Array) -> Array:
        length = sums.shape[-2]
        rows, shares = np.divmod(np.linspace(0, length, side + 1)[1:, None], 1)
        rows = rows[:, 0].astype(int)
        before = sums[..., rows - 1, :] * (rows > 0)[:, None]
        until = before + shares * (sums[..., np.minimum(rows, length - 1), :] - before)
        return np.asarray(np.diff(until, axis=-2, prepend=0).swapaxes(-1, -2) * (side / length))

    return means(means(sums).cumsum(axis=-2))


def _resized(images: Array, side: int) -> Array:
    """Means by area, over the last two axes."""
    if images.shape[-2:] == (side, side):
        return images
    down, across = (_overlaps(length, side) for length in images.shape[-2:])
    return np.asarray(down @ images @ across.T)


@lru_cache(32)
def _overlaps(length: int, side: int) -> Array:
    cuts, starts = np.linspace(0, length, side + 1)[:, None], np.arange(length)
    shared = np.minimum(cuts[1:], starts + 1) - np.maximum(cuts[:-1], starts)
    return np.asarray(shared.clip(0) * side / length)
