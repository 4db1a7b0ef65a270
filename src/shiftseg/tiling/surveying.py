"""The first pass: survey every tile, and make one plan for the whole image."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from shiftseg.arrays import Array
from shiftseg.image.gaps import BandModel, sample_with_gaps
from shiftseg.image.survey import Survey, box_to_sample
from shiftseg.lattice.windows import Halo, Tile, Window
from shiftseg.options import Settings
from shiftseg.pipeline.planning import make_plan
from shiftseg.plan import Plan
from shiftseg.tiling.passes import Engine, Patch


def plan_tiles(engine: Engine, given: Settings, grouping: str | None) -> Any:
    """The plan that the whole image would get in memory.

    The first survey takes the image to have no margin and no gaps. It is repeated if that
    proves wrong, and always for a Dask array, whose results are placeholders.
    """
    whole, model = Tile.whole(engine.grid.shape).core, None
    surveys = engine.on_tiles(_survey, Halo(), whole, model, what="surveying")
    box = engine.call(box_to_sample, surveys, whole)
    if given.get("partial") and engine.bands > 1:
        samples = engine.on_tiles(_sample, Halo(), box, what="finding gaps")
        model = engine.call(BandModel.of, samples)
    if model or box != whole:
        surveys = engine.on_tiles(_survey, Halo(), box, model, what="surveying")
    return engine.call(_plan, surveys, given, grouping, model)


def _survey(patch: Patch, box: Window, model: BandModel | None) -> Survey:
    raster = model.filled(patch.raster) if model else patch.raster
    return Survey(raster, patch.tile, box).completed()


def _sample(patch: Patch, box: Window) -> tuple[Array, Array]:
    return sample_with_gaps(patch.raster, patch.tile, box)


def _plan(
    surveys: Sequence[Survey], given: Settings, grouping: str | None, model: BandModel | None
) -> Plan:
    return replace(make_plan(given, Survey.combine(surveys), grouping), band_model=model)
