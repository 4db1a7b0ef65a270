"""`shiftseg explore`."""

import shlex
from pathlib import Path
from typing import Any

import click

from shiftseg.cli.messages import as_arguments, say
from shiftseg.cli.options import PATH, given, method_options, overwrite_option, reading_options
from shiftseg.methods import DEFAULT_GROUPING, GROUPINGS
from shiftseg.options import FilterOptions, names_in

_NOT_REPEATED = ("n_segments", "level", "threads")


@click.command()
@click.argument("image", type=PATH)
@click.option("-o", "--output", type=PATH, metavar="PAGE", required=True, help="The page: .html.")
@overwrite_option
@reading_options
@method_options(("filter", *sorted(GROUPINGS[DEFAULT_GROUPING].options), *names_in(FilterOptions)))
def command(image: Path, output: Path, overwrite: bool, **values: Any) -> None:
    """Make a web page for choosing the level of detail.

    The page holds the image, works offline, and shows the segment command for what is in view.
    --n-segments or --level sets where its slider starts.
    """
    from shiftseg.files.output import check_outputs, check_suffix, replacing
    from shiftseg.files.reading import READING_OPTIONS, open_image
    from shiftseg.files.record import FILE_OPTIONS
    from shiftseg.pictures.explore import explore_page

    reading = {name: values.pop(name) for name in READING_OPTIONS}
    options = given(values)
    check_suffix(output, (".html", ".htm"), "a web page")
    source = open_image(image, **reading)
    check_outputs([output], inputs=source.files, overwrite=overwrite)

    repeated = {
        name: _seen_from(image, Path(value)) if value and name in FILE_OPTIONS else value
        for name, value in (reading | options).items()
        if name not in _NOT_REPEATED
    }
    path = shlex.quote(_seen_from(image, image))
    segment = f"shiftseg segment {path} {as_arguments(repeated)}".rstrip()
    page = explore_page(source.read(), options, segment)
    with replacing(output, overwrite=overwrite) as draft:
        draft.write_text(page, "utf-8")
    say(f"wrote {output}")


def _seen_from(image: Path, file: Path) -> str:
    """A file for a command that is run in the image's folder. The page names no folder."""
    from shiftseg.files.gdal_names import parse

    before, local, after = parse(file)
    folder = "./" * local.name.startswith("-")
    if local.parent.resolve() != parse(image).file.parent.resolve():
        folder = "PATH/TO/"
    return f"{before}{folder}{local.name}{after}"
