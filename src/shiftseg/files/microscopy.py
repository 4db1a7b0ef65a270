"""Channel names and pixel sizes in ImageJ, OME and slide scanners' TIFF files."""

import re
from typing import Any
from xml.etree import ElementTree

from tifffile import RESUNIT

from shiftseg.files.header import RGB, Header

_FORMATS = {
    *("imagej", "ome", "lsm", "stk", "metaseries", "micromanager", "fluoview", "scanimage", "sis"),
    *("svs", "ndpi", "scn", "bif", "qpi", "philips", "indica", "fei", "sem", "tvips"),
}
_MICRONS = {
    **dict.fromkeys(("micron", "microns", "um", "µm", "μm", r"\u00b5m"), 1.0),
    **{"å": 1e-4, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6},
}


def is_microscopy(file: Any) -> bool:
    """Whether a tifffile.TiffFile comes from a microscope or its software."""
    return bool(_FORMATS & file.pages.first.flags)


def channel_names(file: Any) -> tuple[str | None, ...]:
    """The names of the file's channels, or none."""
    if file.is_ome:
        return tuple(each.get("Name") for each in _ome(file, "Pixels").findall("{*}Channel"))
    labels = (file.imagej_metadata or {}).get("Labels", ())
    return tuple(label.partition("\n")[0] for label in labels) if isinstance(labels, list) else ()


def pixel_size(file: Any) -> tuple[float, float] | None:
    """A pixel's height and width in microns, if the file is calibrated."""
    page = file.pages.first
    if file.is_ome:
        pixels = _ome(file, "Pixels")
        height, width = (
            float(pixels.get(size, 0)) * _MICRONS.get(pixels.get(f"{size}Unit", "µm").lower(), 0)
            for size in ("PhysicalSizeY", "PhysicalSizeX")
        )
    elif file.is_svs and (match := re.search(r"MPP = ([\d.]+)", page.description)):
        height = width = float(match[1])
    else:
        unit = "cm" if page.resolutionunit == RESUNIT.CENTIMETER else ""
        unit = str((file.imagej_metadata or {}).get("unit", unit)).lower()
        width, height = (each and _MICRONS.get(unit, 0) / each for each in page.resolution)
    return (height, width) if height > 0 and width > 0 else None


def ome_description(file: Any) -> str:
    """The description of an OME-TIFF's first image."""
    return _ome(file, "Image").findtext("{*}Description", "")


def ome_metadata(header: Header, description: str) -> dict[str, Any]:
    """What tifffile needs to write an OME-TIFF that `header` describes."""
    axes = "YXS" if header.color_bands == RGB else "CYX" if header.count > 1 else "YX"
    metadata: dict[str, Any] = {"axes": axes, "Description": description}
    if axes != "YXS" and header.band_names:
        metadata["Channel"] = {"Name": [name or "" for name in header.band_names]}
    if header.pixel_size:
        metadata["PhysicalSizeY"], metadata["PhysicalSizeX"] = header.pixel_size
    return metadata


def _ome(file: Any, tag: str) -> ElementTree.Element:
    return next(ElementTree.fromstring(file.ome_metadata).iterfind(f".//{{*}}{tag}"))
