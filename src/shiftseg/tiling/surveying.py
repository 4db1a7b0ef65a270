"""The first pass: survey every tile, and make one plan for the whole image."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import OptionError
from shiftseg.filters.modes import split_alpha
from shiftseg.image.intake import Raster
from shiftseg.image.survey import Survey, Surveyor, alpha_counts, is_alpha
from shiftseg.lattice.windows import corner_of, shape_of
from shiftseg.options import Settings
from shiftseg.pipeline.merge_plan import is_grey
from shiftseg.pipeline.planning import Plan, plan_filter
from shiftseg.tiling.engine import Engine, Halo, Patch

# Whether these suit the image can depend on its values. None of them moves a halo.
_JUDGED_BY_DATA = ("color_space", "value_range", "range_bandwidth", "alpha", "model")


class Findings(NamedTuple):
    survey: Survey
    """Without any alpha."""
    alpha: Settings
    """As `split_alpha` gives it."""
    grey: bool

    @property
    def bands(self) -> int:
        return len(self.survey.low)


class Planned(NamedTuple):
    plan: Plan
    settings: Settings
    """Those of the plan, and whether the image has alpha."""


def opaque(patch: Patch, settings: Settings) -> Raster:
    """A patch without its alpha, if the whole image has one."""
    return patch.raster.without_alpha() if settings.get("alpha") else patch.raster


def sketch(given: Settings, bands: int) -> tuple[Settings, Findings]:
    """Options and findings for a plan that refuses bad options and gives a halo, with no pixels."""
    if given.get("update") == "in_place":
        raise OptionError(
            "update in_place goes through the whole image in order, so it cannot work in tiles: "
            "leave it out"
        )
    extremes = np.repeat(np.array([[[0], [255]]], np.uint8), bands, axis=2)
    raster, alpha = split_alpha(Raster(extremes, np.ones((1, 2), bool)), {"alpha": False} | given)
    options = {name: value for name, value in given.items() if name not in _JUDGED_BY_DATA}
    return options, Findings(Surveyor(raster).complete(), alpha, grey=False)


def plan_from(given: Settings, findings: Findings, grouping: str | None) -> Planned:
    plan = plan_filter(given, findings.survey, findings.bands, grouping)
    return Planned(plan, plan.settings | findings.alpha)


def survey_tiles(engine: Engine, given: Settings) -> Any:
    """The `Findings` of the whole image: what it would get in memory."""
    return engine.call(_combine, engine.on_tiles(_survey, Halo(), given, what="surveying"))


def _survey(patch: Patch, given: Settings) -> tuple[list[Findings], Array]:
    """While alpha is undecided, the findings without it and with it, and what decides."""
    tile, _, whole = patch
    size = shape_of(tile.core)
    counts, choices = np.zeros(0), [given]
    if whole.pixels.shape[2] == 4 and "alpha" not in given:
        core = np.s_[: size[0], : size[1]]
        counts = alpha_counts(Raster(whole.pixels[core], whole.valid[core]))
        choices = [{"alpha": False}, {"alpha": True}]
    found = []
    for raster, alpha in (split_alpha(whole, choice) for choice in choices):
        surveyor = Surveyor(raster, corner_of(tile.core), size, tile.image_shape)
        found.append(Findings(surveyor.complete(), alpha, is_grey(raster)))
    return found, counts


def _combine(tiles: Sequence[tuple[list[Findings], Array]]) -> Findings:
    counts = np.sum([counts for _, counts in tiles], axis=0)
    choice = int(len(counts) > 0 and is_alpha(counts))
    found = [each[choice] for each, _ in tiles]
    survey = Survey.combine([each.survey for each in found])
    return Findings(survey, found[0].alpha, all(each.grey for each in found))
