"""GeoTIFF, and whatever else GDAL opens, through rasterio."""

import glob
import io
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal

import numpy as np

from shiftseg.disk import gdal_names
from shiftseg.disk.gdal_names import opened
from shiftseg.disk.sidecars import aux_xml
from shiftseg.errors import FileError, ImageError, require
from shiftseg.files.metadata.attributes import Coding
from shiftseg.files.metadata.calibration import axes_of_resolution, calibrated, resolution_of
from shiftseg.files.metadata.georeference import Georeference
from shiftseg.files.metadata.header import RECORD_START, RGB, Decoded, Header
from shiftseg.files.metadata.stored_axes import Naming, letters_of
from shiftseg.files.rasters import cut_short
from shiftseg.files.rasters.gdal_parts import checked_parts
from shiftseg.lattice.windows import Window
from shiftseg.runtime import threads

rasterio = require("rasterio", "geo")
ColorInterp, MaskFlags = rasterio.enums.ColorInterp, rasterio.enums.MaskFlags

_TILE_SIDE = 256
_CACHE_BYTES = 64 << 20  # GDAL would let written blocks pile up to a twentieth of all memory.
_COLORS = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_MOST_WITHOUT_OVERVIEWS = 4096**2  # A GIS draws fewer pixels quickly enough.
_MOST_EXAMINED = 90  # So many data sets of a file are opened to find one to suggest.
_MOST_COLORS = 4


def read_header(path: Path, naming: Naming, *, first_page: bool = False) -> Header | None:
    """Describe the image, or return None if GDAL doesn't know its format.

    A file of several pages or data sets is refused, unless `first_page` is set.
    """
    name = gdal_names.parse(path)
    # Given a cut HDF5 file, GDAL would print HDF5's errors and then call the format unknown.
    if name.file.is_file():
        cut_short.check(name.file, cut_short.hdf5_length)
    try:
        with opened(name) as file:
            if file.subdatasets and not first_page:
                raise ImageError(f"{path} {_choice_of_images(file, path)}")
            if any("complex" in dtype for dtype in file.dtypes):
                raise ImageError(f"{path} holds complex numbers: save their magnitude instead")
            header = _header(name, file, naming.of_labels)
            if file.driver == "HDF5Image" and header.count > 1 and not header.georeference:
                return _as_hdf5_array(path, header, naming, file.tags(1))
            return _with_cf_attributes(header, file) if file.driver == "netCDF" else header
    except rasterio.RasterioIOError as error:
        if name.before and re.search("does not exist|No such file", str(error)):
            raise FileError(f"cannot read {path}: {name.file.name} holds no such image") from error
        if re.search("not recognized|header file", str(error)):
            return None
        raise


def image_described_by(sidecar: Path) -> Path | None:
    """The image to which a file such as an ENVI header belongs, as GDAL sees it."""
    stem = re.split(r"\.|_rpc", sidecar.name, flags=re.IGNORECASE)[0]
    for image in sorted(sidecar.parent.glob(f"{glob.escape(stem)}*") if stem else ()):
        with suppress(rasterio.RasterioIOError), opened(gdal_names.parse(image)) as file:
            if any(Path(name).resolve() == sidecar.resolve() for name in file.files):
                return image
    return None


def _header(name: gdal_names.Name, file: Any, of_labels: bool) -> Header:
    kinds = file.colorinterp
    has_palette = kinds == (ColorInterp.palette,) and not of_labels
    masked = (1,) if has_palette else _bands_with_masks(file)
    georeference, parts = _georeference(file), list(checked_parts(file, name, set()))
    resolution = (file.get_tag_item(f"TIFFTAG_{axis}RESOLUTION") or 0 for axis in "XY")
    unit = file.get_tag_item("TIFFTAG_RESOLUTIONUNIT") or "1"
    header = Header(  # Its bands are those that a palette gives. Any others are set below.
        decode=partial(_decode, name, has_palette, masked),
        height=file.height,
        width=file.width,
        count=3,
        dtype=np.dtype(np.uint8),
        color_bands=RGB,
        # A pyramid marks a scene only in a TIFF, since every JPEG 2000 photo has one.
        scene=bool(georeference or (file.driver == "GTiff" and file.overviews(1))),
        windowed=True,
        block=file.block_shapes[0],
        georeference=georeference,
        stores_mask=bool(masked),
        files=tuple(filter(None, parts)),  # An archive appears once for each part in it.
        reads_server=None in parts,
    )
    is_ours = file.tags().get("TIFFTAG_IMAGEDESCRIPTION", "").startswith(RECORD_START)
    axes = axes_of_resolution([*map(float, resolution)], int(unit[0]), measured=is_ours)
    header = calibrated(header, axes, is_ours=is_ours)
    if has_palette:
        return header
    # Bands of mixed types are read as the widest, where a float32 band has its nodata rounded.
    nodata = tuple(
        float(np.float32(value)) if value and dtype == "float32" else value
        for value, dtype in zip(file.nodatavals, file.dtypes, strict=True)
    )
    return replace(
        header.with_nodata(nodata),
        count=file.count,
        dtype=np.result_type(*file.dtypes),
        band_names=file.descriptions,
        color_bands=tuple(map(kinds.index, _COLORS)) if set(_COLORS) <= set(kinds) else (),
        alpha=_alpha(file),
        premultiplied=_is_premultiplied(file),
        band_scaling=tuple(zip(file.scales, file.offsets, file.units, strict=True)),
    )


def _with_cf_attributes(header: Header, file: Any) -> Header:
    """The header with what GDAL misses: a rotated pole, and further values for no data."""
    own, place = file.tags(1), header.georeference
    if place and not place.crs and (name := own.get("grid_mapping")):
        pyproj, tags = require("pyproj", "geo"), file.tags().items()
        mapping = {
            k.partition("#")[2]: _attribute_value(text)
            for k, text in tags
            if k.startswith(f"{name}#")
        }
        with suppress(pyproj.exceptions.CRSError, KeyError):
            crs = rasterio.CRS.from_user_input(pyproj.CRS.from_cf(mapping))
            header = replace(header, georeference=replace(place, crs=crs))
    if isinstance(missing := _attribute_value(own.get("missing_value", "")), str):
        return header
    coding = Coding.of({"_FillValue": header.nodata, "missing_value": missing}, header.dtype)
    return replace(header.converted(coding.applied), nodata=coding.nodata)


def _attribute_value(text: str) -> Any:
    """A netCDF attribute, which GDAL gives as text."""
    try:
        return np.squeeze([*map(float, text.strip("{}").split(","))]).tolist()
    except ValueError:
        return text


def _as_hdf5_array(path: Path, header: Header, naming: Naming, tags: dict[str, str]) -> Header:
    """The header of an HDF5 array of three axes. GDAL always takes the first for the bands."""
    shape, names = (header.count, header.height, header.width), tags.get("DIMENSION_LABELS", "")
    own = letters_of(names.split(), shape)
    if "y" not in own and not naming.axes and naming.channel_axis is None:
        own = "yxc" if header.width <= _MOST_COLORS < header.count else "cyx"
    if (layout := naming.layout(path, shape, own)).axes == "cyx":
        return header
    array = Header.of_stored(layout, header.dtype, partial(_read_array, header))
    return replace(array, nodata=header.nodata, files=header.files).as_array()


def _read_array(header: Header, selection: Window) -> Any:
    return np.moveaxis(header.decode(selection[1:])[0], -1, 0)[selection[0]]


def _choice_of_images(file: Any, path: Path) -> str:
    """The message for a file of several data sets. It suggests none that holds coordinates."""
    names = [name for key, name in file.tags(ns="SUBDATASETS").items() if key.endswith("_NAME")]
    sides, helpers = {}, set()
    for name in names[:_MOST_EXAMINED]:
        with suppress(rasterio.RasterioIOError), opened(gdal_names.parse(name)) as part:
            sides[name] = min(part.shape)
            for key, value in part.tags().items():
                helpers |= set(value.split() if key.endswith(("#bounds", "#coordinates")) else ())
    best = max(names, key=lambda n: (re.split("[:/]", n)[-1] not in helpers, sides.get(n, 0)))
    return (
        f"is a stack of {len(names)} pages or data sets, which gdalinfo lists: "
        f"name one, as in '{best.replace(file.name, str(path))}'"
    )


def _bands_with_masks(file: Any) -> tuple[int, ...]:
    """The bands whose masks say more than alpha and their own nodata values do."""
    flags = dict(zip(file.indexes, map(set, file.mask_flag_enums), strict=True))
    common = [band for band in flags if flags[band] - {MaskFlags.nodata} == {MaskFlags.per_dataset}]
    return (*common[:1], *(band for band in flags if not flags[band]))


def _is_premultiplied(file: Any) -> bool:
    """Ask tifffile, since GDAL reports premultiplied and straight alpha alike."""
    if file.driver != "GTiff" or file.colorinterp[-1] != ColorInterp.alpha:
        return False
    from tifffile import TiffFile

    from shiftseg.files.rasters.tiffs import is_premultiplied

    with gdal_names.open_bytes(file.files[0]) as stream, TiffFile(stream) as tiff:
        return is_premultiplied(tiff.pages.first)


def write(path: Path, header: Header, record: str, side: int) -> None:
    """Copy the image that `header` decodes to a tiled GeoTIFF, by windows of this side."""
    failures: list[OSError] = []
    opener, masks = partial(_WatchedFile, failures), []
    try:
        with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True, GDAL_CACHEMAX=_CACHE_BYTES):
            with _created(path, header, opener=opener, **_tiff_options(header)) as file:
                _add_tiff_tags(file, header, record)
                for window in takewhile(lambda _: not failures, header.windows(side, side)):
                    samples, valid = header.decode(window)
                    place = rasterio.windows.Window.from_slices(*window)
                    file.write(np.moveaxis(samples, -1, 0), window=place)
                    if header.stores_mask:
                        mask = np.ones(samples.shape[:2], bool) if valid is None else valid
                        masks.append((place, zlib.compress(np.packbits(mask).data, 1)))
            if (masks or header.size > _MOST_WITHOUT_OVERVIEWS) and not failures:
                _add_mask_and_overviews(path, header, masks, opener)
    finally:
        if failures:
            raise failures[0]


def _tiff_options(header: Header) -> dict[str, Any]:
    return {
        "driver": "GTiff",
        "height": header.height,
        "width": header.width,
        "count": header.count,
        "dtype": header.dtype.name,
        "photometric": "rgb" if header.color_bands == RGB else "minisblack",
        "tiled": True,
        "blockxsize": _TILE_SIDE,
        "blockysize": _TILE_SIDE,
        "compress": "deflate",
        "zlevel": 1,
        # Only recent builds of libtiff predict integers of 64 bits.
        "predictor": 3 if header.dtype.kind == "f" else 2 if header.dtype.itemsize < 8 else 1,
        "bigtiff": "if_safer",
        "num_threads": threads.count(),
    }


def _add_mask_and_overviews(path: Path, header: Header, masks: list[Any], opener: Any) -> None:
    """These are written on one thread. `masks` are windows, each with its deflated bits.

    GDAL's threads would give a mask the image's extra samples, and print errors. And rasterio holds
    the GIL while it builds overviews, so any other thread of GDAL's would wait for ever.
    """
    with (
        opened(gdal_names.parse(path), "r+", opener=opener, num_threads=1) as file,
        rasterio.Env(GDAL_NUM_THREADS=1, ZLEVEL_OVERVIEW=1),
    ):
        for place, packed in masks:
            bits = np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8)).view(bool)
            file.write_mask(np.resize(bits, (place.height, place.width)), window=place)
        if header.size > _MOST_WITHOUT_OVERVIEWS:
            halvings = math.ceil(math.log2(max(header.shape) / _TILE_SIDE))
            method = rasterio.enums.Resampling["nearest" if header.holds_labels else "average"]
            file.build_overviews([2 << n for n in range(halvings)], method)


def write_sidecar(path: Path, header: Header) -> None:
    """Put the place, nodata and band names of a picture that is yet to be written beside `path`."""
    # PNM holds nothing but pixels, so GDAL writes all else to an .aux.xml file.
    blank = {"driver": "PNM", "height": 1, "width": 1, "count": header.bands, "dtype": "uint16"}
    with rasterio.Env(GDAL_PAM_ENABLED=True), _created(path, header, **blank):
        pass
    if not aux_xml(path).read_bytes().rstrip().endswith(b"</PAMDataset>"):
        raise OSError("the end of the .aux.xml file is missing")  # GDAL doesn't report a full disk.


@contextmanager
def _created(path: Path, header: Header, **options: Any) -> Iterator[Any]:
    """Create a data set with the place, nodata, band names and scaling of `header`."""
    place = header.georeference or Georeference()
    crs = place.crs or (rasterio.CRS() if place.gcps else None)
    options |= vars(place) | {"crs": crs, "nodata": header.nodata}
    with opened(gdal_names.parse(path), "w", **options) as file:
        if header.band_names:
            file.descriptions = header.band_names[: file.count]
        if scaling := header.band_scaling[: file.count]:
            file.scales, file.offsets, file.units = zip(*scaling, strict=True)
        yield file


class _WatchedFile(io.FileIO):
    """A file that collects its failed writes. GDAL would print them, and might report success."""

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


def _add_tiff_tags(file: Any, header: Header, record: str) -> None:
    file.update_tags(TIFFTAG_IMAGEDESCRIPTION=record)
    if header.palette:
        file.write_colormap(1, header.palette)
    if resolution := resolution_of(header):
        (across, down), unit = resolution
        file.update_tags(
            TIFFTAG_XRESOLUTION=across, TIFFTAG_YRESOLUTION=down, TIFFTAG_RESOLUTIONUNIT=unit
        )
    if header.alpha == "yes":
        file.colorinterp = (*file.colorinterp[:-1], ColorInterp.alpha)


def _georeference(file: Any) -> Georeference | None:
    (gcps, gcp_crs), transform = file.gcps, _transform(file)
    if transform.is_identity and (gcps or file.rpcs):
        return Georeference(gcp_crs if gcps else None, gcps=gcps or None, rpcs=file.rpcs)
    is_placed = file.crs or not transform.is_identity
    return Georeference(file.crs, transform, rpcs=file.rpcs) if is_placed else None


def _transform(file: Any) -> Any:
    # For a PNM without a world file, rasterio returns uninitialised memory as the transform.
    # A copy in the VRT format shows whether there really is one.
    if file.driver == "PNM":
        with rasterio.MemoryFile(ext="vrt") as copy:
            require("rasterio.shutil", "geo").copy(file, copy.name, driver="VRT")
            if b"<GeoTransform" not in copy.read():
                return rasterio.Affine.identity()
    return file.transform


def _alpha(file: Any) -> Literal["yes", "no", "maybe"]:
    tagged = file.count > 1 and file.colorinterp[-1] == ColorInterp.alpha
    if tagged and file.driver in ("PNG", "WEBP"):
        return "yes"
    return "maybe" if tagged or file.count == 4 else "no"


def _decode(
    name: gdal_names.Name, has_palette: bool, masked: tuple[int, ...], window: Window
) -> Decoded:
    place = rasterio.windows.Window.from_slices(*window)
    with opened(name) as file:
        # The array starts as zeros, so a driver that stops early leaks no other image's memory.
        planes = np.zeros((file.count, place.height, place.width), np.result_type(*file.dtypes))
        if len(set(file.dtypes)) == 1:
            file.read(window=place, out=planes)
        else:
            for band, plane in enumerate(planes, 1):
                file.read(band, window=place, out=plane)
        valid = file.read_masks(masked, window=place).all(axis=0) if masked else None
        if not has_palette:
            return np.moveaxis(planes, 0, -1), valid
        # An index past the colour table, often that of nodata, is transparent as in GDAL.
        table, indices = np.array([*file.colormap(1).values(), (0, 0, 0, 0)], np.uint8), planes[0]
        rgba = table.take(indices, axis=0, mode="clip")
        return rgba[..., :3], valid & (rgba[..., 3] != 0) & (indices >= 0)
