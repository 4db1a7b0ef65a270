"""What a Shapefile asks for: short names, and values that fit its fields."""

from collections.abc import Collection
from itertools import chain, count

import numpy as np

from shiftseg.errors import ImageError
from shiftseg.files.vectors.tables import Columns

NAMES_ENDING = ".columns.csv"
"""The file with this ending lists the full name of each field."""

_NAME_BYTES, _MOST_FIELDS, _TEXT_BYTES = 10, 255, 254
_LARGEST = {"i": 1e17, "u": 1e17, "f": 1e22}  # Larger numbers would not be read back right.
_SHORTER = {
    "centroid": "cen",
    "perimeter": "per",
    "crofton": "cr",
    "circularity": "circular",
    "eccentricity": "eccentric",
    "orientation": "orient",
    "equivalent_diameter": "eq_diam",
    "feret_diameter_max": "feret",
    "axis_major_length": "major",
    "axis_minor_length": "minor",
    "neighbour_mean": "nb",
    "class_share": "class_shr",
    "median": "med",
    "contrast": "con",
    "dissimilarity": "dis",
    "correlation": "cor",
}


def short_names(names: Collection[str]) -> dict[str, str]:
    """A name of at most ten bytes for each column. No two differ only in case."""
    if len(names) > _MOST_FIELDS:
        raise _unfit(f"holds {_MOST_FIELDS} columns, and there are {len(names)}")
    short = {name: name for name in names if name == _cut(name, _NAME_BYTES)}
    taken = {name.casefold() for name in short}
    for name in (name for name in names if name not in short):
        brief = name
        for word, shorter in _SHORTER.items():
            brief = brief.replace(word, shorter)
        endings = chain([""], (f"_{number}" for number in count(2)))
        tries = (_cut(brief, _NAME_BYTES - len(ending)) + ending for ending in endings)
        short[name] = next(each for each in tries if each.casefold() not in taken)
        taken.add(short[name].casefold())
    return {name: short[name] for name in names}


def check_values(table: Columns) -> None:
    """Refuse values that GDAL would cut."""
    for name, values in table.items():
        if largest := _LARGEST.get(values.dtype.kind):
            if (np.abs(values.astype(float)) >= largest).any():
                raise _unfit(f"holds no numbers as large as those of '{name}'")
        elif any(len(str(value).encode()) > _TEXT_BYTES for value in values):
            raise _unfit(f"holds {_TEXT_BYTES} bytes of text, and '{name}' has more")


def _cut(name: str, length: int) -> str:
    """The first `length` bytes of a name, without the colons and spaces that GDAL may change."""
    plain = name.replace(":", "_").replace(" ", "_")
    return plain.encode()[:length].decode(errors="ignore")


def _unfit(cause: str) -> ImageError:
    return ImageError(f"a Shapefile {cause}: name a .gpkg or .parquet file")
