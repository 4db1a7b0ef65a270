"""TIFF without georeferencing, through tifffile: pictures, ImageJ and OME stacks, slides."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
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
from shiftseg.files.metadata.calibration import calibrated
from shiftseg.files.metadata.header import RGB, Decoded, Header
from shiftseg.files.metadata.stored_axes import ADVICE, UNKNOWN, Layout, Naming
from shiftseg.files.rasters import color_profiles, tiff_metadata
from shiftseg.files.rasters.once import Once
from shiftseg.files.rasters.tiff_windows import block_shape, read_part
from shiftseg.lattice.windows import Window, shape_of
from shiftseg.runtime import threads

# These are the tags of pixel scale, tie points, transformation, geo keys and RPCs.
_GEO_TAGS = (33550, 33922, 34264, 34735, 50844)
_GDAL_METADATA_TAG = 42112
_NODATA_TAG = 42113
_SLIDE_EXTRAS = {"thumbnail", "label", "macro", "overview", "label image", "macro image"}
_LETTERS = {"Y": "y", "X": "x", "Z": "z", "T": "t", "C": "c", "S": "c"}
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)
_BUFFER_BYTES = 64 << 20
_MOST_CLASSIC_BYTES = 2**31
_STRIP_ROWS = 16


def read_header(path: Path, naming: Naming) -> Header | None:
    """Describe the file, or return None to leave it to GDAL."""
    with tifffile.TiffFile(path) as file:
        first = file.pages.first
        is_microscopy = tiff_metadata.is_microscopy(file)
        has_mask = file.pages.is_multipage and file.pages.get(1).is_mask
        from_gdal = has_mask or _GDAL_METADATA_TAG in first.tags
        if any(code in first.tags for code in _GEO_TAGS) or (from_gdal and not is_microscopy):
            return None
        ome_xml, companions = tiff_metadata.own_ome_xml(file)
    with _open(path, ome_xml) as file:
        series = _only_series(path, file)
        layout = _layout(path, series, naming)
        header, page = Header(**layout.fields, dtype=series.dtype), series.keyframe
        encoding = _encoding(page, as_stored=naming.of_labels or is_microscopy)
        if encoding == "other":
            return None
        if encoding == "rgb" and not _bands_are_samples(series, layout):
            encoding = "values"
        is_stack = bool(header.stack_axes)
        axes = tiff_metadata.calibration(file, page, is_stack)
        # Viewers of stacks ignore the orientation, so we do too.
        orientation = 1 if is_stack else int(page.tags.valueof("Orientation", 1))
        if color_profiles.swaps_axes(orientation):
            header = replace(header, height=header.width, width=header.height)
            axes = [each._replace(letter="yx".replace(each.letter, "")) for each in axes]
        count = header.count + {"palette": 2, "cmyk": -1}.get(encoding, 0)  # Both become RGB.
        # As in libtiff, an extra sample of a kind that the standard lacks counts as alpha.
        is_tagged = page.extrasamples and page.extrasamples[-1] != EXTRASAMPLE.UNSPECIFIED
        is_color = encoding in ("rgb", "palette", "cmyk", "lab")
        may_be_alpha = is_tagged or (count == 4 and (is_color or not is_microscopy))
        names = tiff_metadata.channel_names(file, series)
        files = dict.fromkeys(Path(each.parent.filehandle.path) for each in series.pages)
        header = replace(
            header,
            decode=_Decoder(path.absolute(), ome_xml, layout, encoding, orientation),
            count=count,
            dtype=np.dtype(np.uint8) if encoding == "palette" else series.dtype,
            band_names=names if len(names) == count else (),
            color_bands=RGB if is_color else (),
            alpha="maybe" if may_be_alpha and (is_color or not is_stack) else "no",
            premultiplied=is_premultiplied(page),
            nodata=float(page.tags[_NODATA_TAG].value) if _NODATA_TAG in page.tags else None,
            scene=is_microscopy or series.is_pyramidal,
            microscopy=is_microscopy,
            windowed=_has_windows(series, layout, orientation),
            block=(1, 1) if series.dataoffset is not None else block_shape(page),
            files=(*companions, *files),
        )
        return calibrated(header, axes, is_ours=tiff_metadata.is_ours(page))


def is_premultiplied(page: Any) -> bool:
    return bool(page.extrasamples) and page.extrasamples[-1] == EXTRASAMPLE.ASSOCALPHA


def read_record(path: Path) -> str:
    """The record that `write` stored."""
    with tifffile.TiffFile(path) as file:
        return tiff_metadata.record_of(file)


def write(path: Path, header: Header, record: str, side: int) -> None:
    """Copy the image that `header` decodes, by windows of this side."""
    is_color = header.color_bands == RGB
    extras = [EXTRASAMPLE.UNSPECIFIED] * (header.bands - (3 if is_color else 1))
    extras += [EXTRASAMPLE.UNASSALPHA] * (header.alpha == "yes")
    planar = header.count == 1 or (bool(header.microscopy or header.stack_axes) and not is_color)
    layout = header.stored_as(header.stack_axes + ("cyx" if planar else "yxc"))
    is_big = header.size * header.count * header.dtype.itemsize > _MOST_CLASSIC_BYTES
    wants_ome = path.stem.endswith(".ome") or is_big or any(header.band_names)
    options = tiff_metadata.write_options(header, layout, record, wants_ome)
    if not planar:
        options |= {"planarconfig": "contig", "extrasamples": extras}
    planes: Sequence[int | slice] = range(header.count) if planar else [slice(None)]
    if is_big:
        data: Any = (
            header.decode(window)[0][(0,) * len(header.stack_axes)][..., plane]
            for plane, windows in _pages(header, planes, side, side)
            for window in windows
        )
        options |= {"tile": (side, side), "buffersize": _BUFFER_BYTES}
    else:  # ImageJ cannot read tiles. A BigTIFF is tiled all the same, as ImageJ reads none.
        data = _strips(header, planes, side)
        options["rowsperstrip"] = _STRIP_ROWS
    if header.nodata is not None:
        options["extratags"] = [(_NODATA_TAG, "s", 0, f"{header.nodata:.17g}", True)]
    tifffile.imwrite(
        path,
        data,
        shape=layout.shape,
        dtype=header.dtype,
        bigtiff=is_big,
        photometric="rgb" if is_color else "minisblack",
        compression="zlib",
        compressionargs={"level": 1},
        maxworkers=threads.count(),
        **options,
    )


def _pages(
    header: Header, planes: Sequence[int | slice], rows: int, columns: int
) -> Iterator[tuple[int | slice, list[Window]]]:
    """Yield the bands of each page in the file's order, with the windows that cover that page."""
    for _, of_plane in groupby(header.windows(rows, columns), lambda window: window[:-2]):
        windows = list(of_plane)
        yield from ((plane, windows) for plane in planes)


def _strips(header: Header, planes: Sequence[int | slice], side: int) -> Iterator[Any]:
    """Yield the image as compressed strips, decoding windows of at most this side."""
    rows = _STRIP_ROWS
    row_bytes = header.width * header.count * header.dtype.itemsize
    tall = rows * max(1, min(side, _BUFFER_BYTES // row_bytes) // rows)
    first = (0,) * len(header.stack_axes)
    for plane, of_page in _pages(header, planes, tall, side):
        for _, windows in groupby(of_page, lambda window: window[-2]):
            band = np.hstack([header.decode(window)[0][first][..., plane] for window in windows])
            strips = np.split(np.ascontiguousarray(band), range(rows, len(band), rows))
            yield from threads.run_all(partial(imagecodecs.deflate_encode, level=1), strips)


def _open(path: Path, ome_xml: str | None) -> Any:
    if ome_xml:  # Micro-Manager's own index would bring the other positions back in.
        return tifffile.TiffFile(path, omexml=ome_xml, is_mmstack=False)
    with ExitStack() as unless_kept:
        file = unless_kept.enter_context(tifffile.TiffFile(path))
        # If pages were appended one by one, tifffile would take each for a separate image.
        shapes = [series.shape for series in file.series] if file.is_shaped else []
        if len(set(shapes)) == 1 and 1 < len(shapes) == len(file.pages):
            return tifffile.TiffFile(path, is_shaped=False)
        unless_kept.pop_all()
        return file


def _by_rank(file: Any) -> list[Any]:
    """The file's series, with thumbnails last.

    An electron microscope does not mark its thumbnails, but they are smaller or have no scale.
    """
    scaled = [each for each in file.series if tiff_metadata.electron_axes(each.keyframe)]
    largest = max((each.keyframe.size for each in scaled), default=0)
    series = [each for each in scaled if each.keyframe.size == largest] or file.series
    return sorted(series, key=lambda each: each.keyframe.is_reduced)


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
            f"{path} is a stack of {sum(len(each) for each in (main, *others))} pages that "
            "are separate images, or differ in size or type: save each as a file of its own"
        )
    _check_whole(file, main)
    return main


def _check_whole(file: Any, series: Any) -> None:
    """Refuse a cut file. tifffile would read what is left of it, and make up the rest."""
    planes = math.prod(series.shape) // series.keyframe.size
    promised = (file.imagej_metadata or {}).get("images", planes)
    file.filehandle.seek(file.pages.next_page_offset or 0)
    leads_nowhere = any(file.filehandle.read(file.tiff.offsetsize))
    if promised > planes or (series.kind in ("generic", "uniform") and leads_nowhere):
        raise EOFError("pages are missing")
    if tiff_metadata.lost_its_scale(file):
        raise EOFError("the microscope's notes are missing")
    if any(page is None for page in series.pages):
        raise EOFError("planes are missing, or the files that hold them")
    is_raw = series.keyframe.compression == COMPRESSION.NONE and not series.keyframe.is_tiled
    for page in () if is_raw else series.pages:  # Writers often overstate the last raw strip.
        if np.add(page.dataoffsets, page.databytecounts).max() > page.parent.filehandle.size:
            raise EOFError("the last pixels are missing")  # Some codecs would invent them.


def _layout(path: Path, series: Any, naming: Naming) -> Layout:
    # tifffile calls any run of pages "I", so that letter counts only if the file states it.
    letters = _LETTERS | ({"I": "i"} if series.kind == "shaped" else {})
    shape, own = series.shape, "".join(letters.get(axis, UNKNOWN) for axis in series.axes)
    if naming.channel_axis is not None and len(shape) == 3:
        return naming.layout(path, shape)
    try:
        # "QYX" is an array that tifffile saved without being told its axes.
        is_array = series.axes == "QYX" and shape[0] > 1 and not naming.axes
        return naming.layout(path, shape, None if is_array else own)
    except ImageError:
        pages = math.prod(n for axis, n in zip(own, shape, strict=True) if axis == UNKNOWN)
        raise ImageError(
            f"{path} is a stack of {pages} pages, of shape {shape}, and doesn't say what they are: "
            f"name its axes with {ADVICE}"
        ) from None


def _bands_are_samples(series: Any, layout: Layout) -> bool:
    """Whether the bands are just the samples of each pixel, and not separate pages."""
    bands = zip(series.axes, layout.axes, layout.shape, strict=True)
    return [name for name, axis, length in bands if axis == "c" and length > 1] == ["S"]


def _encoding(page: Any, *, as_stored: bool) -> str:
    """How samples encode colours. A microscope's palette or inversion is only for display."""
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


def _has_windows(series: Any, layout: Layout, orientation: int) -> bool:
    """Whether `read_part` can read a window, or else the whole image must be decoded."""
    planar, page = [series.axes[layout.axes.index(axis)] for axis in "yx"], series.keyframe
    if planar != ["Y", "X"] or orientation != 1 or page.imagedepth != 1:
        return False
    if series.dataoffset is not None:  # It is mapped as one array, whatever its pages are.
        return True
    # The pages may be of other axes than Y and X. tifffile saves "YXC" as a page for each row.
    if "YX" not in series.axes:
        return False
    rows, columns, *samples = series.shape[series.axes.index("YX") :]
    return bool((rows, columns, math.prod(samples)) == page.shaped[2:])


def _list_pages(path: Path, ome_xml: str | None) -> tuple[Any, list[Any]]:
    """The image's series and its pages, with all that they need once the file is closed."""
    with _open(path, ome_xml) as file:
        series = _by_rank(file)[0]
        pages = [] if series.dataoffset is not None else list(series)
        for page in {series.keyframe, *(page.keyframe for page in pages)}:
            _ = page.decode, page.colormap, page.iccprofile  # tifffile loads these on first use.
    return series, pages


@dataclass
class _Decoder:
    """Decodes windows. The file's pages are listed once, as a long series has thousands."""

    path: Path
    ome_xml: str | None
    layout: Layout
    encoding: str
    orientation: int

    def __post_init__(self) -> None:
        self._listed = Once(partial(_list_pages, self.path, self.ome_xml))

    def __call__(self, window: Window) -> Decoded:
        selection = self.layout.selection(window)
        in_part = shape_of(selection) != self.layout.shape and self.orientation == 1
        if in_part:
            series, pages = self._listed()
            if _has_windows(series, self.layout, self.orientation):
                return self._samples(read_part(series, pages, selection), series.keyframe), None
        with _open(self.path, self.ome_xml) as file:
            series = _by_rank(file)[0]
            samples = self._samples(series.asarray(maxworkers=threads.count()), series.keyframe)
        return color_profiles.upright(samples, self.orientation)[window], None

    def _samples(self, stored: Array, page: Any) -> Array:
        samples = self.layout.as_samples(stored)
        if self.encoding == "values":
            return np.asarray(samples)
        rows = _colors(samples.reshape(-1, *samples.shape[-2:]), self.encoding, page)
        return rows.reshape(*samples.shape[:-1], -1)


def _colors(samples: Array, encoding: str, page: Any) -> Array:
    if encoding == "inverted":
        white = 2**page.bitspersample - 1
        return ~samples if samples.dtype == bool else samples ^ samples.dtype.type(white)
    if encoding == "cmyk":
        return color_profiles.cmyk_to_srgb(samples, page.iccprofile)
    if encoding == "lab":
        return color_profiles.lab_to_srgb(samples)
    if encoding == "palette":
        # The standard asks for 16-bit entries, but some writers store 8-bit ones.
        palette = (page.colormap >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        samples = np.dstack([palette.T.take(samples[..., 0], axis=0), samples[..., 1:]])
    converted = color_profiles.rgb_to_srgb(samples, page.iccprofile)
    if converted is not samples and is_premultiplied(page):  # No colour may exceed its alpha.
        return converted.clip(max=converted[..., -1:])
    return converted
