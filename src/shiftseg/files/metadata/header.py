"""What is known of an image file before any pixel is decoded, or before any is written."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.errors import ImageError
from shiftseg.files.metadata import units
from shiftseg.files.metadata.stored_axes import Layout
from shiftseg.lattice.windows import Grid, Shape, Window

if TYPE_CHECKING:
    from shiftseg.files.metadata.georeference import Georeference

Decoded = tuple[Array, Valid | None]
"""All bands as (..., H, W, C), and the mask that the file stores beside them, if it does."""

RGB = (0, 1, 2)
MICROMETER = "micrometer"
RECORD_START = '{"software": "shiftseg"'
"""The start of the record, a line of JSON in each of our outputs that says what made it."""
UNSCALED = (1.0, 0.0, None)
"""The scale, offset and unit of a band that declares none."""
_READ_SIDE = 1024
_SCANNER = 1  # NIfTI's code for a scanner's own space.


class Axis(NamedTuple):
    """How a file scales one axis of space or time."""

    letter: str
    step: float = 1.0
    unit: str = ""
    """As OME-Zarr spells it, or empty if it is unknown."""
    origin: float = 0.0

    @property
    def microns(self) -> float:
        """The step in microns, or 0 if that is unknown."""
        return self.step * units.microns(self.unit)

    @classmethod
    def converted(cls, letter: str, step: float, unit: str) -> "Axis":
        """The axis in seconds or microns. In an unknown unit, only a step in space is kept."""
        if letter == "t":
            return cls(letter, step * units.seconds(unit), "second")
        microns = units.microns(unit)
        return cls(letter, step * (microns or 1), MICROMETER if microns else "")


class Orientation(NamedTuple):
    """Where a medical image's voxels lie in the scanner or an atlas, as NIfTI says it."""

    affine: Array
    """(4, 4): maps indices along x, y and z to the right, anterior and superior directions."""
    unit: str
    forms: list[tuple[Array, int]]
    """NIfTI's qform and sform, each with the code of the space that it leads to, or 0 if unset.

    They may differ, and programs disagree on which counts, so outputs get both as they are.
    """
    has_z: bool = False
    """Whether the file stores an axis of slices, even of one. Its outputs then do too."""

    @classmethod
    def in_body(cls, toward: str, steps: Any, origin: Any, unit: str) -> "Orientation":
        """Make one from a voxel's three edge vectors and the first voxel's place in the scanner.

        `toward` has a letter for the way in which each of the scanner's axes points, as in "LPS".
        """
        affine = np.eye(4)
        signs = [[1 if own == letter else -1] for own, letter in zip(toward, "RAS", strict=True)]
        affine[:3] = np.transpose([*steps, origin]) * signs
        return cls(affine, unit, [(affine, _SCANNER)] * 2)

    def at(self, places: Mapping[str, int]) -> "Orientation":
        """The orientation of the part that is picked by these indices, given by axis letter."""
        shift = np.eye(4)
        shift[2, 3] = places.get("z", 0)
        forms = [(form @ shift, code) for form, code in self.forms]
        return Orientation(self.affine @ shift, self.unit, forms, self.has_z and "z" not in places)


def _no_pixels(window: Window) -> Decoded:
    raise TypeError("this header has been given no pixels")


def _decode_stored(layout: Layout, read: Callable[[Window], Any], window: Window) -> Decoded:
    return layout.as_samples(np.asarray(read(layout.selection(window)))), None


def _decode_converted(header: "Header", convert: Callable[[Array], Any], window: Window) -> Decoded:
    samples, valid = header.decode(window)
    return convert(samples), valid


@dataclass(frozen=True, kw_only=True)
class Header:
    """An image file's description. It holds no handle, so it can be sent to another process."""

    decode: Callable[[Window], Decoded] = _no_pixels
    """Gives the pixels of a window, which has a slice for each of `axes`."""
    height: int
    width: int
    stack_axes: str = ""
    """The letters of the axes before y and x, in the order i, t, z. Each is longer than 1."""
    stack_shape: Shape = ()
    file_axes: str = ""
    """A stack's axes as its file has them, so that its outputs can have them too."""
    count: int
    """The number of bands, alpha included."""
    dtype: np.dtype[Any]
    band_names: tuple[str | None, ...] = ()
    """The names that the file gives its bands, if any."""
    color_bands: tuple[int, ...] = ()
    """Which bands are red, green and blue, if the file is in colour."""
    alpha: Literal["yes", "no", "maybe"] = "no"
    """Whether the last band is alpha. For "maybe", `image.alpha` judges its values."""
    premultiplied: bool = False
    """Whether the file says that the other bands were multiplied by that alpha."""
    nodata: float | None = None
    """The value that means no data in every band."""
    band_nodata: tuple[float | None, ...] = ()
    """Each band's own value, in place of `nodata`, where they differ."""
    scene: bool = False
    """Whether the file implies `content="scene"`."""
    microscopy: bool = False
    band_dates: tuple[int, ...] = ()
    """The index of each band's date, if a time axis was taken for bands."""
    holds_labels: bool = False
    of_patient: bool = False
    """Whether even the names of its files may identify someone, so that no record holds them."""
    palette: Mapping[int, tuple[int, ...]] | None = None
    """For labels that are to be written, each one's red, green, blue and alpha."""
    windowed: bool = False
    """Whether a window is read without decoding the whole image."""
    block: Shape = (1, 1)
    """What is decoded together, along the last axes: a tile, a strip or a chunk."""
    georeference: "Georeference | None" = None
    spacing: tuple[float, ...] | None = None
    """The option `spacing`: a volume's (z, y, x) in any unit, or whatever the user gave."""
    calibration: tuple[Axis, ...] = ()
    orientation: Orientation | None = None
    band_scaling: tuple[tuple[float, float, str | None], ...] = ()
    """Each band's declared scale, offset and unit. They are passed on, never applied."""
    stores_mask: bool = False
    """Whether `decode` gives a mask beside the samples."""
    files: tuple[Path, ...] = ()
    """Every local file that the image is read from: its own, sidecars, the sources of a VRT."""
    reads_server: bool = False
    """Whether it is a mosaic with a source on a server."""

    @classmethod
    def of(cls, samples: Array, *, stack_axes: str = "") -> "Header":
        """The header of (..., H, W, C) samples that come from no file. Three bands are colours."""
        *stack, height, width, count = samples.shape
        header = cls(height=height, width=width, count=count, dtype=samples.dtype)
        header = replace(header, stack_axes=stack_axes, stack_shape=tuple(stack))
        return replace(header, color_bands=RGB if count == 3 else ()).holding(samples)

    @classmethod
    def of_stored(cls, layout: Layout, dtype: Any, read: Callable[[Window], Any]) -> "Header":
        """An array's header. `read` takes a slice for each stored axis, and gives that part."""
        decode = partial(_decode_stored, layout, read)
        return cls(decode=decode, **layout.fields, dtype=np.dtype(dtype), windowed=True)

    def as_array(self) -> "Header":
        """Guess as for an array in memory: three bands are colours, and a fourth may be alpha."""
        may_be_alpha = self.count == 4 and "z" not in self.axes and self.file_axes.count("c") < 2
        colors = RGB if self.count == 3 or (may_be_alpha and not self.stack_axes) else ()
        return replace(self, color_bands=colors, alpha="maybe" if may_be_alpha else "no")

    def with_alpha(self, is_alpha: bool) -> "Header":
        """This header once it is known whether the last band is alpha."""
        # Four channels of a stack are taken for a microscope's, until one proves to be alpha.
        is_clip = is_alpha and self.alpha == "maybe" and self.stack_axes and self.count == 4
        colors = RGB if is_clip else self.color_bands
        return replace(self, color_bands=colors, alpha="yes" if is_alpha else "no")

    def with_nodata(self, values: Sequence[float | None]) -> "Header":
        """This header with a value that means no data for each band."""
        if len(set(map(str, values))) == 1:  # They are compared as text, since NaN equals nothing.
            return replace(self, nodata=values[0], band_nodata=())
        return replace(self, nodata=None, band_nodata=tuple(values))

    def converted(self, convert: Callable[[Array], Any]) -> "Header":
        """This header with a function applied to the samples of each window."""
        return replace(self, decode=partial(_decode_converted, self, convert))

    def holding(self, samples: Array, valid: Valid | None = None) -> "Header":
        """This header with pixels that are in memory."""

        def decode(window: Window) -> Decoded:
            return samples[window], None if valid is None else valid[window]

        return replace(self, decode=decode, dtype=samples.dtype)

    @property
    def bands(self) -> int:
        """The number of bands without one that is known to be alpha."""
        return self.count - (self.alpha == "yes")

    @property
    def nodata_by_band(self) -> Sequence[float | None]:
        """The value that means no data in each of the `bands`."""
        return (self.band_nodata or [self.nodata] * self.count)[: self.bands]

    @property
    def axes(self) -> str:
        """The letters of the samples' axes, without that of the bands."""
        return self.stack_axes + "yx"

    @property
    def shape(self) -> Shape:
        """The length of each of `axes`."""
        return (*self.stack_shape, self.height, self.width)

    @property
    def size(self) -> int:
        """The number of pixels in all planes."""
        return math.prod(self.shape)

    @property
    def series_shape(self) -> Shape:
        """The lengths of the axes `i` and `t`. After them comes a frame: a plane or a volume."""
        return self.shape[: len(self.stack_axes.rstrip("z"))]

    @property
    def frame_shape(self) -> Shape:
        return self.shape[len(self.series_shape) :]

    @property
    def block_shape(self) -> Shape:
        """What is decoded together, along each of `axes`."""
        return self._padded(self.block) if self.windowed else self.shape

    def check_one(self, what: str, allowed: str = "") -> None:
        """Refuse a stack with other axes than those `allowed`. `what` begins the message."""
        if places := ",".join(f"{axis}=0" for axis in self.stack_axes if axis not in allowed):
            raise ImageError(f"{what} of a stack: pick it, as in --at {places}")

    @property
    def whole(self) -> Window:
        """The window that covers the image."""
        return tuple(slice(0, length) for length in self.shape)

    def axis(self, letter: str) -> Axis:
        """How an axis is scaled."""
        return next((axis for axis in self.calibration if axis.letter == letter), Axis(letter))

    @property
    def pixel_size(self) -> tuple[float, float] | None:
        """A pixel's height and width in microns."""
        size = self.axis("y").microns, self.axis("x").microns
        return size if all(size) else None

    @property
    def slice_size(self) -> float | None:
        """The distance between a volume's slices in microns."""
        is_volume = len(self.spacing or ()) == 3
        return self.axis("z").microns or None if is_volume and self.pixel_size else None

    @property
    def frame_interval(self) -> float | None:
        """The seconds from one frame to the next, if the file says."""
        time = self.axis("t")
        return time.step * units.seconds(time.unit) or None

    def stored_as(self, order: str = "") -> Layout:
        """The layout of an output with axes in this order, or else in that of the image's file."""
        # Several axes of bands have become one, and a single band needs none.
        before, _, after = (order or self.file_axes or self.axes).partition("c")
        order = before + "c" * (self.count > 1) + after.replace("c", "")
        # Each letter has a list of lengths, since `i` may repeat. An axis that we lack gets 1.
        lengths = defaultdict(list, c=[self.count])
        for letter, length in zip(self.axes, self.shape, strict=True):
            lengths[letter].append(length)
        return Layout(order, tuple(lengths[a].pop(0) if lengths[a] else 1 for a in order))

    def windows(self, *sides: int) -> Iterator[Window]:
        """Windows that cover the image in raster order, with these `sides` along the last axes."""
        return (tile.core for tile in Grid.regular(self.shape, self._padded(sides)).tiles)

    @property
    def read_shape(self) -> Shape:
        """The shape of a large window of whole blocks, so that none is decoded twice."""
        *depths, rows, columns = self.block_shape
        return (*depths, *(n * max(1, _READ_SIDE // n) for n in (rows, columns)))

    def blocks(self) -> Iterator[Window]:
        return self.windows(*self.read_shape)

    def _padded(self, sides: Shape) -> Shape:
        return (1,) * (len(self.shape) - len(sides)) + sides
