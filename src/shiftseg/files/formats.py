"""Which library reads a file. Its first bytes decide, not its name."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from shiftseg.base.errors import FileError, ImageError, MissingExtraError, ShiftsegError
from shiftseg.files.header import Header
from shiftseg.files.output import is_zarr

# Pillow's names for its formats, and two more.
_SIGNATURES = {
    "Jpeg": rb"\xff\xd8\xff",
    "Png": rb"\x89PNG",
    "Tiff": rb"II[*+]\0|MM\0[*+]",
    "Npy": rb"\x93NUMPY",
    "WebP": rb"RIFF....WEBP",
    "Avif": rb"....ftyp(....){0,8}avi[fs]",
    "Gif": rb"GIF8",
    "Bmp": rb"BM",
    "Ppm": rb"P[14]\s|P[2356](\s+(#[^\n]*\s+)*\d+){2}\s+255\s",  # GDAL keeps the deeper ones whole
}
_REFUSED = {
    rb"....ftyp(hei[cxms]|hev[cx]|mif1|msf1)": "a HEIC (HEIF) image: convert it to JPEG or PNG",
    rb"II\*\0....CR|....ftypcrx|FUJIFILM": "a camera's raw file: develop it to a TIFF or JPEG",
    rb"....(ftyp|moov)|RIFF....AVI |\x1aE\xdf\xa3": "a video: save its frames as images",
    rb"%PDF|<svg|%!PS": "a document or drawing: export it as a PNG",
    rb"8BPS": "a Photoshop document: export it as a TIFF or PNG",
    rb"\xff\x0a|....JXL ": "a JPEG XL image: convert it to PNG",
    rb"ZISRAW|\xda\xce\xbe\x0a|p\0\0\0....\*": "a microscope's own format: export it as OME-TIFF",
    rb".{128}DICM": "a DICOM file: export the image as a TIFF",
    rb"PK\x03\x04": "a ZIP or .npz archive: unpack it",
    rb"\Z": "empty: copy or download it again",
}

SUFFIXES = frozenset(
    ".avif .bmp .btf .gif .heic .heif .img .j2k .jfif .jp2 .jpe .jpeg .jpg .jxl .ndpi .npy .pbm "  # noqa: SIM905
    ".pgm .png .pnm .ppm .qptiff .svs .tif .tiff .vrt .webp .zarr".split()
)
"""The names that count as images in a folder."""


def read_header(path: Path, channel_axis: int | None = None, *, indices: bool = False) -> Header:
    """Describe an image file without decoding it. `indices` leaves a palette unapplied."""
    with explaining(path):
        start = _first_bytes(path)
        kind = next((kind for kind, sign in _SIGNATURES.items() if _starts(start, sign)), None)
        if kind in (None, "Tiff"):
            for sign, advice in _REFUSED.items():
                if not path.is_dir() and _starts(start, sign):
                    raise ImageError(f"{path} is {advice}")
        header = None
        if path.is_dir() and is_zarr(path):
            from shiftseg.files import zarrs

            header = zarrs.read_header(path, channel_axis)
        elif kind and not _has_map_sidecar(path):
            header = _read_known(path, kind, channel_axis, indices)
        header = header or _read_with_gdal(path, indices)
    if header.dtype.kind not in "biuf" or not header.height * header.width * header.count:
        raise ImageError(f"{path} holds no image of real numbers, but {header.dtype} values")
    return replace(header, companions=(path, *header.companions))


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises into one of our errors. Damage shows as many types."""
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


def _first_bytes(path: Path) -> bytes:
    if path.is_dir():  # Zarr, and some of GDAL's formats
        return b""
    with path.open("rb") as file:
        return file.read(256)


def _starts(start: bytes, sign: bytes) -> bool:
    return bool(re.match(sign, start, re.DOTALL))


def _has_map_sidecar(path: Path) -> bool:
    """Whether a world file, or GDAL's own notes, put the image on a map."""
    suffix = path.suffix.lower()
    worlds = (".wld", f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w") if suffix else ()
    if any(path.with_suffix(case).exists() for each in worlds for case in (each, each.upper())):
        return True
    notes = Path(f"{path}.aux.xml")
    return notes.exists() and bool(re.search(rb"<GeoTransform|<GCPList", notes.read_bytes()))


def _read_known(path: Path, kind: str, channel_axis: int | None, indices: bool) -> Header | None:
    if kind == "Tiff":
        from shiftseg.files import tiffs

        return tiffs.read_header(path, channel_axis, indices=indices)
    if kind == "Npy":
        from shiftseg.files import arrays

        return arrays.read_header(path, channel_axis)
    from shiftseg.files import photos

    return photos.read_header(path, kind, indices=indices)


def _read_with_gdal(path: Path, indices: bool) -> Header:
    try:
        from shiftseg.files import gdal
    except MissingExtraError as error:
        raise MissingExtraError(
            f"{path} is georeferenced, or is no plain PNG, JPEG, TIFF, WebP, AVIF, GIF, BMP or "
            f".npy file; {error}"
        ) from error
    if header := gdal.read_header(path, indices=indices):
        return header
    what = "a folder, not an image" if path.is_dir() else "not an image in a format that is known"
    raise ImageError(f"{path} is {what}: name a PNG, JPEG, TIFF or another raster that GDAL opens")
