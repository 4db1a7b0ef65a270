"""The file of a saved hierarchy: NumPy's .npz, with numbers only and a format version."""

import json
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array, Labels, Planes
from shiftseg.disk.archives import Archive, Stored, expect
from shiftseg.disk.output import StrPath
from shiftseg.errors import FileError
from shiftseg.image.axes import arranged_axes
from shiftseg.merging.graph import OBJECT_SIZE, SIZE, RegionGraph
from shiftseg.merging.tree import Tree
from shiftseg.options import Settings
from shiftseg.regions.sums import region_sizes

_FILE = Archive("hierarchy", 1, "Hierarchy.save or --save-tree", FileError)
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


def write(saved: Saved, path: StrPath, overwrite: bool) -> None:
    leaves, tree, graph, plan, planes = saved
    flat = leaves.ravel()
    starts = np.flatnonzero(np.diff(flat, prepend=-1))
    arrays: dict[str, Any] = {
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
    _FILE.write(path, _FILE.latest_format, arrays, overwrite)


def read(path: StrPath) -> Saved:
    return _FILE.read(path, _restored)


def _restored(_version: int, stored: Stored) -> Saved:
    about = json.loads(stored["about"].tobytes())
    about["steps"] = tuple(map(float, about["steps"]))
    about["settings"] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in about["settings"].items()
    }
    plan, planes = SavedPlan(**about), _summed(stored["pixels"]).astype(np.float32)
    axes, split_size = plan.axes, plan.split_size
    expect(planes.ndim == len(plan.steps) + 1 and 2 <= len(plan.steps) <= len(axes))
    expect(arranged_axes(axes) == "zyx"[-len(axes) :])
    expect(planes.size > 0 and np.isfinite(planes).all() and min(plan.steps) > 0)
    expect(plan.min_size >= 0 and (split_size is None or split_size > 0))

    runs, run_lengths = stored["run_leaves"].astype(np.int32), stored["run_lengths"]
    expect(run_lengths.sum() == planes[0].size and 0 <= runs.min() <= runs.max() <= len(runs))
    leaves, count = np.repeat(runs, run_lengths).reshape(planes.shape[1:]), int(runs.max())
    regions = np.column_stack([region_sizes(leaves, count)[1:], stored["object_sizes"]])
    expect(regions.shape[1] == 1 + plan.finds_objects and regions[:, SIZE].all())

    merges, pairs = (stored[name].astype(np.int32, order="C") for name in ("merges", "pairs"))
    levels, lengths = (stored[name].astype(np.float32) for name in ("levels", "lengths"))
    for indices, values in ((merges, levels), (pairs, lengths)):
        expect(indices.shape == (*values.shape, 2) and values.ndim == 1)
        expect(((indices >= 0) & (indices < count)).all() and np.isfinite(values).all())
    expect((np.diff(levels, prepend=0, append=1) >= 0).all() and (lengths >= 0).all())
    tree = Tree(count, merges, levels)
    # Each merge must join two different regions.
    expect(tree.cut(len(merges)).max(initial=-1) + 1 == count - len(merges))
    return Saved(leaves, tree, RegionGraph(regions, pairs, lengths[:, None]), plan, planes)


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
