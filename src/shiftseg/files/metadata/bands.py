"""Naming a file's bands, and picking among them."""

import re
from collections.abc import Sequence

from shiftseg.errors import OptionError
from shiftseg.files.metadata.header import Header

Picks = str | Sequence[int | str]
"""Bands by name or by number from 1, as a sequence or as text such as "4,3,2" or "B2,5-8"."""


def names_of(header: Header) -> tuple[str, ...]:
    """A name for each band but alpha: the file's, else its colour, else `b1`, `b2`."""
    colors = dict(zip(header.color_bands, ("red", "green", "blue"), strict=False))
    names: dict[str, str] = {}
    for band in range(header.bands):
        given = header.band_names[band] if header.band_names else None
        name = " ".join((given or "").split()) or colors.get(band, f"b{band + 1}")
        while name.casefold() in names:  # A GeoPackage's columns must differ by more than case.
            name += f"_{band + 1}"
        names[name.casefold()] = name
    return tuple(names.values())


def pick(picks: Picks | None, names: Sequence[str]) -> tuple[int, ...]:
    """The indices from 0 of the bands that `picks` means, in its order."""
    if picks is None:
        return tuple(range(len(names)))
    words = picks.split(",") if isinstance(picks, str) else [str(each) for each in picks]
    indices = tuple(index for word in words for index in _indices(word.strip(), names))
    if not indices or len(set(indices)) < len(indices):
        raise OptionError(f"bands must name at least one band, and each once, not {picks!r}")
    return indices


def _without_zeros(name: str) -> str:
    """B04 and B4 are one band's names."""
    return re.sub(r"(?<![0-9])0+(?=[0-9])", "", name.casefold())


def _indices(word: str, names: Sequence[str]) -> Sequence[int]:
    if match := re.fullmatch(r"([0-9]+)(?:-([0-9]+))?", word):
        first, last = int(match[1]), int(match[2] or match[1])
        if 1 <= first <= last <= len(names):
            return range(first - 1, last)
    for fold in (str.casefold, _without_zeros):
        if fold(word) in (folded := [*map(fold, names)]):
            return [folded.index(fold(word))]
    for after in ("$", r"[\W_]"):  # A band from the file farm_nir.tif answers to nir.
        pattern = re.compile(rf"(^|[\W_]){re.escape(word)}{after}", re.IGNORECASE)
        found = [band for band, name in enumerate(names) if pattern.search(name)]
        if len(found) == 1 and word[:1].isalpha():
            return found
    raise OptionError(
        f"the image has no band '{word}': bands are numbered from 1 to {len(names)}, "
        f"and named {', '.join(names)}"
    )
