"""Channel names, pixel sizes and the record in ImageJ, OME and slide scanners' TIFF files."""

import json
import math
import re
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from tifffile import imagej_description, tiffcomment

from shiftseg.errors import ImageError
from shiftseg.files.metadata.calibration import axes_of_resolution, resolution_of
from shiftseg.files.metadata.header import MICROMETER, Axis, Header
from shiftseg.files.metadata.stored_axes import Layout

# These are tifffile's flags for the files of microscopes and slide scanners.
_MICROSCOPY_FLAGS = {
    *("imagej", "ome", "lsm", "stk", "metaseries", "micromanager", "fluoview", "scanimage", "sis"),
    *("svs", "ndpi", "scn", "bif", "qpi", "philips", "indica", "fei", "sem", "tvips"),
}
# These are the tags OlympusSIS, CZ_SEM, FEI_SFEG, FEI_HELIOS and TVIPS.
_ELECTRON_TAGS = {33560, 34118, 34680, 34682, 37706}
_IMAGEJ_RECORD = "shiftseg="
_IMAGEJ_TYPES = ("uint8", "uint16", "int16", "uint32", "int32", "float32")
_OME_STEPS = {"t": "TimeIncrement", **{axis: f"PhysicalSize{axis.upper()}" for axis in "zyx"}}


def is_microscopy(file: Any) -> bool:
    """Whether a tifffile.TiffFile comes from a microscope or its software."""
    return any(_MICROSCOPY_FLAGS & page.aspage().flags for page in file.pages[:2])


def is_ours(page: Any) -> bool:
    return "shiftseg" in page.description  # Each flavour escapes the record in its own way.


def electron_axes(page: Any) -> list[Axis]:
    """The y and x in an electron microscope's own tag: FEI's, Olympus's, Zeiss's or TVIPS's."""
    tags = page.tags.valueof
    if scan := (tags("FEI_HELIOS") or tags("FEI_SFEG") or {}).get("Scan"):
        sides, unit = (scan.get("PixelHeight", 0), scan.get("PixelWidth", 0)), "m"
    elif isinstance(about := tags("OlympusSIS"), dict):
        sides, unit = (about.get("pixelsizey", 0), about.get("pixelsizex", 0)), "m"
    elif about := tags("CZ_SEM"):
        _, side, unit = about.get("ap_image_pixel_size") or about.get("ap_pixel_size", ("", 0, ""))
        sides = side, side
    else:
        about = tags("TVIPS") or {}
        sides, unit = (about.get("PixelSizeY", 0), about.get("PixelSizeX", 0)), "nm"
    axes = [*map(Axis.converted, "yx", map(float, sides), [unit] * 2)]
    return axes if _have_size(axes) else []


def lost_its_scale(file: Any) -> bool:
    """Whether an electron microscope's tag is cut short. tifffile just leaves such a tag out."""
    page, tiff, handle = file.pages.first, file.tiff, file.filehandle
    handle.seek(page.offset)
    (count,) = struct.unpack(tiff.tagnoformat, handle.read(tiff.tagnosize))
    codes = np.frombuffer(handle.read(count * tiff.tagsize), f"{tiff.byteorder}u2")
    listed = set(codes[:: tiff.tagsize // 2].tolist())  # Each entry begins with its tag's code.
    return bool((listed & _ELECTRON_TAGS) - set(page.tags.keys()))


def own_ome_xml(file: Any) -> tuple[str | None, tuple[Path, ...]]:
    """An OME-TIFF's XML without the images of other files, and the companion file if it has one.

    An acquisition lists all its stage positions in each of its files, or only in one companion
    file. The XML is None if the file's own can be used as it is.
    """
    if not file.is_ome:
        return None, ()
    root = ElementTree.fromstring(file.ome_metadata)
    uuid, companions = root.get("UUID"), []
    if (link := root.find("{*}BinaryOnly")) is not None:
        companions = [Path(file.filehandle.dirname, link.attrib["MetadataFile"])]
        if not companions[0].is_file():
            raise ImageError(f"{file.filename} is described in {companions[0]}: restore that file")
        if companions[0].suffix.lower() in (".tif", ".tiff", ".btf"):
            root = ElementTree.fromstring(tiffcomment(companions[0]) or "")
        else:
            root = ElementTree.parse(companions[0]).getroot()
        root.set("UUID", uuid or "")

    def lies_here(image: ElementTree.Element) -> bool:
        places = image.findall(".//{*}TiffData/{*}UUID")
        return not places or any(
            each.text == uuid or each.get("FileName") == file.filename for each in places
        )

    images = root.findall("{*}Image")
    elsewhere = [image for image in images if not lies_here(image)]
    if not companions and len(elsewhere) in (0, len(images)):
        return None, ()
    for image in elsewhere:
        root.remove(image)
    return ElementTree.tostring(root, "unicode"), tuple(companions)


def channel_names(file: Any, series: Any) -> tuple[str | None, ...]:
    """The names of the channels in a series of the file, or none."""
    if file.is_ome:
        return tuple(each.get("Name") for each in ome_element(file, "Pixels").findall("{*}Channel"))
    if file.is_qpi:
        pages = [ElementTree.fromstring(page.aspage().description) for page in series.pages]
        dyes = tuple(page.findtext("Name") for page in pages)
        # Staining in cycles uses each dye many times, and then only the markers differ.
        markers = tuple(page.findtext("Biomarker") or page.findtext("Name") for page in pages)
        return dyes if len(set(dyes)) == len(dyes) else markers
    labels = (file.imagej_metadata or {}).get("Labels", ())
    return tuple(label.partition("\n")[0] for label in labels) if isinstance(labels, list) else ()


def calibration(file: Any, page: Any, is_stack: bool) -> list[Axis]:
    """The axes of any TIFF before it is turned, for `calibrated`. A step that is unknown is 0."""
    axes = [axis for axis in _stated_axes(file, page) if is_stack or axis.letter in "yx"]
    if _have_size(axes):
        return axes
    if not is_stack:  # ImageJ keeps the resolution of a photo that it opened.
        axes = []
    if file.is_svs and (match := re.search(r"MPP = ([\d.]+)", page.description)):
        return [Axis(letter, float(match[1]), MICROMETER) for letter in "yx"]
    measured = is_microscopy(file) or is_ours(page)
    resolved = axes_of_resolution(page.resolution, page.resolutionunit, measured=measured)
    return axes + (electron_axes(page) or resolved)


def _have_size(axes: Sequence[Axis]) -> bool:
    return sum(0 < axis.microns < math.inf for axis in axes if axis.letter in "yx") == 2


def _stated_axes(file: Any, page: Any) -> list[Axis]:
    """The axes in the description of an OME or ImageJ file, or of our own stack of planes."""
    if file.is_ome:
        about = ome_element(file, "Pixels").attrib
        steps = [about.get(key, 0) for key in _OME_STEPS.values()]
        units = [
            about.get(f"{key}Unit", "s" if a == "t" else "µm") for a, key in _OME_STEPS.items()
        ]
    elif about := file.imagej_metadata:
        # ImageJ leaves out a spacing of 1.
        steps = [about.get("finterval", 0), about.get("spacing", 1)]
        steps += [each and 1 / each for each in page.resolution[::-1]]
        units = [about.get(f"{a}unit", "s" if a == "t" else about.get("unit")) for a in "tzyx"]
        # ImageJ writes µ as a backslash and its number.
        units = [str(each).encode("raw_unicode_escape").decode("unicode_escape") for each in units]
    else:
        return [Axis(*each) for each in _own_notes(file).get("calibration", ())]
    return [*map(Axis.converted, "tzyx", (abs(float(step)) for step in steps), units)]


def _own_notes(file: Any) -> Any:
    return (file.shaped_metadata or [{}])[0].get("shiftseg", {})


def record_of(file: Any) -> str:
    """The record that was stored with `write_options`, or else the file's description."""
    if file.is_ome:
        return ome_element(file, "Image").findtext("{*}Description", "")
    description = str(file.pages.first.description)
    if file.is_imagej:
        return description.partition(_IMAGEJ_RECORD)[2]
    return json.dumps(notes["record"]) if (notes := _own_notes(file)) else description


def write_options(header: Header, layout: Layout, record: str, wants_ome: bool) -> dict[str, Any]:
    """The options with which tifffile stores the axes, the scale and the record.

    A stack is an ImageJ hyperstack where that can hold it, since Fiji takes the axes and the scale
    of an OME-TIFF only from a file that is named as one. Other microscopy is OME-TIFF.
    """
    axes = layout.axes.upper().replace("XC", "XS")
    options: dict[str, Any] = {"ome": False, "metadata": None, "description": record}
    if resolution := resolution_of(header):
        options["resolution"], options["resolutionunit"] = resolution
    if "I" in axes:  # Neither ImageJ nor OME has such an axis, so it is in tifffile's own notation.
        # If tifffile wrote that itself, it would take a single column for a pixel's samples.
        own = {"record": json.loads(record), "calibration": header.calibration}
        notes = {"shape": layout.shape, "axes": axes, "shiftseg": own}
        return options | {"description": json.dumps(notes)}
    if not header.stack_axes and not header.microscopy:
        return options
    is_picture = header.count == 3 and header.dtype == np.uint8
    suits_imagej = header.dtype.name in _IMAGEJ_TYPES and (is_picture or "S" not in axes)
    suits_ome = header.dtype.name not in ("int64", "uint64")
    if not suits_ome or (header.stack_axes and suits_imagej and not wants_ome):
        # tifffile's own ImageJ mode writes no integers of over 16 bits, though it reads them.
        description = imagej_description(layout.shape, axes, **_imagej_scale(header))
        height, width = header.pixel_size or (header.axis(letter).step for letter in "yx")
        options |= {"resolution": (1 / width, 1 / height), "resolutionunit": "none"}
        return options | {"description": description + _IMAGEJ_RECORD + record}
    metadata = {"axes": axes, "Description": record} | _ome_scale(header)
    if "S" not in axes and header.band_names:
        metadata["Channel"] = {"Name": [name or "" for name in header.band_names]}
    return options | {"ome": True, "metadata": metadata, "description": None}


def _imagej_scale(header: Header) -> dict[str, Any]:
    scale: dict[str, Any] = {"unit": "micron"} if header.pixel_size else {}
    if "z" in header.axes:
        scale["spacing"] = header.slice_size or header.axis("z").step
        if header.pixel_size and not header.slice_size:
            scale["zunit"] = "pixel"
    if header.frame_interval:
        scale["finterval"] = header.frame_interval
    return scale


def _ome_scale(header: Header) -> dict[str, Any]:
    """Sizes in OME's default units, or a spacing without a unit in what OME calls pixels."""
    sizes = (header.slice_size, *header.pixel_size) if header.pixel_size else header.spacing or ()
    steps = zip("xyz", sizes[::-1], strict=False)
    scale: dict[str, Any] = {_OME_STEPS[letter]: size for letter, size in steps if size}
    if not header.pixel_size:
        scale |= {f"{key}Unit": "pixel" for key in scale}
    if "t" in header.axes and header.frame_interval:
        scale["TimeIncrement"] = header.frame_interval
    return scale


def ome_element(file: Any, tag: str) -> ElementTree.Element:
    return next(ElementTree.fromstring(file.ome_metadata).iterfind(f".//{{*}}{tag}"))
