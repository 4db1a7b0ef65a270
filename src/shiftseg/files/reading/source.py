"""An image file that is read whole or by windows (`Source`), and what is read of it (`Image`)."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.disk.paths import explaining
from shiftseg.errors import ImageError, LimitError
from shiftseg.files.metadata.bands import Picks, names_of, pick
from shiftseg.files.metadata.calibration import in_pixels
from shiftseg.files.metadata.georeference import Georeference
from shiftseg.files.metadata.header import Decoded, Header
from shiftseg.files.reading.sample_values import (
    all_of,
    count_translucent,
    equal,
    straightened,
    whole_numbers,
)
from shiftseg.image.alpha import last_band_is_alpha
from shiftseg.image.intake import as_raster, finite_pixels, kept_by
from shiftseg.image.raster import Raster
from shiftseg.lattice.windows import Window, shape_of
from shiftseg.limits import (
    MAX_BANDS,
    MAX_PIXELS,
    MAX_VALUES,
    check_bands,
    check_shape,
    is_too_large,
)
from shiftseg.options import Settings, with_units
from shiftseg.runtime.caching import cached_property

_AUTOMATIC = ("color_space", "auto")
_UNPACK_FIRST = "save it as an OME-TIFF, Zarr or plain .nii file; then "


class Coverage(NamedTuple):
    """Where an image has data, as counts of pixels that add up over its windows."""

    with_data: int
    translucent: int
    by_band: Array
    """For each picked band, the pixels with data in it. It is counted only if `with_data` is 0."""


@dataclass(frozen=True)
class Source:
    """An image file, and how it is to be read. It can be sent to another process."""

    path: Path
    header: Header
    bands: Picks | None = None
    nodata: float | None = None
    """A value that means no data, besides the one that the file declares."""
    alpha_was_judged: bool = False
    """Whether the file left alpha in doubt, and the last band's values have settled it."""
    partial: bool | None = None
    """Whether a pixel counts if any of its bands has data. None means not given, and so no."""
    overlays: Mapping[str, "Source"] = field(default_factory=dict)
    """The files that lie on the image, with its shape: any of "mask", "within" and "markers"."""

    def with_overlays(self, change: Callable[[str, "Source"], "Source"]) -> "Source":
        """This source with each of its `overlays` changed."""
        changed = {name: change(name, each) for name, each in self.overlays.items()}
        return replace(self, overlays=changed)

    @property
    def band_names(self) -> tuple[str, ...]:
        """The names of all bands but alpha."""
        return names_of(self.header)

    @property
    def picks(self) -> tuple[int, ...]:
        """The indices of the bands to work on."""
        return pick(self.bands, self.band_names)

    @property
    def nodata_values(self) -> list[dict[int, float]]:
        """Up to two tables of each band's nodata value: the file's own, and the user's."""
        header = self.header
        own = {band: value for band, value in enumerate(header.nodata_by_band) if value is not None}
        given = {} if self.nodata is None else dict.fromkeys(range(header.bands), self.nodata)
        return [values for values in (own, given) if values]

    def missing(self, samples: Array, bands: Iterable[int]) -> Iterator[tuple[list[int], Valid]]:
        """Yield groups of bands that include any of `bands`, each with its nodata pixels.

        One band of a dark or bright pixel can well be 0 or 255. So 0, and any 8-bit value, means no
        data only where all bands hold it. With `partial`, each band is judged by itself.
        """
        wanted, is_8_bit = set(bands), samples.dtype == np.uint8
        for values in self.nodata_values:
            together = []
            if not self.partial:
                together = [band for band, value in values.items() if value == 0 or is_8_bit]
            alone = [[band] for band in values if band not in together]
            for group in (together, *alone):
                if wanted.intersection(group):
                    marks = (equal(samples[..., band], values[band]) for band in group)
                    yield group, reduce(np.logical_and, marks)

    def nodata_marks(self, samples: Array) -> Array | None:
        """Booleans like `samples`: where nodata values mark each band. None if that is nowhere."""
        marks = None
        for bands, lacking in self.missing(samples, range(samples.shape[-1])):
            if lacking.any():
                marks = np.zeros_like(samples, bool) if marks is None else marks
                marks[..., bands] |= lacking[..., None]
        return marks

    @property
    def mask_bands(self) -> Sequence[int] | None:
        """For each band of the image, its band of the mask. None if one mask serves all bands."""
        mask = self.overlays.get("mask")
        if not (self.partial and mask) or mask.header.color_bands or mask.header.bands == 1:
            return None
        own, bands, dates = mask.header.bands, self.header.bands, self.header.band_dates
        if dates and own == max(dates) + 1:
            return dates
        if bands % own or (dates and own != bands):
            raise ImageError(
                f"the mask {mask.path} has {own} bands and the image {bands}: "
                "give it one band, or one for each band or date"
            )
        return [band * own // bands for band in range(bands)]

    @property
    def files(self) -> tuple[Path, ...]:
        """Every local file that is read, and so may never be replaced."""
        return sum((overlay.files for overlay in self.overlays.values()), self.header.files)

    def with_options(self, options: Mapping[str, Any]) -> Settings:
        """The options that the file implies for the picked bands, with `options` winning."""
        picks, implied = self.picks, Settings()
        if self.header.stack_axes:
            implied["axes"] = self.header.axes + "c" * (len(picks) > 1)
        elif len(picks) > 1:
            implied["channel_axis"] = -1
        if len(self.header.spacing or ()) == 2 + ("z" in (options.get("axes") or self.header.axes)):
            implied["spacing"] = self.header.spacing
        sizes = with_units(options).items()
        options = {**options, **{name: in_pixels(name, text, self.header) for name, text in sizes}}
        # `value_range` names black and white, so with it three bands count as colours.
        is_color = picks == self.header.color_bands or options.get("value_range") is not None
        if len(picks) == 3 and not is_color:
            implied["color_space"] = "native"
        if len(picks) == 4:  # Any alpha is not among the picks, so the fourth band is data.
            implied["alpha"] = False
        if self.partial is not None:
            implied["partial"] = self.partial
        if self.header.scene:
            implied["content"] = "scene"
        return implied | {
            name: value
            for name, value in options.items()
            if name not in implied or not (value is None or (name, value) == _AUTOMATIC)
        }

    def read(self, window: Window | None = None) -> "Image":
        """Decode the image, or a window of it. Before reading many windows, call `settled`."""
        samples, stored_mask = self.decode(window or self.header.whole)
        source = self.settled() if window else self._settled_by([samples])
        alpha = None
        if source.header.alpha == "yes":
            samples, alpha = samples[..., :-1], samples[..., -1]
            stored_mask = all_of(stored_mask, alpha != 0)
            if source.header.premultiplied:
                samples = straightened(samples, alpha)
        overlays = {name: overlay.read(window) for name, overlay in source.overlays.items()}
        return Image(source, samples, alpha, stored_mask, overlays)

    def coverage(self, window: Window) -> Coverage:
        """The coverage of a window, which is read only if it could have pixels without data."""
        header = self.header
        is_masked = "mask" in self.overlays or header.stores_mask or header.alpha != "no"
        if is_masked or self.nodata_values or header.dtype.kind == "f":
            return self.read(window)._coverage
        return Coverage(math.prod(shape_of(window)), 0, np.zeros(len(self.picks), int))

    def check_coverage(self, coverage: Coverage) -> None:
        """Refuse an image whose only reason to have no data is that some bands have none."""
        if coverage.with_data or coverage.by_band.all() or not coverage.by_band.any():
            return
        picks, held = np.array(self.picks), coverage.by_band > 0
        empty = ", ".join(f"{band + 1} ({self.band_names[band]})" for band in picks[~held])
        raise ImageError(
            f"{self.path} has no data at all in band {empty}, so no pixel is whole: "
            f"pick the others with --bands {','.join(map(str, picks[held] + 1))}"
        )

    def settled(self) -> "Source":
        """This source with any doubt about alpha settled, which may take reading all of it."""
        source = self
        if self.header.alpha == "maybe":  # Each read calls this, and listing the blocks takes time.
            source = self._settled_by(self.decode(window)[0] for window in self.header.blocks())
        return source.with_overlays(lambda _, overlay: overlay.settled())

    def _settled_by(self, parts: Iterable[Array]) -> "Source":
        if self.header.alpha != "maybe":
            return self
        header = self.header
        found = last_band_is_alpha(parts, header.size, header.premultiplied)
        return replace(self, header=header.with_alpha(found), alpha_was_judged=True)

    def decode(self, window: Window) -> Decoded:
        """A window of all bands, and of any mask that is stored with them."""
        header = self.header
        *stack, height, width = shape = shape_of(window) if header.windowed else header.shape
        check_bands(len(self.picks))
        # Bands that are not picked are decoded too, for their statistics.
        bands = min(header.count, MAX_BANDS)
        if stack and is_too_large((*shape, bands)):
            unpack = "" if header.windowed else _UNPACK_FIRST
            raise LimitError(
                f"{self.path} has the shape {shape}, which is past the limit in memory "
                f"({MAX_PIXELS:,} pixels, {MAX_VALUES:,} values): {unpack}pick planes with --at, "
                "or use the commands, which work on frames and blocks"
            )
        check_shape((height, width, bands))
        with explaining(self.path):
            samples, mask = header.decode(window)
        return samples.astype(samples.dtype.newbyteorder("="), copy=False), mask


@dataclass(frozen=True, eq=False)
class Image:
    """A decoded image, with what its file says about it. Pass it wherever an image is taken."""

    source: Source
    samples: Array
    """(..., H, W, C): every band but alpha, picked or not. `header.axes` names the other axes."""
    alpha: Array | None
    _stored_valid: Valid | None
    """Where alpha and a mask band keep pixels, or None if that is everywhere."""
    _overlays: Mapping[str, "Image"] = field(default_factory=dict)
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
        """Where alpha and the masks keep pixels. Nodata values and masks by band don't count."""
        mask = self._overlays.get("mask")
        if mask is None:
            return all_of(self._stored_valid)
        kept = mask._stored_valid if self.source.mask_bands else mask._nonzero
        return all_of(self._stored_valid, kept)

    @cached_property
    def _gaps(self) -> Array | None:
        """Booleans like `samples`: where nodata values, or a mask for each band, mark a band."""
        marks = self.source.nodata_marks(self.samples)
        if (bands := self.source.mask_bands) is None:
            return marks
        masked: Array = np.nan_to_num(np.ma.filled(self._overlays["mask"]._measurable(), 0)) == 0
        return masked[..., bands] if marks is None else marks | masked[..., bands]

    @property
    def _picked_gaps(self) -> Array | None:
        return None if self._gaps is None else self._gaps[..., self.source.picks]

    @property
    def _nonzero(self) -> Valid:
        """The image read as a mask: True where it has data that is not 0."""
        kept = np.asarray(np.nan_to_num(self.samples).any(axis=-1))
        return kept if self.valid is None else kept & self.valid

    @property
    def _whole_numbers(self) -> Array:
        """The image read as zones or markers: whole numbers, and 0 wherever it has no data."""
        numbers, valid = whole_numbers(self.source.path, self.samples, self.valid)
        return np.where(valid, numbers, 0)

    @property
    def _raster(self) -> Raster:
        """The picked bands as the pipeline works on them."""
        axes, partial = self.header.axes + "c", bool(self.source.partial)
        zones = self._overlays["within"]._whole_numbers if "within" in self._overlays else None
        return as_raster(self._picked, self._mask(), axes=axes, within=zones, partial=partial)

    def _mask(self) -> Array | None:
        """The `mask` option for `pixels`. It has an axis of bands if their gaps may differ."""
        gaps = self._picked_gaps if self.source.partial and len(self.source.picks) > 1 else None
        if gaps is None:
            return self.valid
        return ~gaps if self.valid is None else ~gaps & self.valid[..., None]

    @cached_property
    def _picked(self) -> Array:
        """The picked bands, as (..., H, W, C)."""
        picks = self.source.picks
        if len(picks) == 1:
            return self.samples[..., picks[0], None]
        everything = picks == tuple(range(self.samples.shape[-1]))
        return self.samples if everything else self.samples[..., picks]

    @cached_property
    def pixels(self) -> Array:
        """The picked bands, as (..., H, W, C), or as (..., H, W) if there is only one."""
        return self._picked[..., 0] if self._picked.shape[-1] == 1 else self._picked

    @cached_property
    def _coverage(self) -> Coverage:
        """How much of the image has data."""
        pixels = self._picked
        kept = all_of(self.valid, finite_pixels(pixels))
        if self.source.partial and pixels.dtype.kind == "f":
            held = np.isfinite(pixels)
            if (gaps := self._picked_gaps) is not None:
                held &= ~gaps
            kept = all_of(self.valid, np.asarray(held.any(axis=-1)))
        with_data = pixels[..., 0].size if kept is None else int(np.count_nonzero(kept))
        by_band = np.zeros(pixels.shape[-1], int)
        if not with_data:
            held = np.ma.filled(np.isfinite(self._measurable()), False)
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
    def georeference(self) -> Georeference | None:
        """The CRS and the transform or control points, if the file has them."""
        return self.header.georeference

    @property
    def options(self) -> Settings:
        """The options for `pixels` that the file implies."""
        return self._with_options({})

    def _with_options(self, options: Mapping[str, Any]) -> Settings:
        """Like `Source.with_options`, and with the overlays and a mask of the pixels with data."""
        partial = options.get("partial")
        if isinstance(partial, bool) and partial != bool(self.source.partial):
            reread = replace(self, source=replace(self.source, partial=partial))
            return reread._with_options(options)
        self.source.check_coverage(self._coverage)
        given = self.source.with_options(options)
        if (own := self._mask()) is not None:
            given["mask"] = own if given.get("mask") is None else self._both(own, given["mask"])
        for name in self._overlays.keys() - {"mask"}:
            if given.get(name) is None:
                given[name] = self._overlays[name]._whole_numbers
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

    def _measurable(self) -> Array:
        """`samples`, masked band by band where nodata values or masks say that there is no data."""
        gaps = self._gaps
        if self._unmasked is not None:  # Labels from elsewhere may cover pixels without data.
            hidden = np.broadcast_to(~self._unmasked[..., None], self.samples.shape)
            gaps = hidden if gaps is None else gaps | hidden
        return self.samples if gaps is None else np.ma.masked_array(self.samples, gaps)
