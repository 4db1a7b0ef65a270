"""`shiftseg segment`."""

from typing import Any

import click

from shiftseg.cli.file_jobs import run_files
from shiftseg.cli.options import (
    all_of,
    batch_options,
    levels_option,
    method_options,
    reading_options,
)
from shiftseg.cli.table_options import measuring_options
from shiftseg.options import OPTIONS

_OWN_FLAGS = ("n_segments", "level")


@click.command()
@click.option(
    "-o", "--output", metavar="LABELS", help="The labels: .tif, .zarr, .png, .npy or .nii.gz."
)
@click.option("--preview", metavar="PNG", help="A picture of the outlines on the image.")
@click.option("--mean-colors", is_flag=True, help="In the preview, paint each segment in its mean.")
@measuring_options
@click.option("--save-tree", metavar="NPZ", help="The hierarchy, for select and load_hierarchy.")
@batch_options
@reading_options
@click.option(
    "--within",
    metavar="FILE",
    help="Zones that no segment crosses: an image of numbers, where 0 is no data, or polygons.",
)
@click.option(
    "--markers",
    metavar="FILE",
    help="Strokes or seeds that grow into segments: an image that is 0 or transparent elsewhere.",
)
@click.option(
    "--nuclei",
    metavar="BAND",
    help="Find nuclei in this band, and grow a cell from each in the others. --level, "
    "--object-size, --min-size and --model are then for the nuclei.",
)
@all_of(*map(levels_option, _OWN_FLAGS))
@method_options(*(name for name in OPTIONS if name not in _OWN_FLAGS))
def command(output: str | None, preview: str | None, save_tree: str | None, **values: Any) -> None:
    """Cut images into segments.

    IMAGE is a file, or a folder of them. Without -o, NAME.labels.tif and NAME.preview.png are
    written to the current folder. Each output is a file, a folder, or a pattern such as
    'out/{name}.png'. So is each of --mask, --within and --markers.
    """
    if output is None:
        output, preview = ".", preview or "."
    if values["mean_colors"] and preview is None:
        raise click.UsageError("--mean-colors would be ignored: name a --preview too")
    if values["nuclei"] is not None:
        if values["markers"] or values["background"] is False:
            raise click.UsageError("--nuclei takes neither --markers nor --no-background.")
        if save_tree or isinstance(values["level"], tuple):
            raise click.UsageError("--nuclei takes one --level, and no --save-tree.")
        values["background"] = True
    tables = {kind: values.pop(kind) for kind in ("polygons", "stats", "adjacency")}
    run_files({"labels": output, "preview": preview, **tables, "tree": save_tree}, **values)
