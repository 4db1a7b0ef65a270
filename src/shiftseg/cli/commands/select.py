"""`shiftseg select`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from shiftseg.cli import options
from shiftseg.cli.messages import as_percent, say

_OPTIONS = ("content", "model", "axes", "spacing", "channel_axis", "alpha", "threads")


def _clicks(name: str, text: str) -> options.Decorator:
    return click.option(
        name, type=options.whole_numbers, metavar="ROW,COL", multiple=True, help=text
    )


@click.command()
@click.argument("image", type=options.PATH)
@_clicks("--inside", "A point on the object, counted from 0; Z,ROW,COL in a volume. Repeat it.")
@_clicks("--outside", "A point that is not on the object.")
@click.option(
    "--box",
    type=options.whole_numbers,
    metavar="TOP,LEFT,BOTTOM,RIGHT",
    help="A box around the object. Its bottom and right are excluded.",
)
@options.output_option(
    "MASK", "The mask, 255 on the object: .png, .tif and others.", required=False
)
@click.option(
    "--cutout", type=options.PATH, metavar="PNG", help="The image, transparent off the object."
)
@click.option(
    "--soft",
    is_flag=True,
    help="Make fur and blurred edges translucent, in the object's own colours.",
)
@click.option(
    "--tree",
    type=options.PATH,
    metavar="NPZ",
    help="The image's hierarchy from segment --save-tree, which spares making it again.",
)
@options.overwrite_option
@options.reading_options
@options.method_options(*_OPTIONS)
def command(
    image: Path,
    inside: Sequence[tuple[int, ...]],
    outside: Sequence[tuple[int, ...]],
    box: tuple[int, ...] | None,
    output: Path | None,
    cutout: Path | None,
    soft: bool,
    tree: Path | None,
    overwrite: bool,
    **values: Any,
) -> None:
    """Cut out one object, from clicks or a box.

    To correct the result, run it again with one more --inside or --outside.
    """
    from shiftseg.batch.cutouts import select_in_file

    outputs = {kind: path for kind, path in (("mask", output), ("cutout", cutout)) if path}
    if not outputs:
        raise click.UsageError("Name an output: -o or --cutout.")
    if not (inside or box):
        raise click.UsageError("Point at the object with --inside or --box.")
    guides = {"inside": inside, "outside": outside, "box": box, "soft": soft}
    share = select_in_file(image, outputs, guides, values, tree=tree, overwrite=overwrite)
    say(f"{image}: selected {as_percent(share)} of the image")
    say("  wrote " + ", ".join(map(str, outputs.values())))
