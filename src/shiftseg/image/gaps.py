"""Pixels that lack some of their bands, as under clouds on some dates.

Bands vary together, along a few principal components that a sample of the image shows. A pixel is
fitted to those components on the bands that it has, and the fit fills in its other bands. So it is
compared with its neighbours on what is known of it, and the edge of a gap makes no false boundary.
"""

from dataclasses import dataclass, replace

import numpy as np

from shiftseg.arrays import Array
from shiftseg.image.raster import Raster
from shiftseg.image.survey import Survey
from shiftseg.lattice.windows import Tile, Window
from shiftseg.runtime.threads import run_all

_MOST_FACTORS, _ROUNDS = 12, 8
_PIXELS_AT_ONCE = 8192


def sample_with_gaps(
    raster: Raster, tile: Tile | None = None, box: Window | None = None
) -> tuple[Array, Array]:
    """The places of a survey's pixels, and their (C, n) values with NaN in the gaps."""
    survey = Survey(raster, tile, box)
    if raster.gaps is None:
        return survey.places, survey.values
    lacking = Survey(Raster(raster.gaps, raster.valid), tile, survey.box).values > 0
    return survey.places, np.where(lacking, np.nan, survey.values)


@dataclass(frozen=True, eq=False)
class BandModel:
    """Probabilistic principal components: (pixel - mean) / spread = factors @ z + noise."""

    mean: Array
    spread: Array
    factors: Array
    """(C, k), for a `z` of unit variance."""
    noise: float

    @classmethod
    def of(cls, samples: list[tuple[Array, Array]]) -> "BandModel":
        """Fit it to what `sample_with_gaps` gave for an image, or for each of its parts."""
        places, values = (np.hstack(each) for each in zip(*samples, strict=True))
        values = values[:, np.lexsort(places[::-1])].T
        lacking = np.isnan(values)
        counts, known = np.maximum((~lacking).sum(axis=0), 1), np.where(lacking, 0, values)
        mean = known.sum(axis=0) / counts
        spread = np.sqrt(np.square(np.where(lacking, 0, known - mean)).sum(axis=0) / counts)
        spread[spread == 0] = 1
        filled, count = np.where(lacking, mean, known), min(_MOST_FACTORS, len(mean) - 1)
        for _ in range(_ROUNDS):  # Fit to the filled sample, and fill it anew from that fit.
            mean = filled.sum(axis=0) / max(len(filled), 1)
            scaled = (filled - mean) / spread
            variances, axes = np.linalg.eigh(scaled.T @ scaled / max(len(scaled), 1))
            rest = len(mean) - count
            noise = max(float(variances[:rest].mean()), 1e-4)
            factors = axes[:, rest:] * np.sqrt((variances[rest:] - noise).clip(0))
            model, some = cls(mean, spread, factors, noise), lacking.any(axis=1)
            filled[some] = model._completed(known[some], lacking[some])
        return model

    def _completed(self, values: Array, lacking: Array) -> Array:
        """(n, C) values, with the likeliest in place of those that are lacking."""
        count = self.factors.shape[1]
        products = np.einsum("ck,cl->ckl", self.factors, self.factors).reshape(len(self.mean), -1)
        normal = (~lacking @ products).reshape(len(values), count, count)
        normal += self.noise * np.eye(count)
        seen = np.where(lacking, 0, (values - self.mean) / self.spread) @ self.factors
        fit = np.linalg.solve(normal, seen[..., None])[..., 0] @ self.factors.T
        return np.where(lacking, self.mean + self.spread * fit, values)

    def filled(self, raster: Raster) -> Raster:
        """The raster with values in its gaps."""
        if (gaps := raster.gaps) is None:
            return raster
        pixels = np.array(raster.pixels, order="C")
        places = np.nonzero(raster.valid & gaps.any(axis=-1))

        def fill(start: int) -> None:
            some = tuple(each[start : start + _PIXELS_AT_ONCE] for each in places)
            values = self._completed(np.where(gaps[some], 0, pixels[some]), gaps[some])
            if pixels.dtype.kind in "iu":
                limits = np.iinfo(pixels.dtype)
                values = np.rint(values).clip(limits.min, limits.max)
            pixels[some] = np.where(gaps[some], values.astype(pixels.dtype), pixels[some])

        run_all(fill, range(0, len(places[0]), _PIXELS_AT_ONCE))
        return replace(raster, pixels=pixels)


def with_gaps(result: Array, raster: Raster) -> Array:
    """Copy the raster's own values back into the gaps of its filtered image, in place."""
    if raster.gaps is not None:
        np.copyto(result[..., : raster.bands], raster.pixels, where=raster.gaps)
    return result
