"""`shiftseg compare`."""

from pathlib import Path
from typing import Any

import click

from shiftseg.cli import value_lists
from shiftseg.cli.flags import PATH, argument, option, shared, takes
from shiftseg.cli.messages import say
from shiftseg.errors import OptionError


@takes(
    argument("image"),
    option(
        "-o --output SHEET", "The contact sheet: .png, .jpg, .webp or .tif.", PATH, required=True
    ),
    option(
        "--figure N",
        "Start from a figure of the filtering paper: 4 (all its filters), 7 or 8 (kernels), "
        "9 or 10 (colour spaces), 15 (filters, then one grouping) or 16 (groupings).",
    ),
    option("--size N", "A panel's longer side. Default: 480.", default=480),
    option(
        "--crop LEFT TOP WIDTH HEIGHT",
        "Work on this part only. A filter's effect is too fine to see in a shrunken image.",
        click.IntRange(0),
        nargs=4,
    ),
    *shared("overwrite"),
    *value_lists.LISTS,
    epilog=value_lists.HELP,
)
def command(image: Path, output: Path, overwrite: bool, **values: Any) -> None:
    """Show methods or settings side by side.

    The panels show segments if any option of a grouping is given, and otherwise filtered images.
    The first list runs across the sheet and the others down. With no list, every filter is shown.
    """
    from shiftseg.disk.output import check_outputs, check_suffix
    from shiftseg.files.rasters.formats import IMAGE_SUFFIXES
    from shiftseg.files.reading.readers import open_image, split_reading
    from shiftseg.files.writing.writers import write_image
    from shiftseg.pictures.contact_sheet import compare

    crop = values.pop("crop")
    reading, arguments = split_reading(values)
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
    sheet = compare(source.read(window), **arguments)
    write_image(output, sheet, overwrite=overwrite)
    say(f"wrote {output}")
