"""The steps for one plane or volume: plan it, and then group its pixels or smooth them."""

from dataclasses import replace
from pkgutil import resolve_name

from shiftseg.arrays import Array, Labels
from shiftseg.filters.modes import Modes, smoothed
from shiftseg.image.gaps import BandModel, sample_with_gaps, with_gaps
from shiftseg.image.raster import Raster
from shiftseg.image.survey import Survey
from shiftseg.lattice.windows import Window
from shiftseg.options import Settings
from shiftseg.pipeline.dropping import Dropping
from shiftseg.pipeline.planning import make_plan
from shiftseg.plan import Plan
from shiftseg.regions.min_size import with_min_size
from shiftseg.regions.zones import split_by_zones, within_zones
from shiftseg.runtime.devices import CPU


def processed(raster: Raster, given: Settings, grouping: str | None) -> tuple[Array, Settings]:
    """Segment an image or, with no `grouping`, smooth it. Return the result and its settings."""
    if not grouping:
        modes = planned(raster, given, None)
        return with_gaps(smoothed(modes._raster, modes.plan), raster), modes.settings
    dropping, others = Dropping.taken_from(given)
    modes = planned(raster.on(CPU).as_arranged(), others, grouping)
    labels = dropping.applied(grouped(modes), renumber="markers" not in given)
    return labels, modes.settings | dropping.settings


def planned(
    raster: Raster, given: Settings, grouping: str | None, also_read: frozenset[str] = frozenset()
) -> Modes:
    """An image, with any gaps filled, and its plan. It has not been filtered yet."""
    model = None if raster.gaps is None else BandModel.of([sample_with_gaps(raster)])
    raster = model.filled(raster) if model else raster
    plan = make_plan(given, Survey(raster), grouping, also_read)
    return Modes(raster, replace(plan, band_model=model), given=given)


def grouped(modes: Modes) -> Labels:
    """Run the plan's grouping. The image must be on the CPU."""
    plan, zones = modes.plan, modes._raster.zones
    labels, edges = resolve_name(plan.grouping_row.function)(modes)
    if not edges:  # The grouping has seen to zones and `min_size` itself.
        return labels  # type: ignore[no-any-return]
    labels = split_by_zones(labels, zones, plan.connectivity)
    return with_min_size(labels, within_zones(edges, zones), plan.min_size)


def smoothed_but_gaps(raster: Raster, plan: Plan, window: Window | None = None) -> Array:
    """Smooth a tile or a frame that is not `prepared` yet. Its gaps keep their values."""
    return with_gaps(smoothed(plan.prepared(raster), plan, window), raster)
