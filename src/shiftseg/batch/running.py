"""Many files in one go. A bad one is reported, and the others go on."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from shiftseg.arrays import Array
from shiftseg.batch.common_table import CommonTable
from shiftseg.batch.job import Job, Outcome
from shiftseg.batch.one_file import open_source, run_job
from shiftseg.batch.targets import plan
from shiftseg.errors import FileError, ShiftsegError
from shiftseg.files import gdal_names
from shiftseg.files.formats import explaining, module_for
from shiftseg.files.output import check_outputs, make_folder
from shiftseg.files.source import Source
from shiftseg.image.estimates import content_of
from shiftseg.limits import MAX_PIXELS, MAX_VALUES
from shiftseg.methods import DEFAULT_GROUPING, FILTERS, GROUPINGS
from shiftseg.options import Settings, applicable, refuse_ignored
from shiftseg.runtime import progress, threads
from shiftseg.runtime.workers import map_tasks
from shiftseg.tiling.sizes import check_tile_size, working_bytes

Result = TypeVar("Result")

# Pixels in memory at once, whatever the number of cores; a larger image runs alone.
_PIXEL_BUDGET = 40_000_000
# An image that would take more bytes is worked on in tiles, however much memory the machine has.
_MEMORY_FOR_WHOLE = 4e9


class Batch:
    """Jobs whose outputs have been placed and checked. See `batch_plan.plan` for `targets`."""

    def __init__(
        self,
        paths: Sequence[Path],
        targets: Mapping[str, str],
        options: Settings,
        *,
        overwrite: bool = False,
        resume: bool = False,
    ) -> None:
        outputs, names, table, folders = plan(paths, targets)
        self.jobs = [
            Job(path, names[path], each, options, overwrite, resume, returns_table=bool(table))
            for path, each in outputs.items()
        ]
        # Some input must exist; one that is missing among many fails on its own.
        present = (job for job in self.jobs if os.path.exists(gdal_names.parse(job.path).file))  # noqa: PTH110
        _refuse_early(next(present, self.jobs[0]))
        for folder in folders:
            make_folder(folder)
        written = [path for each in outputs.values() for path in each.values()]
        written += [table] if table else []
        named = [*outputs, *self.jobs[0].option_files.values()]
        inputs = [gdal_names.parse(path).file for path in named]
        # First all that no flag can cure, so that the advice below is true.
        check_outputs(written, inputs=inputs, overwrite=True)
        if not (overwrite or resume) and (there := next(filter(os.path.exists, written), None)):
            go_on = ", or --resume to go on with the batch" * (len(self.jobs) > 1)
            raise FileError(f"{there} exists: pass --overwrite to replace it{go_on}")
        self.table = table and CommonTable(table, self.jobs, overwrite=overwrite, resume=resume)
        self.table_written = False

    def run(self, scheduler: str | None = None) -> Iterator[Outcome]:
        """Yield each job's outcome as it finishes, and then write the common table."""
        tables: dict[Path, dict[str, Array]] = {}
        for outcome in self._outcomes(scheduler):
            if outcome.table is not None:
                tables[outcome.job.path] = outcome.table
            yield outcome
        if self.table:
            self.table_written = self.table.write(tables)

    def _outcomes(self, scheduler: str | None) -> Iterator[Outcome]:
        if len(self.jobs) == 1:
            job = self.jobs[0]
            source = open_source(job)
            if (tiled := needs_tiles(job, source)) or scheduler is None:
                yield threads.interruptible(lambda: run_job(job, source, tiled, scheduler))
                return
        cores = 1 if scheduler else threads.count()
        attempt = partial(_caught, partial(_attempt, cores, max(1, cores // len(self.jobs))))
        sent = {gdal_names.absolute(job.path): job for job in self.jobs}
        tasks = map(_absolute, self.jobs) if scheduler else self.jobs
        large = []
        for outcome in progress.track(map_tasks(attempt, tasks, scheduler), len(sent), "images"):
            if isinstance(outcome, Job):
                large.append(sent[gdal_names.absolute(outcome.path)])
            else:
                yield replace(outcome, job=sent[gdal_names.absolute(outcome.job.path)])
        for job in large:  # One at a time, as the tiles of each keep all workers busy.
            yield threads.interruptible(partial(_caught, partial(_run_in_tiles, scheduler), job))


class _Budget:
    """Lets jobs in, in turn, while their pixels fit."""

    def __init__(self) -> None:
        self._free = _PIXEL_BUDGET
        self._turn = threading.Lock()
        self._change = threading.Condition()

    @contextmanager
    def take(self, pixels: int) -> Iterator[None]:
        with self._turn, self._change:
            self._change.wait_for(lambda: self._free >= pixels)
            self._free -= pixels
        try:
            yield
        finally:
            with self._change:
                self._free += pixels
                self._change.notify()


_budget = _Budget()


def needs_tiles(job: Job, source: Source) -> bool:
    """Whether a file is worked on in tiles, as judged from its header."""
    if "tile_size" in job.options:
        return True
    header, options = source.header, source.with_options(job.method_options)
    needed = working_bytes(header.height, header.width, header.count)
    merges = (
        "labels" in job.outputs and GROUPINGS[options.get("grouping", DEFAULT_GROUPING)].builds_tree
    )
    if merges and content_of(options, len(source.picks)) == "photo":
        needed //= 3  # most of the work is on a thumbnail
    pixels = header.height * header.width
    if options.get("update") == "in_place" or not find_spec("dask"):
        return pixels > MAX_PIXELS or pixels * header.count > MAX_VALUES  # and then say why not
    return needed > _MEMORY_FOR_WHOLE


def _refuse_early(job: Job) -> None:
    """Report once the mistakes that would fail every file, before anything is made."""
    for path in (job.path, *job.option_files.values()):
        with explaining(path):
            gdal_names.local_file(path).stat()
    if "polygons" in job.outputs:
        module_for(job.outputs["polygons"])  # Importing it reports a missing extra.
    if "tile_size" in job.options:
        check_tile_size(job.options["tile_size"])
    options = job.method_options
    grouping = options.get("grouping", DEFAULT_GROUPING) if "labels" in job.outputs else None
    # The default filter, and whether a bandwidth sets the bands' scales, depend on more than this.
    filters = [options["filter"]] if "filter" in options else list(FILTERS)
    read = {"range_bandwidth"}.union(*(applicable(name, grouping) for name in filters))
    chosen = {"filter": options.get("filter"), "grouping": grouping}
    method = " with ".join(f"{stage} {name}" for stage, name in chosen.items() if name)
    refuse_ignored(options, read, method)


def _attempt(cores: int, least_threads: int, job: Job) -> Outcome | Job:
    """Do a job in memory, or hand it back if it needs tiles."""
    source = open_source(job)
    if needs_tiles(job, source):
        return job
    header = source.header
    pixels = min(_PIXEL_BUDGET, header.height * header.width * max(1, header.count // 3))
    # A job that keeps others waiting takes over their cores.
    share = max(least_threads, round(cores * pixels / _PIXEL_BUDGET))
    with _budget.take(pixels), threads.limit(share):
        return run_job(job, source)


def _run_in_tiles(scheduler: str | None, job: Job) -> Outcome:
    return run_job(job, open_source(job), True, scheduler)


def _caught(run: Callable[[Job], Result], job: Job) -> Result | Outcome:
    try:
        return run(job)
    except ShiftsegError as error:
        return Outcome(job, error=error)
    except Exception as error:  # Not even a bug should cost a night's other files.
        return Outcome(job, error=ShiftsegError(f"{type(error).__name__}: {error}"))


def _absolute(job: Job) -> Job:
    """The job as a worker with another current folder can do it."""
    paths = {name: str(gdal_names.absolute(path)) for name, path in job.option_files.items()}
    return replace(
        job,
        path=gdal_names.absolute(job.path),
        outputs={kind: path.absolute() for kind, path in job.outputs.items()},
        options=job.options | paths,
    )
