"""An image file that is read whole or by windows."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.errors import ImageError, LimitError
from shiftseg.files.metadata.bands import Picks, names_of, pick
from shiftseg.files.metadata.calibration import size_in_pixels
from shiftseg.files.metadata.header import Decoded, Header
from shiftseg.files.rasters import formats
from shiftseg.files.reading.decoded import Coverage as Coverage
from shiftseg.files.reading.decoded import Image as Image
from shiftseg.files.reading.decoded import all_of, straightened
from shiftseg.files.reading.overlays import picked
from shiftseg.image.alpha import last_band_is_alpha
from shiftseg.lattice.windows import Window, shape_of
from shiftseg.limits import MAX_BANDS, MAX_PIXELS, MAX_VALUES, check_bands, check_shape
from shiftseg.options import Settings

_AUTOMATIC = ("color_space", "auto")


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
    partial: bool | None = None
    """Whether a pixel counts if any of its bands has data. None is like False, but is no option."""
    within: "Source | None" = None
    markers: "Source | None" = None

    @property
    def overlays(self) -> dict[str, "Source"]:
        """The files that lie on the image, by field. Each has the image's shape."""
        every = {"mask": self.mask, "within": self.within, "markers": self.markers}
        return {name: source for name, source in every.items() if source}

    def with_overlays(self, change: Callable[[str, "Source"], "Source"]) -> "Source":
        """This source with each of its `overlays` changed."""
        changed: Settings = {name: change(name, each) for name, each in self.overlays.items()}
        return replace(self, **changed)

    def at(self, places: Mapping[str, int]) -> "Source":
        """The planes at these places."""
        source = self.with_overlays(lambda _, overlay: overlay.at(places))
        return replace(source, header=picked(self.header, places, self.path))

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
        With `partial` each counts alone, since a pixel loses little with one band.
        """
        wanted = set(bands)
        for values in self.nodata_values:
            together = [b for b, value in values.items() if value == 0 or samples.dtype == np.uint8]
            together = [] if self.partial else together
            for group in (together, *([band] for band in values if band not in together)):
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
        """The mask's band for each of the image's, if it has one for each band or date."""
        if (
            not (self.partial and self.mask)
            or self.mask.header.color_bands
            or self.mask.header.bands == 1
        ):
            return None
        own, bands, dates = self.mask.header.bands, self.header.bands, self.header.band_dates
        if dates and own == max(dates) + 1:
            return dates
        if bands % own or (dates and own != bands):
            raise ImageError(
                f"the mask {self.mask.path} has {own} bands and the image {bands}: "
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
        if self.partial is not None:
            implied["partial"] = self.partial
        if self.header.scene:
            implied["content"] = "scene"
        return implied | {
            name: value
            for name, value in options.items()
            if name not in implied or not (value is None or (name, value) == _AUTOMATIC)
        }

    def read(self, window: Window | None = None) -> Image:
        """Decode the image, or a window of it. Before reading many windows, call `settled`."""
        if window is None:
            samples, stored_mask = self.decode(self.header.whole)
            source = self._settled_by([samples])
        else:
            source = self.settled()
            samples, stored_mask = self.decode(window)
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
        source = self
        if self.header.alpha == "maybe":  # Each read calls this, and listing the blocks takes time.
            source = self._settled_by(self.decode(window)[0] for window in self.header.blocks())
        return source.with_overlays(lambda _, overlay: overlay.settled())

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
        check_shape((height, width, bands))
        with formats.explaining(self.path):
            samples, mask = self.header.decode(window)
        return samples.astype(samples.dtype.newbyteorder("="), copy=False), mask


def equal(samples: Array, value: float | None) -> Array:
    """Where samples hold a nodata value, which may be None, NaN or out of their range."""
    if value is None:
        return np.zeros(samples.shape, bool)
    with np.errstate(over="ignore"):
        return np.asarray(np.isnan(samples) if np.isnan(value) else samples == float(value))
