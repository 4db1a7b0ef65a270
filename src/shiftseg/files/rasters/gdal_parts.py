"""The files that a GDAL data set is read from: its own, and those of a mosaic's sources."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from shiftseg.disk import gdal_names
from shiftseg.disk.paths import explaining
from shiftseg.errors import ImageError
from shiftseg.files.rasters import cut_short

_END_OF_AUX_XML = rb"</PAMDataset>|<PAMDataset\s*/>|\A\Z"
_PCRASTER_HEADER = 256


def checked_parts(dataset: Any, named: gdal_names.Name, seen: set[str]) -> Iterator[Path | None]:
    """Yield the files of a data set and of its sources, and refuse any that is cut short.

    A file on a server yields None. `named` is the name by which the data set was opened, or that of
    the archive that led to it. `seen` collects the sources that have been visited.
    """
    _check_whole(dataset)
    files, sources = list(dataset.files), list[str]()
    if dataset.driver == "ILWIS" and files[0].endswith(".mpr"):
        files.append(f"{files[0][:-1]}#")  # It holds the pixels, and GDAL does not list it.
        cut_short.check(files[-1], partial(cut_short.padded_length, dataset.height * dataset.width))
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


def _check_whole(dataset: Any) -> None:
    """Refuse a rasterio data set if one of its own files is shorter than it should be."""
    names = dataset.files
    for name in names:
        if name.endswith(".aux.xml"):  # GDAL passes over one that it cannot parse.
            cut_short.check_ending(name, _END_OF_AUX_XML)
    depth = sum(np.dtype(dtype).itemsize for dtype in dataset.dtypes if "complex" not in dtype)
    raw_bytes = dataset.height * dataset.width * depth
    match dataset.driver:
        case "ENVI":
            header = dataset.tags(ns="ENVI")
            name = "/vsigzip/" * (header.get("file_compression") == "1") + names[0]
            cut_short.check(name, int(header.get("header_offset", 0)) + raw_bytes)
        case "PCRaster":
            cut_short.check(names[0], _PCRASTER_HEADER + raw_bytes)
        case "GPKG" | "MBTiles":
            cut_short.check(names[0], cut_short.sqlite_length)
        case "netCDF":
            cut_short.check(names[0], cut_short.netcdf_length)
        case "HFA" | "PCIDSK" | "TGA":
            _watch_reading(dataset)


def _watch_reading(dataset: Any) -> None:
    """Refuse a file if GDAL reads past its end. Its first or its last row is stored last."""
    names = {Path(name).name: name for name in dataset.files}
    cut: list[str] = []

    class Watched(io.RawIOBase):
        def __init__(self, path: str, mode: str = "r") -> None:
            if (name := Path(path).name) not in names:
                raise FileNotFoundError(path)
            self._name, self._file = name, files.enter_context(gdal_names.open_bytes(names[name]))
            self.seek, self.tell = self._file.seek, self._file.tell  # type: ignore[method-assign]

        def read(self, size: int = -1) -> bytes:
            if len(data := self._file.read(size)) < size:
                cut.append(self._name)
            return data

    first = gdal_names.parse(f"/watched/{next(iter(names))}")
    with ExitStack() as files, gdal_names.opened(first, opener=Watched) as again:
        cut.clear()  # Opening asks for a fixed number of bytes, however small the file.
        for row in (0, again.height - 1):
            again.read(window=((row, row + 1), (0, again.width)))
    if cut:
        raise EOFError(f"the end of {cut[0]} is missing")


def _vrt_sources(dataset: Any) -> list[str]:
    """The data sets that a VRT is made of. Raw files are checked here, and not listed."""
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
        cut_short.check(raw[-1], start + last + sample)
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
