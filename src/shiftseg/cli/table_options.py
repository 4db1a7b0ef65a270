"""The options that say what to measure, which `segment` and `measure` share."""

from typing import TYPE_CHECKING

import click

from shiftseg.cli.flags import PATH, needs, option, shared, taken
from shiftseg.options import Settings

if TYPE_CHECKING:
    from shiftseg.measure.segment_tables import Wanted

MEASURING = (
    option("--polygons FILE", "Polygons with statistics: .gpkg, .parquet, .geojson, .fgb or .shp."),
    option("--stats CSV", "A table of statistics, a row for each segment."),
    option("--adjacency CSV", "A table of the pairs of segments that touch."),
    *shared("simplify"),
    option(
        "--features LIST",
        "More statistics: any of shape, texture, neighbours, median and sum, with commas.",
        multiple=True,
    ),
    option(
        "--columns LIST", "Keep only these columns, in this order, and the label: area_m2,mean_*."
    ),
    option(
        "--index NAME=A,B",
        "Measure (A - B) / (A + B) like a band, as in ndvi=B8,B4. It may be repeated.",
        multiple=True,
    ),
    option(
        "--classes FILE",
        "A raster or training polygons, in any CRS: adds each segment's class and its share.",
        PATH,
    ),
    option("--class-field NAME", "The attribute of --classes that holds the class."),
)


def take_wanted(values: Settings) -> "Wanted":
    """Move the options of `MEASURING` out of `values`, except those that name outputs."""
    from shiftseg.measure.segment_tables import Wanted

    needs(values, "simplify", "polygons")
    for name in ("features", "columns", "index", "classes"):
        needs(values, name, "stats", "polygons")
    features, columns, index = map(values.pop, ("features", "columns", "index"))
    indices = {name.strip(): bands for name, _, bands in (each.partition("=") for each in index)}
    if len(indices) < len(index) or not all((*indices, *indices.values())):
        raise click.UsageError("Each --index needs its own name and two bands: ndvi=B8,B4.")
    return Wanted(
        [name for each in features for name in each.split(",")],
        indices,
        **taken(values, "classes", "class_field"),
        simplify=values.pop("simplify") or 0,
        columns=[] if columns is None else [name.strip() for name in columns.split(",")],
    )
