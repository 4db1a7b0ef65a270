"""One image from a file for each band, as Sentinel-2 and Landsat come."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.disk.paths import explaining
from shiftseg.disk.short_names import output_names
from shiftseg.files.metadata.bands import names_of
from shiftseg.files.metadata.header import RGB, UNSCALED, Decoded, Header
from shiftseg.files.metadata.stored_axes import Naming
from shiftseg.files.rasters import any_format
from shiftseg.files.reading.overlays import laid_over, shared_grid
from shiftseg.lattice.windows import Window

_BAND_IN_NAME = re.compile(r"(?<![a-z0-9])B[0-9]{1,2}A?(?![a-z0-9])", re.IGNORECASE)


def read_header(paths: Sequence[Path], naming: Naming) -> Header:
    """Describe the files as the bands of one image, on the finest grid among them."""
    headers = [any_format.read_header(path, naming) for path in paths]
    finest = shared_grid(headers)
    parts = [
        (path, each if each is finest else laid_over(each, finest, f"the band {path}"))
        for path, each in zip(paths, headers, strict=True)
    ]
    names = tuple(
        name if each.bands == 1 else f"{name}_{own}"
        for name, each in zip(_names(paths), headers, strict=True)
        for own in names_of(each)
    )
    nodata: list[float | None] = []
    scaling: list[tuple[float, float, str | None]] = []
    for each in headers:
        nodata += each.nodata_by_band
        scaling += (each.band_scaling or [UNSCALED] * each.count)[: each.bands]
    dtype = np.result_type(*(each.dtype for each in headers))
    return replace(
        finest.with_nodata(nodata),
        decode=partial(_decode, parts, dtype),
        count=len(names),
        dtype=dtype,
        band_names=names,
        color_bands=RGB if [name.lower() for name in names] == ["red", "green", "blue"] else (),
        alpha="no",
        premultiplied=False,
        band_dates=(),
        band_scaling=tuple(scaling),
        scene=True,
        windowed=all(each.windowed for each in headers),
        stores_mask=any(each.stores_mask or each.alpha == "yes" for each in headers),
        files=tuple(dict.fromkeys(file for each in headers for file in each.files)),
        reads_server=any(each.reads_server for each in headers),
    )


def _names(paths: Sequence[Path]) -> list[str]:
    """The band in each file's name, such as B04. If those are not distinct, the files' stems."""
    stems = list(output_names(paths).values())
    found = [(_BAND_IN_NAME.findall(stem) or [stem])[-1] for stem in stems]
    return found if len(set(found)) == len(found) else stems


def common_name(paths: Sequence[Path]) -> str:
    """What the image is called: the words with which all the files' names begin."""
    columns = zip(*(re.split(r"(?<=[_.-])", path.stem) for path in paths), strict=False)
    shared = takewhile(lambda words: len(set(words)) == 1, columns)
    return "".join(words[0] for words in shared).strip("_.-") or "stack"


def _decode(parts: Sequence[tuple[Path, Header]], dtype: np.dtype[Any], window: Window) -> Decoded:
    bands, masks = [], []
    for path, header in parts:
        with explaining(path):
            samples, valid = header.decode(window)
        bands.append(samples[..., : header.bands])
        if valid is not None:
            masks.append(valid)
        if header.alpha == "yes":
            masks.append(samples[..., -1] != 0)
    samples = np.concatenate(bands, -1, dtype=dtype)
    return samples, reduce(np.logical_and, masks) if masks else None
