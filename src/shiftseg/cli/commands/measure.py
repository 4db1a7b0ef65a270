"""`shiftseg measure`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from shiftseg.cli.messages import say
from shiftseg.cli.options import (
    PATH,
    leaving_out_options,
    method_options,
    overwrite_option,
    stack_option,
    tile_size_option,
)
from shiftseg.cli.table_options import measuring_options

if TYPE_CHECKING:
    from shiftseg.measure.segment_tables import Wanted


@click.command()
@click.argument("labels", type=PATH)
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True, type=PATH)
@stack_option
@measuring_options
@overwrite_option
@tile_size_option
@leaving_out_options
@method_options("axes", "spacing", "channel_axis", "alpha", "threads")
def command(
    labels: Path,
    images: Sequence[Path],
    stack: bool | None,
    wanted: "Wanted",
    overwrite: bool,
    tile_size: int | None,
    **values: Any,
) -> None:
    """Measure existing labels or polygons on an image.

    LABELS is an image of whole numbers, from any program. The label 0, and pixels that it declares
    to have no data, belong to no segment. One plane of labels serves for all frames of a series.

    LABELS may also be polygons, such as parcels. Each is measured on its own, and keeps its
    attributes and its outline.
    """
    from shiftseg.batch.label_files import measure_file
    from shiftseg.files.reading.readers import split_reading

    targets = {kind: values.pop(kind) for kind in ("stats", "polygons", "adjacency")}
    outputs = {kind: Path(target) for kind, target in targets.items() if target is not None}
    if not outputs:
        raise click.UsageError("Name an output: --stats, --polygons or --adjacency.")
    if len(images) > 1 and not stack:
        raise click.UsageError("Name one IMAGE, or a file for each band and --stack.")
    reading = split_reading(values)[0]
    rows = measure_file(labels, images, outputs, wanted, reading, tile_size, overwrite=overwrite)
    say(f"{labels}: measured {rows} segment{'s' * (rows != 1)}")
    say("  wrote " + ", ".join(map(str, outputs.values())))
