"""What is known of an image file before any pixel is decoded, or before any is written."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.lattice.windows import Grid, Window

if TYPE_CHECKING:
    from shiftseg.files.georeference import Georeference

Decoded = tuple[Array, Valid | None]
"""All bands as (H, W, C), and the mask that the file stores beside them, if it does."""

RGB = (0, 1, 2)
_READ_SIDE = 1024


def _no_pixels(window: Window) -> Decoded:
    raise TypeError("this header has been given no pixels")


@dataclass(frozen=True, kw_only=True)
class Header:
    """An image file's description. It holds no handle, so it can be sent to another process."""

    decode: Callable[[Window], Decoded] = _no_pixels
    """Gives the pixels of a window."""
    height: int
    width: int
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
    windowed: bool = False
    """Whether a window is read without decoding the whole image."""
    block: tuple[int, int] = (1, 1)
    """The rows and columns that are decoded together: a tile, a strip or a chunk."""
    georeference: "Georeference | None" = None
    pixel_size: tuple[float, float] | None = None
    """A pixel's height and width in microns."""
    band_scaling: tuple[tuple[float, float, str | None], ...] = ()
    """Each band's declared scale, offset and unit. They are passed on, never applied."""
    stores_mask: bool = False
    files: tuple[Path, ...] = ()
    """Every local file that the image is read from: its own, sidecars, the sources of a VRT."""
    reads_server: bool = False
    """Whether it is a mosaic with a source on a server."""

    @classmethod
    def of(cls, samples: Array, *, alpha: bool = False) -> "Header":
        """The header of (H, W, C) samples that come from no file. Three bands are colours."""
        height, width, count = samples.shape
        header = cls(height=height, width=width, count=count, dtype=samples.dtype)
        colors = RGB if count - alpha == 3 else ()
        return replace(header, color_bands=colors, alpha="yes" if alpha else "no").holding(samples)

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
    def whole(self) -> Window:
        """The window that covers the image."""
        return slice(0, self.height), slice(0, self.width)

    def windows(self, rows: int, columns: int) -> Iterator[Window]:
        """Windows of this size that cover the image, in raster order."""
        grid = Grid.regular((self.height, self.width), (rows, columns))
        return (tile.core for tile in grid.tiles)

    def blocks(self) -> Iterator[Window]:
        """Windows that cover the image, such that no part of the file is decoded twice."""
        sides = self.block if self.windowed else (self.height, self.width)
        return self.windows(*(side * max(1, _READ_SIDE // side) for side in sides))
