"""What is known of an image file before any pixel is decoded."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from shiftseg.lattice.windows import Grid, Window

if TYPE_CHECKING:
    from shiftseg.files.georeference import Georeference

Decoded = tuple[NDArray[Any], NDArray[np.bool_] | None]
"""All bands as (H, W, C), and the mask that the file stores beside them, if it does."""

RGB = (0, 1, 2)


def _no_file(window: Window) -> Decoded:
    raise TypeError("this header describes an array, not a file")


@dataclass(frozen=True, kw_only=True)
class Header:
    """An image file's description. It holds no handle, so it can be sent to another process."""

    decode: Callable[[Window], Decoded] = _no_file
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
    """Whether the last band is alpha. Only its values can settle a "maybe"."""
    premultiplied: bool = False
    """Whether the file says that the other bands were multiplied by that alpha."""
    nodata: float | None = None
    """The value that means no data in every band."""
    band_nodata: tuple[float | None, ...] = ()
    """Each band's own value, in place of `nodata`, where they differ."""
    scene: bool = False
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
    companions: tuple[Path, ...] = ()
    """Every local file that the image is read from: its own, sidecars, the sources of a VRT."""

    @property
    def whole(self) -> Window:
        """The window that covers the image."""
        return slice(0, self.height), slice(0, self.width)

    def windows(self, rows: int, columns: int) -> Iterator[Window]:
        """Windows of this size that cover the image, in raster order."""
        return (
            tile.core for tile in Grid.regular((self.height, self.width), (rows, columns)).tiles
        )
