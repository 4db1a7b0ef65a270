"""The kinds of value that an option can take."""

import math
import os
import re
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Protocol

import numpy as np

from shiftseg.errors import OptionError

WITH_UNIT = re.compile(
    r"\s*(?P<number>[0-9.]++(?:e[-+]?[0-9]++)?+)\s*(?P<unit>[^\W\d_²³]+)\^?(?P<power>[23²³]?)\s*"
)
"""Matches a size with its unit, such as 12um, 0.5 ha or 30um^2."""


class ValueType(Protocol):
    @property
    def wanted(self) -> str:
        """What a good value is, to finish the sentence 'x must be ...'."""

    def clean(self, value: Any) -> Any:
        """The value as plain Python data. Raises ValueError or TypeError for a bad one."""


def cleaned(name: str, kind: ValueType, value: Any) -> Any:
    """An option's value as plain Python data. A bad one is refused by name."""
    try:
        return kind.clean(value)
    except (TypeError, ValueError, OverflowError):
        raise OptionError(f"{name} must be {kind.wanted}, not {value!r}") from None


@dataclass(frozen=True)
class Number:
    low: float = -math.inf
    high: float = math.inf
    whole: bool = False
    above: bool = False
    """Whether the value must be strictly above `low`."""

    @property
    def wanted(self) -> str:
        bounds = [f"{'above' if self.above else 'at least'} {self.low:g}"]
        bounds += [f"at most {self.high:g}"] * (self.high < math.inf)
        return f"a {'whole' if self.whole else 'finite'} number, {' and '.join(bounds)}"

    def clean(self, value: Any) -> float:
        if isinstance(value, bool) or not isinstance(value, Integral if self.whole else Real):
            raise TypeError
        number = float(value)
        inside = self.low <= number <= self.high and not (self.above and number == self.low)
        if not (inside and math.isfinite(number)):
            raise ValueError
        return int(number) if self.whole else number


@dataclass(frozen=True)
class Choice:
    names: tuple[str, ...]

    @property
    def wanted(self) -> str:
        return "one of " + ", ".join(self.names)

    def clean(self, value: Any) -> str:
        return self.names[self.names.index(value)]


@dataclass(frozen=True)
class PerBand:
    positive: bool = True
    each: str = "band"

    @property
    def wanted(self) -> str:
        return f"a number{' above 0' * self.positive}, or one for each {self.each}"

    def clean(self, value: Any) -> float | tuple[float, ...]:
        number = Number(0, above=True) if self.positive else Number()
        numbers = tuple(map(number.clean, np.atleast_1d(value).tolist()))
        if not numbers:
            raise ValueError
        return numbers[0] if len(numbers) == 1 else numbers


class Interval:
    wanted = "a pair (black, white) of finite numbers, black below white"

    def clean(self, value: Any) -> tuple[float, float]:
        low, high = (Number().clean(each) for each in value)
        if low >= high:
            raise ValueError
        return low, high


class Axes:
    wanted = "letters from itzcyx, with y and x, of which only c and i may repeat"

    def clean(self, value: Any) -> str:
        axes = str.lower(value)
        counts = {letter: axes.count(letter) for letter in "tzyx"}
        if set(axes) - set("itzcyx") or max(counts.values()) > 1 or not {"y", "x"} <= set(axes):
            raise ValueError
        return axes


@dataclass(frozen=True)
class Size:
    """A number of pixels, or text with a unit, which needs the scale of a file or a DataArray."""

    is_length: bool = False
    """If False, it is an area or a volume, and a number of pixels must be whole."""

    @property
    def wanted(self) -> str:
        if self.is_length:
            return "a number of pixels, above 0, or a length with its unit such as 12um or 30m"
        return (
            "a whole number of pixels, at least 0, or a size with its unit such as 0.5ha or 30um2"
        )

    def clean(self, value: Any) -> float | str:
        if not isinstance(value, str):
            return Number(0, whole=not self.is_length, above=self.is_length).clean(value)
        if not (match := WITH_UNIT.fullmatch(value)):
            return self.clean(float(value) if self.is_length else int(value))
        Number(0, above=self.is_length).clean(float(match["number"]))
        return value


class Flag:
    wanted = "True or False"

    def clean(self, value: Any) -> bool:
        if not isinstance(value, bool | np.bool_):
            raise TypeError
        return bool(value)


class FilePath:
    wanted = "the path of a file"

    def clean(self, value: Any) -> str:
        return os.fsdecode(value)


class Mask:
    """A value for each pixel, checked by the intake. The commands take a file for it instead."""

    wanted = "an array"

    def clean(self, value: Any) -> Any:
        return value
