"""The image layers that the user picked, as shiftseg's arguments, and layers that lie on them."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Image, Layer

import shiftseg
from shiftseg import ShiftsegError
from shiftseg.arrays import Array
from shiftseg.files.metadata.calibration import calibrated, respaced
from shiftseg.files.metadata.header import MICROMETER, Axis
from shiftseg.files.metadata.units import microns
from shiftseg.files.reading.handed_in import samples_with_header
from shiftseg.files.reading.source import Source
from shiftseg.options import Settings

_MOST_LAZY_VALUES = 1 << 30  # A layer on disk may be a whole slide, which would fill the memory.
_NAMES = {
    "z": ("z", "depth"),
    "t": ("t", "time", "frame", "frames"),
    "c": ("c", "ch", "channel", "channels", "band", "bands"),
    "i": ("i",),
}
_LETTERS = {name: letter for letter, names in _NAMES.items() for name in names}


def at_full_size(layer: Layer) -> Any:
    return layer.data[0] if layer.multiscale else layer.data


def check_loadable(name: str, values: int) -> None:
    if values > _MOST_LAZY_VALUES:
        raise ShiftsegError(
            f"{name} is too large to load: crop it, or use the shiftseg command, which works in "
            "tiles"
        )


def named_axes(layer: Image) -> str:
    """A letter for each axis, from its label. One without gets "?", for the user to fill in."""
    return "".join(_LETTERS.get(label.lower(), "?") for label in layer.axis_labels[:-2]) + "yx"


@dataclass(frozen=True)
class Picked:
    """One layer, or several that are the channels of one image."""

    layers: tuple[Image, ...]
    layer_axes: str
    """A letter for each of their axes in napari, which doesn't count the colours of RGB."""

    def __post_init__(self) -> None:
        if not self.layers:
            raise ShiftsegError("open an image, and pick it in the list")
        if len({(layer.data.shape, layer.rgb) for layer in self.layers}) > 1:
            raise ShiftsegError("the picked layers differ in shape, so they are not one image")
        ndim, axes = self.layers[0].ndim, self.layer_axes
        if len(axes) != ndim or not {"y", "x"} <= set(axes) <= set("itzcyx"):
            raise ShiftsegError(
                f"Axes needs a letter for each of the layer's {ndim} axes: z for slices, c for "
                "channels or bands, t for frames, i for unrelated planes, and y and x"
            )

    @property
    def name(self) -> str:
        return str(self.layers[0].name)

    @property
    def label_axes(self) -> str:
        return self.layer_axes.replace("c", "")

    @property
    def label_shape(self) -> tuple[int, ...]:
        return tuple(self._lengths[axis] for axis in self._axes_but_channels)

    @property
    def _channels_of_each(self) -> int:
        return math.prod(self._lengths) // math.prod(self.label_shape)

    @property
    def spacing(self) -> list[float]:
        """A pixel's size along z, if the layers have it, and y and x."""
        return [axis.step for axis in self._calibration() if axis.letter != "t"]

    @property
    def options(self) -> Settings:
        """What shiftseg must be told about `pixels`."""
        spacing = self.spacing if "z" in self.layer_axes else None
        return self.plane_options | {"axes": self.label_axes + "c", "spacing": spacing}

    @property
    def plane_options(self) -> Settings:
        """Options that keep 3 or 4 channels from passing for RGB(A), unless napari shows RGB."""
        channels = len(self.layers) * self._channels_of_each
        if self.layers[0].rgb and channels <= 4:
            return {}
        if channels == 3:
            return {"color_space": "native"}
        return {"alpha": False} if channels == 4 else {}

    def pixels(self) -> Array:
        """All channels along the last axis, at full resolution. This may read them from disk."""
        arrays = list(map(at_full_size, self.layers))
        lazy = sum(math.prod(each.shape) for each in arrays if not isinstance(each, np.ndarray))
        check_loadable(self.name, lazy)
        kept, shape = self._axes_but_channels, (*self.label_shape, -1)
        parts = [
            np.moveaxis(np.asarray(each), kept, range(len(kept))).reshape(shape) for each in arrays
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)

    def described(self) -> shiftseg.Image:
        """`pixels` with the layers' names, scale and units, which name a table's columns."""
        header = samples_with_header(self.pixels(), self.label_axes + "c")[1]
        header = calibrated(header, self._calibration())
        if set(self.spacing) != {1} or header.pixel_size:
            header = respaced(header, self.spacing)
        parts = self._channels_of_each
        if parts == 1 or len(self.layers) > 1:
            names = (
                layer.name + f"_{part + 1}" * (parts > 1)
                for layer in self.layers
                for part in range(parts)
            )
            header = replace(header, band_names=tuple(names))
        return Source(Path(self.name), header).read()

    def _calibration(self) -> list[Axis]:
        """The step along z, y, x and t in the viewer. Space is in microns if it has units."""
        layer, letters = self.layers[0], self.layer_axes
        # Each row of `moves` is how far one step along an axis of the data goes in the viewer.
        origin, *ends = map(layer.data_to_world, np.eye(layer.ndim + 1, layer.ndim, -1))
        moves, units = np.subtract(ends, origin), list(map(str, layer.units))
        space = [letters.index(letter) for letter in "zyx" if letter in letters]
        sizes = [microns(units[axis]) for axis in space]
        unit, sizes = (MICROMETER, sizes) if all(sizes) else ("", [1.0] * len(sizes))
        steps = np.linalg.norm(moves[np.ix_(space, space)] * sizes, axis=1).tolist()
        # Twelve digits, so that a rotation leaves a step of 1 as it is.
        axes = [
            Axis(letters[at], float(f"{n:.12g}"), unit) for at, n in zip(space, steps, strict=True)
        ]
        if (time := letters.find("t")) >= 0:
            axes.append(Axis("t", abs(moves[time, time]), units[time]))
        return axes

    def as_layers(self, pixels: Array) -> list[Array]:
        """Undo `pixels`: an array for each layer."""
        kept, whole = self._axes_but_channels, self._lengths
        shape = *self.label_shape, *(n for axis, n in enumerate(whole) if axis not in kept)
        parts = np.split(pixels, len(self.layers), axis=-1)
        return [np.moveaxis(part.reshape(shape), range(len(kept)), kept) for part in parts]

    def as_overlay(self, labels: Array) -> Array:
        """Reshape labels for a layer. napari aligns last axes, so a channel axis stays, as 1."""
        lengths = zip(self._lengths, self.layer_axes, strict=False)
        return labels.reshape([1 if letter == "c" else n for n, letter in lengths][self._first :])

    def as_labels(self, overlay: Any) -> Array:
        """Undo `as_overlay`, for any labels layer's data."""
        if [n for n in overlay.shape if n > 1] != [n for n in self.label_shape if n > 1]:
            raise ShiftsegError(
                f"the labels have the shape {overlay.shape}, and the image {self.label_shape}"
            )
        return np.asarray(overlay).reshape(self.label_shape)

    def overlay_placement(self) -> Settings:
        """Where a layer from `as_overlay` goes. Its one plane of channels spans all of them."""
        layer, first = self.layers[0], self._first
        is_channels = [letter == "c" for letter in self.layer_axes]
        spans = np.where(is_channels, self._lengths[: layer.ndim], 1)
        return {
            "scale": (layer.scale * spans)[first:],
            "translate": (layer.translate + layer.scale * (spans - 1) / 2)[first:],
            "rotate": layer.rotate[first:, first:],
            "shear": None if first else layer.shear,
            "affine": layer.affine.affine_matrix[first:, first:],
            "units": layer.units[first:],
        }

    def pixel_at(self, world: Any) -> tuple[int, ...] | None:
        """The index in the labels of a place in the viewer, or None if it is off the image."""
        layer = self.layers[0]
        place = np.rint(layer.world_to_data(np.r_[np.zeros(layer.ndim), world][-layer.ndim :]))
        index = tuple(int(place[axis]) for axis in self._axes_but_channels)
        inside = all(0 <= at < n for at, n in zip(index, self.label_shape, strict=True))
        return index if inside else None

    def plane_at(self, world: Any) -> tuple[int | slice, ...]:
        """The index in the labels of the plane that is nearest to a place in the viewer."""
        place = self.layers[0].world_to_data(world)
        return tuple(
            slice(None)
            if self.layer_axes[axis] in "yx"
            else int(np.clip(round(place[axis]), 0, self._lengths[axis] - 1))
            for axis in self._axes_but_channels
        )

    @property
    def _lengths(self) -> tuple[int, ...]:
        return tuple(self.layers[0].data.shape)

    @property
    def _axes_but_channels(self) -> list[int]:
        return [axis for axis, letter in enumerate(self.layer_axes) if letter != "c"]

    @property
    def _first(self) -> int:
        """The first axis that labels need: leading channels are simply left out."""
        return self._axes_but_channels[0]
