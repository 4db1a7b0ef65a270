"""The formats of images. A file's first bytes decide how it is read, its suffix how it is written.

A new format is a module of this package and a row of `FORMATS`. What no row claims goes to GDAL.
"""

import importlib
import math
import re
from pathlib import Path
from typing import NamedTuple, Protocol, cast

import numpy as np

from shiftseg.disk import gdal_names
from shiftseg.disk.paths import is_zarr, suffix_of
from shiftseg.errors import ImageError
from shiftseg.files.metadata.header import Header
from shiftseg.files.metadata.stored_axes import Naming


class Module(Protocol):
    """What a format's module has. One that is never written has only `read_header`."""

    def read_header(self, path: Path, naming: Naming) -> Header | None:
        """Describe the file by a header that can be pickled, or return None to leave it to GDAL."""

    def write(self, path: Path, header: Header, record: str, side: int) -> None:
        """Write the image that `header` decodes, by windows of this side, with the record.

        The record is one line of ASCII JSON. `path` is a draft, which is moved into place later.
        """

    def read_record(self, path: Path) -> str:
        """The record that `write` stored, or an empty string if the format has no place for it."""


class Holds(NamedTuple):
    """What can be written in a format, under which suffixes."""

    suffixes: tuple[str, ...]
    labels: bool = True
    stack_axes: str = "itz"
    """The axes that an image may have besides y, x and its bands."""
    map_axes: str | None = None
    """The same for an image on a map. With None, such an image is refused."""
    mask: bool = False
    """With False, an image that has a stored mask is refused."""
    alpha: bool = True
    dtypes: tuple[str, ...] = ()
    """If given, this is a picture format: it holds 1 or 3 bands of these types, encoded whole."""
    longest_side: float = math.inf
    rare_dtypes: tuple[type, ...] = ()
    """Which of booleans, half floats and long doubles it holds. The first two can be widened."""


class Format(NamedTuple):
    name: str
    module_name: str
    suffixes: str
    """The suffixes that count as images in a folder, with spaces between them."""
    signature: bytes | None
    """A regular expression for a file's first bytes. Without one, the suffix decides."""
    holds: Holds | None = None
    has_sidecars: bool = False
    """Whether files beside it may put it on a map."""

    @property
    def module(self) -> Module:
        """The module is imported on first use, as its library is slow to load or may be absent."""
        return cast(Module, importlib.import_module(f"shiftseg.files.rasters.{self.module_name}"))


def _photo(name: str, suffixes: str, signature: bytes | None, holds: Holds | None = None) -> Format:
    """A row of a format that Pillow reads, and knows by this name."""
    return Format(name, "pillow", suffixes, signature, holds, has_sidecars=True)


TIFF_SUFFIXES, NIFTI_SUFFIXES = (".tif", ".tiff"), (".nii", ".nii.gz")
_PICTURE = Holds((), stack_axes="", map_axes="", mask=True, dtypes=("uint8",))
_PNG = _PICTURE._replace(suffixes=(".png",), dtypes=("uint8", "uint16"), longest_side=1_000_000)
_WEBP = _PICTURE._replace(suffixes=(".webp",), labels=False, longest_side=16_383)
_JPEG = _WEBP._replace(suffixes=(".jpg", ".jpeg"), alpha=False, longest_side=65_500)
_NIFTI = Holds(NIFTI_SUFFIXES, stack_axes="tz")
_ZARR = Holds((".zarr",), map_axes="itz", rare_dtypes=(np.bool_, np.float16))
# Users ask for it to get the bare array, so nothing is refused.
_NPY = Holds((".npy",), map_axes="itz", mask=True, rare_dtypes=(*_ZARR.rare_dtypes, np.longdouble))
_TIFF = Holds(TIFF_SUFFIXES, map_axes="", mask=True)
_TIFFS = ".tif .tiff .btf .lsm .ndpi .qptiff .scn .stk .svs"
# Raw samples, as in an ENVI file, may begin with any two or three bytes, so these two look further.
_BMP = rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0"  # It ends in the size of a known header.
# Pillow would cut a PNM to 8 bits, so a deeper one is left to GDAL.
_PNM = rb"P[14]\s+[#\d]|P[2356](\s+(#[^\n]*\s+)*\d+){2}\s+255\s"
_HEIF = rb"....ftyp(hei[cxms]|hev[cx]|mif1|msf1)"
_VIDEO = rb"....(ftyp(?!crx)|moov|mdat|wide)|RIFF....AVI |\x1aE\xdf\xa3"

TIFF = Format("Tiff", "tiffs", _TIFFS, rb"II[*+]\0|MM\0[*+]", _TIFF, has_sidecars=True)
ZARR = Format("Zarr", "zarrs", ".zarr", None, _ZARR)
DICOM = Format("Dicom", "instruments.dicoms", ".dcm .dicom .ima", rb".{128}DICM")
# The first row that matches counts. A DICOM file may begin like a TIFF, and an AVIF like a video.
FORMATS = (
    DICOM,
    TIFF,
    _photo("Png", ".png", rb"\x89PNG", _PNG),
    ZARR,
    Format("Npy", "npy", ".npy", rb"\x93NUMPY", _NPY),
    Format("Nifti", "instruments.niftis", ".nii .nii.gz", None, _NIFTI),
    _photo("Jpeg", ".jpg .jpeg .jpe .jfif", rb"\xff\xd8\xff", _JPEG),
    _photo("WebP", ".webp", rb"RIFF....WEBP", _WEBP),
    _photo("Avif", ".avif", rb"....ftyp(....){0,8}avi[fs]"),
    _photo("Gif", ".gif", rb"GIF8"),
    _photo("Bmp", ".bmp", _BMP),
    _photo("Tga", ".tga", None),
    _photo("Ppm", ".pbm .pgm .pnm .ppm", _PNM),
    Format("Heif", "heifs", ".heic .heif .hif", _HEIF),
    Format("Video", "videos", "", _VIDEO),
    Format("Czi", "instruments.czis", ".czi", rb"ZISRAWFILE"),
    Format("Nd2", "instruments.nd2s", ".nd2", rb"\xda\xce\xbe\x0a"),
    Format("Mrc", "instruments.mrcs", ".mrc .mrcs .rec", rb".{208}MAP[ \0]"),
    Format("Lif", "instruments.lifs", ".lif", rb"p\0\0\0....\*"),
    Format("Nrrd", "instruments.nrrds", ".nrrd .nhdr", rb"NRRD000"),
)
# Files that begin like this are refused, with a message that says what they are.
_REFUSED = {
    rb"II\*\0....CR|....ftypcrx|FUJIFILM": "a camera's raw file: develop it to a TIFF or JPEG",
    rb"%PDF|<svg|%!PS": "a document or drawing: export it as a PNG",
    rb"8BPS": "a Photoshop document: export it as a TIFF or PNG",
    rb"\xff\x0a|....JXL ": "a JPEG XL image: convert it to PNG",
    rb"OLYMPUSRAW": "a microscope's own format: export it as OME-TIFF",
    rb"PK\x03\x04": "a ZIP or .npz archive: unpack it, or name an image in it after /vsizip/",
    rb"\Z": "empty: copy or download it again",
}
_OTHER_SUFFIXES = ".img .j2k .jp2 .jxl .vrt"
_SIGNATURE_BYTES = 256

SUFFIXES = frozenset(" ".join([_OTHER_SUFFIXES, *(row.suffixes for row in FORMATS)]).split())
"""The suffixes that count as images in a folder."""
LESSER_SUFFIXES = frozenset(
    ".avi .m4v .mkv .mov .mp4 .webm .arw .cr2 .cr3 .dng .nef .orf .raf .rw2 .psd .exr .dm3 .dm4 "  # noqa: SIM905
    ".ims .lof .mrxs .oib .oif .oir .vsi .zvi .asc .bil .h5 .hdf .hdf5 .map .nc .ntf".split()
)
"""Files with these count too, unless an image has the same stem, as with a phone's clips."""
WRITTEN = {suffix: row for row in FORMATS if row.holds for suffix in row.holds.suffixes}
HOLDS = {suffix: row.holds for suffix, row in WRITTEN.items() if row.holds}
IMAGE_SUFFIXES = tuple(HOLDS)
LABEL_SUFFIXES = tuple(suffix for suffix, holds in HOLDS.items() if holds.labels)
PICTURE_SUFFIXES = tuple(suffix for suffix, holds in HOLDS.items() if holds.dtypes)


def format_of(path: Path) -> Format | None:
    """The row that claims a file or folder, if any does."""
    if path.is_dir():
        return ZARR if is_zarr(path) else None
    start, suffix = _start_of(path), suffix_of(path)
    signed = [row for row in FORMATS if row.signature and re.match(row.signature, start, re.S)]
    named = [row for row in FORMATS if not row.signature and suffix in row.suffixes.split()]
    return next((row for row in signed + named if row is not ZARR), None)


def refuse_unread(path: Path) -> None:
    """Refuse a file of a kind that we recognise but do not read, and say what to do about it."""
    start = _start_of(path)
    if start.startswith(b"\xff\x0a") and suffix_of(path) != ".jxl":
        return  # These two bytes may just as well be the first sample of a raw file.
    for signature, advice in _REFUSED.items():
        if re.match(signature, start, re.S):
            raise ImageError(f"{path} is {advice}")


def _start_of(path: Path) -> bytes:
    with gdal_names.open_bytes(path) as file:
        return file.read(_SIGNATURE_BYTES)
