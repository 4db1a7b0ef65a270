"""The size of a pixel in microns, from the units of length that files use."""

import math
import unicodedata

PixelSize = tuple[float, float]
"""A pixel's height and width in microns."""

# fmt: off
_PREFIXES = {
    ("y", "yocto"): -24, ("z", "zepto"): -21, ("a", "atto"): -18, ("f", "femto"): -15,
    ("p", "pico"): -12, ("n", "nano"): -9, ("μ", "u", "micro"): -6, ("m", "milli"): -3,
    ("c", "centi"): -2, ("d", "deci"): -1, ("",): 0, ("da", "deca"): 1, ("h", "hecto"): 2,
    ("k", "kilo"): 3, ("M", "mega"): 6, ("G", "giga"): 9, ("T", "tera"): 12, ("P", "peta"): 15,
    ("E", "exa"): 18, ("Z", "zetta"): 21, ("Y", "yotta"): 24,
}
_INCH = 25_400.0
_OTHERS = {
    ("micron",): 1.0, ("å", "angstrom", "ångström"): 1e-4, ("in", "inch", "inches"): _INCH,
    ("thou",): _INCH / 1000, ("pt",): _INCH / 72, ("li",): _INCH / 12,
    ("ft", "foot", "feet"): 12 * _INCH, ("yd", "yard"): 36 * _INCH, ("mi", "mile"): 63_360 * _INCH,
    ("ua",): 1.495978707e17, ("ly",): 9.4607304725808e21, ("pc", "parsec"): 3.0856775814914e22,
}
# fmt: on
_MICRONS = {name: size for names, size in _OTHERS.items() for name in names} | {
    prefix + metre: 10.0 ** (power + 6)
    for prefixes, power in _PREFIXES.items()
    for prefix in prefixes
    for metre in ("m", "meter", "metre")
}
_TIFF_UNITS = {2: "in", 3: "cm", 4: "mm", 5: "um"}
_FINEST_PRINT = _INCH / 601
"""Cameras and editors state a resolution of up to 600 dpi, which says nothing of the subject."""


def microns(unit: str) -> float:
    """A unit's length, or 0 if it is unknown. Case counts only where it tells Mm from mm."""
    unit = unicodedata.normalize("NFKC", unit).strip()  # Unicode has two codes for μ, and for Å.
    spellings = unit, unit.lower(), unit.lower().removesuffix("s") if len(unit) > 4 else unit
    return next((_MICRONS[each] for each in spellings if each in _MICRONS), 0.0)


def pixel_size(height: float, width: float) -> PixelSize | None:
    """The two sides, if both are known."""
    return (height, width) if 0 < height < math.inf and 0 < width < math.inf else None


def from_resolution(
    resolution: tuple[float, ...], tiff_unit: int, *, measured: bool = False
) -> PixelSize | None:
    """The size from a TIFF's x and y resolution, if that is `measured` or finer than print."""
    unit = microns(_TIFF_UNITS.get(tiff_unit, ""))
    width, height = (each and unit / each for each in resolution)
    return pixel_size(height, width) if measured or max(height, width) < _FINEST_PRINT else None


def per_centimeter(size: PixelSize) -> tuple[float, float]:
    """The resolution to write in a TIFF, across and down."""
    return _MICRONS["cm"] / size[1], _MICRONS["cm"] / size[0]
