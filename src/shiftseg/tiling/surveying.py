"""The first pass: survey every tile, and make one plan for the whole image."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from shiftseg.arrays import Array
from shiftseg.image.gaps import BandModel, sample_with_gaps
from shiftseg.image.survey import Survey
from shiftseg.lattice.windows import Halo
from shiftseg.options import Settings
from shiftseg.pipeline.planning import make_plan
from shiftseg.plan import Plan
from shiftseg.tiling.passes import Engine, Patch


def plan_tiles(engine: Engine, given: Settings, grouping: str | None) -> Any:
    """The plan that the whole image would get in memory."""
    model = None
    if given.get("partial") and engine.bands > 1:
        model = engine.call(BandModel.of, engine.on_tiles(_sample, Halo(), what="finding gaps"))
    surveys = engine.on_tiles(_survey, Halo(), model, what="surveying")
    return engine.call(_plan, surveys, given, grouping, model)


def _sample(patch: Patch) -> tuple[Array, Array]:
    return sample_with_gaps(patch.raster, patch.tile)


def _survey(patch: Patch, model: BandModel | None) -> Survey:
    return Survey(model.filled(patch.raster) if model else patch.raster, patch.tile).completed()


def _plan(
    surveys: Sequence[Survey], given: Settings, grouping: str | None, model: BandModel | None
) -> Plan:
    return replace(make_plan(given, Survey.combine(surveys), grouping), band_model=model)
