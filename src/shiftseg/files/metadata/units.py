"""Microns and seconds, from the units of length and time that files use."""

import unicodedata
from typing import Any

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
_LONG_TIMES = {("min", "minute"): 60.0, ("h", "hr", "hour"): 3600.0, ("d", "day"): 86_400.0}
# fmt: on


def _sizes(bases: tuple[str, ...], power: int, others: dict[Any, float]) -> dict[str, float]:
    """Sizes by name: the `others`, and each prefix with each base. A base is 10 ** `power`."""
    return {name: size for names, size in others.items() for name in names} | {
        prefix + base: 10.0 ** (power + more)
        for prefixes, more in _PREFIXES.items()
        for prefix in prefixes
        for base in bases
    }


_MICRONS = _sizes(("m", "meter", "metre"), 6, _OTHERS)
_SECONDS = _sizes(("s", "sec", "second"), 0, _LONG_TIMES)
_USUAL = ["angstrom", "centimeter", "minute", "hour"]
_USUAL += [p + base for p in ("nano", "micro", "milli", "") for base in ("meter", "second")]


def microns(unit: str) -> float:
    """A unit's length in microns, or 0 if it is unknown."""
    return _looked_up(unit, _MICRONS)


def seconds(unit: str) -> float:
    """A unit's duration in seconds, or 0 if it is unknown."""
    return _looked_up(unit, _SECONDS)


def spelled(unit: str) -> str:
    """A unit as OME-Zarr spells it, or an empty string if it is rare or unknown."""
    size = microns(unit), seconds(unit)
    return next((name for name in _USUAL if (microns(name), seconds(name)) == size), "")


def _looked_up(unit: str, sizes: dict[str, float]) -> float:
    """The exact spelling is tried first, to tell Mm from mm. Then case and plurals are ignored."""
    unit = unicodedata.normalize("NFKC", unit).strip()  # Unicode has two codes for μ, and for Å.
    spellings = unit, unit.lower(), unit.lower().removesuffix("s") if len(unit) > 3 else unit
    return next((sizes[each] for each in spellings if each in sizes), 0.0)
