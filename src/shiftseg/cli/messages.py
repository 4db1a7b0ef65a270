"""What the commands print."""

import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import click

# Control characters in a file's name could drive the terminal; surrogates cannot be printed.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def say(line: str, *, err: bool = False) -> None:
    """Print one line, above the progress bar if one is showing."""
    tqdm = sys.modules.get("tqdm")
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    text = _UNPRINTABLE.sub(" ", line).encode(encoding, "backslashreplace").decode(encoding)
    with tqdm.tqdm.external_write_mode() if tqdm else nullcontext():
        click.echo(text, err=err)


def complain(message: object, path: object = "") -> None:
    """Print an error as one line on stderr. In a batch, `path` says which file it is about."""
    named = "" if str(path) in str(message) else f"{path}: "
    say(f"shiftseg: error: {named}{message}", err=True)


def say_table(rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Print rows with their first cell to the left, and the others to the right."""
    lines = [[*map(str, row)] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *rest in lines:
        cells = first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])
        say(indent + "  ".join(cells).rstrip())


def as_percent(share: float) -> str:
    """A share above 0 as text, which is never rounded to 0% or up to 100%."""
    if share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def flag(name: str) -> str:
    """An option's name on the command line."""
    return "--" + name.replace("_", "-")


def as_arguments(settings: Mapping[str, Any]) -> str:
    """Settings as the options that give them back exactly, quoted for a shell."""
    words = []
    for name, value in settings.items():
        if isinstance(value, bool):
            words.append(flag(name if value else f"no_{name}"))
        elif value is not None or name == "filter":
            words += [flag(name), _as_text(value)]
    return shlex.join(words)


def _as_text(value: Any) -> str:
    if isinstance(value, tuple | list):
        return ",".join(map(_as_text, value))
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    return "none" if value is None else str(value)
