"""What every command does with its outputs: check their formats, and write their drafts.

A *draft* is a temporary file, which takes the output's place once all outputs are complete.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from shiftseg.batch.job import Job
from shiftseg.disk.output import Drafts
from shiftseg.files.metadata.georeference import Georeference
from shiftseg.files.metadata.header import Header
from shiftseg.files.vectors import geopackage
from shiftseg.files.vectors.drivers import check_format, module_for
from shiftseg.files.vectors.tables import append_csv, chosen
from shiftseg.files.writing import storing
from shiftseg.files.writing.record import describe
from shiftseg.measure.columns import Table
from shiftseg.measure.frames import Rows
from shiftseg.options import Settings


def check_formats(outputs: Mapping[str, Path], image: Header) -> None:
    """Refuse, before any work, formats that cannot hold this image's labels or polygons."""
    for kind, path in outputs.items():
        if kind in ("labels", "classes", "confidence"):
            storing.check_fits(path, storing.labels_header(path, image))
        elif kind == "polygons":
            check_format(path, image.georeference)


class Outputs:
    """Writes a job's outputs, by kind. `origin` says how they were made, and is stored in them."""

    def __init__(self, job: Job, drafts: Drafts, origin: Settings) -> None:
        self._job, self._drafts, self._origin = job, drafts, origin

    def record(self, kind: str) -> str:
        return describe(self._origin)

    @contextmanager
    def writing(self, kind: str) -> Iterator[Path]:
        """Yield the place for an output's draft."""
        path = self._job.outputs[kind]
        with self._drafts.writing(path, geopackage.update) as draft:
            yield draft

    def write_image(self, kind: str, header: Header, translucent: bool = False) -> None:
        storing.check_fits(self._job.outputs[kind], header, translucent)
        with self.writing(kind) as draft:
            storing.store(draft, header, self.record(kind))

    def write_rows(
        self, rows: Iterable[Rows], kinds: Collection[str], place: Georeference | None
    ) -> Iterator[Table]:
        """Write these kinds of output side by side, and yield the statistics as they are written.

        The files are whole only when the iterator has ended.
        """

        def named(table: Table) -> Table:
            return {"file": np.full(len(table["label"]), self._job.name, object), **table}

        with ExitStack() as files:
            drafts = {
                kind: files.enter_context(self.writing(kind))
                for kind in ("stats", "adjacency", "polygons")
                if kind in kinds
            }
            if "polygons" in kinds:
                draft = drafts["polygons"]
                writer = module_for(draft).polygon_writer(draft, place, self.record("polygons"))
                write_polygons = files.enter_context(writer)
            for whole, polygons, adjacency in rows:
                table = chosen(whole, self._job.wanted.columns)
                if polygons:
                    write_polygons(polygons, table)
                if adjacency:
                    append_csv(drafts["adjacency"], named(adjacency))
                if "stats" in kinds:
                    append_csv(drafts["stats"], named(table))
                yield named(table)
