"""Channel names and pixel sizes in ImageJ, OME and slide scanners' TIFF files."""

import re
import struct
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from tifffile import RESUNIT, tiffcomment

from shiftseg.errors import ImageError
from shiftseg.files.metadata import units
from shiftseg.files.metadata.header import MICROMETER, RECORD_START, Axis, Header

# These are tifffile's flags for the files of microscopes and slide scanners.
_MICROSCOPY_FLAGS = {
    *("imagej", "ome", "lsm", "stk", "metaseries", "micromanager", "fluoview", "scanimage", "sis"),
    *("svs", "ndpi", "scn", "bif", "qpi", "philips", "indica", "fei", "sem", "tvips"),
}
# These are the tags OlympusSIS, CZ_SEM, FEI_SFEG, FEI_HELIOS and TVIPS.
_ELECTRON_TAGS = {33560, 34118, 34680, 34682, 37706}


def is_microscopy(file: Any) -> bool:
    """Whether a tifffile.TiffFile comes from a microscope or its software."""
    return any(_MICROSCOPY_FLAGS & page.aspage().flags for page in file.pages[:2])


def electron_pixel_size(page: Any) -> units.PixelSize | None:
    """The pixel size in an electron microscope's own tag: FEI's, Olympus's, Zeiss's or TVIPS's."""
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
    return units.pixel_size(*(float(side) * units.microns(unit) for side in sides))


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


def pixel_size(file: Any, page: Any) -> units.PixelSize | None:
    """The pixel size of a page of any TIFF before it is turned, if the file is calibrated."""
    if file.is_ome:
        pixels = ome_element(file, "Pixels")
        height, width = (
            float(pixels.get(size, 0)) * units.microns(pixels.get(f"{size}Unit", "µm"))
            for size in ("PhysicalSizeY", "PhysicalSizeX")
        )
        if size := units.pixel_size(height, width):
            return size
    if size := electron_pixel_size(page):
        return size
    if file.is_svs and (match := re.search(r"MPP = ([\d.]+)", page.description)):
        return units.pixel_size(float(match[1]), float(match[1]))
    if "unit" in (imagej := file.imagej_metadata or {}):
        names = (str(imagej.get(key, imagej["unit"])) for key in ("xunit", "yunit"))
        width, height = (
            each and units.microns(_unescaped(name)) / each
            for name, each in zip(names, page.resolution, strict=True)
        )
        return units.pixel_size(height, width)
    is_ours = page.description.startswith(RECORD_START)  # Our resolution is always a true one.
    measured = (is_ours or is_microscopy(file)) and page.resolutionunit != RESUNIT.INCH
    return units.from_resolution(page.resolution, page.resolutionunit, measured=measured)


def _unescaped(unit: object) -> str:
    """ImageJ writes µ as a backslash and its number."""
    return str(unit).encode("raw_unicode_escape").decode("unicode_escape")


def calibration(file: Any, page: Any, size: units.PixelSize | None, is_stack: bool) -> list[Axis]:
    """The axes of a TIFF whose pixels have this `size`. A step that is unknown is 0."""
    planar = [Axis(*each, MICROMETER) for each in zip("yx", size or (), strict=False)]
    if is_stack and file.is_ome:
        about = ome_element(file, "Pixels").attrib
        unit = units.microns(about.get("PhysicalSizeZUnit", "µm"))
        depth = Axis("z", float(about.get("PhysicalSizeZ", 0)) * unit, MICROMETER)
        interval, time_unit = about.get("TimeIncrement", 0), about.get("TimeIncrementUnit", "s")
    elif is_stack and (about := file.imagej_metadata):
        depth = Axis("z", abs(float(about.get("spacing", 1))))  # ImageJ leaves out a spacing of 1.
        if unit := units.microns(_unescaped(about.get("zunit", about.get("unit")))):
            depth = Axis("z", depth.step * unit, MICROMETER)
        elif not planar:
            planar = [Axis(a, n and 1 / n) for a, n in zip("xy", page.resolution, strict=True)]
        interval, time_unit = about.get("finterval", 0), _unescaped(about.get("tunit", "s"))
    else:
        return planar
    return [Axis("t", float(interval) * units.seconds(time_unit), "second"), depth, *planar]


def imagej_scale(header: Header) -> tuple[dict[str, Any], tuple[float, float]]:
    """The entries of an ImageJ description that scale a stack, and the TIFF's resolution."""
    depth, height, width = (header.axis(letter).step for letter in "zyx")
    scale: dict[str, Any] = {}
    if header.pixel_size:
        (height, width), scale["unit"] = header.pixel_size, "micron"
    if "z" in header.axes:
        scale["spacing"] = header.slice_size or depth
        if header.pixel_size and not header.slice_size:
            scale["zunit"] = "pixel"
    if header.frame_interval:
        scale["finterval"] = header.frame_interval
    return scale, (1 / width, 1 / height)


def ome_metadata(header: Header, axes: str, description: str) -> dict[str, Any]:
    """What tifffile needs to write an OME-TIFF that `header` describes, with these axes."""
    metadata: dict[str, Any] = {"axes": axes, "Description": description}
    if "S" not in axes and header.band_names:
        metadata["Channel"] = {"Name": [name or "" for name in header.band_names]}
    if header.pixel_size:
        metadata["PhysicalSizeY"], metadata["PhysicalSizeX"] = header.pixel_size
    if header.slice_size:
        metadata["PhysicalSizeZ"] = header.slice_size
    if "T" in axes and header.frame_interval:
        metadata["TimeIncrement"] = header.frame_interval
    return metadata


def ome_element(file: Any, tag: str) -> ElementTree.Element:
    return next(ElementTree.fromstring(file.ome_metadata).iterfind(f".//{{*}}{tag}"))
