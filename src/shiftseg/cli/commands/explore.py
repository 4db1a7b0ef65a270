"""`shiftseg explore`."""

import shlex
from pathlib import Path
from typing import Any

import click

from shiftseg.cli import options
from shiftseg.cli.messages import as_arguments, say
from shiftseg.methods import DEFAULT_GROUPING, GROUPINGS
from shiftseg.options import FilterOptions, checked, names_in

_OPTIONS = ("filter", *sorted(GROUPINGS[DEFAULT_GROUPING].options), *names_in(FilterOptions))
_NOT_REPEATED = ("n_segments", "level", "threads")


@click.command()
@click.argument("image", type=options.PATH)
@options.output_option("PAGE", "The page: .html.")
@options.overwrite_option
@options.reading_options
@options.method_options(*_OPTIONS)
def command(image: Path, output: Path, overwrite: bool, **values: Any) -> None:
    """Make a web page for choosing the level of detail.

    The page holds the image, works offline, and shows the segment command for what is in view.
    --n-segments or --level sets where its slider starts.
    """
    from shiftseg.files.output import check_outputs, check_suffix, replacing
    from shiftseg.files.reading import open_image, split_reading
    from shiftseg.files.record import FILE_OPTIONS
    from shiftseg.pictures.explore import explore_page

    reading, others = split_reading(values)
    given = checked(others)
    check_suffix(output, (".html", ".htm"), "a web page")
    source = open_image(image, **reading)
    check_outputs([output], inputs=source.files, overwrite=overwrite)

    repeated = {
        name: _seen_from(image, Path(value)) if name in FILE_OPTIONS else value
        for name, value in (reading | given).items()
        if name not in _NOT_REPEATED
    }
    path = shlex.quote(_seen_from(image, image))
    segment = f"shiftseg segment {path} {as_arguments(repeated)}".rstrip()
    page = explore_page(source.read(), given, segment)
    with replacing(output, overwrite=overwrite) as draft:
        draft.write_text(page, "utf-8")
    say(f"wrote {output}")


def _seen_from(image: Path, file: Path) -> str:
    """A file's name in a command that is run in the image's folder. It reveals no folder."""
    from shiftseg.files.gdal_names import parse

    before, local, after = parse(file)
    folder = "./" * local.name.startswith("-")
    if local.parent.resolve() != parse(image).file.parent.resolve():
        folder = "PATH/TO/"
    return f"{before}{folder}{local.name}{after}"
