"""GeoTIFF, and whatever else GDAL opens, through rasterio."""

import io
import itertools
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from shiftseg.base import threads
from shiftseg.base.arrays import Array, Valid
from shiftseg.base.errors import ImageError, require
from shiftseg.files.georeference import Georeference
from shiftseg.files.header import RGB, Decoded, Header, Window
from shiftseg.files.output import StrPath, replacing

rasterio = require("rasterio", "geo")
ColorInterp = rasterio.enums.ColorInterp

# Plain images come this way too. Filtering around each call would not be safe across threads.
warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning)

BLOCK = 256
"""The side of a written GeoTIFF's tiles. Windows that are multiples of it are written once."""

_CACHE_BYTES = 64 << 20  # GDAL would let written blocks pile up to a twentieth of all memory
_COLORS = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)


def read_header(path: Path, *, indices: bool = False) -> Header | None:
    """Describe the file, or return None if GDAL doesn't know its format."""
    try:
        opened = rasterio.open(path.absolute())
    except rasterio.RasterioIOError as error:
        if "not recognized" in str(error):
            return None
        raise
    with opened as file:
        if file.subdatasets:
            raise ImageError(
                f"{path} is a stack of {len(file.subdatasets)} pages or data sets: save one "
                f"as a GeoTIFF, as in gdal_translate '{file.subdatasets[0]}' one.tif"
            )
        if any("complex" in dtype for dtype in file.dtypes):
            raise ImageError(f"{path} holds complex numbers: save their magnitude instead")
        kinds = file.colorinterp
        expand = kinds == (ColorInterp.palette,) and not indices
        in_color = all(color in kinds for color in _COLORS)
        stores_mask = file.mask_flag_enums[0] == [rasterio.enums.MaskFlags.per_dataset]
        georeference = _georeference(file)
        common = {
            "decode": partial(_decode, path.absolute(), expand, stores_mask),
            "height": file.height,
            "width": file.width,
            # Only in a TIFF is a pyramid a choice. Every JPEG 2000 photo has one.
            "scene": bool(georeference or (file.driver == "GTiff" and file.overviews(1))),
            "windowed": True,
            "block": file.block_shapes[0],
            "georeference": georeference,
            "companions": _companions(file.files),
        }
        if expand:
            return Header(
                **common, count=3, dtype=np.dtype(np.uint8), color_bands=RGB, stores_mask=True
            )
        return Header(
            **common,
            count=file.count,
            dtype=np.result_type(*file.dtypes),
            band_names=file.descriptions,
            color_bands=tuple(map(kinds.index, _COLORS)) if in_color else (),
            alpha=_alpha(file),
            nodata=file.nodata,
            band_scaling=tuple(zip(file.scales, file.offsets, file.units, strict=True)),
            stores_mask=stores_mask,
        )


def _companions(names: list[str]) -> tuple[Path, ...]:
    """The files of a data set, and those of any virtual raster among them, however deep."""
    found = list(dict.fromkeys(map(Path, names)))
    for path in itertools.islice(found, 1, None):  # the list grows meanwhile
        with suppress(rasterio.RasterioIOError), rasterio.open(path, driver="VRT") as inner:
            found += {Path(name).resolve() for name in inner.files} - set(found)
    return tuple(found)


class GeoTiffWriter:
    """Takes the windows of one image in any order, from one thread at a time."""

    def __init__(self, file: Any, header: Header, failures: list[OSError]) -> None:
        self._file = file
        self._header = header
        self._failures = failures

    def write(self, samples: Array, window: Window, valid: Valid | None = None) -> None:
        """Write (H, W) or (H, W, C) samples, and `valid` if the header stores a mask."""
        place = rasterio.windows.Window.from_slices(*window)
        self._file.write(np.moveaxis(np.atleast_3d(samples), -1, 0), window=place)
        if self._header.stores_mask:
            mask = np.ones(samples.shape[:2], bool) if valid is None else valid
            self._file.write_mask(mask, window=place)
        if self._failures:
            raise self._failures[0]


@contextmanager
def geotiff_writer(path: StrPath, header: Header, description: str) -> Iterator[GeoTiffWriter]:
    """Open a tiled, compressed TIFF as `header` describes it. It appears when the block ends."""
    failures: list[OSError] = []
    place = header.georeference or Georeference()
    settings = {"GDAL_TIFF_INTERNAL_MASK": True, "GDAL_CACHEMAX": _CACHE_BYTES}
    with replacing(path) as scratch, rasterio.Env(**settings):
        try:
            with rasterio.open(
                scratch,
                "w",
                opener=partial(_WatchedFile, failures),
                driver="GTiff",
                height=header.height,
                width=header.width,
                count=header.count,
                dtype=header.dtype.name,
                nodata=header.nodata,
                crs=place.crs or (rasterio.CRS() if place.gcps else None),
                transform=place.transform,
                gcps=place.gcps,
                rpcs=place.rpcs,
                photometric="rgb" if header.color_bands == RGB else "minisblack",
                tiled=True,
                blockxsize=BLOCK,
                blockysize=BLOCK,
                compress="deflate",
                zlevel=1,
                predictor=3 if header.dtype.kind == "f" else 2,
                bigtiff="if_safer",
                num_threads=threads.count(),
            ) as file:
                _describe(file, header, description)
                yield GeoTiffWriter(file, header, failures)
        finally:
            if failures:
                raise failures[0]


class _WatchedFile(io.FileIO):
    """Keeps a failed write for the caller. GDAL would print it, and could still report success."""

    def __init__(self, failures: list[OSError], path: str, mode: str = "r") -> None:
        super().__init__(path, mode.replace("t", ""))
        self._failures = failures

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._failures.append(error)
        return len(data)


def _describe(file: Any, header: Header, description: str) -> None:
    file.update_tags(TIFFTAG_IMAGEDESCRIPTION=description)
    if header.band_names:
        file.descriptions = header.band_names
    if header.band_scaling:
        file.scales, file.offsets, file.units = zip(*header.band_scaling, strict=True)
    if header.alpha == "yes":
        file.colorinterp = (*file.colorinterp[:-1], ColorInterp.alpha)


def _georeference(file: Any) -> Georeference | None:
    gcps, gcp_crs = file.gcps
    if gcps and file.transform.is_identity:
        return Georeference(gcp_crs, gcps=gcps, rpcs=file.rpcs)
    if file.rpcs and file.transform.is_identity:
        return Georeference(rpcs=file.rpcs)
    if file.crs or not file.transform.is_identity:
        return Georeference(file.crs, file.transform, rpcs=file.rpcs)
    return None


def _alpha(file: Any) -> Literal["yes", "no", "maybe"]:
    tagged = file.count > 1 and file.colorinterp[-1] == ColorInterp.alpha
    if tagged and file.driver in ("PNG", "WEBP"):
        return "yes"
    return "maybe" if tagged or file.count == 4 else "no"


def _decode(path: Path, expand: bool, stores_mask: bool, window: Window) -> Decoded:
    place = rasterio.windows.Window.from_slices(*window)
    with rasterio.open(path) as file:
        if len(set(file.dtypes)) == 1:
            planes = file.read(window=place)
        else:
            planes = np.stack([file.read(band, window=place) for band in file.indexes])
        valid = file.read_masks(1, window=place) != 0 if stores_mask or expand else None
        if not expand:
            return np.moveaxis(planes, 0, -1), valid
        palette = np.array(list(file.colormap(1).values()), np.uint8).take(planes[0], axis=0)
        return palette[..., :3], valid & (palette[..., 3] != 0)
