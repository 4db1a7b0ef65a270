"""The one table of statistics for all images of a batch. Resuming only ever adds rows to it."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from shiftseg.arrays import Array
from shiftseg.batch.job import Job
from shiftseg.disk.output import replacing
from shiftseg.disk.short_names import some_of
from shiftseg.errors import FileError
from shiftseg.files.vectors import tables
from shiftseg.files.vectors.tables import Columns

_ADVICE = "name another table, or pass --overwrite to replace"


class CommonTable:
    """The table's file, which is checked before the work and written after it."""

    def __init__(self, path: Path, jobs: Sequence[Job]) -> None:
        self.path, self._jobs = path, jobs
        self._overwrite, self._resume = jobs[0].overwrite, jobs[0].resume
        if not self._overwrite and (stored := self._read()):
            listed = self._jobs_of(_rows_by_file(stored)).values()
            if listed and not any(os.path.exists(job.outputs["labels"]) for job in listed):  # noqa: PTH110
                raise FileError(
                    f"{path} is from a run whose labels are gone or elsewhere: {_ADVICE} it"
                )

    def write(self, results: Mapping[Path, Columns]) -> bool:
        """Write the tables of the images that did not fail. Return whether the file changed."""
        fresh = {job.path: results[job.path] for job in self._jobs if job.path in results}
        if not fresh:
            return False
        before = _last_change(self.path)
        stored = self._read()
        rows = _rows_by_file(stored) if stored else {}
        listed = self._jobs_of(rows)
        if not self._overwrite and any(job.path not in fresh for job in listed.values()):
            return False  # An image that failed this time would lose the rows that it has.
        old_and_new = {
            name: ({key: stored[key][rows[name]] for key in stored}, fresh[job.path])
            for name, job in listed.items()
            if job.path in fresh
        }
        current = {
            name: listed[name].path for name, pair in old_and_new.items() if tables.agrees(*pair)
        }
        stale = [name for name in rows if name not in current]
        # Rows of version 0.2 differ only in how outlines were measured, and may be replaced.
        is_old = all(
            name in old_and_new and tables.has_old_outlines(*old_and_new[name]) for name in stale
        )
        if not (is_old or self._overwrite):
            raise FileError(
                f"the rows of {self.path} for {some_of(stale, 1)} were edited, or are from "
                f"another image or other options: {_ADVICE} those rows"
            )
        # Each image's rows go after those of the images before it.
        ends = {path: rows[name][-1] + 1 for name, path in current.items()}
        place, added = 0, defaultdict(list)
        for path, table in fresh.items():
            place = max(place, ends.get(path, 0))
            if path not in ends and len(table["file"]):
                added[place].append(table)
        if stored and not stale and not added:
            return False
        with replacing(self.path, overwrite=self._overwrite or bool(stored)) as draft:
            if current or (stored and is_old):
                dropped = {row for name in stale for row in rows[name]}
                tables.revise_csv(self.path, draft, dropped, added)
            else:
                names = dict.fromkeys(name for table in fresh.values() for name in table)
                for table in fresh.values():
                    tables.append_csv(draft, table, names)
            if not self._overwrite and _last_change(self.path) != before:
                raise FileError(f"{self.path} was changed meanwhile: run again with --resume")
        return True

    def _read(self) -> dict[str, Array]:
        """The table that is to be resumed, or no columns if there is none."""
        if not (self._resume and self.path.exists()):
            return {}
        stored = tables.read_columns(self.path)
        if {"file", "label"} <= stored.keys():
            return stored
        if self._overwrite:
            return {}
        raise FileError(
            f"{self.path} exists and is no table of segments, with commas between the columns "
            f"file, label and the rest: {_ADVICE} it"
        )

    def _jobs_of(self, names: Iterable[str]) -> dict[str, Job]:
        """The job for each name in the table. An earlier run may have named it by another path."""
        known = {
            tables.as_unicode(str(Path(*path.parts[cut:]))): job
            for job in self._jobs
            for path in (job.path.absolute(), Path(os.path.realpath(job.path)))
            for cut in range(len(path.parts))
        }
        known |= {tables.as_unicode(job.name): job for job in self._jobs}
        found = {name: known.get(name) or known.get(os.path.realpath(name)) for name in names}
        others = [name for name, job in found.items() if job is None]
        if others and not self._overwrite:
            raise FileError(
                f"{self.path} has rows for {some_of(others, 1)}, outside this batch: {_ADVICE} it"
            )
        return {name: job for name, job in found.items() if job}


def _rows_by_file(stored: Columns) -> dict[str, list[int]]:
    """The rows of each image. Those without a file or a label, such as totals, are the user's."""
    rows = defaultdict(list)
    for row in np.flatnonzero(np.isfinite(stored["label"]) & (stored["file"] != "")).tolist():
        rows[stored["file"][row]].append(row)
    return rows


def _last_change(path: Path) -> tuple[int, int, int] | None:
    status = path.stat() if path.exists() else None
    return status and (status.st_ino, status.st_size, status.st_mtime_ns)
