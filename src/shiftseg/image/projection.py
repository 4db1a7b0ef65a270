"""From any number of bands, in any units, to the few planes that the scene rule reads.

A step is the difference between neighbouring pixels, and the planes' unit is the step at a clear
edge. That is measured where the image has detail, so calm sea, an empty background or a flat fill
changes nothing until it takes nine tenths of the sample. Rare steps count only up to a limit, so a
few very bright things cannot hide all the others.
"""

from dataclasses import dataclass

import numpy as np

from shiftseg.arrays import Array, Planes, Valid
from shiftseg.image.encoding import in_chunks
from shiftseg.image.raster import Raster
from shiftseg.image.survey import Survey
from shiftseg.runtime.devices import CPU

MOST_PLANES = 6
_COSINES = 3  # The first planes have fixed weights, which are those of a cosine transform.
_FARTHEST = 3000.0  # Values are clipped this many units from the centre.
# Steps are capped at `_MOST_TIMES` their `_COMMON` quantile.
_MOST_TIMES, _COMMON = 4.0, 0.96
# Where under `_FEW` of the pixels differ from the ground, the unit falls towards `_LEAST_UNIT`.
_FEW, _LEAST_UNIT = 0.1, 0.01
# A band's weight rises from `_LEAST_WEIGHT` to 1 as its range over its noise goes from `_NOISY` to
# `_CLEAN`. For white noise, that ratio is about 6.
_NOISY, _CLEAN, _LEAST_WEIGHT = 5.0, 25.0, 0.03


@dataclass(frozen=True, eq=False)
class Projection:
    """planes = matrix @ (pixels - centre)

    The first plane is the mean of the scaled bands, and the next two are their slope and curvature
    along the bands' order. Principal components of what remains follow, up to `MOST_PLANES`.
    """

    centre: Array
    matrix: Array

    @classmethod
    def of(cls, survey: Survey, contrast: Array, centre: Array) -> "Projection":
        bands, fixed = survey.bands, min(survey.bands, _COSINES)
        basis = cosine_basis(bands)
        if bands > MOST_PLANES:
            scaled = ((survey.values - centre[:, None]) / contrast[:, None]).clip(-30, 30)
            sample = scaled[:, :: scaled.shape[1] // 5000 + 1]
            covariance = basis[fixed:] @ (sample @ sample.T) @ basis[fixed:].T
            components = np.linalg.eigh(covariance)[1][:, ::-1]
            strongest = components[:, : MOST_PLANES - fixed]
            basis = np.vstack([basis[:fixed], strongest.T @ basis[fixed:]])
        return cls(centre, basis / contrast)

    def times(self, factor: float) -> "Projection":
        return Projection(self.centre, self.matrix * factor)

    def pixels_of(self, planes: Planes) -> Array:
        """(H, W, bands) pixels that have these planes."""
        scales = abs(self.matrix).max(axis=0)
        inverse = np.linalg.pinv(self.matrix / scales) / scales[:, None]
        return np.asarray(np.einsum("bp,pyx->yxb", inverse, planes) + self.centre)

    def encode(self, raster: Raster) -> Planes:
        """Contiguous planes, 0 where there is no data."""
        shape, raster = raster.shape, raster.flat()
        planes = np.empty((len(self.matrix), *raster.shape), np.float32)
        # A grey picture in three equal bands is encoded as its first.
        bands = np.moveaxis(raster.pixels, -1, 0)[: len(self.centre)]
        scales = abs(self.matrix).max(axis=0)
        unit_matrix = (self.matrix / scales).astype(np.float32)

        def encode_rows(rows: slice) -> None:
            centred = bands[:, rows].astype(np.float64, order="C")
            centred -= self.centre[:, None, None]
            centred *= scales[:, None, None]
            near = centred.clip(-_FARTHEST, _FARTHEST).astype(np.float32)
            np.einsum("pb,byx->pyx", unit_matrix, near, out=planes[:, rows])
            np.copyto(planes[:, rows], 0, where=~raster.valid[rows])

        in_chunks(encode_rows, raster.pixels, CPU)
        return planes.reshape(-1, *shape)


def cosine_basis(bands: int) -> Array:
    """The orthonormal rows of a cosine transform: the mean, the slope, the curvature and so on."""
    basis = np.cos(np.outer(np.arange(bands), np.arange(bands) + 0.5) * np.pi / bands)
    return np.asarray(basis / np.linalg.norm(basis, axis=1, keepdims=True))


def estimate_bands(
    survey: Survey, wanted: Array | float = 1.0, robust: bool = True
) -> tuple[Array, Array]:
    """Each band's contrast, which is larger for a band that is mostly noise, and its centre.

    `wanted` has the weight that the user gives each band. `robust` discounts the highest steps and
    single odd pixels. Models of format 2 were fitted without it.
    """
    if not survey.values.size:  # The sample may miss a small or thin patch of data altogether.
        ranges = np.where(survey.high > survey.low, survey.high - survey.low, 1.0)
        return ranges / wanted, np.nan_to_num(survey.low, posinf=0.0)
    differences = np.nan_to_num(survey.differences).clip(-1e100, 1e100)
    values = survey.values
    if robust:
        # The median of each 2 x 2 block stands for its first pixel.
        values = values + np.median([*differences, np.zeros_like(values)], axis=0)
        highest = _MOST_TIMES * np.array([[_step_at(steps, _COMMON)] for steps in survey.steps])
        differences = differences.clip(-highest, highest)
    found = [_edge_step(abs(differences[:, band])) for band in range(survey.bands)]
    steps = np.array([step for step, _ in found])
    weights = np.array(list(map(_signal_weight, survey.values, survey.steps)))
    # The sample may meet no step in a band that has a few.
    steps = np.where(steps > 0, steps, survey.high - survey.low)
    contrast = np.where(steps > 0, steps, 1.0) / (weights * wanted)
    together = np.sqrt(np.square(differences / contrast[:, None]).sum(axis=1))
    # Among few objects, the ground's noise sets the unit and the centre, and the network expects
    # that. A ground without noise must do the same, or small objects on it would be missed.
    covered = (values != np.median(values, axis=1, keepdims=True)).any(axis=0).mean()
    shrink = float(np.clip((covered / _FEW) ** 2, _LEAST_UNIT, 1)) if robust else 1.0
    detail = np.sum([weights for _, weights in found], axis=0) + 1e-12
    detail += (1 - shrink) * detail.mean()
    centre = np.array([_weighted_quantile(band, detail, 0.5) for band in values])
    return contrast * (_edge_step(together)[0] or 1.0) * shrink, centre


def overall_contrast(planes: Planes, valid: Valid) -> float:
    """The step at a clear edge, in all planes together. Resizing the planes changes it."""
    differences = Survey(Raster(np.moveaxis(planes, 0, -1), valid)).differences
    steps = np.sqrt(np.square(np.nan_to_num(differences)).sum(axis=1))
    return _edge_step(steps.clip(max=_MOST_TIMES * _step_at(steps, _COMMON)))[0] or 1.0


def _edge_step(steps: Array) -> tuple[float, Array]:
    """The step at a clear edge, and each pixel's weight in it, from (3, n) steps to neighbours.

    A pixel's weight is the square of its least step. That is next to nothing in calm areas, and 0
    in a flat fill, even along its edge. If it is 0 everywhere, the largest step is used instead.
    """
    least, largest = steps.min(axis=0), steps.max(axis=0)
    detail = least if least.any() else largest
    if not (active := detail > 0).any():
        return 0.0, detail
    # The largest steps are capped, or a few hot pixels would be all that counts.
    shares = np.minimum(detail, _quantile(detail[active], 0.998))
    weights = np.square(np.minimum(detail / _weighted_quantile(detail, shares, 0.93), 1))
    weights /= weights.sum()
    capped = np.minimum(largest, _weighted_quantile(largest, shares, 0.95))
    return float((weights * capped).sum()), weights


def _step_at(steps: Array, share: float) -> float:
    """A quantile of the steps between neighbours that differ at all."""
    return _quantile(steps[steps > 0], share) if steps.any() else 0.0


def _signal_weight(values: Array, steps: Array) -> float:
    """From nearly 0 for a band of noise, to 1 for one whose range is far above its noise."""
    if not steps.any():
        return 1.0
    # Where few neighbours differ, the steps are edges rather than noise.
    noise = _step_at(steps, 0.5) * min(1, 10 * np.count_nonzero(steps) / steps.size)
    ratio = (_quantile(values, 0.998) - _quantile(values, 0.002)) / noise
    return float(np.clip((ratio - _NOISY) / (_CLEAN - _NOISY), _LEAST_WEIGHT, 1))


def _quantile(values: Array, share: float) -> float:
    rank = round(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank])


def _weighted_quantile(values: Array, weights: Array, share: float) -> float:
    order = np.argsort(values)
    totals = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(totals, share * totals[-1])]])
