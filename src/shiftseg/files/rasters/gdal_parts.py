"""The files that a GDAL data set is read from: its own, and those of a mosaic's sources."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from shiftseg.disk import gdal_names
from shiftseg.disk.paths import explaining
from shiftseg.errors import ImageError
from shiftseg.files.rasters import cut_short


def checked_parts(dataset: Any, named: gdal_names.Name, seen: set[str]) -> Iterator[Path | None]:
    """Yield each local file, however deep, and None for each on a server. Refuse a cut one.

    `named` is the name that led here, and `seen` collects the sources that have been visited.
    """
    cut_short.check_whole(dataset)
    files, sources = list(dataset.files), list[str]()
    if dataset.driver == "ILWIS" and files[0].endswith(".mpr"):
        files.append(cut_short.ilwis_samples(dataset))
    elif dataset.driver == "GTI":
        index, sources = _gti_tiles(dataset)
        files.append(index)
    elif dataset.driver == "VRT":
        sources = _vrt_sources(dataset)
    for text in (*files, *sources):
        if (file := gdal_names.parse(text).file).exists():
            yield file.resolve()
        elif "/vsi" in named.before:
            raise ImageError(f"{named} is read from {text}, which is no local file: unpack it")
        elif gdal_names.is_remote(text):
            yield None
    for text in sources:
        name = gdal_names.parse(text)
        key = str(name._replace(file=name.file.resolve()))
        if key not in seen and name.file.exists():
            seen.add(key)
            with explaining(Path(text)), gdal_names.opened(name) as source:
                yield from checked_parts(source, name if name.before else named, seen)


def _vrt_sources(dataset: Any) -> list[str]:
    """The data sets that a VRT is made of. Files of bare samples are checked here, and left out."""
    root = ElementTree.fromstring(dataset.tags(ns="xml:VRT")["xml:VRT"])

    def name_in(element: ElementTree.Element) -> str:
        is_relative = element.get("relativeToVRT") == "1"
        return _beside(dataset.files[0], element.text or "") if is_relative else element.text or ""

    raw = []
    for band in root.iterfind("VRTRasterBand[@subClass='VRTRawRasterBand']"):
        start, across, down = (
            int(band.findtext(f"{name}Offset", 0)) for name in ("Image", "Pixel", "Line")
        )
        last = max(0, across * (dataset.width - 1)) + max(0, down * (dataset.height - 1))
        sample = np.dtype(dataset.dtypes[int(band.get("band", 1)) - 1]).itemsize
        raw.append(name_in(band.findall("SourceFilename")[0]))
        cut_short.check_length(raw[-1], start + last + sample)
    # GDAL lists neither the sources of masks nor all of those on servers.
    masks = map(name_in, root.iterfind(".//MaskBand//SourceFilename"))
    named = [each.text or "" for each in root.iter() if each.tag.startswith("Source")]
    names = [*dataset.files[1:], *masks, *filter(gdal_names.is_remote, named)]
    return [name for name in names if name not in raw]


def _gti_tiles(dataset: Any) -> tuple[str, list[str]]:
    """The vector file of a GTI mosaic, and the tiles that it names. GDAL lists neither."""
    from shiftseg.files.vectors.gdal_layers import read_tile_index

    index = own = dataset.name.removeprefix("GTI:")
    settings: dict[str, str] = {}
    if own.lower().endswith(".gti"):  # This is an XML file that points to the vector file.
        with gdal_names.open_bytes(own) as file:
            settings = {each.tag: each.text or "" for each in ElementTree.parse(file).getroot()}
        index = _beside(own, settings["IndexDataset"])
    layer = settings.get("IndexLayer") or dataset.tags().get("TILE_INDEX_LAYER", 0)
    tiles = read_tile_index(gdal_names.absolute(Path(index)), layer, settings.get("LocationField"))
    return index, [_beside(own, tile) for tile in tiles]


def _beside(mosaic: str, name: str) -> str:
    """A source's name in the mosaic's folder if it is there, as GDAL looks for it."""
    joined = os.path.join(os.path.dirname(mosaic), name)  # noqa: PTH118, PTH120
    return joined if gdal_names.parse(joined).file.exists() else name
