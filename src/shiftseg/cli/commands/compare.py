"""`shiftseg compare`."""

from pathlib import Path
from typing import Any

import click

from shiftseg.cli import value_lists
from shiftseg.cli.messages import say
from shiftseg.cli.options import PATH, output_option, overwrite_option
from shiftseg.errors import OptionError


@click.command(epilog=value_lists.HELP)
@click.argument("image", type=PATH)
@output_option("SHEET", "The contact sheet: .png, .jpg, .webp or .tif.")
@click.option(
    "--figure",
    type=int,
    metavar="N",
    help="Start from a figure of the filtering paper: 4 (all its filters), 7 or 8 (kernels), "
    "9 or 10 (colour spaces), 15 (filters, then one grouping) or 16 (groupings).",
)
@click.option("--size", default=480, metavar="N", help="A panel's longer side. Default: 480.")
@click.option(
    "--crop",
    type=click.IntRange(0),
    nargs=4,
    metavar="LEFT TOP WIDTH HEIGHT",
    help="Work on this part only. A filter's effect is too fine to see in a shrunken image.",
)
@overwrite_option
@value_lists.list_options
def command(
    image: Path,
    output: Path,
    figure: int | None,
    size: int,
    crop: tuple[int, int, int, int] | None,
    overwrite: bool,
    **values: Any,
) -> None:
    """Show methods or settings side by side.

    The panels show segments if any option of a grouping is given, and otherwise filtered images.
    The first list runs across the sheet and the others down. With no list, every filter is shown.
    """
    from shiftseg.disk.output import check_outputs, check_suffix
    from shiftseg.files.rasters.formats import IMAGE_SUFFIXES
    from shiftseg.files.reading.readers import open_image, split_reading
    from shiftseg.files.writing.writers import write_image
    from shiftseg.pictures.compare import compare

    reading, grid = split_reading(values)
    check_suffix(output, IMAGE_SUFFIXES, "a contact sheet")
    source = open_image(image, **reading)
    source.header.check_one("a contact sheet shows one plane")
    check_outputs([output], inputs=source.files, overwrite=overwrite)
    window = None
    if crop:
        left, top, width, height = crop
        whole = source.header
        if not (0 < width <= whole.width - left and 0 < height <= whole.height - top):
            raise OptionError(f"--crop must lie within the {whole.width}×{whole.height} pixels")
        window = slice(top, top + height), slice(left, left + width)
    sheet = compare(source.read(window), figure=figure, size=size, **grid)
    write_image(output, sheet, overwrite=overwrite)
    say(f"wrote {output}")
