"""Options that commands share. Those of the methods are generated from `options`."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

from shiftseg import option_types
from shiftseg.cli.messages import flag
from shiftseg.options import OPTIONS, Settings, checked, described, detail

Decorator = Callable[[Any], Any]

PATH = click.Path(readable=False, path_type=Path)
"""Click checks nothing, so a bad path gets the same message as in Python and stops no batch."""


def _numbers(text: str) -> float | tuple[float, ...]:
    """Read numbers with commas between them. `options.checked` checks their range."""
    numbers = tuple(map(float, text.split(",")))
    return numbers[0] if len(numbers) == 1 else numbers


def whole_numbers(text: str) -> tuple[int, ...]:
    """Read whole numbers with commas between them."""
    return tuple(map(int, text.split(",")))


def levels_option(name: str) -> Decorator:
    """`n_segments` or `level`, which take several values for nested levels."""
    metavar, kind = ("X[,X...]", float) if name == "level" else ("N[,N...]", int)

    def numbers(text: str) -> float | tuple[float, ...]:
        distinct = tuple(dict.fromkeys(map(kind, text.split(","))))
        return distinct[0] if len(distinct) == 1 else distinct

    text = f"{described(name)} Several give nested levels, and each segment's parent."
    return click.option(flag(name), type=numbers, metavar=metavar, help=text)


def checked_flags(values: Settings) -> Settings:
    """The options that were given. Those of `shiftseg.options` are checked, each of a list too."""
    given = {name: value for name, value in values.items() if value is not None}
    for name, value in given.items():
        if name in detail(given) and isinstance(value, tuple):
            given[name] = tuple(checked({name: each})[name] for each in value)
        elif name in OPTIONS:
            given[name] = checked({name: value})[name]
    return given


def method_options(*names: str) -> Decorator:
    """Add these options of `shiftseg.options`, each once. One that is left out arrives as None."""
    wanted = (
        name
        for name in dict.fromkeys(names)
        if name != "progress" and not isinstance(OPTIONS[name].kind, option_types.Mask)
    )
    return all_of(*map(_generated, wanted))


def _generated(name: str) -> Decorator:
    option = OPTIONS[name]
    declaration = flag(name)
    settings: dict[str, Any]
    match option.kind:
        case option_types.Number(whole=whole):
            settings = {"type": int if whole else float, "metavar": "N" if whole else "X"}
        case option_types.Choice(names=names) if len(names) > 5:
            text = f"{described(name)} One of {', '.join(names)}."
            return click.option(declaration, type=click.Choice(names), metavar="NAME", help=text)
        case option_types.Choice(names=names):
            settings = {"type": click.Choice(names)}
        case option_types.PerBand():
            settings = {"type": _numbers, "metavar": "X[,X...]"}
        case option_types.Size():
            settings = {"metavar": "SIZE"}
        case option_types.Axes():
            settings = {"metavar": "LETTERS"}
        case option_types.Interval():
            settings = {"type": _numbers, "metavar": "LOW,HIGH"}
        case option_types.Flag():
            declaration += "/" + flag(f"no_{name}")
            settings = {"default": None}
        case _:
            settings = {"metavar": "FILE"}
    return click.option(declaration, help=described(name), **settings)


def all_of(*decorators: Decorator) -> Decorator:
    """One decorator that adds several options, in this order."""
    return lambda command: reduce(lambda inner, outer: outer(inner), reversed(decorators), command)


def output_option(metavar: str, text: str, *, required: bool = True) -> Decorator:
    return click.option("-o", "--output", type=PATH, metavar=metavar, required=required, help=text)


overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace outputs that exist. An input is never replaced."
)
stack_option = click.option(
    "--stack",
    is_flag=True,
    default=None,
    help="The files are one image's bands; with --axes tyx its frames, or zyx its slices.",
)
tile_size_option = click.option(
    "--tile-size",
    type=int,
    metavar="N",
    help="Work in tiles or blocks of this side. Default: if the image is too large to hold.",
)
scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Work on the dask.distributed cluster at this address. Its workers must see the files.",
)
leaving_out_options = all_of(
    click.option(
        "--nodata",
        type=float,
        metavar="X",
        help="A value that means no data, besides what the file declares.",
    ),
    click.option(
        "--mask",
        metavar="FILE",
        help="An image that is 0 where there is no data to work on, or polygons of where there is.",
    ),
    click.option(
        "--at", metavar="PLACES", help="Only these planes of a stack, from 0, as in z=12,t=0."
    ),
)
reading_options = all_of(
    click.option(
        "--bands",
        metavar="LIST",
        help="The bands to work on, by name or by number from 1, as in 4,3,2 or B2,5-8.",
    ),
    leaving_out_options,
)
batch_options = all_of(
    click.argument("images", metavar="IMAGE...", nargs=-1, required=True, type=PATH),
    stack_option,
    overwrite_option,
    click.option(
        "--resume",
        is_flag=True,
        help="Go on with a batch that was stopped: keep the outputs that are up to date.",
    ),
    tile_size_option,
    scheduler_option,
    click.option(
        "-v",
        "--verbose",
        is_flag=True,
        help="Print every option as it was used or estimated, to reuse on other images.",
    ),
)
dataset_options = all_of(
    click.argument("dataset", type=PATH),
    click.option("--split", metavar="NAME", help="The part of the data set to use, such as train."),
    click.option(
        "--truth",
        type=PATH,
        metavar="DIR",
        help="The label images, if DATASET holds only the images.",
    ),
)
ignore_label_option = click.option(
    "--ignore-label",
    type=int,
    metavar="N",
    help="The value of unlabelled pixels in the truth, which are then left out.",
)
