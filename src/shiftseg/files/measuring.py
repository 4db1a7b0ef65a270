"""The table of segment statistics, in the units and with the band names of the image's file."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from shiftseg.base.arrays import Array
from shiftseg.base.errors import OptionError
from shiftseg.files.georeference import square_metres
from shiftseg.files.header import Header
from shiftseg.files.reading import Image
from shiftseg.pipeline.statistics import RegionSums, Scale, bands_like, checked_labels, measure


def region_statistics(
    labels: ArrayLike,
    image: Image | ArrayLike,
    *,
    channel_axis: int = -1,
    band_names: Sequence[str] | None = None,
) -> dict[str, Array]:
    """Measure each segment. `pandas.DataFrame` takes the result as it is.

    There is a row for each label but 0, in rising order, with its size, perimeter, centroid and
    box, and `mean_`, `std_`, `min_` and `max_` columns for every band, in the image's own units.
    An image from `read_image` adds its band names, and sizes in map units or microns.

    >>> table = region_statistics([[1, 1, 2]], [[10, 20, 7]])
    >>> table["pixels"].tolist(), table["mean_b1"].tolist()
    ([2, 1], [15.0, 7.0])
    """
    labels = checked_labels(labels)
    if isinstance(image, Image):
        bands, names, header = (
            bands_like(labels, image.measurable()),
            image.band_names,
            image.header,
        )
    else:
        bands, header = bands_like(labels, image, channel_axis), None
        names = tuple(f"b{band + 1}" for band in range(bands.shape[2]))
    if band_names is not None and not len(band_names) == len(set(band_names)) == len(names):
        raise OptionError(f"band_names must be {len(names)} different names, not {band_names!r}")
    return table_of(measure(labels, bands), names if band_names is None else band_names, header)


def table_of(sums: RegionSums, names: Sequence[str], header: Header | None) -> dict[str, Array]:
    """The columns for joined sums over the image that `header` describes."""
    if header and (place := header.georeference):
        x, y = place.to_map(sums.position[:, ::-1] / sums.size[:, None] + 0.5).T
        table = sums.columns(names, place.scale)
        on_map = {"x": np.ascontiguousarray(x), "y": np.ascontiguousarray(y)}
        if "area_deg2" in table:
            on_map["area_m2"] = square_metres(table["area_deg2"], y)
        return {"label": sums.label} | on_map | table
    if header and (size := header.pixel_size):
        return sums.columns(names, Scale(*size, size[0] * size[1], "um"))
    return sums.columns(names)
