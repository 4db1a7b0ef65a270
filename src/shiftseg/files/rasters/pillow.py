"""PNG, JPEG, WebP, AVIF, GIF, BMP, TGA and PNM, through Pillow.

Pillow cuts colour to 8 bits, so the pixels of a PNG and of a deep AVIF come from imagecodecs.
"""

import importlib
import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import PIL.Image
from PIL.ExifTags import Base as Tag
from PIL.ImageFile import ImageFile

from shiftseg.arrays import Array
from shiftseg.disk import gdal_names
from shiftseg.errors import ImageError
from shiftseg.files.metadata.header import RGB, Decoded, Header
from shiftseg.files.metadata.stored_axes import Naming
from shiftseg.files.rasters import color_profiles
from shiftseg.files.rasters.formats import format_of
from shiftseg.lattice.windows import Window

_TEXT_KEY = "Description"
_FILTER_UP = 2  # PNG's code for a row that is stored as its difference from the row above.
_PNG_CHUNK = 1 << 20
_PNG_DEPTH_AT = 24  # This byte of a PNG holds its depth, and the next its colour type.
_PNG_COLOR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}  # by the number of bands
_QUALITY = 95


def read_header(path: Path, naming: Naming) -> Header:
    """Describe the picture as a viewer shows it. For labels, a palette is not applied."""
    with _open(path) as file:
        frames = getattr(file, "n_frames", 1)
        if frames > 1:
            raise ImageError(
                f"{path} is an animation of {frames} frames: save the frame that you want as a PNG"
            )
        orientation = _exif_value(file, Tag.Orientation, 1)
        height, width = file.size if color_profiles.swaps_axes(orientation) else file.size[::-1]
        is_grey, bits = _stored_samples(file, path)
        mode = ("L" if is_grey else "RGB") + ("A" if file.has_transparency_data else "")
        mode = "P" if naming.of_labels and file.mode == "P" else mode
        return Header(
            decode=partial(_decode, gdal_names.absolute(path), mode, bits, orientation),
            height=height,
            width=width,
            count=len(mode),
            dtype=np.dtype(np.uint16 if bits > 8 else np.uint8),
            color_bands=RGB if mode.startswith("RGB") else (),
            alpha="yes" if mode.endswith("A") else "no",
        )


def read_record(path: Path) -> str:
    """The record that `write` stored."""
    with _open(path) as file:
        return str(file.info.get(_TEXT_KEY) or _exif_value(file, Tag.ImageDescription, ""))


def write(path: Path, header: Header, record: str, side: int) -> None:
    """Write the image that `header` decodes as a PNG, a JPEG or a lossless WebP, all at once."""
    samples, valid = header.decode(header.whole)
    if header.stores_mask and header.alpha != "yes" and valid is not None and not valid.all():
        samples = np.dstack([samples, valid * samples.dtype.type(np.iinfo(samples.dtype).max)])
    if header.georeference:
        from shiftseg.files.rasters.gdal import write_sidecar

        write_sidecar(path, header)
    if path.suffix == ".png":
        path.write_bytes(_encode_png(samples, record))
        return
    exif = PIL.Image.Exif()
    exif[Tag.ImageDescription] = record
    samples = samples if path.suffix == ".webp" else samples[..., : header.bands]
    picture = PIL.Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)
    encoded = io.BytesIO()  # Given a real file, Pillow can miss that the disk is full.
    if path.suffix == ".webp":
        picture.save(encoded, "WEBP", exif=exif, lossless=True, exact=True, method=1)
    else:
        picture.save(encoded, "JPEG", exif=exif, quality=_QUALITY, subsampling=0)
    path.write_bytes(encoded.getbuffer())


def _encode_png(samples: Array, record: str) -> bytes:
    """Encode by hand in order to use libdeflate, which takes half the time of libpng's zlib."""
    height, width, bands = samples.shape
    rows = np.ascontiguousarray(samples, samples.dtype.newbyteorder(">")).view(np.uint8)
    rows = rows.reshape(height, -1)
    # Flat regions repeat the row above; trying every filter takes twice as long and gains little.
    lines: Any = np.empty((height, 1 + rows.shape[1]), np.uint8)
    lines[:, 0], lines[0, 1:] = _FILTER_UP, rows[0]
    np.subtract(rows[1:], rows[:-1], out=lines[1:, 1:])
    packed: Any = memoryview(imagecodecs.deflate_encode(lines, level=1))
    kind = 8 * samples.itemsize, _PNG_COLOR_TYPES[bands]
    parts: list[Any] = [b"\x89PNG\r\n\x1a\n"]
    for name, content in (
        (b"IHDR", struct.pack(">IIBB3x", width, height, *kind)),
        (b"tEXt", f"{_TEXT_KEY}\0{record}".encode()),
        *((b"IDAT", packed[at : at + _PNG_CHUNK]) for at in range(0, len(packed), _PNG_CHUNK)),
        (b"IEND", b""),
    ):
        checksum = zlib.crc32(content, zlib.crc32(name))
        parts += [len(content).to_bytes(4), name, content, checksum.to_bytes(4)]
    return b"".join(parts)


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    kind = (row := format_of(path)) and row.name
    # PIL.Image.open would import five plugins, and has a process-wide size limit of its own.
    plugin = importlib.import_module(f"PIL.{kind}ImagePlugin")
    with gdal_names.open_bytes(path) as stream, getattr(plugin, f"{kind}ImageFile")(stream) as file:
        yield file


def _exif_value(file: ImageFile, tag: Tag, default: Any) -> Any:
    try:
        # This is the base method, as PNG's own would decode the whole image to find late chunks.
        return type(default)(PIL.Image.Image.getexif(file).get(tag, default))
    except (SyntaxError, ValueError, TypeError, struct.error):  # Viewers ignore broken EXIF too.
        return default


def _stored_samples(file: Any, path: Path) -> tuple[bool, int]:
    """Whether the picture is grey, and its bits a sample. Pillow's mode can hide both."""
    if file.format == "PNG":
        file.fp.seek(_PNG_DEPTH_AT)
        bits, color_type = file.fp.read(2)
        return color_type in (_PNG_COLOR_TYPES[1], _PNG_COLOR_TYPES[2]), bits
    is_grey = file.mode.startswith(("1", "L", "I"))
    if file.format == "AVIF":  # Two flags in the codec's settings tell the depth.
        flags = _content(path).partition(b"av1C")[2][2]
        return is_grey, 12 if flags & 0x20 else 10 if flags & 0x40 else 8
    return is_grey, 16 if "16" in file.mode else 8


def _decode(path: Path, mode: str, bits: int, orientation: int, window: Window) -> Decoded:
    with _open(path) as file:
        profile = file.info.get("icc_profile")
        if file.format == "PNG":  # For labels Pillow decodes it below, but this finds damage.
            samples = imagecodecs.png_decode(_content(path))
        else:
            file.load_read = partial(_read_more, file)
        if file.format == "AVIF" and bits > 8:
            samples = imagecodecs.avif_decode(_content(path)) * (0xFFFF / (2**bits - 1))
            samples = np.rint(samples).astype(np.uint16)
        elif file.mode == "CMYK":
            samples = color_profiles.cmyk_to_srgb(np.asarray(file), profile)
        elif file.format != "PNG" or mode == "P":
            samples = np.asarray(file if file.mode == mode else file.convert(mode))
    if mode.startswith("RGB"):
        samples = color_profiles.rgb_to_srgb(samples, profile)
    return color_profiles.upright(np.atleast_3d(samples), orientation)[window], None


def _content(path: Path) -> bytes:
    with gdal_names.open_bytes(path) as file:
        return file.read()


def _read_more(file: Any, size: int) -> bytes:
    """Feed Pillow's decoder. Left alone, it pads a cut file if LOAD_TRUNCATED_IMAGES is set."""
    if not (data := file.fp.read(size)):
        raise EOFError("the end of the file is missing")
    return bytes(data)
