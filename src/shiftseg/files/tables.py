"""CSV files that pandas reads as they are, and in which a spreadsheet finds no formula."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.files.output import StrPath, replacing

Columns = Mapping[str, Any]
"""A table, as a sequence or array of values under each column's name."""

_FORMULA_STARTS = ("=", "+", "-", "@")


def as_text(value: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value


def write_csv(path: StrPath, columns: Columns) -> None:
    """Write one table. None and NaN become empty cells."""
    with csv_writer(path, columns) as table:
        table.write(columns)


def first_column(path: Path, headings: Sequence[str]) -> list[str] | None:
    """The distinct texts in a table's first column; None unless it starts with `headings`."""
    with path.open(newline="", encoding="utf-8", errors="replace") as file:
        start = ",".join(f'"{heading}"' for heading in headings)
        if file.read(len(start)) != start:
            return None
        file.readline()
        cells = dict.fromkeys(row[0] for row in csv.reader(file) if row)
    return [cell[1:] if as_text(cell[1:]) == cell else cell for cell in cells]


class CsvWriter:
    """Adds batches of rows under one header. Columns that a batch lacks stay empty."""

    def __init__(self, rows: Any, names: Iterable[str]) -> None:
        self._rows = rows
        self._names = list(names)
        rows.writerow(map(as_text, self._names))

    def write(self, columns: Columns) -> None:
        """Add the rows of `columns`."""
        blank = [None] * len(next(iter(columns.values()), ()))
        cells = [_cells(columns.get(name, blank)) for name in self._names]
        self._rows.writerows(zip(*cells, strict=True))


@contextmanager
def csv_writer(path: StrPath, names: Iterable[str]) -> Iterator[CsvWriter]:
    """Open a table with the columns `names`, which appears at `path` when the block ends."""
    with (
        replacing(path) as scratch,
        scratch.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file,
    ):
        # All text is quoted, or a spreadsheet that splits at semicolons would find cells in it.
        yield CsvWriter(csv.writer(file, quoting=csv.QUOTE_NONNUMERIC), names)


def _cells(values: Any) -> list[Any]:
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuf" and not np.isnan(values).any():
        return list(values.tolist())
    return [_cell(value) for value in values]


def _cell(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | float):
        return value if value == value else None
    return as_text(str(value))
