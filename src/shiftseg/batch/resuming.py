"""Which outputs of a job are still to be made, and what becomes of those that exist.

Each output has a *record* of how it was made. Its *origin* is that record without the settings: the
version, the command, the options given and a digest of the files read. An output is kept if its
origin is this job's. Where the record cannot show that, the output is made again, and the old file
is kept if it holds the same result.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shiftseg.batch.job import Job
from shiftseg.batch.output_files import Outputs
from shiftseg.disk.digests import digest, file_digest, files_digest
from shiftseg.disk.gdal_names import parse
from shiftseg.disk.output import Drafts
from shiftseg.disk.paths import explaining
from shiftseg.errors import FileError
from shiftseg.files.reading.source import Source
from shiftseg.files.reading.stacking import counts_files
from shiftseg.files.reading.stored_records import attach_record, read_record
from shiftseg.files.writing.comparing import holds_same, is_whole
from shiftseg.files.writing.record import SUFFIXES_WITHOUT_RECORD, describe, without_folders
from shiftseg.options import Settings
from shiftseg.runtime.caching import cached_property

# Files far larger than the image, such as the mosaic behind a small VRT, are not read through.
_BYTES_PER_SAMPLE, _SPARE_BYTES = 16, 1 << 26


class ResumedOutputs(Outputs):
    """The outputs of `segment` or `smooth`, some of which may exist.

    Create this before reading a pixel. An input that changes during the job then fails to match
    the recorded digest, and its outputs are made again.
    """

    def __init__(self, job: Job, source: Source, drafts: Drafts) -> None:
        command = "segment" if job.main_kind == "labels" else "smooth"
        origin = {"command": command, "source": _identify(job, source), "given": job.options}
        super().__init__(job, drafts, json.loads(describe(origin)))
        self._main_file = job.outputs[job.main_kind]
        self._measured: Settings = {}
        if wanted := job.wanted.record | ({"mean_colors": True} if job.mean_colors else {}):
            files = {"files": files_digest(job.wanted.files, _SPARE_BYTES)}
            self._measured["measured"] = json.loads(json.dumps(without_folders(wanted) | files))
        self._records = {
            kind: read_record(path) if is_whole(path) else {}
            for kind, path in job.outputs.items()
            if job.resume and os.path.exists(path)  # noqa: PTH110
        }
        self.due = dict(job.outputs)
        """The outputs that are to be made."""
        self.kept: set[str] = set()
        """The kinds that were made again, but whose old file held the same result and was kept."""
        self.settings: Settings = {}
        """The main output's settings. If that output is due, set them before writing anything."""
        if self._is_current(job.main_kind):
            self.settings = self._records[job.main_kind]["settings"]
            self.due = {kind: path for kind, path in self.due.items() if not self._is_current(kind)}
        for kind in filter(self._has_other_options, self.due):
            self._refuse_without_overwrite(kind, "was made with other options")

    def record(self, kind: str) -> str:
        return describe(self._origin_of(kind) | {"settings": self.settings})

    @contextmanager
    def writing(self, kind: str) -> Iterator[Path]:
        """Write the main output first, since the records of the others have its digest."""
        path, record = self.due[kind], self.record(kind)
        with super().writing(kind) as draft:
            yield draft
        if kind in self._records and not self._has_other_options(kind):
            if self._is_current(kind) or holds_same(path, draft):
                self._drafts.discard(path)
                self.kept.add(kind)
                attach_record(path, record)  # This spares the next run the comparison.
                return
            self._refuse_without_overwrite(kind, self._why_different(kind))
        if draft.suffix in SUFFIXES_WITHOUT_RECORD:
            attach_record(draft, record)
        if kind == self._job.main_kind:
            self._main_file = draft

    def _origin_of(self, kind: str) -> Settings:
        return self._origin if kind == self._job.main_kind else self._origin_of_others

    @cached_property
    def _origin_of_others(self) -> Settings:
        """Previews, polygons and statistics come from the labels too, which a user may edit."""
        return self._origin | {"labels": file_digest(self._main_file)} | self._measured

    def _is_current(self, kind: str) -> bool:
        found = {k: value for k, value in self._records.get(kind, {}).items() if k != "settings"}
        return self._origin["source"]["digest"] is not None and found == self._origin_of(kind)

    def _has_other_options(self, kind: str) -> bool:
        given = self._origin["given"]
        return bool(self._records.get(kind, {}).get("given", given) != given)

    def _why_different(self, kind: str) -> str:
        record, now = self._records[kind], self._origin["version"]
        if record.get("version", now) != now:
            return f"is from shiftseg {record['version']}, and differs from what {now} makes now"
        if "source" not in record:
            return "is from another image or other options, or was edited or damaged"
        if record["source"] != self._origin["source"]:
            return "was made from another image, mask or model"
        if record.get("measured") != self._measured.get("measured"):
            return "was made with other options"
        return "was made from other labels, or is another kind of output"

    def _refuse_without_overwrite(self, kind: str, cause: str) -> None:
        if not self._job.overwrite:
            raise FileError(f"{self._job.outputs[kind]} {cause}: add --overwrite to make it anew")


def _identify(job: Job, source: Source) -> Settings:
    """The image's name and size, and a digest of all the files that the job reads.

    The digest is None if some lie on a server, since their changes cannot be seen from here.
    """
    header, mask, model = source.header, source.overlays.get("mask"), job.option_files.get("model")
    most_bytes = header.size * header.count * _BYTES_PER_SAMPLE + _SPARE_BYTES
    files_by_role: tuple[tuple[Path, ...], ...] = (
        header.files,
        mask.files if mask else (),
        (model,) if model else (),
    )
    files_by_role += tuple(each.files for name, each in source.overlays.items() if name != "mask")
    images = source, *source.overlays.values()
    names = [parse(path) for path in (*(each.path for each in images), *job.band_files)]
    found: Settings = {} if header.of_patient else {"name": names[0].as_path.name}
    if job.band_files and not (header.of_patient or counts_files(job.options.get("axes"))):
        found["bands"] = [parse(path).as_path.name for path in job.band_files]
    with explaining(job.path):
        if os.path.isfile(job.path):  # noqa: PTH113
            found["bytes"] = job.path.stat().st_size
        if any(each.header.reads_server for each in images):
            return found | {"digest": None}
        # The images in one archive or netCDF file all have the same file behind them.
        parts = [name.before + name.after for name in names if name.before]
        digests = [files_digest(files, most_bytes) for files in files_by_role]
        return found | {"digest": digest(digests + parts)}
