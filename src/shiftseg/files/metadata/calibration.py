"""The size of a pixel along each axis: as a file states it, as the user does, and in real units."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from shiftseg.errors import OptionError
from shiftseg.files.metadata import units
from shiftseg.files.metadata.header import MICROMETER, Axis, Header
from shiftseg.option_types import WITH_UNIT, Size
from shiftseg.options import OPTIONS

_SAME_SIZE = 0.01  # Two sizes agree if they differ by less than this share.
_SQUARE_METRES = {"ha": 1e4, "ac": 4046.8564224, "acre": 4046.8564224, "acres": 4046.8564224}
_MICRONS_PER_METRE = 1e6
_TIFF_UNITS = {2: "in", 3: "cm", 4: "mm", 5: "um"}  # The code 1 is for no unit.
_FINEST_PRINT = 25_400 / 601  # in microns
"""Cameras and editors state a resolution of up to 600 dpi, which says nothing of the subject."""


def calibrated(header: Header, axes: Iterable[Axis], *, is_ours: bool = False) -> Header:
    """The header with these axes, of which the last of each letter counts, and their spacing.

    Steps without a unit are a spacing if they differ, in a volume or in a file that `is_ours`.
    """
    known = {axis.letter: axis for axis in axes if 0 < axis.step < math.inf}
    is_volume, spacing = "z" in header.stack_axes, None
    space = [known.get(letter, Axis(letter, 0)) for letter in ("zyx" if is_volume else "yx")]
    steps, microns = zip(*((axis.step, axis.microns) for axis in space), strict=True)
    if is_volume and all(microns):
        spacing = microns
    elif (is_volume or is_ours) and all(steps) and not any(microns) and len(set(steps)) > 1:
        spacing = steps
    return replace(header, spacing=spacing, calibration=tuple(known.values()))


def respaced(header: Header, spacing: float | Sequence[float]) -> Header:
    """The header with a spacing that the user gave, in any unit.

    It is taken to be in microns, or in the file's unit, only if y and x then match the file's.
    """
    letters = "zyx" if "z" in header.stack_axes else "yx"
    steps = np.atleast_1d(spacing).astype(float).tolist()
    if len(steps) == 1:
        steps *= len(letters)
    if len(steps) not in (len(letters), 3):
        raise OptionError(f"spacing needs a number for each of {', '.join(letters)}, not {spacing}")
    steps = steps[-len(letters) :]

    def agrees(unit: str) -> bool:
        given = np.multiply(steps[-2:], units.microns(unit))
        return bool(header.pixel_size and np.allclose(given, header.pixel_size, _SAME_SIZE, 0))

    unit = next(filter(agrees, (MICROMETER, header.axis("x").unit)), "")
    given = [Axis(letter, step, unit) for letter, step in zip(letters, steps, strict=True)]
    in_time = [axis for axis in header.calibration if axis.letter == "t"]
    return replace(calibrated(header, in_time + given), spacing=tuple(steps))


def axes_of_resolution(resolution: Sequence[float], code: int, *, measured: bool) -> list[Axis]:
    """The y and x of a TIFF's resolution, if that is `measured` or finer than print."""
    unit = units.microns(_TIFF_UNITS.get(code, ""))
    width, height = (each and (unit or 1) / each for each in resolution)
    if not unit:  # The resolution is then only the shape of a pixel.
        return [Axis("y", height), Axis("x", width)] * (height != width)
    is_true = (measured and _TIFF_UNITS[code] != "in") or max(height, width) < _FINEST_PRINT
    return [Axis("y", height, MICROMETER), Axis("x", width, MICROMETER)] * is_true


def resolution_of(header: Header) -> tuple[tuple[float, float], int] | None:
    """The resolution to write in a TIFF, across and down, and the code of its unit."""
    if size := header.pixel_size:
        return (units.microns("cm") / size[1], units.microns("cm") / size[0]), 3
    steps = None if header.georeference else header.spacing
    return ((1 / steps[-1], 1 / steps[-2]), 1) if steps else None


def in_pixels(name: str, text: str, header: Header) -> float:
    """An option's size with a unit, such as "12um", "0.5ha" or "5um3", in pixels.

    A length is in pixels of the finest axis. An area or volume is rounded up to whole pixels.
    """
    kind, match = OPTIONS[name].kind, WITH_UNIT.fullmatch(text)
    assert match
    number, unit, power = match.groups()
    dimensions = int(unicodedata.digit(power or "1"))
    size = units.microns(unit) ** dimensions
    if unit.lower() in _SQUARE_METRES and not power:
        size, dimensions = _SQUARE_METRES[unit.lower()] * _MICRONS_PER_METRE**2, 2
    if not size or kind != Size(is_length=dimensions == 1):
        raise OptionError(f"{name} must be {kind.wanted}, not {text!r}")
    if dimensions == (2 if "z" in header.stack_axes else 3):
        wanted = "an area, such as 30um2" if dimensions == 3 else "a volume, such as 5um3"
        raise OptionError(f"{name} {text} does not suit this image: give {wanted}")
    pixel = _pixel_area(header) * ((header.slice_size or 0) if dimensions == 3 else 1)
    if not pixel > 0:
        raise OptionError(
            f"{name} {text} needs the size of a pixel, which this image does not state: "
            "give a number of pixels"
        )
    if dimensions > 1:
        return math.ceil(round(float(number) * size / pixel, 6))
    steps = header.spacing or (1, 1)
    finest = math.sqrt(pixel / math.prod(steps[-2:])) * min(steps)
    return round(float(number) * size / finest, 6)


def _pixel_area(header: Header) -> float:
    """In square microns, or 0. On a map it is the area on the ground at the image's centre."""
    place = header.georeference
    if not place:
        return math.prod(header.pixel_size or (0,))
    if not (place.transform and place.crs):
        return 0
    on_map = abs(place.transform.determinant) * place.crs.units_factor[1] ** 2
    area = 0 if place.crs.is_geographic else on_map
    if place.is_on_earth and (place.crs.is_geographic or place.crs.is_projected):
        ground = place.on_ground(np.array([[header.width / 2, header.height / 2]]))[0, 2]
        # As in the statistics, the map's own round figure is kept if the ground agrees with it.
        area = area if abs(area / ground - 1) <= _SAME_SIZE else ground
    return float(area) * _MICRONS_PER_METRE**2
