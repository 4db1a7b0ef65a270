"""The table of segment statistics, in the units and with the band names of the image's file."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from shiftseg.arrays import Array
from shiftseg.errors import OptionError
from shiftseg.files.bands import names_of
from shiftseg.files.georeference import Georeference
from shiftseg.files.header import Header
from shiftseg.files.source import Image
from shiftseg.regions.statistics import RegionSums, Scale, bands_like, checked_labels, measure

_TRUE_TO_SCALE = 0.01
"""A projection's own sizes are kept if they are this near the ground's all over the image."""


def region_statistics(
    labels: ArrayLike,
    image: Image | ArrayLike,
    *,
    channel_axis: int = -1,
    band_names: Sequence[str] | None = None,
) -> dict[str, Array]:
    """Measure each segment's size, perimeter, centroid and box, and its values in every band.

    Args:
        labels: (H, W) integers.
        image: (H, W) or (H, W, C). One from `read_image` adds its band names, and sizes in map
            units or microns.
        channel_axis: The axis of an array's bands.
        band_names: What follows `mean_`, `std_`, `min_` and `max_` in the columns of each band.

    Returns:
        Columns by name, as `pandas.DataFrame` takes them, with a row for each label but 0.

    Example:
        >>> table = region_statistics([[1, 1, 2]], [[10, 20, 7]])
        >>> table["pixels"].tolist(), table["mean_b1"].tolist()
        ([2, 1], [15.0, 7.0])
    """
    labels = checked_labels(labels)
    if isinstance(image, Image):
        bands, header = bands_like(labels, image.measurable()), image.header
    else:
        bands = bands_like(labels, image, channel_axis)
        header = replace(Header.of(bands), color_bands=())
    names = names_of(header)
    if band_names is not None and not len(band_names) == len(set(band_names)) == len(names):
        raise OptionError(f"band_names must be {len(names)} different names, not {band_names!r}")
    return table_of(measure(labels, bands), names if band_names is None else band_names, header)


def table_of(sums: RegionSums, names: Sequence[str], header: Header) -> dict[str, Array]:
    """The table of some segments' sums, in the units of the image that `header` describes."""
    if place := header.georeference:
        centroids = sums.position[:, ::-1] / sums.size[:, None] + 0.5
        x, y = place.to_map(centroids).T
        table = sums.columns(names, place.scale)
        ground = _ground_sizes(sums, centroids, place, header)
        on_map = {"x": np.ascontiguousarray(x), "y": np.ascontiguousarray(y)}
        added = {name: sizes for name, sizes in ground.items() if name not in table}
        return {"label": sums.label} | on_map | added | table | ground
    if size := header.pixel_size:
        return sums.columns(names, Scale(*size, size[0] * size[1], "um"))
    return sums.columns(names)


def _ground_sizes(
    sums: RegionSums, centroids: Array, place: Georeference, header: Header
) -> dict[str, Array]:
    """Areas and perimeters on the ground, where the map's own are angles or are distorted."""
    scale = place.scale
    is_on_earth = place.crs and place.is_on_earth
    if not (scale and is_on_earth and (scale.unit == "deg" or place.crs.is_projected)):
        return {}
    unit, metres, distorted = "m", 1.0, np.ones(3, bool)
    if place.crs.is_projected:
        unit, metres = scale.unit, place.crs.units_factor[1] / place.unit[1]
        # This is judged from the image and not from the segments, so that all rows agree.
        lattice = np.mgrid[0:1:5j, 0:1:5j].reshape(2, -1).T * (header.width, header.height)
        ratios = place.on_ground(lattice) / (metres, metres, metres**2) / scale[:3]
        distorted = (np.abs(ratios - 1) > _TRUE_TO_SCALE).any(axis=0)
    if not distorted.any():
        return {}
    pixel = place.on_ground(centroids)
    sizes = {}
    if distorted[2]:
        sizes[f"area_{unit}2"] = sums.size * pixel[:, 2] / metres**2
    if distorted[:2].any():
        sizes[f"perimeter_{unit}"] = (sums.edges * pixel[:, :2]).sum(axis=1) / metres
    return sizes
