"""Which outputs of a job are still to be made, and what becomes of those that exist.

An output is kept if its record shows that it came from the same files, options and version. Where
the record cannot show that, the output is made again, and the file is kept if it holds the same.
"""

import json
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shiftseg.errors import FileError, ShiftsegError
from shiftseg.files.comparing import check_whole, holds_same
from shiftseg.files.digests import digest, file_digest, files_digest
from shiftseg.files.formats import explaining
from shiftseg.files.gdal_names import is_remote, parse
from shiftseg.files.output import Drafts, together
from shiftseg.files.record import SUFFIXES_WITHOUT_RECORD, attach_record, describe, read_record
from shiftseg.files.source import Source
from shiftseg.options import Settings

if TYPE_CHECKING:
    from shiftseg.batch.one_file import Job

Record = dict[str, Any]

# Files far larger than the image, such as the mosaic behind a small VRT, are not read through.
_BYTES_PER_SAMPLE, _SPARE_BYTES = 16, 1 << 26


class Outputs:
    """A job's outputs by kind. Make this before reading a pixel, as the files may change."""

    def __init__(self, job: "Job", source: Source) -> None:
        self._job = job
        command = "segment" if job.main_kind == "labels" else "smooth"
        origin = {"command": command, "source": _identify(job, source), "given": job.options}
        self._origin: Record = json.loads(describe(origin))
        self._records = {
            kind: _record_of(path)
            for kind, path in job.outputs.items()
            if job.resume and os.path.exists(path)  # noqa: PTH110
        }
        self.due = dict(job.outputs)
        """Those that are to be made."""
        self.written: set[str] = set()
        """The kinds that were made and put in place."""
        self.earlier_settings: Settings | None = None
        """The settings of the main output, if that is kept. The others are then made from it."""
        if self._is_current(job.main_kind, self._origin):
            self.earlier_settings = self._records[job.main_kind]["settings"]
            del self.due[job.main_kind]
            origin = self._origin_of_others(job.main_output)
            self.due = {k: path for k, path in self.due.items() if not self._is_current(k, origin)}
        for kind in filter(self._has_other_options, self.due):
            self._allow_replacing(kind, "was made with other options")

    def write(
        self,
        settings: Settings,
        store_main: Callable[[Path, str], object],
        store_others: Callable[[str], object] = lambda description: None,
    ) -> None:
        """Write all that is due, and then let it appear. Each function gets the record as text."""
        job, used = self._job, {"settings": settings}
        with together(overwrite=job.overwrite) as drafts:
            main = job.main_output
            if job.main_kind in self.due:
                store_main(main, describe(self._origin | used))
                main = self._settle(job.main_kind, drafts, self._origin, used)
            others = [kind for kind in self.due if kind != job.main_kind]
            origin = self._origin_of_others(main) if others else self._origin
            store_others(describe(origin | used))
            for kind in others:
                self._settle(kind, drafts, origin, used)

    def _origin_of_others(self, labels: Path) -> Record:
        """Previews, polygons and statistics come from the labels too, which a user may edit."""
        return self._origin | {"labels": file_digest(labels)} if self.due else self._origin

    def _settle(self, kind: str, drafts: Drafts, origin: Record, used: Record) -> Path:
        """Choose between a draft and the file that is in its place, and return the choice."""
        path = self.due[kind]
        draft = drafts.scratch_of(path)
        if kind in self._records and not self._has_other_options(kind):
            if self._is_current(kind, origin) or holds_same(path, draft):
                drafts.discard(path)
                attach_record(path, describe(origin | used))  # The next run need not check.
                return path
            self._allow_replacing(kind, self._why_different(kind))
        if path.suffix.lower() in SUFFIXES_WITHOUT_RECORD:
            attach_record(draft, describe(origin | used))
        self.written.add(kind)
        return draft

    def _is_current(self, kind: str, origin: Record) -> bool:
        record = self._records.get(kind, {})
        found = {key: value for key, value in record.items() if key != "settings"}
        return found == origin and origin["source"]["digest"] is not None

    def _has_other_options(self, kind: str) -> bool:
        given = self._origin["given"]
        return bool(self._records.get(kind, {}).get("given", given) != given)

    def _why_different(self, kind: str) -> str:
        record, version = self._records[kind], self._origin["version"]
        if record.get("version", version) != version:
            return (
                f"is from shiftseg {record['version']}, and differs from what {version} makes now"
            )
        if "source" not in record:
            return "is from another image or other options, or was edited or damaged"
        if record["source"] != self._origin["source"]:
            return "was made from another image, mask or model"
        return "was made from other labels, or is another kind of output"

    def _allow_replacing(self, kind: str, cause: str) -> None:
        if not self._job.overwrite:
            raise FileError(f"{self._job.outputs[kind]} {cause}: add --overwrite to make it anew")


def _record_of(path: Path) -> Record:
    """An output's record, or an empty one if the file is not whole."""
    try:
        check_whole(path)
        return read_record(path)
    except ShiftsegError:
        return {}


def _identify(job: "Job", source: Source) -> Record:
    """The image's name and size, and a digest of all the files that the job reads."""
    header = source.header
    most_bytes = header.height * header.width * header.count * _BYTES_PER_SAMPLE + _SPARE_BYTES
    model = job.option_files.get("model")
    roles = (
        replace(source, mask=None).files,
        source.mask.files if source.mask else (),
        (model,) if model else (),
    )
    with explaining(job.path):
        size = {"bytes": job.path.stat().st_size} if os.path.isfile(job.path) else {}  # noqa: PTH113
        is_local = not any(map(_names_a_server, source.files))
        digests = [files_digest(files, most_bytes) for files in roles if is_local]
        # The images in one archive or netCDF file all have the same file behind them.
        names = [parse(each.path) for each in (source, source.mask) if each]
        digests += [name.before + name.after for name in names if name.before]
        known = digest(digests) if is_local else None
    return {"name": names[0].as_path.name, **size, "digest": known}


def _names_a_server(path: Path) -> bool:
    """Whether this is a VRT with a source on a server, whose changes cannot be seen from here."""
    text = path.read_text("utf-8", "replace") if path.suffix.lower() == ".vrt" else ""
    return any(map(is_remote, re.findall(r"<Source(?:Filename|Dataset)[^>]*>([^<]*)", text)))
