"""`shiftseg measure`."""

from pathlib import Path
from typing import Any

import click

from shiftseg.cli.flags import argument, shared, taken, takes
from shiftseg.cli.messages import say
from shiftseg.cli.table_options import MEASURING, take_wanted


@takes(
    argument("labels"),
    *MEASURING,
    *shared("images", "stack", "overwrite", "tile_size", "axes", "spacing"),
    *shared("nodata", "mask", "at", "channel_axis", "alpha", "threads"),
)
def command(labels: Path, images: tuple[Path, ...], overwrite: bool, **values: Any) -> None:
    """Measure existing labels or polygons on an image.

    LABELS is an image of whole numbers, from any program. The label 0, and pixels that it declares
    to have no data, belong to no segment. One plane of labels serves for all frames of a series.

    LABELS may also be polygons, such as parcels. Each is measured on its own, and keeps its
    attributes and its outline.
    """
    from shiftseg.batch.label_files import measure_file

    wanted, targets = take_wanted(values), taken(values, "stats", "polygons", "adjacency")
    outputs = {kind: Path(target) for kind, target in targets.items() if target is not None}
    if not outputs:
        raise click.UsageError("Name an output: --stats, --polygons or --adjacency.")
    if len(images) > 1 and not values["stack"]:
        raise click.UsageError("Name one IMAGE, or a file for each band and --stack.")
    given = {name: value for name, value in values.items() if value is not None}
    rows = measure_file(labels, images, outputs, given, wanted, overwrite)
    say(f"{labels}: measured {rows} segment{'s' * (rows != 1)}")
    say("  wrote " + ", ".join(map(str, outputs.values())))
