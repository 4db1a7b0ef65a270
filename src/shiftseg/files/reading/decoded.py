"""A decoded image or window, and which of its pixels have data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.files.metadata.header import Header
from shiftseg.files.reading.label_values import marks_in
from shiftseg.image.intake import as_raster, finite_pixels, kept_by
from shiftseg.image.raster import Raster
from shiftseg.options import Settings

if TYPE_CHECKING:
    from shiftseg.files.metadata.georeference import Georeference
    from shiftseg.files.reading.source import Source


class Coverage(NamedTuple):
    """Where an image has data, as counts of pixels that add up over its windows."""

    with_data: int
    translucent: int
    by_band: Array
    """For each picked band, the pixels with data in it. It is counted only if `with_data` is 0."""


@dataclass(frozen=True, eq=False)
class Image:
    """A decoded image, with what its file says about it. Pass it wherever an image is taken."""

    source: "Source"
    samples: Array
    """(..., H, W, C): every band but alpha, picked or not. `header.axes` names the other axes."""
    alpha: Array | None
    stored_valid: Valid | None
    """Where alpha and a mask band keep pixels, or None if that is everywhere."""
    overlays: Mapping[str, "Image"] = field(default_factory=dict)
    """The same window of each of the source's `overlays`."""

    @cached_property
    def valid(self) -> Valid | None:
        """False where there is no data, or None if there is data everywhere. NaN is not marked."""
        source = self.source
        if not source.partial:
            marks = source.missing(self.samples, source.picks)
            return all_of(self._unmasked, *(~lacking for _, lacking in marks))
        gaps = self._picked_gaps
        return all_of(self._unmasked, None if gaps is None else ~np.asarray(gaps.all(axis=-1)))

    @cached_property
    def _unmasked(self) -> Valid | None:
        """Like `valid`, but without regard to what marks single bands."""
        mask = self.overlays.get("mask")
        if mask is None or self.source.mask_bands:
            return all_of(self.stored_valid, None if mask is None else mask.stored_valid)
        return all_of(self.stored_valid, mask.nonzero)

    @cached_property
    def _gaps(self) -> Array | None:
        """Booleans like `samples`: where nodata values, or a mask for each band, mark a band."""
        marks = self.source.nodata_marks(self.samples)
        if (bands := self.source.mask_bands) is None:
            return marks
        masked: Array = np.nan_to_num(np.ma.filled(self.overlays["mask"].measurable(), 0)) == 0
        return masked[..., bands] if marks is None else marks | masked[..., bands]

    @property
    def _picked_gaps(self) -> Array | None:
        return None if self._gaps is None else self._gaps[..., self.source.picks]

    @property
    def nonzero(self) -> Valid:
        """Where the image keeps pixels as a mask: where it has data, and that is not 0."""
        kept = np.asarray(np.nan_to_num(self.samples).any(axis=-1))
        return kept if self.valid is None else kept & self.valid

    @cached_property
    def zones(self) -> Array | None:
        """The zone of each pixel, if the image was read with `within`."""
        return marks_in(self.overlays["within"]) if "within" in self.overlays else None

    @property
    def raster(self) -> Raster:
        """The picked bands as the pipeline works on them."""
        axes, partial = self.header.axes + "c", bool(self.source.partial)
        return as_raster(self.picked, self._mask(), axes=axes, within=self.zones, partial=partial)

    def _mask(self) -> Array | None:
        """The option `mask` for `pixels`, which has their bands if those have gaps of their own."""
        gaps = self._picked_gaps if self.source.partial and len(self.source.picks) > 1 else None
        if gaps is None:
            return self.valid
        return ~gaps if self.valid is None else ~gaps & self.valid[..., None]

    @cached_property
    def picked(self) -> Array:
        """The picked bands, as (..., H, W, C)."""
        picks = self.source.picks
        if len(picks) == 1:
            return self.samples[..., picks[0], None]
        everything = picks == tuple(range(self.samples.shape[-1]))
        return self.samples if everything else self.samples[..., picks]

    @cached_property
    def pixels(self) -> Array:
        """Like `picked`, but with no axis of bands if there is one band."""
        return self.picked[..., 0] if self.picked.shape[-1] == 1 else self.picked

    @cached_property
    def coverage(self) -> Coverage:
        """How much of the image has data."""
        pixels = self.picked
        kept = all_of(self.valid, finite_pixels(pixels))
        if self.source.partial and pixels.dtype.kind == "f":
            held = (
                np.isfinite(pixels)
                if (gaps := self._picked_gaps) is None
                else np.isfinite(pixels) & ~gaps
            )
            kept = all_of(self.valid, np.asarray(held.any(axis=-1)))
        with_data = pixels[..., 0].size if kept is None else int(np.count_nonzero(kept))
        by_band = np.zeros(pixels.shape[-1], int)
        if not with_data:
            held = np.ma.filled(np.isfinite(self.measurable()), False)
            by_band = held.sum(axis=tuple(range(held.ndim - 1)))[list(self.source.picks)]
        # In a picture format, a stored mask takes the place of alpha.
        opacity = self.valid if self.alpha is None and self.header.stores_mask else self.alpha
        translucent = 0 if opacity is None else count_translucent(opacity)
        return Coverage(with_data, translucent, by_band)

    @property
    def band_names(self) -> tuple[str, ...]:
        """The name of each band of `samples`."""
        return self.source.band_names

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.pixels, dtype, copy=copy)

    @property
    def header(self) -> Header:
        """What the file says of the image."""
        return self.source.header

    @property
    def georeference(self) -> "Georeference | None":
        """The CRS and the transform or control points, if the file has them."""
        return self.header.georeference

    @property
    def options(self) -> Settings:
        """The options for `pixels` that the file implies."""
        return self.with_options({})

    def with_options(self, options: Mapping[str, Any]) -> Settings:
        """Like `Source.with_options`, with a mask that leaves out the pixels without data too."""
        partial = options.get("partial")
        if isinstance(partial, bool) and partial != bool(self.source.partial):
            return replace(self, source=replace(self.source, partial=partial)).with_options(options)
        self.source.check_coverage(self.coverage)
        given = self.source.with_options(options)
        if (own := self._mask()) is not None:
            given["mask"] = own if given.get("mask") is None else self._both(own, given["mask"])
        for name in self.overlays.keys() - {"mask"}:
            if given.get(name) is None:
                given[name] = marks_in(self.overlays[name])
        return given

    def _both(self, own: Array, mask: Any) -> Array:
        """Where both masks keep pixels. Either may have bands, and the user's may be one plane."""
        shape, has_bands = self.samples.shape[:-1], np.ndim(mask) == self.samples.ndim
        if has_bands:
            mask = kept_by(mask, (*shape, 1 if np.shape(mask)[-1] == 1 else len(self.source.picks)))
        else:
            mask = kept_by(mask, shape[-max(2, np.ndim(mask)) :])[..., None]
        both: Array = own.reshape(*shape, -1) & mask
        return both[..., 0] if both.shape[-1] == 1 else both

    def measurable(self) -> Array:
        """`samples`, masked band by band where nodata values or masks say that there is no data."""
        gaps = self._gaps
        if self._unmasked is not None:  # Labels from elsewhere may cover pixels without data.
            hidden = np.broadcast_to(~self._unmasked[..., None], self.samples.shape)
            gaps = hidden if gaps is None else gaps | hidden
        return self.samples if gaps is None else np.ma.masked_array(self.samples, gaps)


def count_translucent(alpha: Array) -> int:
    """How many pixels are short of opaque."""
    return int(np.count_nonzero(alpha < opaque(alpha)))


def opaque(alpha: Array) -> int:
    """The value of full opacity in an array of this type."""
    return int(np.iinfo(alpha.dtype).max) if alpha.dtype.kind in "iu" else 1


def straightened(samples: Array, alpha: Array) -> Array:
    """Colours as they were before they were multiplied by alpha."""
    full, result = opaque(alpha), samples.copy()
    faded = (alpha > 0) & (alpha < full)
    colors = samples[faded] * (full / alpha[faded, None])
    result[faded] = colors if samples.dtype.kind == "f" else np.rint(colors).clip(max=full)
    return result


def all_of(*masks: Valid | None) -> Valid | None:
    """Where all masks are true, with None for everywhere."""
    kept = [mask for mask in masks if mask is not None and not mask.all()]
    return reduce(np.logical_and, kept) if kept else None
