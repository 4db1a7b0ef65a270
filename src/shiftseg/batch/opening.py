"""The one choice between memory, frames and tiles, for every command that reads an image file."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec

from shiftseg.batch.job import Job
from shiftseg.batch.nuclei import CellsFromMarkers, CellsFromNuclei
from shiftseg.batch.staging import scratch_beside
from shiftseg.batch.workspace import InMemory, Workspace
from shiftseg.errors import OptionError, require
from shiftseg.files.reading.source import Source
from shiftseg.limits import is_too_large
from shiftseg.methods import GROUPINGS
from shiftseg.pipeline.planning import may_be_photo
from shiftseg.runtime.workers import connect
from shiftseg.tiling.sizes import working_bytes

# An image that would take more bytes is worked on in tiles, however much memory the machine has.
_MEMORY_FOR_WHOLE = 4e9


def needs_tiles(job: Job, source: Source) -> bool:
    """Whether a file is worked on in tiles, as judged from its header."""
    header = source.header
    if header.series_shape and job.main_kind in ("labels", "smoothed"):
        return False  # Only `measure` cuts the frames of a series into tiles.
    if "tile_size" in job.options:
        return True
    options = source.with_options(job.method_options)
    needed = working_bytes(*header.frame_shape, header.count)
    merges = job.grouping and GROUPINGS[job.grouping].builds_tree
    if merges and not header.stack_axes and may_be_photo(options, len(source.picks)):
        needed //= 3  # Most of the work is done on a thumbnail.
    if options.get("update") == "in_place" or job.needs_whole or not find_spec("dask"):
        # Tiles cannot work here. They are chosen only if memory cannot either, and then raise an
        # error that says why.
        return is_too_large((*header.frame_shape, header.count))
    return needed > _MEMORY_FOR_WHOLE


@contextmanager
def open_workspace(job: Job, source: Source, scheduler: str | None = None) -> Iterator[Workspace]:
    """Yield the workspace, whose results can be read until the block ends.

    `scheduler` is the address of a cluster for the tiles.
    """
    scratch = scratch_beside(job.outputs[job.main_kind])
    if needs_tiles(job, source):
        if job.needs_whole:
            raise OptionError(
                "markers, nuclei, several levels and a saved tree need the whole image in memory, "
                "so they cannot work in tiles: leave them out, or work on a part of the image"
            )
        require("dask", "dask")
        from shiftseg.batch.in_tiles import InTiles

        with scratch as folder, connect(scheduler) if scheduler else nullcontext() as client:
            yield InTiles(job, source, folder, client)
    elif source.header.series_shape:
        from shiftseg.batch.in_frames import InFrames

        with scratch as folder:
            yield InFrames(job, source, folder)
    elif "nuclei" in job.options:
        yield CellsFromNuclei(job, source)
    elif "markers" in job.options and job.options.get("background"):
        yield CellsFromMarkers(job, source)
    else:
        yield InMemory(job, source)
