"""What every command does with its outputs: check their formats, draft them, and write rows."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import numpy as np

from shiftseg.disk.output import together
from shiftseg.files.metadata.georeference import Georeference
from shiftseg.files.metadata.header import Header
from shiftseg.files.vectors.drivers import check_format, module_for
from shiftseg.files.vectors.geopackage import update_for
from shiftseg.files.vectors.tables import append_csv, chosen
from shiftseg.files.writing import storing
from shiftseg.measure.columns import Table
from shiftseg.measure.frames import Rows

Writing = Callable[[str], AbstractContextManager[tuple[Path, str]]]
"""Gives, for a kind of output, the place for its draft and the record to store in that."""


def check_formats(outputs: Mapping[str, Path], image: Header) -> None:
    """Refuse, before any work, formats that cannot hold this image's labels or polygons."""
    for kind, path in outputs.items():
        if kind in ("labels", "classes", "confidence"):
            storing.check_fits(path, storing.labels_header(path, image))
        elif kind == "polygons":
            check_format(path, image.georeference)


@contextmanager
def drafted(outputs: Mapping[str, Path], record: str, overwrite: bool) -> Iterator[Writing]:
    """Yield the way to write these outputs, which all appear if the block succeeds."""

    @contextmanager
    def writing(kind: str) -> Iterator[tuple[Path, str]]:
        with drafts.writing(outputs[kind], update_for(outputs[kind])) as draft:
            yield draft, record

    with together(overwrite=overwrite) as drafts:
        yield writing


def write_rows(
    rows: Iterable[Rows],
    kinds: Collection[str],
    writing: Writing,
    name: str,
    place: Georeference | None,
    columns: Sequence[str],
) -> Iterator[Table]:
    """Write these kinds of output side by side, and yield the statistics as they are written.

    `name` is for the tables' column `file`. The files are whole only when the iterator has ended.
    """

    def named(table: Table) -> Table:
        return {"file": np.full(len(table["label"]), name, object), **table}

    with ExitStack() as files:
        tables = {
            kind: files.enter_context(writing(kind))[0]
            for kind in ("stats", "adjacency")
            if kind in kinds
        }
        if "polygons" in kinds:
            draft, record = files.enter_context(writing("polygons"))
            writer = module_for(draft).polygon_writer(draft, place, record)
            write_polygons = files.enter_context(writer)
        for whole, polygons, adjacency in rows:
            table = chosen(whole, columns)
            if polygons:
                write_polygons(polygons, table)
            if adjacency:
                append_csv(tables["adjacency"], named(adjacency))
            if "stats" in tables:
                append_csv(tables["stats"], named(table))
            yield named(table)
