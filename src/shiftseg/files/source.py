"""An image file that is read whole or by windows, and where the result has data."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from shiftseg.base.arrays import Array, Valid
from shiftseg.base.errors import ImageError
from shiftseg.base.intake import finite_pixels, kept_by, take_in
from shiftseg.base.limits import MAX_BANDS, check_bands, check_size
from shiftseg.base.options import Settings
from shiftseg.base.survey import alpha_counts, is_alpha
from shiftseg.files import bands as band_choice
from shiftseg.files import formats
from shiftseg.files.bands import Picks
from shiftseg.files.header import Decoded, Header, Window

if TYPE_CHECKING:
    from shiftseg.files.georeference import Georeference

_READ_SIDE = 1024
_AUTOMATIC = ("color_space", "auto")


class Coverage(NamedTuple):
    """Where an image has data, as counts of pixels that add up over its windows."""

    with_data: int
    translucent: int
    by_band: Array
    """Those that each picked band would have by itself. Counted only where no pixel has data."""


@dataclass(frozen=True)
class Source:
    """An image file, and how it is to be read. It can be sent to another process."""

    path: Path
    header: Header
    bands: Picks | None = None
    nodata: float | None = None
    """A value that means no data, besides the one that the file declares."""
    mask: "Source | None" = None

    @property
    def band_names(self) -> tuple[str, ...]:
        """The names of all bands but alpha."""
        return band_choice.names_of(self.header, self.header.count - (self.header.alpha == "yes"))

    @property
    def picks(self) -> tuple[int, ...]:
        """The indices of the bands to work on."""
        return band_choice.pick(self.bands, self.band_names)

    @property
    def nodata_values(self) -> list[float]:
        """The values that mean no data."""
        return [value for value in (self.header.nodata, self.nodata) if value is not None]

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that is read, and so may never be replaced."""
        return self.header.companions + (self.mask.files if self.mask else ())

    @property
    def options(self) -> Settings:
        """The options that the file implies for the picked bands, but for the mask."""
        options: Settings = {}
        picks = self.picks
        if len(picks) > 1:
            options["channel_axis"] = -1
        if len(picks) == 3 and picks != self.header.color_bands:
            options["color_space"] = "native"
        if len(picks) == 4:
            options["alpha"] = False
        if self.header.scene:
            options["content"] = "scene"
        return options

    def with_options(self, options: Mapping[str, Any]) -> Settings:
        """`options` over those that the file implies."""
        implied = self.options
        if options.get("value_range") is not None:  # Whoever names white says that it is a picture.
            implied.pop("color_space", None)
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
        masks, unfilled = [stored_mask], []
        alpha = None
        if source.header.alpha == "yes":
            samples, alpha = samples[..., :-1], samples[..., -1]
            masks.append(alpha != 0)
        for value in self.nodata_values:
            if _is_fill(value, samples):
                unfilled.append(
                    ~reduce(np.logical_or, _equal_by_band(samples, value, source.picks))
                )
            else:
                masks.append(~reduce(np.logical_and, _equal_by_band(samples, value)))
        if self.mask:
            masks.append(_as_mask(self.mask.read(window)))
        unmasked = _all_of(*masks)
        return Image(source, samples, alpha, _all_of(unmasked, *unfilled), unmasked)

    def coverage(self, window: Window) -> Coverage:
        """That of a window, which is read only if the header allows for pixels without data."""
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
        """This source once it is known whether its last band is alpha, which may take a pass."""
        source = self._settled_by(self.decode(window)[0] for window in self._windows())
        return replace(source, mask=self.mask and self.mask.settled())

    def _settled_by(self, parts: Iterable[Array]) -> "Source":
        if self.header.alpha != "maybe":
            return self
        counts: Any = 0
        unread = self.header.height * self.header.width
        for part in parts:
            counts += alpha_counts(take_in(part[..., -1]))
            unread -= part[..., -1].size
            at_best = counts + unread * (np.arange(len(counts)) > 0)  # if all the rest is opaque
            if not (found := is_alpha(at_best)):
                break
        return replace(self, header=replace(self.header, alpha="yes" if found else "no"))

    def _windows(self) -> Iterator[Window]:
        if not self.header.windowed:
            return iter([self.header.whole])
        rows, columns = (block * max(1, _READ_SIDE // block) for block in self.header.block)
        return self.header.windows(rows, columns)

    def decode(self, window: Window) -> Decoded:
        """A window of all bands, and of any mask that is stored with them."""
        rows, columns = window if self.header.windowed else self.header.whole
        height, width = rows.stop - rows.start, columns.stop - columns.start
        check_bands(len(self.picks))
        # Bands that are not picked are decoded too, for their statistics.
        check_size(height, width, min(self.header.count, MAX_BANDS))
        with formats.explaining(self.path):
            samples, mask = self.header.decode(window)
        return samples.astype(samples.dtype.newbyteorder("="), copy=False), mask


@dataclass(frozen=True, eq=False)
class Image:
    """A decoded image, with what its file says about it. Pass it wherever an image is taken."""

    source: Source
    samples: Array
    """(H, W, C): every band but alpha, whether or not it was picked."""
    alpha: Array | None
    valid: Valid | None
    """False where there is no data, or None if there is data everywhere. NaN is not marked."""
    unmasked: Valid | None = None
    """`valid` but for the fill values of single bands, so the same whichever bands are picked."""

    @cached_property
    def pixels(self) -> Array:
        """The picked bands, as (H, W, C), or (H, W) if there is one."""
        picks = self.source.picks
        if len(picks) == 1:
            return self.samples[..., picks[0]]
        everything = picks == tuple(range(self.samples.shape[2]))
        return self.samples if everything else self.samples[..., picks]

    @cached_property
    def coverage(self) -> Coverage:
        """How much of the image has data."""
        pixels = np.atleast_3d(self.pixels)
        kept = _all_of(self.valid, finite_pixels(pixels))
        with_data = pixels[..., 0].size if kept is None else int(np.count_nonzero(kept))
        by_band = np.zeros(pixels.shape[2], int)
        if not with_data:
            held = np.ma.filled(np.isfinite(self.measurable()), False)
            held = held if self.unmasked is None else held[self.unmasked][None]
            by_band = held.sum(axis=(0, 1))[list(self.source.picks)]
        translucent = 0 if self.alpha is None else count_translucent(self.alpha)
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
        return self.source.options | ({} if self.valid is None else {"mask": self.valid})

    def with_options(self, options: Mapping[str, Any]) -> Settings:
        """`options` over those that the file implies. Masks add up."""
        self.source.check_coverage(self.coverage)
        given = self.source.with_options(options)
        mask, valid = given.get("mask"), self.valid
        if valid is not None:
            given["mask"] = valid if mask is None else valid & kept_by(mask, valid.shape)
        return given

    def measurable(self) -> Array:
        """`samples`, masked where one band alone holds a value that can only mean no data."""
        fills = [value for value in self.source.nodata_values if _is_fill(value, self.samples)]
        if not fills:
            return self.samples
        marks = reduce(np.logical_or, (_equal(self.samples, value) for value in fills))
        return np.ma.masked_array(self.samples, marks)


def pixels_and_options(image: Any, options: Mapping[str, Any]) -> tuple[Any, Mapping[str, Any]]:
    """An array and `options` as they are; or an `Image`'s pixels, and its file's options too."""
    if isinstance(image, Image):
        return image.pixels, image.with_options(options)
    return image, options


def count_translucent(alpha: Array) -> int:
    """How many pixels are short of opaque."""
    return int(
        np.count_nonzero(alpha < (np.iinfo(alpha.dtype).max if alpha.dtype.kind in "iu" else 1))
    )


def _as_mask(image: Image) -> Valid:
    kept = np.asarray(np.nan_to_num(image.samples).any(axis=2))
    return kept if image.valid is None else kept & image.valid


def _is_fill(value: float, samples: Array) -> bool:
    """Whether `value` is never data. One band of a dark or bright pixel can well be 0 or 255."""
    return value != 0 and samples.dtype != np.uint8


def _equal(samples: Array, value: float) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(np.isnan(samples) if np.isnan(value) else samples == float(value))


def _equal_by_band(
    samples: Array, value: float, bands: Iterable[int] | None = None
) -> Iterator[Array]:
    return (_equal(samples[..., band], value) for band in bands or range(samples.shape[2]))


def _all_of(*masks: Valid | None) -> Valid | None:
    """Where all masks are true, with None for everywhere."""
    kept = [mask for mask in masks if mask is not None and not mask.all()]
    return reduce(np.logical_and, kept) if kept else None
