"""TIFF without georeferencing, through tifffile: pictures, ImageJ and OME channels, slides."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from shiftseg.arrays import Array
from shiftseg.errors import ImageError
from shiftseg.files import microscopy, profiles, units
from shiftseg.files.header import RGB, Decoded, Header
from shiftseg.files.tiff_windows import block_shape, read_window
from shiftseg.image.axes import find_channel_axis
from shiftseg.lattice.windows import Window
from shiftseg.runtime import threads

# These are the tags of pixel scale, tie points, transformation, geo keys and RPCs.
_GEO_TAGS = (33550, 33922, 34264, 34735, 50844)
_GDAL_METADATA_TAG = 42112
_NODATA_TAG = 42113
_SLIDE_EXTRAS = {"thumbnail", "label", "macro", "overview", "label image", "macro image"}
_STACKS = {"Z": "a z-stack of {} slices", "T": "a time series of {} frames"}
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_BUFFER_BYTES = 64 << 20
_MOST_CLASSIC_BYTES = 2**31
_STRIP_ROWS = 16


def read_header(path: Path, channel_axis: int | None, *, indices: bool = False) -> Header | None:
    """Describe the file, or return None if it is one for GDAL. `indices` ignores a palette."""
    with tifffile.TiffFile(path) as file:
        first = file.pages.first
        is_microscopy = microscopy.is_microscopy(file)
        has_mask = file.pages.is_multipage and file.pages.get(1).is_mask
        from_gdal = has_mask or _GDAL_METADATA_TAG in first.tags
        if any(code in first.tags for code in _GEO_TAGS) or (from_gdal and not is_microscopy):
            return None
        ome_xml, companions = microscopy.own_ome_xml(file)
    with _open(path, ome_xml) as file:
        series = _only_series(path, file)
        axes = _image_axes(path, series, channel_axis)
        height, width, *channels = (series.shape[axis] for axis in axes)
        count = math.prod(channels)
        page = series.keyframe
        encoding = _encoding(page, as_stored=indices or is_microscopy)
        if encoding == "other":
            return None
        if encoding == "rgb" and (series.axes[axes[-1]] != "S" or count != page.samplesperpixel):
            encoding = "values"
        orientation = int(page.tags.valueof("Orientation", 1))
        pixel_size = microscopy.pixel_size(file, page)
        if profiles.swaps_axes(orientation):
            height, width, pixel_size = width, height, pixel_size and pixel_size[::-1]
        count += {"palette": 2, "cmyk": -1}.get(encoding, 0)
        tagged_alpha = bool(page.extrasamples) and page.extrasamples[-1] in _ALPHAS
        is_color = encoding in ("rgb", "palette", "cmyk", "lab")
        may_be_alpha = tagged_alpha or (count == 4 and (is_color or not is_microscopy))
        names = microscopy.channel_names(file, series)
        return Header(
            decode=partial(_decode, path.absolute(), ome_xml, axes, encoding, orientation),
            height=height,
            width=width,
            count=count,
            dtype=np.dtype(np.uint8) if encoding == "palette" else series.dtype,
            band_names=names if len(names) == count else (),
            color_bands=RGB if is_color else (),
            alpha="maybe" if may_be_alpha else "no",
            premultiplied=is_premultiplied(page),
            nodata=float(page.tags[_NODATA_TAG].value) if _NODATA_TAG in page.tags else None,
            scene=is_microscopy or series.is_pyramidal,
            microscopy=is_microscopy,
            windowed=_has_windows(series, axes, orientation),
            block=(1, 1) if series.dataoffset is not None else block_shape(page),
            pixel_size=pixel_size,
            files=(*companions, *(Path(each.parent.filehandle.path) for each in series.pages)),
        )


def is_premultiplied(page: Any) -> bool:
    return bool(page.extrasamples) and page.extrasamples[-1] == EXTRASAMPLE.ASSOCALPHA


def read_record(path: Path) -> str:
    """The record that `write` stored."""
    with tifffile.TiffFile(path) as file:
        if file.is_ome:
            return microscopy.ome_element(file, "Image").findtext("{*}Description", "")
        return str(file.pages.first.description)


def write(path: Path, header: Header, record: str, side: int) -> None:
    """Copy the image that `header` decodes, by windows of this side. Microscopy is OME-TIFF."""
    is_color = header.color_bands == RGB
    extras = [EXTRASAMPLE.UNSPECIFIED] * (header.bands - (3 if is_color else 1))
    extras += [EXTRASAMPLE.UNASSALPHA] * (header.alpha == "yes")
    options: dict[str, Any] = {"metadata": None, "description": record}
    if header.microscopy:
        options = {"metadata": microscopy.ome_metadata(header, record)}
    shape: tuple[int, ...] = (header.height, header.width)
    planar = header.count == 1 or (header.microscopy and not is_color)
    if planar:
        shape = (header.count,) * (header.count > 1) + shape
    else:
        shape += (header.count,)
        options |= {"planarconfig": "contig", "extrasamples": extras}
    is_big = math.prod(shape) * header.dtype.itemsize > _MOST_CLASSIC_BYTES
    planes: Sequence[int | slice] = range(header.count) if planar else [slice(None)]
    if is_big:
        data: Any = (
            header.decode(window)[0][..., plane]
            for plane in planes
            for window in header.windows(side, side)
        )
        options |= {"tile": (side, side), "buffersize": _BUFFER_BYTES}
    else:  # ImageJ cannot read tiles. Nor can it read a BigTIFF, tiled or not.
        data = _strips(header, planes, side)
        options["rowsperstrip"] = _STRIP_ROWS
    if header.pixel_size:
        options["resolution"] = units.per_centimeter(header.pixel_size)
        options["resolutionunit"] = "centimeter"
    if header.nodata is not None:
        options["extratags"] = [(_NODATA_TAG, "s", 0, f"{header.nodata:.17g}", True)]
    tifffile.imwrite(
        path,
        data,
        shape=shape,
        dtype=header.dtype,
        ome=header.microscopy,
        bigtiff=is_big,
        photometric="rgb" if is_color else "minisblack",
        compression="zlib",
        compressionargs={"level": 1},
        maxworkers=threads.count(),
        **options,
    )


def _strips(header: Header, planes: Sequence[int | slice], side: int) -> Iterator[Any]:
    """Yield the image as compressed strips, decoding windows of at most this side."""
    rows = _STRIP_ROWS
    row_bytes = header.width * header.count * header.dtype.itemsize
    tall = rows * max(1, min(side, _BUFFER_BYTES // row_bytes) // rows)
    for plane in planes:
        for _, windows in groupby(header.windows(tall, side), lambda window: window[0]):
            band = np.hstack([header.decode(window)[0][..., plane] for window in windows])
            strips = np.split(np.ascontiguousarray(band), range(rows, len(band), rows))
            yield from threads.run_all(partial(imagecodecs.deflate_encode, level=1), strips)


def _open(path: Path, ome_xml: str | None) -> Any:
    # Micro-Manager's own index would bring the other positions back in.
    return tifffile.TiffFile(path, **({"omexml": ome_xml, "is_mmstack": False} if ome_xml else {}))


def _by_rank(file: Any) -> list[Any]:
    """The file's series, with thumbnails last."""
    return sorted(file.series, key=lambda series: series.keyframe.is_reduced)


def _only_series(path: Path, file: Any) -> Any:
    if file.is_dng or any(series.keyframe.photometric == PHOTOMETRIC.CFA for series in file.series):
        raise ImageError(f"{path} is a camera's raw file: develop it to a TIFF or JPEG first")
    main, *others = _by_rank(file)
    others = [
        series
        for series in others
        if not series.keyframe.is_reduced and series.name.lower() not in _SLIDE_EXTRAS
    ]
    if others:
        raise ImageError(
            f"{path} is a stack of {sum(len(each) for each in (main, *others))} pages: "
            "save each image as a file of its own"
        )
    # tifffile reads what is left of a cut file, and makes up the rest.
    planes = math.prod(main.shape) // main.keyframe.size
    promised = (file.imagej_metadata or {}).get("images", planes)
    file.filehandle.seek(file.pages.next_page_offset or 0)
    leads_nowhere = any(file.filehandle.read(file.tiff.offsetsize))
    if promised > planes or (main.kind in ("generic", "uniform") and leads_nowhere):
        raise EOFError("pages are missing")
    if any(page is None for page in main.pages):
        raise EOFError("planes are missing, or the files that hold them")
    is_raw = main.keyframe.compression == COMPRESSION.NONE and not main.keyframe.is_tiled
    for page in () if is_raw else main.pages:  # Writers often overstate the last raw strip.
        if np.add(page.dataoffsets, page.databytecounts).max() > page.parent.filehandle.size:
            raise EOFError("the last pixels are missing")  # Some codecs would invent them.
    return main


def _image_axes(path: Path, series: Any, channel_axis: int | None) -> tuple[int, ...]:
    """The series' axes of rows, columns and channels. Any other axis makes it a stack."""
    axes, shape = series.axes, series.shape
    if channel_axis is not None and len(shape) == 3:
        return (*(axis for axis in range(3) if axis != channel_axis % 3), channel_axis % 3)
    if axes == "QYX":  # This is an array that tifffile saved without being told its axes.
        with suppress(ImageError):
            find_channel_axis(shape)
            return 0, 1, 2
    for name, length in zip(axes, shape, strict=True):
        if name not in "YXCS" and length > 1:
            stack = _STACKS.get(name, "a stack of {} pages").format(length)
            cure = ", or pass --channel-axis 0 if they are channels" if len(shape) == 3 else ""
            raise ImageError(
                f"{path} is {stack}, and shiftseg segments 2-D images: "
                f"save one plane or a projection{cure}"
            )
    planar = (axes.index("Y"), axes.index("X"))
    return (*planar, *(axis for axis in range(len(axes)) if axis not in planar))


def _encoding(page: Any, *, as_stored: bool) -> str:
    """How samples stand for colours. A microscope's palette or inversion is only for display."""
    match page.photometric:
        case PHOTOMETRIC.RGB:
            return "rgb"
        case PHOTOMETRIC.YCBCR if page.compression in _JPEG:
            return "rgb"
        case PHOTOMETRIC.SEPARATED if page.samplesperpixel >= 4 and page.dtype.kind == "u":
            return "cmyk"
        case PHOTOMETRIC.CIELAB if page.samplesperpixel >= 3 and page.dtype.kind == "u":
            return "lab"
        case PHOTOMETRIC.PALETTE:
            return "values" if as_stored else "palette"
        case PHOTOMETRIC.MINISWHITE if "PhotometricInterpretation" in page.tags:
            return "values" if as_stored or page.dtype.kind not in "ub" else "inverted"
        case PHOTOMETRIC.MINISWHITE | PHOTOMETRIC.MINISBLACK:
            return "values"
    return "other"


def _has_windows(series: Any, axes: tuple[int, ...], orientation: int) -> bool:
    """Whether the image's rows and columns are those of the file's pages."""
    rows_first = [series.axes[axis] for axis in axes[:2]] == ["Y", "X"]
    return rows_first and orientation == 1 and series.keyframe.imagedepth == 1


def _decode(
    path: Path,
    ome_xml: str | None,
    axes: tuple[int, ...],
    encoding: str,
    orientation: int,
    window: Window,
) -> Decoded:
    with _open(path, ome_xml) as file:
        series = _by_rank(file)[0]
        page = series.keyframe
        whole = tuple(slice(0, series.shape[axis]) for axis in axes[:2])
        in_part = window != whole and _has_windows(series, axes, orientation)
        stored = (
            read_window(series, window) if in_part else series.asarray(maxworkers=threads.count())
        )
        stored = stored.transpose(axes)
        samples = _colors(stored.reshape(*stored.shape[:2], -1), encoding, page)
    return samples if in_part else profiles.upright(samples, orientation)[window], None


def _colors(samples: Array, encoding: str, page: Any) -> Array:
    if encoding == "inverted":
        white = 2**page.bitspersample - 1
        return ~samples if samples.dtype == bool else samples ^ samples.dtype.type(white)
    if encoding == "cmyk":
        return profiles.cmyk_to_srgb(samples, page.iccprofile)
    if encoding == "lab":
        return profiles.lab_to_srgb(samples)
    if encoding == "palette":
        # The standard asks for 16-bit entries, but some writers store 8-bit ones.
        palette = (page.colormap >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        samples = np.dstack([palette.T.take(samples[..., 0], axis=0), samples[..., 1:]])
    if encoding == "values":
        return samples
    converted = profiles.rgb_to_srgb(samples, page.iccprofile)
    if converted is not samples and is_premultiplied(page):  # No colour may exceed its alpha.
        return converted.clip(max=converted[..., -1:])
    return converted
