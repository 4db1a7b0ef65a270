"""From the sums of `regions.features` to a table's columns, in the file's or the user's units."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array
from shiftseg.files.metadata.georeference import Georeference
from shiftseg.files.metadata.header import Header
from shiftseg.regions.features import Parts, texture_measures
from shiftseg.regions.outline_sizes import outline
from shiftseg.regions.shapes import shape_measures
from shiftseg.regions.statistics import RegionSums
from shiftseg.regions.tallies import Tally

Table = dict[str, Array]

_TRUE_TO_SCALE = 0.01
"""A map's own sizes are used if they are within this share of the true ones all over the image."""


class Sizes(NamedTuple):
    """The size of each segment's pixels."""

    sides: Array
    """(N, D): for each segment, a pixel's length along each axis."""
    unit: str | None
    """Empty for a unit that only the user knows, and None for mere pixels."""

    def named(self, name: str, power: int) -> str:
        """The column's name for a length to this power."""
        return f"{name}_{self.unit}{power if power > 1 else ''}" if self.unit and power else name

    @property
    def faces(self) -> Array:
        """(N, D): the length, or the area, of the side that each axis crosses."""
        others = ~np.eye(self.sides.shape[1], dtype=bool)
        return np.column_stack([self.sides[:, axes].prod(axis=1) for axes in others])


class Figures(NamedTuple):
    """The sizes and places of segments, in pixels."""

    label: Array
    size: Array
    centroid: Array
    start: Array
    """(N, D): where each segment's bounding box starts."""
    stop: Array
    outline: Callable[[Array], Array]
    """Gives the perimeters or surfaces, from the (N, D) sides of each segment's pixels."""

    @classmethod
    def of(cls, sums: RegionSums) -> "Figures":
        centroid, box = sums.position / sums.size[:, None], (sums.first, sums.last + 1)
        return cls(sums.label, sums.size, centroid, *box, partial(outline, sums.exits))


def plain_columns(figures: Figures, header: Header) -> tuple[Table, Sizes]:
    """The columns of size and place, and the sizes of pixels that later columns should use."""
    place, shape = header.georeference, figures.centroid.shape
    is_plane = shape[1] == 2
    # A pixel's size is the given spacing, or else that on the map, or else that in microns.
    scale = place.scale if place and not header.spacing else None
    in_microns = header.pixel_size and (is_plane or header.slice_size)
    if scale:
        sizes = Sizes(np.broadcast_to((scale.height, scale.width), shape), scale.unit)
    elif sides := header.spacing or (header.pixel_size if in_microns else None):
        sizes = Sizes(np.broadcast_to(sides, shape), "um" if in_microns else "")
    else:
        sizes = Sizes(np.broadcast_to(1.0, shape), None)

    table: Table = {"label": figures.label, "pixels": figures.size}
    content, outer_size = figures.size * sizes.sides.prod(axis=1), figures.outline(sizes.sides)
    if is_plane:
        table["perimeter"] = figures.outline(np.ones(shape))
        if sizes.unit is not None:
            table[sizes.named("area", 2)] = figures.size * scale.area if scale else content
            table[sizes.named("perimeter", 1) if sizes.unit else "perimeter_scaled"] = outer_size
    else:
        table |= {sizes.named("volume", 3): content, sizes.named("surface", 2): outer_size}
    places = {"centroid_{}": figures.centroid, "{}_start": figures.start, "{}_stop": figures.stop}
    for pattern, indices in places.items():
        names = map(pattern.format, ("slice", "row", "col")[-shape[1] :])
        table |= zip(names, indices.T, strict=True)
    if header.spacing:
        for pattern, indices in places.items():
            scaled = [sizes.named(pattern.format(axis), 1) for axis in "zyx"[-shape[1] :]]
            table |= zip(scaled, (indices * sizes.sides).T, strict=True)
    if not (place and is_plane):
        return table, sizes
    centroids = figures.centroid[:, ::-1] + 0.5
    x, y = place.to_map(centroids).T.copy()
    ground, sizes = _on_ground(figures, centroids, place, header, sizes) if scale else ({}, sizes)
    # The columns on the ground come right after x and y, or replace those of the same name.
    added = {name: values for name, values in ground.items() if name not in table}
    return {"label": figures.label, "x": x, "y": y} | added | table | ground, sizes


def shape_columns(parts: Parts, sizes: Sizes) -> Table:
    found = shape_measures(parts["sums"], parts.get("reaches"), sizes.sides)
    return {sizes.named(name, power): values for name, (values, power) in found.items()}


def band_columns(parts: Parts, names: Sequence[str], features: Sequence[str]) -> Table:
    """The columns of each band that need nothing but the segment's own pixels."""
    sums = parts["sums"]
    measures = {
        "mean": sums.mean,
        "std": np.sqrt(sums.variance),
        "min": sums.minimum,
        "max": sums.maximum,
    }
    if "median" in features:
        medians = [parts["median", band].median(sums.label) for band in range(len(names))]
        measures["median"] = np.column_stack(medians)
    if "sum" in features:
        measures["sum"] = sums.total
    if "texture" in features:
        measures |= texture_measures(parts["texture"])
    # The band's name comes last, so that a spreadsheet takes no header for a formula.
    return {
        f"{measure}_{name}": values[:, band]
        for band, name in enumerate(names)
        for measure, values in measures.items()
    }


def neighbour_columns(
    parts: Parts, sizes: Sizes, names: Sequence[str], means_of: Callable[[Array], Array]
) -> Table:
    """How many neighbours there are, and their means weighed by the boundary that each shares.

    `means_of` takes N sorted labels, and gives their (N, C) means.
    """
    contacts, labels = parts["neighbours"], parts["sums"].label
    rows, boundaries = _boundaries(contacts, labels, sizes)
    others, places = np.unique(contacts.key, return_inverse=True)
    table: Table = {"neighbours": np.bincount(rows, minlength=len(labels))}
    for name, means in zip(names, means_of(others).T, strict=True):
        values = means[places]
        weights = np.where(np.isnan(values), 0, boundaries)
        total = np.bincount(rows, weights * np.nan_to_num(values), len(labels))
        weight = np.bincount(rows, weights, len(labels))
        table[f"neighbour_mean_{name}"] = total / np.where(weight > 0, weight, np.nan)
    return table


def adjacency_columns(parts: Parts, sizes: Sizes) -> Table:
    """A row for each pair of segments that share a side."""
    contacts = parts["neighbours"]
    table = {"label": contacts.label, "neighbour": contacts.key}
    table["sides"] = contacts.amount.sum(axis=1)
    if sizes.unit is not None:
        name = sizes.named("boundary", sizes.sides.shape[1] - 1)
        table[name] = _boundaries(contacts, parts["sums"].label, sizes)[1]
    return {name: values[contacts.label < contacts.key] for name, values in table.items()}


def _boundaries(contacts: Tally, labels: Array, sizes: Sizes) -> tuple[Array, Array]:
    """For each contact, its label's place among `labels`, and its length or area."""
    rows = np.searchsorted(labels, contacts.label)
    return rows, (contacts.amount * sizes.faces[rows]).sum(axis=1)


def _on_ground(
    figures: Figures, centroids: Array, place: Georeference, header: Header, sizes: Sizes
) -> tuple[Table, Sizes]:
    """Columns and sizes on the ground, where the map's own are angles or are distorted."""
    scale = place.scale
    is_on_earth = place.crs and place.is_on_earth
    if not (scale and is_on_earth and (scale.unit == "deg" or place.crs.is_projected)):
        return {}, sizes
    unit, metres = "m", 1.0  # The columns' unit, and its length in metres.
    distorted = np.ones(3, bool)  # Whether the map distorts a pixel's height, width and area.
    if place.crs.is_projected:
        unit, metres = scale.unit, place.crs.units_factor[1] / place.unit[1]
        # This is judged from the image and not from the segments, so that all rows agree.
        lattice = np.mgrid[0:1:5j, 0:1:5j].reshape(2, -1).T * (header.width, header.height)
        ratios = place.on_ground(lattice) / (metres, metres, metres**2) / scale[:3]
        distorted = (np.abs(ratios - 1) > _TRUE_TO_SCALE).any(axis=0)
    sides_are_off, area_is_off = distorted[:2].any(), distorted[2]
    if not (sides_are_off or area_is_off):
        return {}, sizes
    heights, widths, areas = place.on_ground(centroids).T
    table = {f"area_{unit}2": figures.size * areas / metres**2} if area_is_off else {}
    if sides_are_off:
        sizes = Sizes(np.column_stack([heights, widths]) / metres, unit)
        table[f"perimeter_{unit}"] = figures.outline(sizes.sides)
    return table, sizes
