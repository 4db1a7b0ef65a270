"""The methods' options in the form that `sweep` and `compare` take: lists and ranges of values."""

from decimal import Decimal, DecimalException
from typing import Any

import click

from shiftseg import option_types
from shiftseg.cli.flags import READING, option, shared
from shiftseg.cli.messages import flag
from shiftseg.options import OPTIONS, described

HELP = (
    "Each option of a method takes a list, as in --kernel gaussian,epanechnikov, or a range, as in "
    "--range-bandwidth 2:14:3 (start:stop:step, with the stop). In a list, 'default' is the "
    "option's default. Bandwidths for each band are written 5/3/3."
)
_ONE_VALUE = (*READING, "spacing", "partial", "value_range", "device")
_NOT_TAKEN = ("axes", "within", "markers", "reach", "progress")
_LISTED = [name for name in OPTIONS if name not in _ONE_VALUE + _NOT_TAKEN]
_LONGEST_RANGE = 10_000


def _values(_context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> Any:
    """Read an option's text as a list of values. `options.checked` checks them later."""
    kind = OPTIONS[str(parameter.name)].kind
    words = texts if isinstance(kind, option_types.FilePath) else ",".join(texts).split(",")
    try:
        return [value for word in words for value in _read(word, kind)] if texts else None
    except (ValueError, DecimalException):
        raise click.BadParameter(
            f"cannot read '{','.join(texts)}': give numbers with commas between them, or "
            f"start:stop:step rising through at most {_LONGEST_RANGE:,} values."
        ) from None


def _read(word: str, kind: option_types.ValueType) -> list[Any]:
    """The values that one item of a list stands for. A range gives several."""
    if isinstance(kind, option_types.FilePath):
        return [word]
    if isinstance(kind, option_types.Flag) and word.strip() != "default":
        return [click.BOOL(word)]
    if isinstance(kind, option_types.Choice) or word.strip() == "default":
        return [word.strip()]
    if "/" in word:
        return [tuple(map(_number, word.split("/")))]
    if ":" not in word:
        return [_number(word)]
    # In binary floats, 0.6 + 3 × 0.3 would be neither 1.5 nor sure to be within a stop of 1.5.
    start, stop, step = map(Decimal, word.split(":"))
    if not (step > 0 and 0 <= (stop - start) / step < _LONGEST_RANGE):
        raise ValueError
    return [_number(start + index * step) for index in range(int((stop - start) / step) + 1)]


def _number(text: str | Decimal) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


def _list_option(name: str) -> click.Option:
    kind, text = OPTIONS[name].kind, described(name)
    if isinstance(kind, option_types.Choice):
        text += f" Any of {', '.join(kind.names)}."
    metavar = "FILE" if isinstance(kind, option_types.FilePath) else "LIST"
    return option(f"{flag(name)} {metavar}", text, callback=_values, multiple=True)


LISTS = (*map(_list_option, _LISTED), *shared(*_ONE_VALUE))
