"""PNG, JPEG, WebP, AVIF, GIF, BMP and PNM, through Pillow.

Pillow cuts 16-bit colour to 8 bits, so a PNG's pixels come from libpng, through imagecodecs.
"""

import importlib
import io
import struct
import zlib
from functools import partial
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL.ExifTags import Base as Tag
from PIL.ImageFile import ImageFile

from shiftseg.errors import ImageError
from shiftseg.files import profiles
from shiftseg.files.header import RGB, Decoded, Header
from shiftseg.lattice.windows import Window

_TEXT_KEY = "Description"
_END_OF_PNG_HEADER = 33
_QUALITY = 95


def read_header(path: Path, kind: str, *, indices: bool = False) -> Header:
    """Describe a file of the format that Pillow calls `kind`. `indices` ignores a palette."""
    with _open(path, kind) as file:
        frames = getattr(file, "n_frames", 1)
        if frames > 1:
            raise ImageError(
                f"{path} is an animation of {frames} frames: save the frame that you want as a PNG"
            )
        orientation = _orientation(file)
        height, width = file.size if profiles.swaps_axes(orientation) else file.size[::-1]
        stored = str(file.tile[0].args) if kind == "Png" else file.mode
        mode = "P" if indices and file.mode == "P" else _plain_mode(file, stored)
        return Header(
            decode=partial(_decode, path, kind, mode, orientation),
            height=height,
            width=width,
            count=len(mode),
            dtype=np.dtype(np.uint16 if "16" in stored else np.uint8),
            color_bands=RGB if mode.startswith("RGB") else (),
            alpha="yes" if mode.endswith("A") else "no",
        )


def read_description(path: Path) -> str:
    """The text that `write` stored in a PNG."""
    with _open(path, "Png") as file:
        return str(file.info.get(_TEXT_KEY, ""))


def write(path: Path, samples: NDArray[Any], description: str) -> None:
    """Write (H, W, C) samples as a PNG, a JPEG or a lossless WebP, by the suffix of `path`."""
    if path.suffix == ".png":
        path.write_bytes(_encode_png(samples, description))
        return
    exif = PIL.Image.Exif()
    exif[Tag.ImageDescription] = description
    picture = PIL.Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)
    encoded = io.BytesIO()  # Given a real file, Pillow can miss that the disk is full.
    if path.suffix == ".webp":
        picture.save(encoded, "WEBP", exif=exif, lossless=True, exact=True, method=1)
    else:
        picture.save(encoded, "JPEG", exif=exif, quality=_QUALITY, subsampling=0)
    path.write_bytes(encoded.getbuffer())


def _encode_png(samples: NDArray[Any], description: str) -> bytes:
    # Flat regions repeat the row above; trying every filter takes twice as long and gains little.
    encoded = imagecodecs.png_encode(
        samples.ravel().reshape(samples.shape), level=2, filter=imagecodecs.PNG.FILTER.UP
    )
    text = f"{_TEXT_KEY}\0{description}".encode()
    checksum = zlib.crc32(b"tEXt" + text)
    chunk = struct.pack(f">I4s{len(text)}sI", len(text), b"tEXt", text, checksum)
    return b"".join([encoded[:_END_OF_PNG_HEADER], chunk, encoded[_END_OF_PNG_HEADER:]])


def _open(path: Path, kind: str) -> ImageFile:
    # Not PIL.Image.open, which imports five plugins and has a process-wide size limit of its own.
    plugin = importlib.import_module(f"PIL.{kind}ImagePlugin")
    file: ImageFile = getattr(plugin, f"{kind}ImageFile")(path)
    return file


def _orientation(file: ImageFile) -> int:
    try:
        # The base method: PNG's own would decode the whole image to look for late chunks.
        return int(PIL.Image.Image.getexif(file).get(Tag.Orientation, 1))
    except (SyntaxError, ValueError, TypeError, struct.error):  # Viewers ignore broken EXIF too.
        return 1


def _plain_mode(file: ImageFile, stored: str) -> str:
    """L, LA, RGB or RGBA: the channels once palettes, inks and colour keys are resolved."""
    grey = stored.startswith(("1", "L", "I"))
    return ("L" if grey else "RGB") + ("A" if file.has_transparency_data else "")


def _decode(path: Path, kind: str, mode: str, orientation: int, window: Window) -> Decoded:
    with _open(path, kind) as file:
        profile = file.info.get("icc_profile")
        if file.mode == "CMYK":
            samples = profiles.cmyk_to_srgb(np.asarray(file), profile)
        elif kind == "Png" and mode != "P":
            samples = imagecodecs.png_decode(path.read_bytes())
        else:
            samples = np.asarray(file if file.mode == mode else file.convert(mode))
    if mode.startswith("RGB"):
        samples = profiles.rgb_to_srgb(samples, profile)
    return profiles.upright(np.atleast_3d(samples), orientation)[window], None
