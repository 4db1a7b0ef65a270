"""One image from several files, which are its bands, its frames or its slices."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from shiftseg.disk.paths import explaining, is_folder
from shiftseg.errors import ImageError, OptionError
from shiftseg.files.metadata.header import Header
from shiftseg.files.metadata.joining import joined
from shiftseg.files.metadata.stored_axes import Naming
from shiftseg.files.rasters import any_format
from shiftseg.files.reading import band_files
from shiftseg.files.reading.folders import images_in, is_dicom, slices_in
from shiftseg.files.reading.overlays import check_same_place, on_grid, shared_grid
from shiftseg.image.axes import arranged_axes


def read_header(path: Path | Sequence[Path], naming: Naming) -> Header:
    """Describe one file, a list of them, or a folder of frames or slices."""
    if not isinstance(path, Path):
        return _stacked(path, naming)
    if counts_files(naming.axes) and is_folder(path):
        return _stacked(images_in(path), naming)
    slices = slices_in(path)
    return _stacked(slices, naming) if slices else any_format.read_header(path, naming)


def counts_files(axes: str | None) -> bool:
    """Whether the first axis may run across files, with a frame or a slice in each."""
    return bool(axes and axes[0] in "itz")


def _stacked(paths: Sequence[Path], naming: Naming) -> Header:
    if not paths or len(set(paths)) < len(paths):
        raise ImageError("the parts of an image need at least one file, and each file once")
    if all(map(is_dicom, paths)):
        from shiftseg.files.rasters.instruments.dicoms import read_slices

        with explaining(paths[0]):
            return read_slices(paths, naming)
    if not (naming.axes and (of_each := _naming_of_each(paths[0], naming))):
        return band_files.read_header(paths, naming)
    parts = [(path, any_format.read_header(path, of_each)) for path in _in_natural_order(paths)]
    if all(part.georeference for _, part in parts):  # Dates are put on one grid, as bands are.
        grid = shared_grid([part for _, part in parts])
        return joined([(p, on_grid(part, grid, str(p))) for p, part in parts], naming.axes[0])
    header = joined(parts, naming.axes[0])
    for path, part in parts[1:]:
        check_same_place(str(path), part, parts[0][1])
    return header


def _naming_of_each(first: Path, naming: Naming) -> Naming | None:
    """How to read each file if the first axis runs across the files. None if they are bands."""
    if naming.axes and counts_files(naming.axes):
        for axes in (naming.axes[1:], None):  # An array's axis of colours need not be named.
            with suppress(ImageError, OptionError):
                of_each = naming._replace(axes=axes)
                if any_format.read_header(first, of_each).axes == arranged_axes(naming.axes[1:]):
                    return of_each
    return None


def _in_natural_order(paths: Sequence[Path]) -> Sequence[Path]:
    """Sort 2 before 10 if the files are in alphabetical order, as a folder or a shell gives them.

    Any other order is the user's own, and is kept.
    """

    def by_numbers(path: Path) -> list[str | int]:
        words = re.split("([0-9]+)", str(path).casefold())
        return [int(word) if index % 2 else word for index, word in enumerate(words)]

    # Most shells sort without regard to case and punctuation.
    by_shell = sorted(paths, key=lambda path: re.sub(r"[\W_]", "", str(path)).casefold())
    return sorted(paths, key=by_numbers) if list(paths) in (sorted(paths), by_shell) else paths
