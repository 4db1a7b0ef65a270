"""Many files in one go. A bad one is reported, and the others go on."""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from shiftseg.batch.job import Job, Outcome
from shiftseg.batch.one_file import open_source, run_job
from shiftseg.batch.opening import needs_tiles
from shiftseg.batch.targets import Batch
from shiftseg.disk import gdal_names
from shiftseg.disk.paths import explaining
from shiftseg.errors import FileError, OptionError, ShiftsegError, require
from shiftseg.methods import DEFAULT_GROUPING, FILTERS, GROUPINGS
from shiftseg.options import applicable, refuse_ignored
from shiftseg.pipeline.dropping import Dropping
from shiftseg.runtime import progress, threads
from shiftseg.runtime.workers import map_tasks
from shiftseg.tiling.sizes import check_tile_size

Result = TypeVar("Result")

# So many pixels are in memory at once, whatever the number of cores. A larger image runs alone.
_PIXEL_BUDGET = 40_000_000
_BUDGET_SHARES = 1000  # A semaphore counts the budget in so many equal shares.

_free_shares, _turn = threading.Semaphore(_BUDGET_SHARES), threading.Lock()


def check_batch(batch: Batch) -> None:
    """Check the jobs of `segment` or `smooth`, as far as can be before any of them runs."""
    jobs, first = batch.jobs, batch.jobs[0]
    # Some input must exist; one that is missing among many fails on its own.
    present = (job for job in jobs if os.path.exists(gdal_names.parse(job.path).file))  # noqa: PTH110
    _refuse_early(next(present, first))
    # What --overwrite cannot cure is refused first, so that the advice to pass it is true.
    existing = filter(os.path.exists, batch.checked_outputs(overwrite=True))
    if not (first.overwrite or first.resume) and (path := next(existing, None)):
        go_on = ", or --resume to go on with the batch" * (len(jobs) > 1)
        raise FileError(f"{path} exists: pass --overwrite to replace it{go_on}")


def run_jobs(jobs: Sequence[Job], scheduler: str | None) -> Iterator[Outcome]:
    """Yield each job's outcome as it finishes. `scheduler` is the address of a cluster."""
    if len(jobs) == 1:
        source = open_source(jobs[0])
        if scheduler is None or needs_tiles(jobs[0], source):
            yield run_job(jobs[0], source, scheduler)
            return
    cores = 1 if scheduler else threads.count()
    attempt = partial(_caught, partial(_in_memory, cores, max(1, cores // len(jobs))))
    tasks = map(_absolute, jobs) if scheduler else jobs
    by_name, large = {job.name: job for job in jobs}, []
    for result in progress.track(map_tasks(attempt, tasks, scheduler), len(jobs), "images"):
        if isinstance(result, Job):
            large.append(by_name[result.name])
        else:  # The user is shown the paths that were typed, and not a worker's.
            yield replace(result, job=by_name[result.job.name])
    for job in large:  # These run one at a time, as the tiles of each keep all workers busy.
        yield _caught(partial(_in_tiles, scheduler), job)


def _refuse_early(job: Job) -> None:
    """Report once the mistakes that would fail every file, before anything is made."""
    for path in job.inputs:
        with explaining(path):
            gdal_names.local_file(path).stat()
    if "polygons" in job.outputs:
        require("pyogrio", "geo")
    if "tile_size" in job.options:
        check_tile_size(job.options["tile_size"])
    options, grouping = job.method_options, job.grouping
    # The default filter and the use of range_bandwidth depend on the image, so any may apply.
    filters = [options["filter"]] if "filter" in options else list(FILTERS)
    read = {"range_bandwidth", *Dropping._fields}
    read.update(*(applicable(name, grouping) for name in filters))
    chosen = {"filter": options.get("filter"), "grouping": grouping}
    method = " with ".join(f"{stage} {name}" for stage, name in chosen.items() if name)
    refuse_ignored(options, read, method)
    if job.needs_tree and grouping and not GROUPINGS[grouping].builds_tree:
        raise OptionError(
            f"grouping {grouping} makes no tree or nested levels: only {DEFAULT_GROUPING} does"
        )


def _in_memory(cores: int, least_threads: int, job: Job) -> Outcome | Job:
    """Do a job once its pixels fit the budget, or hand it back if it needs tiles."""
    source = open_source(job)
    if needs_tiles(job, source):
        return job
    header = source.header
    pixels = math.prod(header.frame_shape) * max(1, header.count // 3)  # of three bands each
    fraction = min(1, pixels / _PIXEL_BUDGET)
    shares = math.ceil(fraction * _BUDGET_SHARES)
    with _turn:  # Jobs take their shares in turn, so that small ones cannot starve a large one.
        for _ in range(shares):
            _free_shares.acquire()
    try:
        # A job that keeps others waiting takes over their cores.
        with threads.limit(max(least_threads, round(cores * fraction))):
            return run_job(job, source)
    finally:
        _free_shares.release(shares)


def _in_tiles(scheduler: str | None, job: Job) -> Outcome:
    return run_job(job, open_source(job), scheduler)


def _caught(run: Callable[[Job], Result], job: Job) -> Result | Outcome:
    try:
        return run(job)
    except ShiftsegError as error:
        return Outcome(job, error=error)
    except Exception as error:  # Not even a bug should stop the other files of a long batch.
        return Outcome(job, error=ShiftsegError(f"{type(error).__name__}: {error}"))


def _absolute(job: Job) -> Job:
    """The job with absolute paths, for a worker that has another current folder."""
    paths = {name: str(gdal_names.absolute(path)) for name, path in job.option_files.items()}
    return replace(
        job,
        path=gdal_names.absolute(job.path),
        outputs={kind: path.absolute() for kind, path in job.outputs.items()},
        options=job.options | paths,
        wanted=replace(job.wanted, classes=job.wanted.classes and job.wanted.classes.absolute()),
        band_files=tuple(map(gdal_names.absolute, job.band_files)),
    )
