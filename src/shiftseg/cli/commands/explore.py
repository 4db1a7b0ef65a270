"""`shiftseg explore`."""

import shlex
from pathlib import Path
from typing import Any

import click

from shiftseg.cli.flags import PATH, READING, argument, option, shared, takes
from shiftseg.cli.messages import as_arguments, say
from shiftseg.methods import DEFAULT_GROUPING, GROUPINGS
from shiftseg.options import FilterOptions, Settings, checked, names_in

# The page shows the cuts of a tree by level. Segments that grow from markers are no such cut.
_OF_THE_TREE = GROUPINGS[DEFAULT_GROUPING].options - {"markers", "reach"}
_SET_BY_THE_PAGE = ("n_segments", "level")


@takes(
    argument("image"),
    option("-o --output PAGE", "The page: .html.", PATH, required=True),
    option(
        "--window TOP,LEFT,BOTTOM,RIGHT",
        "Show these rows and columns at full resolution. Default: all, at up to 2048 on a side.",
    ),
    option(
        "--show LIST",
        "One to three bands to show first, as red, green and blue. They change no segment.",
    ),
    *shared("overwrite", "filter", *READING, *sorted(_OF_THE_TREE), *names_in(FilterOptions)),
)
def command(image: Path, output: Path, overwrite: bool, **values: Any) -> None:
    """Make a web page for choosing the level of detail.

    The page holds the image and works offline. It zooms, saves picked segments as a mask or a
    cut-out, and shows the segment command for what is in view. --n-segments or --level sets where
    its slider starts. With --background it shows the objects, and counts them.
    """
    from shiftseg.disk.output import check_outputs, check_suffix, replacing
    from shiftseg.files.metadata.bands import pick
    from shiftseg.files.reading.readers import open_image, split_reading
    from shiftseg.pictures.explore_page import checked_window, explore_page

    window, show = values.pop("window"), values.pop("show")
    reading, others = split_reading(values)
    given = checked(others)
    check_suffix(output, (".html", ".htm"), "a web page")
    source = open_image(image, **reading)
    check_outputs([output], inputs=source.files, overwrite=overwrite)
    part = checked_window(window, source.header)
    shown = [n for word in show.split(",") for n in pick(word, source.band_names)] if show else []
    if len(shown) > 3:
        raise click.UsageError(f"--show takes up to three bands, not {len(shown)}.")

    def commands(used: Settings) -> dict[str, str]:
        """The command lines that the page shows. `used` has the options that were estimated too."""
        path, typed = shlex.quote(_seen_from(image, image)), reading | given
        # Scenes of one instrument share their estimates, but each photo has its own exposure.
        common = given | {"content": "photo"} if used["content"] == "photo" else used
        carried = {name: value for name, value in (reading | common).items() if name != "mask"}
        return {
            "command": _line(f"segment {path}", image, typed),
            "commandForOthers": _line("segment PATH/TO/IMAGES", image, carried),
            "commandForWindow": _line(f"explore {path}", image, typed),
        }

    page = explore_page(source.read(), given, commands, part, shown)
    with replacing(output, overwrite=overwrite) as draft:
        draft.write_text(page, "utf-8")
    say(f"wrote {output}")


def _line(start: str, image: Path, settings: Settings) -> str:
    """A command line that the page completes with the level of detail and the outputs."""
    from shiftseg.files.writing.record import FILE_OPTIONS

    repeated = {
        name: _seen_from(image, Path(value)) if name in FILE_OPTIONS else value
        for name, value in settings.items()
        if name not in _SET_BY_THE_PAGE
    }
    return f"shiftseg {start} {as_arguments(repeated)}".rstrip()


def _seen_from(image: Path, file: Path) -> str:
    """A file's name in a command that is run in the image's folder. It reveals no folder."""
    from shiftseg.disk.gdal_names import parse

    before, local, after = parse(file)
    folder = "./" * local.name.startswith("-")
    if local.parent.resolve() != parse(image).file.parent.resolve():
        folder = "PATH/TO/"
    return f"{before}{folder}{local.name}{after}"
