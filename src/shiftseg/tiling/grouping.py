"""Paper A's groupings in tiles."""

from typing import Any

import numpy as np

from shiftseg.arrays import Labels
from shiftseg.grouping.adaptive import adaptive
from shiftseg.grouping.components import components
from shiftseg.image.blur import blur_radius
from shiftseg.lattice.edges import Edges
from shiftseg.lattice.windows import within
from shiftseg.options import Settings
from shiftseg.pipeline.planning import plan_grouping
from shiftseg.pipeline.segmenting import adaptive_planes, component_edges
from shiftseg.tiling import smoothing
from shiftseg.tiling.engine import Engine, Halo, Patch
from shiftseg.tiling.small_pieces import Joined, join_in_tile
from shiftseg.tiling.spill import Shelf
from shiftseg.tiling.surveying import Findings, Planned, plan_from, sketch

_ADAPTIVE_CONTEXT = 128
"""How far beyond its span a tile groups pixels, to learn the sizes of what crosses its seams."""


def halo_for(given: Settings, bands: int) -> Halo:
    plan, own = _plan(*sketch(given, bands))
    reach = smoothing.reach(plan)
    if own["grouping"] == "adaptive":
        return Halo(max(reach + blur_radius(own["sigma"]), _ADAPTIVE_CONTEXT))
    return Halo(reach)


def group_tiles(
    engine: Engine, given: Settings, findings: Any, halo: Halo
) -> tuple[list[Any], Any]:
    """Each tile's `Joined`, and the plan."""
    planned = engine.call(_plan, given, findings)
    return engine.on_tiles(_group, halo, planned, engine.shelf, what="segmenting"), planned


def _plan(given: Settings, findings: Findings) -> Planned:
    plan, settings = plan_from(given, findings, given["grouping"])
    return Planned(plan, settings | plan_grouping(given, plan))


def _group(patch: Patch, planned: Planned, shelf: Shelf) -> Joined:
    start = _adaptive if planned.settings["grouping"] == "adaptive" else _components
    return join_in_tile(patch.tile, *start(patch, planned), planned.settings["min_size"], shelf)


def _components(patch: Patch, planned: Planned) -> tuple[Labels, Edges]:
    modes = smoothing.filter_window(patch, planned, patch.tile.span)
    edges = component_edges(modes, planned.settings)
    distance = planned.settings["threshold"] * planned.plan.range_bandwidth
    return components(edges, modes.mask, distance, min_size=1), edges


def _adaptive(patch: Patch, planned: Planned) -> tuple[Labels, Edges]:
    own, connectivity = planned.settings, planned.settings["connectivity"]
    context = patch.tile.around(max(_ADAPTIVE_CONTEXT, blur_radius(own["sigma"])))
    modes = smoothing.filter_window(patch, planned, context)
    planes = adaptive_planes(modes, own)
    span = within(patch.tile.span, context)
    labels = adaptive(planes, modes.mask, own["k"], 1, connectivity)[span]
    valid = labels != 0
    # What was joined only through the halo is for the tiles there to join.
    halves = np.stack([labels >> 16, labels & 0xFFFF]).astype(np.float32)  # exact in float32
    pieces = components(Edges.of(halves, valid, connectivity), valid, 0.5, min_size=1)
    return pieces, Edges.of(np.ascontiguousarray(planes[:, *span]), valid, connectivity)
