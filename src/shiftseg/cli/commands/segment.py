"""`shiftseg segment`."""

from typing import Any

import click

from shiftseg.cli.options import batch_options, method_options, reading_options
from shiftseg.cli.running import run_files
from shiftseg.options import OPTIONS


@click.command()
@click.option("-o", "--output", metavar="LABELS", help="The labels: .tif, .zarr, .png or .npy.")
@click.option("--preview", metavar="PNG", help="A picture of the outlines on the image.")
@click.option("--mean-colors", is_flag=True, help="In the preview, paint each segment in its mean.")
@click.option(
    "--polygons", metavar="FILE", help="Polygons with statistics: .gpkg, .geojson or .fgb."
)
@click.option("--stats", metavar="CSV", help="A table of statistics, for one image or for all.")
@batch_options
@reading_options
@method_options("filter", "grouping", "n_segments", "level", *OPTIONS)
def command(
    output: str | None, preview: str | None, polygons: str | None, stats: str | None, **values: Any
) -> None:
    """Cut images into segments.

    IMAGE is a file, or a folder of them. Without -o, NAME.labels.tif and NAME.preview.png are
    written to the current folder. Each output is a file, a folder, or a pattern such as
    'out/{name}.png'.
    """
    if output is None:
        output, preview = ".", preview or "."
    if values["mean_colors"] and preview is None:
        raise click.UsageError("--mean-colors would be ignored: name a --preview too")
    run_files(
        {"labels": output, "preview": preview, "polygons": polygons, "stats": stats}, **values
    )
