"""Which module reads or writes a file. Its first bytes decide the first, and its suffix the second.

Each of these modules is imported only when it is needed, as their libraries are slow to load.
"""

import importlib
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from shiftseg.disk import gdal_names, sidecars
from shiftseg.disk.output import NIFTI_SUFFIXES, suffix_of
from shiftseg.errors import FileError, ImageError, MissingExtraError, OptionError, ShiftsegError
from shiftseg.files.metadata.header import Decoded, Header
from shiftseg.files.metadata.layout import Naming
from shiftseg.files.rasters import npy
from shiftseg.lattice.windows import Window

# Files of these formats begin like this. But for Tiff and Npy, the names are Pillow's.
_SIGNATURES = {
    rb"\xff\xd8\xff": "Jpeg",
    rb"\x89PNG": "Png",
    rb"II[*+]\0|MM\0[*+]": "Tiff",
    rb"\x93NUMPY": "Npy",
    rb"RIFF....WEBP": "WebP",
    rb"....ftyp(....){0,8}avi[fs]": "Avif",
    rb"GIF8": "Gif",
    rb"BM": "Bmp",
    # Pillow would cut a PNM of over 8 bits, so those are left to GDAL.
    rb"P[14]\s|P[2356](\s+(#[^\n]*\s+)*\d+){2}\s+255\s": "Ppm",
}
# Files that begin like this are refused, with a message that says what they are.
_REFUSED = {
    rb"....ftyp(hei[cxms]|hev[cx]|mif1|msf1)": "a HEIC (HEIF) image: convert it to JPEG or PNG",
    rb"II\*\0....CR|....ftypcrx|FUJIFILM": "a camera's raw file: develop it to a TIFF or JPEG",
    rb"....(ftyp|moov)|RIFF....AVI |\x1aE\xdf\xa3": "a video: save its frames as images",
    rb"%PDF|<svg|%!PS": "a document or drawing: export it as a PNG",
    rb"8BPS": "a Photoshop document: export it as a TIFF or PNG",
    rb"\xff\x0a|....JXL ": "a JPEG XL image: convert it to PNG",
    rb"ZISRAW|\xda\xce\xbe\x0a|p\0\0\0....\*": "a microscope's own format: export it as OME-TIFF",
    rb".{128}DICM": "a DICOM file: export the image as a TIFF",
    rb"PK\x03\x04": "a ZIP or .npz archive: unpack it, or name an image in it after /vsizip/",
    rb"\Z": "empty: copy or download it again",
}

SUFFIXES = frozenset(
    ".avif .bmp .btf .gif .heic .heif .img .j2k .jfif .jp2 .jpe .jpeg .jpg .jxl .ndpi .nii .npy "  # noqa: SIM905
    ".nii.gz .pbm .pgm .png .pnm .ppm .qptiff .svs .tif .tiff .vrt .webp .zarr".split()
)
"""The names that count as images in a folder."""

TIFF_SUFFIXES = (".tif", ".tiff")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")
LABEL_SUFFIXES = (*TIFF_SUFFIXES, ".png", ".npy", ".zarr", *NIFTI_SUFFIXES)
IMAGE_SUFFIXES = (*LABEL_SUFFIXES, *PICTURE_SUFFIXES[1:])
POLYGON_DRIVERS = {
    ".gpkg": "GPKG",
    ".geojson": "GeoJSON",
    ".json": "GeoJSON",
    ".fgb": "FlatGeobuf",
    ".parquet": "Parquet",
    ".shp": "ESRI Shapefile",
}
_WRITERS = {
    **dict.fromkeys(TIFF_SUFFIXES, "tiffs"),
    **dict.fromkeys(PICTURE_SUFFIXES, "photos"),
    **dict.fromkeys(POLYGON_DRIVERS, "vectors"),
    **dict.fromkeys(NIFTI_SUFFIXES, "niftis"),
    ".npy": "npy",
    ".zarr": "zarrs",
}


def module_for(path: Path) -> Any:
    """The module that writes files with this suffix and reads their record, or None."""
    name = _WRITERS.get(suffix_of(path))
    return name and importlib.import_module(f"shiftseg.files.rasters.{name}")


def read_header(path: Path, naming: Naming) -> Header:
    """Describe an image file without decoding it."""
    name, indices = gdal_names.parse(path), naming.of_labels
    with explaining(path):
        if name.before:
            header = _read_part(path, indices)
        elif path.is_dir() and is_zarr(path):
            from shiftseg.files.rasters import zarrs

            header = zarrs.read_header(path, naming)
        else:
            own = None if path.is_dir() else _read_file(path, naming)
            header = own or _read_with_gdal(path, indices)
    if header.dtype.kind not in "biuf" or not header.size * header.count:
        raise ImageError(f"{path} holds no image of real numbers, but {header.dtype} values")
    # An array may have an axis of length 1 for the letter.
    is_array = suffix_of(path) in (".npy", ".zarr", *NIFTI_SUFFIXES)
    if set(naming.axes or "") & set("itz") and not (header.stack_axes or is_array):
        raise OptionError(f"{path} is one plane, so axes {naming.axes} does not fit: leave it out")
    others = (file for file in header.files if not file.samefile(name.file))
    return replace(header, files=tuple(dict.fromkeys((name.file, *others))))


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises into one of our errors, as damage may raise any type."""
    try:
        yield
    except (ShiftsegError, MemoryError, ImportError):
        raise
    except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
    except Exception as error:
        raise ImageError(
            f"{path} is truncated, damaged or encoded in a rare way ({error.__cause__ or error}): "
            "copy it again, or save it anew"
        ) from error


def match_start(path: Path, patterns: dict[bytes, str] = _SIGNATURES) -> str | None:
    """The value of the first pattern that a file begins with: by default, its format's name."""
    with gdal_names.open_bytes(path) as file:
        start = file.read(256)
    return next((patterns[each] for each in patterns if re.match(each, start, re.DOTALL)), None)


def _read_file(path: Path, naming: Naming) -> Header | None:
    """The header of a plain file, or None if it is one for GDAL."""
    kind, indices = match_start(gdal_names.local_file(path)), naming.of_labels
    if kind is None and suffix_of(path) in NIFTI_SUFFIXES:
        from shiftseg.files.rasters import niftis

        return niftis.read_header(path, naming)
    if kind in (None, "Tiff") and (advice := match_start(path, _REFUSED)):
        raise ImageError(f"{path} is {advice}")
    if kind == "Npy":
        return npy.read_header(path, naming)
    if kind == "Tiff":
        from shiftseg.files.rasters import tiffs

        header = tiffs.read_header(path, naming)
        if header and header.stack_axes:  # Sidecars place a plane, and GDAL reads no stack.
            return header
        return header and _with_sidecars(path, header, kind, indices)
    return _with_sidecars(path, _read_photo(path, kind, indices), kind, indices) if kind else None


def _read_part(path: Path, indices: bool) -> Header:
    """The header of a data set in a file, or of a file in an archive."""
    header = _read_with_gdal(path, indices)
    is_masked = header.nodata is not None or header.band_nodata or header.stores_mask
    if header.georeference or is_masked or not gdal_names.parse(path).archive:
        return header
    # GDAL applies neither a photo's orientation nor its colour profile.
    kind = match_start(path)
    return header if kind is None or kind == "Tiff" else _read_photo(path, kind, indices)


def _read_photo(path: Path, kind: str, indices: bool) -> Header:
    from shiftseg.files.rasters import photos

    return photos.read_header(path, kind, indices=indices)


def _with_sidecars(path: Path, header: Header, kind: str, indices: bool) -> Header:
    """A picture's header, or GDAL's if GDAL finds more about the picture in the files beside it."""
    names = sidecars.listing(path)
    declaring, namesakes = sidecars.declaring(path, names), sidecars.namesakes(path, names or [])
    images = [file for file in namesakes if file.suffix.lower() in SUFFIXES]
    found, indices = None, indices or header.microscopy
    if declaring:
        found = _read_with_gdal(path, indices, first_page=True)
    # Each satellite's maker names a TIFF's sidecars in another way, so GDAL is asked if any may be.
    elif kind == "Tiff" and (names is None or namesakes != images or "rpc" in str(names).lower()):
        with suppress(ImportError, OSError, ImageError):  # GDAL lacks the codecs of some slides.
            found = _read_with_gdal(path, indices, first_page=True)
    if not (found and _adds_to(found, header)):
        # A sidecar that GDAL ignored is damaged, unless it belongs to another image of this stem.
        unread = [file for file in declaring if file.suffix.lower() != ".xml"]
        if unread and not any(file.stem == path.stem for file in images):
            raise ImageError(
                f"{unread[0]} lies beside {path} but cannot be read: repair or move it"
            )
        return header
    if not (header.microscopy or found.count < header.count - (header.alpha != "no")):
        return found
    # GDAL knows neither a microscope's channels nor that pages can be bands, so ours are kept.
    if found.stores_mask:
        header = replace(header, decode=partial(_masked, header.decode, found.decode))
    return replace(
        header,
        stores_mask=found.stores_mask,
        scene=header.scene or found.scene,
        georeference=found.georeference,
        nodata=found.nodata,
        files=header.files + found.files,
    )


def _adds_to(found: Header, own: Header) -> bool:
    """Whether GDAL found a place on the map, or a sidecar with nodata, a mask or band names."""
    declared = found.band_nodata or found.stores_mask or any(found.band_names)
    declared = declared or found.nodata not in (None, own.nodata)
    return bool(found.georeference or (declared and len(found.files) > 1))


def _masked(
    samples: Callable[[Window], Decoded], mask: Callable[[Window], Decoded], window: Window
) -> Decoded:
    return samples(window)[0], mask(window)[1]


def _read_with_gdal(path: Path, indices: bool, *, first_page: bool = False) -> Header:
    try:
        from shiftseg.files.rasters import gdal
    except MissingExtraError as error:
        raise MissingExtraError(
            f"{path} is georeferenced, has nodata in a file beside it, or is no plain PNG, JPEG, "
            f"TIFF, WebP, AVIF, GIF, BMP or .npy file; {error}"
        ) from error
    if header := gdal.read_header(path, indices=indices, first_page=first_page):
        return header
    if owner := gdal.image_described_by(path):
        raise ImageError(f"{path} only describes an image: name {owner}")
    what = "a folder, not an image" if path.is_dir() else "not an image in a format that is known"
    raise ImageError(f"{path} is {what}: name a PNG, JPEG, TIFF or another raster that GDAL opens")


def entries_of(folder: Path) -> list[Path]:
    """What a folder holds, in order of name and without hidden files."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise FileError(f"cannot list the folder {folder}: {error.strerror}") from error


def is_folder(path: Path) -> bool:
    """Whether it is a directory other than a Zarr store, which counts as one image."""
    return os.path.isdir(path) and not (path.suffix.lower() == ".zarr" or is_zarr(path))  # noqa: PTH112


def is_zarr(path: Path) -> bool:
    return any(os.path.isfile(path / name) for name in ("zarr.json", ".zarray", ".zgroup"))  # noqa: PTH113
