"""An image file that is read whole or by windows, and which of its pixels have data."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.errors import ImageError, LimitError
from shiftseg.files import formats
from shiftseg.files.bands import Picks, names_of, pick
from shiftseg.files.calibration import size_in_pixels
from shiftseg.files.header import Decoded, Header
from shiftseg.image.alpha import last_band_is_alpha
from shiftseg.image.intake import finite_pixels, kept_by
from shiftseg.lattice.windows import Window, shape_of
from shiftseg.limits import MAX_BANDS, MAX_PIXELS, MAX_VALUES, check_bands, check_size
from shiftseg.options import Settings

if TYPE_CHECKING:
    from shiftseg.files.georeference import Georeference

_AUTOMATIC = ("color_space", "auto")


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
    mask: "Source | None" = None
    alpha_was_judged: bool = False
    """Whether the file left alpha in doubt, and the last band's values have settled it."""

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
        """The value that means no data in each band: as the file declares it, and as given."""
        header, bands = self.header, range(len(self.band_names))
        declared = header.band_nodata or [header.nodata] * header.count
        by_band = (
            {band: value for band in bands if (value := values[band]) is not None}
            for values in (declared, [self.nodata] * header.count)
        )
        return [values for values in by_band if values]

    def missing(self, samples: Array, bands: Iterable[int]) -> Iterator[tuple[list[int], Valid]]:
        """Where nodata values mark `bands`: groups of bands, each with the pixels that it lacks.

        One band of a dark or bright pixel can well be 0 or 255, so such values count only together.
        """
        wanted = set(bands)
        for values in self.nodata_values:
            together = [b for b, value in values.items() if value == 0 or samples.dtype == np.uint8]
            for group in (together, *([band] for band in values if band not in together)):
                if wanted.intersection(group):
                    marks = (equal(samples[..., band], values[band]) for band in group)
                    yield group, reduce(np.logical_and, marks)

    @property
    def files(self) -> tuple[Path, ...]:
        """Every local file that is read, and so may never be replaced."""
        return self.header.files + (self.mask.files if self.mask else ())

    def with_options(self, options: Mapping[str, Any]) -> Settings:
        """The options that the file implies for the picked bands, with `options` winning."""
        picks, implied = self.picks, Settings()
        if self.header.stack_axes:
            implied["axes"] = self.header.axes + "c" * (len(picks) > 1)
        elif len(picks) > 1:
            implied["channel_axis"] = -1
        if self.header.spacing and "z" in (options.get("axes") or self.header.axes):
            implied["spacing"] = self.header.spacing
        if isinstance(options.get("min_size"), str):
            options = {**options, "min_size": size_in_pixels(options["min_size"], self.header)}
        # Whoever names black and white says that the bands are a picture's.
        is_color = picks == self.header.color_bands or options.get("value_range") is not None
        if len(picks) == 3 and not is_color:
            implied["color_space"] = "native"
        if len(picks) == 4:
            implied["alpha"] = False
        if self.header.scene:
            implied["content"] = "scene"
        return implied | {
            name: value
            for name, value in options.items()
            if name not in implied or not (value is None or (name, value) == _AUTOMATIC)
        }

    def read(self, window: Window | None = None) -> "Image":
        """Decode the image, or a window of it. Before reading many windows, call `settled`."""
        if window is None:
            samples, stored_mask = self.decode(self.header.whole)
            source = self._settled_by([samples])
        else:
            source = self.settled()
            samples, stored_mask = self.decode(window)
        masks = [stored_mask]
        alpha = None
        if source.header.alpha == "yes":
            samples, alpha = samples[..., :-1], samples[..., -1]
            masks.append(alpha != 0)
            if source.header.premultiplied:
                samples = _straightened(samples, alpha)
        band_masks: list[Valid | None] = []
        for bands, lacking in source.missing(samples, source.picks):
            (masks if len(bands) == samples.shape[-1] else band_masks).append(~lacking)
        if self.mask:
            mask = self.mask.read(window)
            masks += [np.asarray(np.nan_to_num(mask.samples).any(axis=-1)), mask.valid]
        unmasked = _all_of(*masks)
        return Image(source, samples, alpha, _all_of(unmasked, *band_masks), unmasked)

    def coverage(self, window: Window) -> Coverage:
        """The coverage of a window, which is read only if it could have pixels without data."""
        header = self.header
        masked = self.mask or self.nodata_values or header.stores_mask or header.alpha != "no"
        if masked or header.dtype.kind == "f":
            return self.read(window).coverage
        pixels = math.prod(side.stop - side.start for side in window)
        return Coverage(pixels, 0, np.zeros(len(self.picks), int))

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
        source = self._settled_by(self.decode(window)[0] for window in self.header.blocks())
        return replace(source, mask=self.mask and self.mask.settled())

    def _settled_by(self, parts: Iterable[Array]) -> "Source":
        if self.header.alpha != "maybe":
            return self
        header = self.header
        found = last_band_is_alpha(parts, header.size, header.premultiplied)
        settled = replace(header, alpha="yes" if found else "no")
        return replace(self, header=settled, alpha_was_judged=True)

    def decode(self, window: Window) -> Decoded:
        """A window of all bands, and of any mask that is stored with them."""
        *stack, height, width = shape = shape_of(
            window if self.header.windowed else self.header.whole
        )
        check_bands(len(self.picks))
        # Bands that are not picked are decoded too, for their statistics.
        pixels, bands = math.prod(shape), min(self.header.count, MAX_BANDS)
        if stack and (pixels > MAX_PIXELS or pixels * bands > MAX_VALUES):
            unpack = (
                ""
                if self.header.windowed
                else "save it as an OME-TIFF, Zarr or plain .nii file; then "
            )
            raise LimitError(
                f"{self.path} has the shape {shape}, which is past the limit in memory "
                f"({MAX_PIXELS:,} pixels, {MAX_VALUES:,} values): {unpack}pick planes with --at, "
                "or use the commands, which work on frames and blocks"
            )
        check_size(height, width, bands)
        with formats.explaining(self.path):
            samples, mask = self.header.decode(window)
        return samples.astype(samples.dtype.newbyteorder("="), copy=False), mask


@dataclass(frozen=True, eq=False)
class Image:
    """A decoded image, with what its file says about it. Pass it wherever an image is taken."""

    source: Source
    samples: Array
    """(..., H, W, C): every band but alpha, picked or not. `header.axes` names the other axes."""
    alpha: Array | None
    valid: Valid | None
    """False where there is no data, or None if there is data everywhere. NaN is not marked."""
    unmasked: Valid | None = None
    """Like `valid`, but without regard to nodata values that mark only some of the bands."""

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
        kept = _all_of(self.valid, finite_pixels(pixels))
        with_data = pixels[..., 0].size if kept is None else int(np.count_nonzero(kept))
        by_band = np.zeros(pixels.shape[-1], int)
        if not with_data:
            held = np.ma.filled(np.isfinite(self.measurable()), False)
            held = held if self.unmasked is None else held[self.unmasked][None]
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
        self.source.check_coverage(self.coverage)
        given = self.source.with_options(options)
        mask, valid = given.get("mask"), self.valid
        if valid is not None:
            given["mask"] = (
                valid
                if mask is None
                else valid & kept_by(mask, valid.shape[-max(2, np.ndim(mask)) :])
            )
        return given

    def measurable(self) -> Array:
        """`samples`, masked band by band where nodata values say that there is no data."""
        marks = None
        for bands, lacking in self.source.missing(self.samples, range(self.samples.shape[-1])):
            if lacking.any():
                marks = np.zeros_like(self.samples, bool) if marks is None else marks
                marks[..., bands] |= lacking[..., None]
        return self.samples if marks is None else np.ma.masked_array(self.samples, marks)


def count_translucent(alpha: Array) -> int:
    """How many pixels are short of opaque."""
    return int(np.count_nonzero(alpha < _opaque(alpha)))


def _opaque(alpha: Array) -> int:
    return int(np.iinfo(alpha.dtype).max) if alpha.dtype.kind in "iu" else 1


def _straightened(samples: Array, alpha: Array) -> Array:
    """Colours as they were before they were multiplied by alpha."""
    full, result = _opaque(alpha), samples.copy()
    faded = (alpha > 0) & (alpha < full)
    colors = samples[faded] * (full / alpha[faded, None])
    result[faded] = colors if samples.dtype.kind == "f" else np.rint(colors).clip(max=full)
    return result


def equal(samples: Array, value: float | None) -> Array:
    """Where samples hold a nodata value, which may be None, NaN or out of their range."""
    if value is None:
        return np.zeros(samples.shape, bool)
    with np.errstate(over="ignore"):
        return np.asarray(np.isnan(samples) if np.isnan(value) else samples == float(value))


def _all_of(*masks: Valid | None) -> Valid | None:
    """Where all masks are true, with None for everywhere."""
    kept = [mask for mask in masks if mask is not None and not mask.all()]
    return reduce(np.logical_and, kept) if kept else None
