"""The file of a saved hierarchy: NumPy's .npz, with numbers only and a format version."""

import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array, Labels, Planes
from shiftseg.disk.output import check_outputs, replacing
from shiftseg.errors import FileError
from shiftseg.image.axes import arranged_axes
from shiftseg.merging.graph import OBJECT_SIZE, SIZE, RegionGraph
from shiftseg.merging.tree import Tree
from shiftseg.options import Settings
from shiftseg.regions.sums import region_sizes

FORMAT = 1
# The errors that reading a damaged file may raise.
_DAMAGE = (ValueError, TypeError, KeyError, IndexError, AttributeError, EOFError, MemoryError)
_ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, RuntimeError, SyntaxError)
_WHOLE_TYPES = (np.uint8, np.int16, np.int32)


class SavedPlan(NamedTuple):
    """As much of a `Plan` as a hierarchy's cuts read, and the hierarchy's other plain values."""

    settings: Settings
    content: str | None
    min_size: int
    background: bool | None
    finds_objects: bool
    steps: tuple[float, ...]
    axes: str
    split_size: float | None


class Saved(NamedTuple):
    leaves: Labels
    tree: Tree
    graph: RegionGraph
    plan: SavedPlan
    planes: Planes
    """The image, rounded to whole levels on a scale of about 0 to 255."""


def write(saved: Saved, path: str | os.PathLike[str], overwrite: bool) -> None:
    """Write the whole file or nothing."""
    leaves, tree, graph, plan, planes = saved
    flat = leaves.ravel()
    starts = np.flatnonzero(np.diff(flat, prepend=-1))
    arrays: dict[str, Any] = {
        "shiftseg_hierarchy": FORMAT,
        "about": np.frombuffer(json.dumps(plan._asdict()).encode(), np.uint8),
        "run_leaves": _narrowed(flat[starts]),
        "run_lengths": _narrowed(np.diff(starts, append=flat.size)),
        "merges": _narrowed(tree.merges),
        "levels": tree.levels,
        "object_sizes": graph.regions[:, OBJECT_SIZE : OBJECT_SIZE + plan.finds_objects],
        "pairs": _narrowed(graph.pairs),
        "lengths": graph.boundaries[:, 0],
        "pixels": _differenced(_narrowed(planes)),
    }
    check_outputs([path], overwrite=overwrite)
    with replacing(path, overwrite=overwrite) as draft, draft.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def read(path: str | os.PathLike[str]) -> Saved:
    """Read and check a file that `write` made."""
    damaged = FileError(f"{path} is not a saved hierarchy, or is damaged: save the hierarchy again")
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror or error}") from None
    try:
        with file, np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
            # NumPy stops at an array's last byte, which may be before the checksum is compared.
            _expect(stored.zip is not None and stored.zip.testzip() is None)
            if (version := int(stored["shiftseg_hierarchy"])) == FORMAT:
                return _unpacked(stored)
    except (*_DAMAGE, *_ZIP_DAMAGE, OSError):
        raise damaged from None
    raise FileError(
        f"{path} has format {version}, and this shiftseg reads up to {FORMAT}: upgrade shiftseg"
    )


def _unpacked(stored: Mapping[str, Array]) -> Saved:
    """Kernels check no bounds, so every index and shape is checked here."""
    about = json.loads(stored["about"].tobytes())
    about["steps"] = tuple(map(float, about["steps"]))
    about["settings"] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in about["settings"].items()
    }
    plan, planes = SavedPlan(**about), _summed(stored["pixels"]).astype(np.float32)
    axes, split_size = plan.axes, plan.split_size
    _expect(planes.ndim == len(plan.steps) + 1 and 2 <= len(plan.steps) <= len(axes))
    _expect(arranged_axes(axes) == "zyx"[-len(axes) :])
    _expect(planes.size > 0 and np.isfinite(planes).all() and min(plan.steps) > 0)
    _expect(plan.min_size >= 0 and (split_size is None or split_size > 0))

    runs, run_lengths = stored["run_leaves"].astype(np.int32), stored["run_lengths"]
    _expect(run_lengths.sum() == planes[0].size and 0 <= runs.min() <= runs.max() <= len(runs))
    leaves, count = np.repeat(runs, run_lengths).reshape(planes.shape[1:]), int(runs.max())
    regions = np.column_stack([region_sizes(leaves, count)[1:], stored["object_sizes"]])
    _expect(regions.shape[1] == 1 + plan.finds_objects and regions[:, SIZE].all())

    merges, pairs = (stored[name].astype(np.int32, order="C") for name in ("merges", "pairs"))
    levels, lengths = (stored[name].astype(np.float32) for name in ("levels", "lengths"))
    for indices, values in ((merges, levels), (pairs, lengths)):
        _expect(indices.shape == (*values.shape, 2) and values.ndim == 1)
        _expect(((indices >= 0) & (indices < count)).all() and np.isfinite(values).all())
    _expect((np.diff(levels, prepend=0, append=1) >= 0).all() and (lengths >= 0).all())
    tree = Tree(count, merges, levels)
    # Each merge must join two different regions.
    _expect(tree.cut(len(merges)).max(initial=-1) + 1 == count - len(merges))
    return Saved(leaves, tree, RegionGraph(regions, pairs, lengths[:, None]), plan, planes)


def _expect(holds: object) -> None:
    if not holds:
        raise ValueError


def _narrowed(whole: Array) -> Array:
    """Whole numbers in the smallest type that holds them."""
    low, high = whole.min(initial=0), whole.max(initial=0)
    for dtype in _WHOLE_TYPES:
        if np.iinfo(dtype).min <= low and high < np.iinfo(dtype).max + 1:
            return whole.astype(dtype)
    return whole


def _differenced(pixels: Array) -> Array:
    """Differences between bands and along rows, which compress far better than the pixels.

    An overflow loses nothing, as the sums wrap around too. Floats are left as they are.
    """
    for axis in (0, -1) if pixels.dtype.kind != "f" else ():
        pixels = np.diff(pixels, axis=axis, prepend=pixels.dtype.type(0))
    return pixels


def _summed(steps: Array) -> Array:
    """Undo `_differenced`."""
    for axis in (0, -1) if steps.dtype.kind != "f" else ():
        steps = np.cumsum(steps, axis=axis, dtype=steps.dtype)
    return steps
