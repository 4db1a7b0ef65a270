"""How a command declares its options, and those that several commands share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from shiftseg import option_types
from shiftseg.cli.messages import flag
from shiftseg.options import OPTIONS, Settings, by_topic, checked, described, detail

PATH = click.Path(readable=False, path_type=Path)
"""Click checks nothing, so a bad path gets the same message as in Python and stops no batch."""


def _numbers(text: str) -> float | tuple[float, ...]:
    """Read numbers with commas between them. `options.checked` checks their range."""
    numbers = tuple(map(float, text.split(",")))
    return numbers[0] if len(numbers) == 1 else numbers


def _whole_numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(",")))


_TYPES: dict[str, Any] = {
    "N": int,
    "X": float,
    "PIXELS": float,
    "X[,X...]": _numbers,
    "LOW,HIGH": _numbers,
    "ROW,COL": _whole_numbers,
    "TOP,LEFT,BOTTOM,RIGHT": _whole_numbers,
}
"""How an option's value is read, by the name that it has in the help. Any other is text."""
_VALUE_NAMES = {
    option_types.PerBand: "X[,X...]",
    option_types.Interval: "LOW,HIGH",
    option_types.Size: "SIZE",
    option_types.Axes: "LETTERS",
    option_types.FilePath: "FILE",
}


def option(usage: str, text: str, kind: Any = None, **settings: Any) -> click.Option:
    """Declare an option by its `usage`: "-o --output FILE", or "--soft" for one without a value.

    A bare word in lower case, as in "--format style", names the function's parameter. `text` is
    the help, `kind` is click's type if `_TYPES` does not give it, and `settings` go to click.
    """
    names = [word for word in usage.split() if not word.isupper()]
    metavar = " ".join(usage.split()[len(names) :])
    if metavar:
        settings |= {"metavar": metavar, "type": kind or _TYPES.get(metavar)}
    else:
        settings |= {"type": kind} if kind else {"is_flag": True}
    return click.Option(names, help=text, **settings)


def argument(name: str, **settings: Any) -> click.Argument:
    return click.Argument([name], required=True, type=PATH, **settings)


_SHARED = (
    argument("images", metavar="IMAGE...", nargs=-1),
    option("--overwrite", "Replace outputs that exist. An input is never replaced."),
    option(
        "--resume", "Go on with a batch that was stopped: keep the outputs that are up to date."
    ),
    option(
        "-v --verbose", "Print every option as it was used or estimated, to reuse on other images."
    ),
    option(
        "--stack",
        "The files are one image's bands; with --axes tyx its frames, or zyx its slices.",
        default=None,
    ),
    option(
        "--tile-size N",
        "Work in tiles or blocks of this side. Default: if the image is too large to hold.",
    ),
    option(
        "--scheduler ADDRESS",
        "Work on the dask.distributed cluster at this address. Its workers must see the files.",
    ),
    option(
        "--bands LIST", "The bands to work on, by name or by number from 1, as in 4,3,2 or B2,5-8."
    ),
    option("--nodata X", "A value that means no data, besides what the file declares."),
    option(
        "--mask FILE",
        "An image that is 0 where there is no data to work on, or polygons of where there is.",
    ),
    option("--at PLACES", "Only these planes of a stack, from 0, as in z=12,t=0."),
    option(
        "--simplify PIXELS",
        "Straighten the polygons' outlines within this distance. 1.5 removes the stairs.",
    ),
    option("--split NAME", "The part of the data set to use, such as train."),
    option("--truth DIR", "The label images, if DATASET holds only the images.", PATH),
    option(
        "--ignore-label N", "The value of unlabelled pixels in the truth, which are then left out."
    ),
)
READING = ("bands", "nodata", "mask", "at", "channel_axis", "alpha", "threads")
"""The options of nearly every command that reads an image."""
BATCH = ("images", "stack", "overwrite", "resume", "tile_size", "scheduler", "verbose")


def shared(*names: str) -> list[click.Parameter]:
    """Parameters from `_SHARED` or `OPTIONS`. Those of `OPTIONS` are None unless they are given."""
    by_name = {each.name: each for each in _SHARED}
    wanted = (name for name in names if name != "progress")  # A terminal always shows it.
    return [by_name.get(name) or _generated(name) for name in wanted]


def _generated(name: str) -> click.Option:
    """The flag for an entry of `OPTIONS`."""
    kind, usage, text = OPTIONS[name].kind, flag(name), described(name)
    match kind:
        case option_types.Number(whole=whole):
            return option(f"{usage} {'N' if whole else 'X'}", text)
        case option_types.Choice(names=names) if len(names) > 5:
            return option(
                f"{usage} NAME", f"{text} One of {', '.join(names)}.", click.Choice(names)
            )
        case option_types.Choice(names=names):
            return option(usage, text, click.Choice(names))
        case option_types.Flag():
            return option(f"{usage}/{flag(f'no_{name}')}", text, default=None)
    return option(f"{usage} {_VALUE_NAMES[type(kind)]}", text)


class _Command(click.Command):
    """Lists its options by topic, and runs on as many threads as `--threads` says."""

    def invoke(self, ctx: click.Context) -> object:
        count = checked({"threads": ctx.params.pop("threads", None)}).get("threads")
        # Python 3.11 can take 0.1 s longer to import Numba from deep within other imports. One of
        # its loops then calls past the end of the stack's block, and each call allocates a new one.
        import numba  # noqa: F401

        from shiftseg.runtime import threads

        with threads.limit(count):
            return threads.interruptible(partial(super().invoke, ctx))

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = (each for each in self.params if isinstance(each, click.Option))
        records = {str(each.name): each.get_help_record(ctx) for each in options}
        for topic, names in by_topic(records).items():
            with formatter.section(topic):
                formatter.write_dl([record for name in names if (record := records[name])])


def takes(*parameters: click.Parameter, epilog: str = "") -> Callable[[Any], click.Command]:
    """A decorator that makes a command with these parameters. One that is repeated counts once."""
    by_name = {each.name: each for each in parameters}
    return click.command(cls=_Command, params=[*by_name.values()], epilog=epilog)


def taken(values: Settings, *names: str) -> Settings:
    """Move these options out of `values`."""
    return {name: values.pop(name) for name in names}


def needs(values: Settings, name: str, *others: str) -> None:
    """Refuse the option `name` if it was given without any of `others`, which it acts on."""
    if values[name] not in (None, ()) and not any(values[other] for other in others):
        wanted = " or ".join(map(flag, others))
        raise click.UsageError(f"{flag(name)} would be ignored: name {wanted} too.")


def checked_flags(values: Settings) -> Settings:
    """The options that were given. Those of `OPTIONS` are checked, a list of levels one by one."""
    given = {name: value for name, value in values.items() if value is not None}
    for name, value in given.items():
        if name in detail(given) and isinstance(value, tuple):
            given[name] = tuple(checked({name: each})[name] for each in value)
        elif name in OPTIONS:
            given[name] = checked({name: value})[name]
    return given
