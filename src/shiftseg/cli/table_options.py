"""The options that say what to measure, which `segment` and `measure` share."""

from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import click

from shiftseg.cli.options import PATH, all_of

simplify_option = click.option(
    "--simplify",
    type=float,
    metavar="PIXELS",
    help="Straighten the polygons' outlines within this distance. 1.5 removes the stairs.",
)
_options = all_of(
    click.option(
        "--polygons",
        metavar="FILE",
        help="Polygons with statistics: .gpkg, .parquet, .geojson, .fgb or .shp.",
    ),
    click.option("--stats", metavar="CSV", help="A table of statistics, a row for each segment."),
    click.option("--adjacency", metavar="CSV", help="A table of the pairs of segments that touch."),
    simplify_option,
    click.option(
        "--features",
        metavar="LIST",
        multiple=True,
        help="More statistics: any of shape, texture, neighbours, median and sum, with commas.",
    ),
    click.option(
        "--columns",
        metavar="LIST",
        help="Keep only these columns, in this order, and the label: area_m2,mean_*.",
    ),
    click.option(
        "--index",
        metavar="NAME=A,B",
        multiple=True,
        help="Measure (A - B) / (A + B) like a band, as in ndvi=B8,B4. It may be repeated.",
    ),
    click.option(
        "--classes",
        type=PATH,
        metavar="FILE",
        help="A raster or training polygons, in any CRS: adds each segment's class and its share.",
    ),
    click.option(
        "--class-field", metavar="NAME", help="The attribute of --classes that holds the class."
    ),
)


def measuring_options(command: Callable[..., None]) -> Any:
    """Add the options. The command gets `polygons`, `stats` and `adjacency`, and one `wanted`."""

    @wraps(command)
    def with_wanted(
        *,
        simplify: float | None,
        features: Sequence[str],
        columns: str | None,
        index: Sequence[str],
        classes: Path | None,
        class_field: str | None,
        **values: Any,
    ) -> None:
        from shiftseg.measure.segment_tables import Wanted

        if simplify is not None and values["polygons"] is None:
            raise click.UsageError("--simplify would be ignored: name --polygons too.")
        of_tables = {"features": features, "columns": columns, "index": index, "classes": classes}
        for name, value in of_tables.items():
            if value and values["polygons"] is None and values["stats"] is None:
                raise click.UsageError(f"--{name} would be ignored: name --stats or --polygons.")
        indices = {name.strip(): bands for name, _, bands in (i.partition("=") for i in index)}
        if len(indices) < len(index) or not all((*indices, *indices.values())):
            raise click.UsageError("Each --index needs its own name and two bands: ndvi=B8,B4.")
        wanted = Wanted(
            [name for each in features for name in each.split(",")],
            indices,
            classes,
            class_field,
            simplify=simplify or 0,
            columns=[] if columns is None else [name.strip() for name in columns.split(",")],
        )
        command(wanted=wanted, **values)

    return _options(with_wanted)
