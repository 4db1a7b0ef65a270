"""Options that commands share. Those of the methods are generated from `options`."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from shiftseg import option_types
from shiftseg.cli.messages import flag
from shiftseg.options import OPTIONS, Settings, checked, described, names_in

Function = TypeVar("Function", bound=Callable[..., Any])

PATH = click.Path(readable=False, path_type=Path)
"""Unchecked, so that a bad path gets the same message as in Python, and spoils no batch."""


def _numbers(text: str) -> float | tuple[float, ...]:
    """Numbers with commas between them. `options.checked` judges them."""
    numbers = tuple(map(float, text.split(",")))
    return numbers[0] if len(numbers) == 1 else numbers


def method_options(
    names: type | Iterable[str], *, without: Iterable[str] = ()
) -> Callable[[Function], Function]:
    """Add options of `options`: those of one of its classes, or those named.

    The command gets None for each that is left out; `given` drops those.
    """
    left_out = {"mask", "progress", *without}
    wanted = names_in(names) if isinstance(names, type) else list(names)
    return _all_of(*(_generated(name) for name in wanted if name not in left_out))


def given(values: Mapping[str, Any]) -> Settings:
    """The method options that the user gave, checked."""
    return checked({name: value for name, value in values.items() if value is not None})


def _generated(name: str) -> Callable[[Function], Function]:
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
        case option_types.Interval():
            settings = {"type": _numbers, "metavar": "LOW,HIGH"}
        case option_types.Flag():
            declaration += "/" + flag(f"no_{name}")
            settings = {"default": None}
        case _:
            settings = {"metavar": "FILE"}
    return click.option(declaration, help=described(name), **settings)


def _all_of(*decorators: Callable[[Function], Function]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def overwrite_option(function: Function) -> Function:
    """Add `--overwrite`."""
    text = "Replace outputs that exist. An input is never replaced."
    return click.option("--overwrite", is_flag=True, help=text)(function)


def scheduler_option(function: Function) -> Function:
    """Add `--scheduler`."""
    text = "Work on the dask.distributed cluster at this address. Its workers must see the files."
    return click.option("--scheduler", metavar="ADDRESS", help=text)(function)


def reading_options(function: Function) -> Function:
    """Add `--bands`, `--nodata` and `--mask`, which are arguments of `read_image`."""
    decorate: Callable[[Function], Function] = _all_of(
        click.option(
            "--bands",
            metavar="LIST",
            help="The bands to work on, by name or by number from 1, as in 4,3,2 or B2,5-8.",
        ),
        click.option(
            "--nodata",
            type=float,
            metavar="X",
            help="A value that means no data, besides what the file declares.",
        ),
        click.option(
            "--mask", metavar="FILE", help="An image that is 0 where there is no data to work on."
        ),
    )
    return decorate(function)


def batch_options(function: Function) -> Function:
    """Add the images, and the options about running many or large ones."""
    text = "Go on with a batch that was stopped: keep the outputs that are up to date."
    decorate: Callable[[Function], Function] = _all_of(
        click.argument("images", metavar="IMAGE...", nargs=-1, required=True, type=PATH),
        overwrite_option,
        click.option("--resume", is_flag=True, help=text),
        click.option(
            "--tile-size",
            type=int,
            metavar="N",
            help="Work in tiles of this side. Default: 1024, for an image too large for memory.",
        ),
        scheduler_option,
    )
    return decorate(function)
