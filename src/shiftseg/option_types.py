"""The kinds of value that an option can take."""

import math
import os
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Protocol

import numpy as np


class ValueType(Protocol):
    @property
    def wanted(self) -> str:
        """What a good value is, to finish the sentence 'x must be ...'."""

    def clean(self, value: Any) -> Any:
        """The value as plain Python data. Raises ValueError or TypeError for a bad one."""


@dataclass(frozen=True)
class Number:
    low: float = -math.inf
    high: float = math.inf
    whole: bool = False
    above: bool = False
    """`low` itself is not allowed."""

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


class PerBand:
    wanted = "a number above 0, or one for each band"

    def clean(self, value: Any) -> float | tuple[float, ...]:
        numbers = tuple(Number(0, above=True).clean(each) for each in np.atleast_1d(value).tolist())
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
    """Checked by the intake, which knows the image's shape. It has no command-line form."""

    wanted = "an array of booleans"

    def clean(self, value: Any) -> Any:
        return value
