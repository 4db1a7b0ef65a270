"""`shiftseg select`."""

from pathlib import Path
from typing import Any

import click

from shiftseg.cli.flags import PATH, READING, argument, option, shared, taken, takes
from shiftseg.cli.messages import as_percent, say


@takes(
    argument("image"),
    option(
        "--inside ROW,COL",
        "A point on the object, counted from 0; Z,ROW,COL in a volume. Repeat it.",
        multiple=True,
    ),
    option("--outside ROW,COL", "A point that is not on the object.", multiple=True),
    option(
        "--box TOP,LEFT,BOTTOM,RIGHT", "A box around the object. Its bottom and right are excluded."
    ),
    option("-o --output MASK", "The mask, 255 on the object: .png, .tif and others.", PATH),
    option("--cutout PNG", "The image, transparent off the object.", PATH),
    option("--soft", "Make fur and blurred edges translucent, in the object's own colours."),
    option(
        "--tree NPZ",
        "The image's hierarchy from segment --save-tree, which spares making it again.",
        PATH,
    ),
    *shared("overwrite", "content", "model", "axes", "spacing", *READING),
)
def command(
    image: Path, output: Path | None, cutout: Path | None, overwrite: bool, **values: Any
) -> None:
    """Cut out one object, from clicks or a box.

    To correct the result, run it again with one more --inside or --outside.
    """
    from shiftseg.batch.cutouts import select_in_file
    from shiftseg.batch.job import Job

    outputs = {kind: path for kind, path in (("mask", output), ("cutout", cutout)) if path}
    if not outputs:
        raise click.UsageError("Name an output: -o or --cutout.")
    guides, tree = taken(values, "inside", "outside", "box", "soft"), values.pop("tree")
    if not (guides["inside"] or guides["box"]):
        raise click.UsageError("Point at the object with --inside or --box.")
    share = select_in_file(Job(image, image.name, outputs, values, overwrite), guides, tree)
    say(f"{image}: selected {as_percent(share)} of the image")
    say("  wrote " + ", ".join(map(str, outputs.values())))
