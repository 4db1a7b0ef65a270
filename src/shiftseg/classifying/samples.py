"""Which pixels the user has marked, and with which class."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import ImageError, OptionError
from shiftseg.files.reading.class_maps import ClassMap
from shiftseg.lattice.windows import Window
from shiftseg.regions.painting import painted

_MOST_CLASSES = 255


class Marks(NamedTuple):
    """The marked pixels of an image, or of a window of it."""

    places: Array
    """Flat indices."""
    keys: Array
    """Each one's class as the user has it: a number, or text."""

    @classmethod
    def of(cls, samples: ClassMap, window: Window) -> "Marks":
        numbers = samples.read(window).ravel()
        is_raster = samples.numbers is None  # A polygon's class may well be 0.
        places = np.flatnonzero(~np.isnan(numbers) & ~(is_raster & (numbers == 0)))
        if is_raster and (numbers[places] % 1).any():
            raise ImageError("the samples hold fractions: give each class a whole number")
        return cls(places, samples.shown(numbers[places]))


def keys_named_in(samples: ClassMap) -> set[Any]:
    """The classes of all polygons, whether or not they lie on the image."""
    return set() if samples.numbers is None else {*samples.shown(samples.numbers[1:]).tolist()}


class Legend(NamedTuple):
    """The classes, in rising order."""

    values: tuple[int, ...]
    """Each class's value in a map: the samples' own whole numbers if none is 0, else from 1."""
    names: tuple[str, ...]

    @classmethod
    def of(cls, keys: Sequence[Any]) -> "Legend":
        if not 1 < len(keys) <= _MOST_CLASSES:
            raise OptionError(
                f"the samples must have from 2 to {_MOST_CLASSES} classes, and have {len(keys)}: "
                "mark the background too, and give all samples of one class the same value"
            )
        are_values = all(isinstance(key, float) and key and key.is_integer() for key in keys)
        values = map(int, keys) if are_values else range(1, len(keys) + 1)
        return cls(tuple(values), tuple(map(name_of, keys)))

    def indices(self, keys: Array) -> Array:
        """The place of each of `keys` among the classes."""
        distinct, rows = np.unique(keys, return_inverse=True)
        names = [name_of(key) for key in distinct.tolist()]
        for name in set(names) - set(self.names):
            raise OptionError(f"the class '{name}' is not one of {', '.join(self.names)}")
        return np.array([self.names.index(name) for name in names], np.int32)[rows]

    def values_of(self, numbers: Array) -> Array:
        """Turn an image of classes that count from 1, with 0 for no data, into the map's values."""
        values = np.array([0, *self.values])
        return painted(values.astype(np.int32) if abs(values).max() < 1 << 31 else values, numbers)


def name_of(key: Any) -> str:
    return str(int(key) if isinstance(key, float) and key.is_integer() else key)
