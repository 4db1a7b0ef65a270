"""What each axis of a stored array means, and how to turn that array into samples and back.

*Samples* always have their axes in one order: i (unrelated planes), t, z, y, x and c (the bands).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

from shiftseg.errors import ImageError, OptionError
from shiftseg.image.axes import SERIES, SPACE, arranged, arranged_axes, as_given, axes_of
from shiftseg.lattice.windows import Shape, Window

UNKNOWN = "?"
"""The letter of an axis that a file does not explain."""
ADVICE = "--axes (zyx for a volume, tyx for frames, iyx for unrelated planes; c for channels)"

_DIMENSIONS = {
    "y": ("y", "lat", "latitude", "row", "northing", "rlat"),
    "x": ("x", "lon", "longitude", "col", "column", "easting", "rlon"),
    "z": ("z", "depth"),
    "t": ("t", "time"),
    "c": ("c", "band", "bands", "channel", "channels", "variable", "wavelength"),
    "i": ("i",),
}
_LETTERS = {name: letter for letter, names in _DIMENSIONS.items() for name in names}


@dataclass(frozen=True)
class Layout:
    """A letter and a length for each axis of a stored array."""

    axes: str
    shape: Shape

    @property
    def _squeezed(self) -> str:
        """The letters, with `c` for each axis of length 1 but y and x, so that it is dropped."""
        pairs = zip(self.axes, self.shape, strict=True)
        return "".join(axis if length > 1 or axis in "yx" else "c" for axis, length in pairs)

    def _lengths(self, letters: str) -> Shape:
        pairs = list(zip(self._squeezed, self.shape, strict=True))
        return tuple(n for letter in letters for axis, n in pairs if axis == letter)

    @property
    def fields(self) -> dict[str, Any]:
        """The fields of a `Header` that follow from the layout."""
        stack_axes = arranged_axes(self._squeezed)[:-2]
        height, width = self._lengths("yx")
        pairs = zip(self.axes, self.shape, strict=True)
        order = "".join(axis for axis, length in pairs if axis != "i" or length > 1)
        return {
            "height": height,
            "width": width,
            "count": math.prod(self._lengths("c")),
            "stack_axes": stack_axes,
            "stack_shape": self._lengths("itz"),
            "file_axes": order if stack_axes else "",
        }

    def selection(self, window: Window) -> Window:
        """A window of the samples, as an index into the stored array."""
        cuts = [*window, *(slice(0, length) for length in self._lengths("c"))]
        ranks = [(SERIES + SPACE + "c").index(letter) for letter in self._squeezed]
        in_sample_order = sorted(range(len(ranks)), key=ranks.__getitem__)
        by_axis = dict(zip(in_sample_order, cuts, strict=True))
        return tuple(by_axis[axis] for axis in range(len(ranks)))

    def as_samples(self, stored: Any) -> Any:
        """The stored array, or a selection of it, as (..., H, W, C)."""
        return arranged(stored, self._squeezed)

    def as_stored(self, samples: Any) -> Any:
        """Undo `as_samples`."""
        return as_given(samples, self._squeezed, self._lengths("c"))


class Naming(NamedTuple):
    """What the user or the caller says about a file's axes, and about how to read it."""

    axes: str | None = None
    channel_axis: int | None = None
    of_labels: bool = False
    """Whether its values are labels. No palette is then applied, and no axis needs a name."""
    like: Layout | None = None
    """For a mask or other overlay, the layout of the labels of the image that it lies on."""
    spaced: bool = False
    """Whether the user gives the spacing, so that the file's may be uneven."""
    scene: int | None = None
    """The index of the image that is wanted, if the file holds several."""

    def layout(self, what: object, shape: Shape, own: str | None = None) -> Layout:
        """The layout of an array whose file gives it the letters `own`. Messages call it `what`.

        The user's axes count first, then the file's, then those of `like`, and last the shape.
        """
        own = own or UNKNOWN * len(shape)
        if self.axes:
            return Layout(self._overridden(what, shape, own), shape)
        if self.channel_axis is not None and own[self.channel_axis % len(own)] not in "yx":
            at = self.channel_axis % len(own)
            own = own if set(own) == {UNKNOWN} else f"{own[:at]}c{own[at + 1 :]}"
        if "y" in own and all(n == 1 for a, n in zip(own, shape, strict=True) if a == UNKNOWN):
            return Layout(own.replace(UNKNOWN, "c"), shape)
        if self.like and (borrowed := self._borrowed(self.like, shape)):
            return Layout(borrowed, shape)
        if "y" not in own:
            try:
                return Layout(axes_of(shape, None, self.channel_axis), shape)
            except ImageError as error:
                if len(shape) < 2 or 0 in shape:
                    raise ImageError(f"{what}: {error}") from None
        if self.of_labels:
            return Layout((own if "y" in own else own[2:] + "yx").replace(UNKNOWN, "i"), shape)
        bands = ", or the axis of its bands with --channel-axis" * (len(shape) == 3)
        raise ImageError(
            f"{what} is a stack that doesn't say what its axes are (its shape is {shape}): "
            f"name them with {ADVICE}{bands}"
        )

    def _overridden(self, what: object, shape: Shape, own: str) -> str:
        """The user's letters, which may leave out axes of length 1 and the file's channels."""
        given, every = self.axes or "", range(len(shape))
        long = [axis for axis in every if shape[axis] > 1 or own[axis] in "yx"]
        for places in (every, long, [axis for axis in long if own[axis] != "c"]):
            if len(places) == len(given):
                named = dict(zip(places, given, strict=True))
                letters = "".join(named.get(axis, "c") for axis in every)
                if any(new in "yx" and old == "c" for new, old in zip(letters, own, strict=True)):
                    raise OptionError(
                        f"axes {given} would take the channels of {what} for rows or columns: "
                        f"its axes are {own}"
                    )
                return axes_of(shape, letters, self.channel_axis)
        raise OptionError(f"axes {given} names {len(given)} axes, and {what} has the shape {shape}")

    @staticmethod
    def _borrowed(like: Layout, shape: Shape) -> str | None:
        """The letters of the last axes of `like`, if they fit. Over a plane, bands may be added."""
        if len(shape) > 2 and shape == like.shape[-len(shape) :]:
            letters = like.axes[-len(shape) :]
            return letters if {"y", "x"} <= set(letters) else None
        if len(like.shape) == 2 and like.shape in (shape[:2], shape[-2:]):
            bands = "c" * (len(shape) - 2)
            return "yx" + bands if shape[:2] == like.shape else bands + "yx"
        return None


def letters_of(dimensions: Sequence[object], shape: Shape, *, on_map: bool = False) -> str:
    """The letters for dimensions that have names, as in xarray and Zarr.

    On a map every axis but depth is one of bands, since analysts want one map from all dates.
    Elsewhere an unknown last axis is that of the bands, if no other axis could be.
    """
    letters = "".join(_LETTERS.get(str(name).lower(), UNKNOWN) for name in dimensions)
    if not (letters.count("y") == letters.count("x") == 1):
        return UNKNOWN * len(shape)
    if on_map:
        return letters.replace("t", "c").replace(UNKNOWN, "c")
    pairs = zip(letters, shape, strict=True)
    could_be_bands = sum(letter in ("c", UNKNOWN) and length > 1 for letter, length in pairs)
    is_last = could_be_bands == 1 and letters.endswith(UNKNOWN)
    return letters.replace(UNKNOWN, "c") if is_last else letters


def band_dates(dimensions: Sequence[object], layout: Layout) -> tuple[int, ...]:
    """The index of each band's date, if a time axis was taken for bands."""
    triples = zip(dimensions, layout.axes, layout.shape, strict=False)
    bands = [(_LETTERS.get(str(name).lower()), n) for name, axis, n in triples if axis == "c"]
    for at, (letter, length) in enumerate(bands):
        if letter == "t" and length > 1:
            return tuple(place[at] for place in product(*(range(n) for _, n in bands)))
    return ()
