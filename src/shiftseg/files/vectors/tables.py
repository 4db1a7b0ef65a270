"""CSV files that pandas reads as they are, and in which a spreadsheet finds no formula."""

import csv
import re
import sys
from array import array
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, repeat, tee
from pathlib import Path
from typing import IO, Any, Final

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import FileError, OptionError, require

Columns = Mapping[str, Any]
"""A table, as a sequence or array of values under each column's name."""

_FORMULA_STARTS = ("=", "+", "-", "@")
# All text is quoted, or a spreadsheet that splits at semicolons would find cells in it.
_QUOTING: Final = csv.QUOTE_NONNUMERIC
_RELATIVE_ERROR = 1e-8  # A spreadsheet saves nine or ten digits.
_KEY = re.compile(r"label|neighbour|level|n_segments|t|i\d*")
"""The columns that tell one row from another."""
_OUTLINE = re.compile(r"(perimeter|surface)(?!_crofton|_stairs)(_\w+)?")
"""The columns that `has_old_outlines` lets differ."""


def chosen(table: dict[str, Array], patterns: Sequence[str]) -> dict[str, Array]:
    """The columns that tell the rows apart, and then those that each pattern with `*` matches."""
    names = [name for name in table if _KEY.fullmatch(name) or not patterns]
    for pattern in patterns:
        wanted = re.compile(".*".join(map(re.escape, pattern.split("*"))), re.IGNORECASE)
        if not (found := list(filter(wanted.fullmatch, table))):
            raise OptionError(f"no column is named '{pattern}': there are {', '.join(table)}")
        names += found
    return {name: table[name] for name in names}


def as_column(values: Any) -> Array:
    """A user's list, array or pandas column as an array whose gaps are written as nulls."""
    column: Array = np.asanyarray(values)
    if column.dtype.kind in "OUT":  # NumPy takes [1, None] for objects, and ["a", nan] for text.
        values = require("pandas", "geo").Series(values, dtype=object).convert_dtypes()
        column = np.asarray(values)
    if hasattr(values, "isna") and values.dtype.kind in "biu" and values.isna().any():
        return np.ma.masked_array(values.to_numpy(values.dtype.type, na_value=0), values.isna())
    if column.dtype == object:
        return np.asarray(values.to_numpy(object, na_value=None))
    return column.astype(column.dtype.newbyteorder("="), copy=False)


def as_unicode(value: str) -> str:
    """Write the bytes of a file's name that are not UTF-8 as backslash escapes."""
    return value.encode(errors="backslashreplace").decode()


def _as_text(value: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    value = as_unicode(value)
    return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value


def write_rows(
    file: IO[str], table: Columns, names: Iterable[str], *, header: bool, line_end: str = "\r\n"
) -> None:
    """Write a table as the columns `names`. None, NaN and columns that it lacks become empty."""
    lines = csv.writer(file, quoting=_QUOTING, lineterminator=line_end)
    if header:
        lines.writerow(map(_as_text, names))
    blank = [None] * len(next(iter(table.values()), ()))
    lines.writerows(zip(*(_cells(table.get(name, blank)) for name in names), strict=True))


def append_csv(path: Path, table: Columns, names: Iterable[str] = ()) -> None:
    """Add a table to a file, under a header if the file is new. `names` defaults to its own."""
    with _open(path, "a") as file:
        write_rows(file, table, names or table, header=not file.tell())


def revise_csv(
    path: Path, draft: Path, dropped: Container[int], added: Mapping[int, Sequence[Columns]]
) -> None:
    """Copy a table to `draft`, keeping the text of each row as its user saved it.

    The rows in `dropped` are left out, and the tables in `added[row]` are put before that row.
    Rows count from 0 after the header.
    """
    rows = _read_rows(path)
    names, header = next(rows)
    wanted = dict.fromkeys(name for tables in added.values() for each in tables for name in each)
    new_names = [name for name in wanted if name not in names]
    names += new_names
    with _open(draft, "w") as file:
        file.write(header + "," * bool(new_names))
        write_rows(file, {}, new_names, header=True)
        for row, stored in enumerate(chain(rows, [None])):
            for table in added.get(row, ()):
                write_rows(file, table, names, header=False)
            if stored and row not in dropped:
                cells, text = stored
                file.write(text + "," * (len(names) - len(cells) if cells else 0) + "\r\n")


def read_columns(path: Path) -> dict[str, Array]:
    """The `file` column as text, and the others as numbers: NaN if empty, infinity if text."""
    rows = (cells for cells, _ in _read_rows(path))
    names = next(rows, [])
    columns: list[Any] = [[] if name == "file" else array("d") for name in names]
    readers = [_from_text if name == "file" else _as_number for name in names]
    for cells in rows:
        for column, read, cell in zip(columns, readers, chain(cells, repeat("")), strict=False):
            column.append(read(cell))
    return {
        name: np.array(column, object if name == "file" else float)
        for name, column in zip(names, columns, strict=True)
    }


def agrees(stored: Columns, fresh: Columns) -> bool:
    """Whether `stored` has the numbers of `fresh`. A user may have added to it or sorted it."""
    names = [name for name in fresh if name != "file"]
    if any(name not in stored for name in names):
        return False
    rows, fresh_rows = _in_order(stored), _in_order(fresh)
    return len(rows) == len(fresh_rows) and all(
        _is_close(stored[name][rows], fresh[name][fresh_rows]) for name in names
    )


def has_old_outlines(stored: Columns, fresh: Columns) -> bool:
    """Whether the tables differ only in that `stored` has the outlines of version 0.2 or earlier.

    Those were measured along the pixels' sides, and so are between 1 and 3 times as large.
    """
    names = [name for name in fresh if _OUTLINE.fullmatch(name)]
    if not agrees(stored, {name: fresh[name] for name in fresh if name not in names}):
        return False
    rows, fresh_rows = _in_order(stored), _in_order(fresh)
    ratios = (stored[name][rows] / fresh[name][fresh_rows] for name in names)
    return stored.keys() == fresh.keys() and all(((each > 1) & (each < 3)).all() for each in ratios)


def _is_close(stored: Array, fresh: Array) -> bool:
    if fresh.dtype != object:
        return stored.dtype != object and np.allclose(
            stored, fresh, rtol=_RELATIVE_ERROR, atol=0, equal_nan=True
        )
    if stored.dtype != object:  # `read_columns` has turned its text into infinity.
        return _is_close(stored, np.array([_as_number(cell or "") for cell in fresh]))
    return np.array_equal(stored, fresh)


def _in_order(table: Columns) -> Array:
    """The rows that have a label, by frame and label; or all rows, if there is no such column."""
    if "label" not in table:
        return np.arange(len(next(iter(table.values()), ())))
    labelled = np.flatnonzero(np.isfinite(table["label"]))
    keys = [table[name][labelled] for name in sorted(table) if _KEY.fullmatch(name)]
    return np.asarray(labelled[np.lexsort(keys)])


def _open(path: Path, mode: str) -> IO[str]:
    """Open a table such that bytes which are not UTF-8 are written back as they were read."""
    return path.open(mode, newline="", encoding="utf-8", errors="surrogateescape")


def _read_rows(path: Path) -> Iterator[tuple[list[str], str]]:
    """Each row's cells, and its text without the line's end."""
    try:
        with _open(path, "r") as file:
            lines, copies = tee(file)
            rows, lines_read = csv.reader(line.removeprefix("\ufeff") for line in lines), 0
            for cells in rows:
                yield cells, "".join(islice(copies, rows.line_num - lines_read)).rstrip("\r\n")
                lines_read = rows.line_num
    except (OSError, csv.Error) as error:
        raise FileError(f"cannot read the table {path} ({error}): name another") from error


def _from_text(cell: str) -> str:
    """Undo `_as_text`. Many rows name the same file, so they share one string."""
    return sys.intern(cell[1:] if cell and _as_text(cell[1:]) == cell else cell)


def _as_number(cell: str) -> float:
    try:
        return float(cell or "nan")
    except ValueError:
        return np.inf


def _cells(values: Any) -> list[Any]:
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuf" and not np.isnan(values).any():
        return list(values.tolist())
    return [_cell(value) for value in (values.tolist() if hasattr(values, "mask") else values)]


def _cell(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | float):
        return value if value == value else None
    return _as_text(str(value))
