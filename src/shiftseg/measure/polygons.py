"""The public functions that turn segments into polygons. They need the `geo` extra."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shiftseg.disk.output import StrPath, check_outputs, replacing
from shiftseg.errors import ImageError, OptionError, require
from shiftseg.files.reading.handed_in import Pair, paired
from shiftseg.files.reading.source import Image
from shiftseg.files.vectors import geopackage
from shiftseg.files.vectors.drivers import RESERVED_COLUMNS, Features, check_format, module_for
from shiftseg.files.vectors.tables import Columns, as_column
from shiftseg.files.writing.record import describe
from shiftseg.measure.columns import Table
from shiftseg.measure.segment_tables import Wanted, measure_in_memory, stacked
from shiftseg.runtime.devices import on_host

_OF_STATISTICS = ("features", "indices", "classes", "class_field", "band_names")
_OF_LAYOUT = ("axes", "spacing", "channel_axis")


@on_host
def polygons(
    labels: ArrayLike, image: Image | ArrayLike, *, simplify: float | None = None, **options: Any
) -> Any:
    """Return a GeoDataFrame with each segment's outline and statistics.

    Args:
        labels: (H, W) integers, or a series of such. The label 0 gets no row.
        image: As for `region_statistics`. Coordinates are in its CRS, or in pixels if it has none.
        simplify: Straighten the outlines within this many pixels: 1.5 removes the stairs.
            Neighbours still share them, and the statistics are still those of the pixels.
        **options: Those of `region_statistics`, such as `features`.

    Example:
        >>> polygons([[1, 2, 2]], [[10, 90, 80]], simplify=1.5).area.tolist()
        [1.0, 2.0]
    """
    geopandas = require("geopandas", "geo")
    pair, wanted = _checked(labels, image, simplify, options)
    (table, features), place = _measured(pair, wanted), pair.header.georeference
    crs = place and place.map_crs
    shapes = geopandas.GeoSeries.from_wkb(features.wkb, crs=crs.to_wkt() if crs else None)
    return geopandas.GeoDataFrame(table, geometry=shapes)


@on_host
def write_polygons(
    path: StrPath,
    labels: ArrayLike,
    image: Image | ArrayLike,
    *,
    columns: Columns | None = None,
    simplify: float | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    **options: Any,
) -> None:
    """Write a feature for each segment, with its statistics.

    Args:
        path: A .gpkg, .parquet, .geojson, .fgb or .shp file.
        labels, image, simplify, **options: As for `polygons`. GeoJSON is in longitude and latitude.
        columns: More attributes by name, each with a value for each row of `region_statistics`.
        settings, overwrite: As for `write_labels`, but a GeoPackage keeps its other layers.

    Example:
        >>> write_polygons("a.gpkg", [[1, 2]], [[10, 90]], columns={"cover": ["water", "crop"]})
    """
    pair, wanted = _checked(labels, image, simplify, options)
    check_format(path, place := pair.header.georeference)
    check_outputs([path], inputs=pair.image.source.files + wanted.files, overwrite=overwrite)
    table, features = _measured(pair, wanted)
    record = describe(settings and {"settings": settings})
    with (
        replacing(path, overwrite=overwrite, update=geopackage.update) as draft,
        module_for(draft).polygon_writer(draft, place, record) as write,
    ):
        write(features, _with_columns(table, columns or {}))


def _checked(
    labels: Any, image: Any, simplify: float | None, options: Mapping[str, Any]
) -> tuple[Pair, Wanted]:
    given = {name: value for name, value in options.items() if value is not None}
    if unknown := given.keys() - {*_OF_STATISTICS, *_OF_LAYOUT}:
        raise OptionError(f"polygons have no option {min(unknown)}: see region_statistics")
    layout = {name: given.pop(name, None) for name in _OF_LAYOUT}
    return paired(labels, image, **layout, crop=True), Wanted(simplify=simplify or 0, **given)


def _measured(pair: Pair, wanted: Wanted) -> tuple[Table, Features]:
    """The table and the features of all frames."""
    rows = list(measure_in_memory(pair, wanted, ["polygons"]))
    frames = [each.polygons for each in rows if each.polygons]
    features = frames[0]._replace(wkb=np.concatenate([each.wkb for each in frames]))
    return stacked(each.table for each in rows), features


def _with_columns(table: Table, columns: Columns) -> Table:
    """`table` with a user's columns, which replace those of exactly the same name."""
    for name, values in columns.items():
        # GDAL takes names that differ only in case for the same.
        taken = {each.casefold(): each for each in (*RESERVED_COLUMNS, *table)}
        if name not in table and (other := taken.get(name.casefold())):
            raise OptionError(
                f"the column '{name}' clashes with '{other}', which is taken or reserved: rename it"
            )
        count = len(table["label"])
        try:
            fits = np.shape(values) == (count,)
        except ValueError:  # It holds lists of several lengths.
            fits = False
        if not fits:
            raise ImageError(f"the column '{name}' needs {count} values, one a segment")
        table = table | {name: as_column(values)}
    return table
