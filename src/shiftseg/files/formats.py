"""Which library reads a file. Its first bytes decide, not its name."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from shiftseg.errors import FileError, ImageError, MissingExtraError, ShiftsegError
from shiftseg.files import gdal_names, sidecars
from shiftseg.files.header import Decoded, Header
from shiftseg.files.output import is_zarr
from shiftseg.lattice.windows import Window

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
    rb"PK\x03\x04": "a ZIP or .npz archive: unpack it, or name an image in it after /vsizip/",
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
                if _starts(start, sign):
                    raise ImageError(f"{path} is {advice}")
        header = None
        if path.is_dir() and is_zarr(path):
            from shiftseg.files import zarrs

            header = zarrs.read_header(path, channel_axis)
        elif kind:
            header = _read_known(path, kind, channel_axis, indices)
            if header and kind != "Npy":
                header = _with_sidecars(path, header, kind, indices)
        header = header or _read_with_gdal(path, indices)
    if header.dtype.kind not in "biuf" or not header.height * header.width * header.count:
        raise ImageError(f"{path} holds no image of real numbers, but {header.dtype} values")
    own = gdal_names.parse(path).file
    others = (file for file in header.companions if not file.samefile(own))
    return replace(header, companions=tuple(dict.fromkeys((own, *others))))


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


def _first_bytes(path: Path) -> bytes | None:
    """None of a folder, such as a Zarr store, or of a name that only GDAL can open."""
    if path.is_dir() or gdal_names.parse(path).before:
        return None
    with gdal_names.local_file(path).open("rb") as file:
        return file.read(256)


def _starts(start: bytes | None, sign: bytes) -> bool:
    return start is not None and bool(re.match(sign, start, re.DOTALL))


def _with_sidecars(path: Path, header: Header, kind: str, indices: bool) -> Header:
    """A picture's header, or GDAL's if GDAL finds more about the picture in the files beside it."""
    names = sidecars.listing(path)
    evident = sidecars.evident(path, names)
    namesakes = sidecars.namesakes(path, names or [])
    images = [file for file in namesakes if file.suffix.lower() in SUFFIXES]
    placed, indices = None, indices or header.microscopy
    if evident:
        placed = _read_with_gdal(path, indices, first_page=True)
    # Each satellite's maker names a TIFF's sidecars in another way.
    elif kind == "Tiff" and (names is None or namesakes != images or "rpc" in str(names).lower()):
        with suppress(ImportError, OSError, ImageError):  # GDAL lacks the codecs of some slides.
            placed = _read_with_gdal(path, indices, first_page=True)
    if not (placed and _adds_to(placed, header)):
        unread = [file for file in evident if file.suffix.lower() != ".xml"]
        if unread and not any(file.stem == path.stem for file in images):
            raise ImageError(
                f"{unread[0]} lies beside {path} but cannot be read: repair or move it"
            )
        return header
    if not (header.microscopy or placed.count < header.count - (header.alpha != "no")):
        return placed
    # GDAL knows neither a microscope's channels nor that pages can be bands.
    if placed.stores_mask:
        header = replace(header, decode=partial(_masked, header.decode, placed.decode))
    return replace(
        header,
        stores_mask=placed.stores_mask,
        scene=header.scene or placed.scene,
        georeference=placed.georeference,
        nodata=placed.nodata,
        companions=header.companions + placed.companions,
    )


def _adds_to(placed: Header, own: Header) -> bool:
    """Whether GDAL found a place, or in another file something that the picture's own lacks."""
    declared = placed.band_nodata or placed.stores_mask or any(placed.band_names)
    declared = declared or placed.nodata not in (None, own.nodata)
    return bool(placed.georeference or (declared and len(placed.companions) > 1))


def _masked(
    samples: Callable[[Window], Decoded], mask: Callable[[Window], Decoded], window: Window
) -> Decoded:
    return samples(window)[0], mask(window)[1]


def _read_known(path: Path, kind: str, channel_axis: int | None, indices: bool) -> Header | None:
    if kind == "Tiff":
        from shiftseg.files import tiffs

        return tiffs.read_header(path, channel_axis, indices=indices)
    if kind == "Npy":
        from shiftseg.files import arrays

        return arrays.read_header(path, channel_axis)
    from shiftseg.files import photos

    return photos.read_header(path, kind, indices=indices)


def _read_with_gdal(path: Path, indices: bool, *, first_page: bool = False) -> Header:
    try:
        from shiftseg.files import gdal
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


def is_folder(path: Path) -> bool:
    """A Zarr store is one image, though it is a directory."""
    return os.path.isdir(path) and not (path.suffix.lower() == ".zarr" or is_zarr(path))  # noqa: PTH112
