"""The first pass: survey every tile, and make one plan for the whole image."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from shiftseg.arrays import Array
from shiftseg.image.alpha import alpha_counts, is_alpha, may_have_alpha
from shiftseg.image.gaps import BandModel, sample_with_gaps
from shiftseg.image.raster import Raster
from shiftseg.image.survey import Survey
from shiftseg.lattice.windows import Halo, within
from shiftseg.options import Settings
from shiftseg.pipeline.planning import make_plan
from shiftseg.plan import Plan
from shiftseg.tiling.passes import Engine, Patch

_Surveyed = tuple[dict[bool | None, Survey], Array | None]
"""A tile's survey for each value that `alpha` may have and, if that is in doubt, `alpha_counts`."""


def plan_tiles(engine: Engine, given: Settings, grouping: str | None) -> Any:
    """The plan that the whole image would get in memory."""
    model = None
    if given.get("partial") and engine.bands > 1:
        samples = engine.on_tiles(_sample, Halo(), given, what="finding gaps")
        model = engine.call(BandModel.of, samples)
    surveyed = engine.on_tiles(_survey, Halo(), given, model, what="surveying")
    return engine.call(_plan, surveyed, given, grouping, model)


def _sample(patch: Patch, given: Settings) -> tuple[Array, Array]:
    return sample_with_gaps(patch.raster.split_alpha(given.get("alpha")), patch.tile)


def _survey(patch: Patch, given: Settings, model: BandModel | None) -> _Surveyed:
    tile, window, raster = patch
    counts, choices = None, [given.get("alpha")]
    if may_have_alpha(raster.bands, given):
        core = raster.part(within(tile.core, window))
        counts, choices = alpha_counts(core.pixels[..., -1][core.valid]), [False, True]

    def survey(raster: Raster) -> Survey:
        return Survey(model.filled(raster) if model else raster, tile).completed()

    return {each: survey(raster.split_alpha(each)) for each in choices}, counts


def _plan(
    tiles: Sequence[_Surveyed], given: Settings, grouping: str | None, model: BandModel | None
) -> Plan:
    if counts := [counts for _, counts in tiles if counts is not None]:
        given = given | {"alpha": is_alpha(sum(counts[1:], counts[0]))}
    survey = Survey.combine([surveys[given.get("alpha")] for surveys, _ in tiles])
    return replace(make_plan(given, survey, grouping), band_model=model)
