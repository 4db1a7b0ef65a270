"""The tables of filters and groupings. Importing them loads no Numba.

Paper A is "Color based image segmentation as edge preserving filtering and grouping". Paper B is
"ML nonlinear smoothing for image segmentation and its relationship to the mean shift".
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar


@dataclass(frozen=True)
class MeanShift:
    """One of paper A's filters.

    Each pixel is a point with a position and a colour. The point steps to the weighted mean of the
    points around it, which are called its references.
    """

    moves: bool
    """The point's position moves, as well as its colour."""
    current_positions: bool = False
    """References sit where the last step left them, not on the pixel grid."""
    current_colors: bool = False
    """References have the colours of the last step, not of the image."""
    iterates: bool = True
    defaults: ClassVar[Mapping[str, Any]] = {}

    @property
    def independent(self) -> bool:
        """Whether a point's path is unaffected by the other points' steps."""
        return not (self.current_colors or self.current_positions)

    @property
    def options(self) -> set[str]:
        options = {"spatial_bandwidth", "range_bandwidth", "kernel"}
        if self.iterates:
            options |= {"max_iter", "tol"}
        if self.current_colors and not self.current_positions:
            options.add("update")
        return options


@dataclass(frozen=True)
class MaxLikelihood:
    """Paper B's filter: the position settles, then the colour, for several rounds."""

    defaults: ClassVar[Mapping[str, Any]] = {"spatial_bandwidth": 2.0}
    options: ClassVar = {"spatial_bandwidth", "range_bandwidth", "max_iter", "tol", "rounds"}


# Figure 3 of paper A, and paper B.
FILTERS: dict[str, MeanShift | MaxLikelihood] = {
    "mode_finding": MeanShift(moves=True),
    "color_mean_shift": MeanShift(moves=True, current_colors=True),
    "spatial_mean_shift": MeanShift(moves=True, current_positions=True),
    "blurring_mean_shift": MeanShift(moves=True, current_positions=True, current_colors=True),
    "local_mode": MeanShift(moves=False),
    "anisotropic_diffusion": MeanShift(moves=False, current_colors=True),
    "bilateral": MeanShift(moves=False, iterates=False),
    "joined_bilateral": MeanShift(moves=True, iterates=False),
    "max_likelihood": MaxLikelihood(),
}


@dataclass(frozen=True)
class Grouping:
    """A way of joining filtered pixels into segments."""

    function: str
    """As "module:name". It takes `Modes` and returns `grouping.regions.Regions`."""
    options: set[str]
    """The options that it reads, including any bandwidth that it uses as a unit of distance."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """Where its defaults differ from those in `shiftseg.options`."""
    halo: int = 0
    """In tiles, how many pixels around a tile it must see to group the tile's own."""
    seeded: bool = False
    """Whether it grows regions from the seeds of `superpixels`. Tiles match regions by seed."""
    default_filter: Mapping[str, Any] = field(default_factory=dict)
    """The filter, and defaults for that filter's options, if the user names none."""
    works_in_rgb: bool = False
    """Whether it compares pictures in sRGB, whatever space they were filtered in."""
    uses_rule: bool = False
    """Whether it uses the model for photos or for scenes, so that its plan needs a `content`."""
    builds_tree: bool = False
    """Whether it cuts a `Hierarchy`. Tiles then exchange graphs of regions instead of labels."""


GROUPINGS: dict[str, Grouping] = {
    "components": Grouping(
        "shiftseg.grouping.components:components",
        {"threshold", "connectivity", "min_size", "range_bandwidth"},
    ),
    "joint_components": Grouping(
        "shiftseg.grouping.components:joint_components",
        {"threshold", "connectivity", "min_size", "range_bandwidth", "spatial_bandwidth"},
        defaults={"threshold": 1.0},
    ),
    "adaptive": Grouping(
        "shiftseg.grouping.adaptive:adaptive",
        {"k", "sigma", "connectivity", "min_size"},
        halo=128,
        works_in_rgb=True,
    ),
    "merge": Grouping(
        "shiftseg.hierarchies.building:merge",
        {"n_segments", "level", "background", "min_size", "model", "content"}
        | {"object_size", "band_contrast", "band_centre", "markers", "reach"},
        # The filter only shapes the small regions that merging starts from, so a cheap one will do.
        default_filter={"filter": "anisotropic_diffusion", "spatial_bandwidth": 3.0, "max_iter": 3},
        uses_rule=True,
        builds_tree=True,
    ),
    "superpixels": Grouping(
        "shiftseg.superpixels.superpixel_grouping:superpixels",
        {"n_segments", "compactness", "min_size", "model", "content"}
        | {"band_contrast", "band_centre"},
        defaults={"n_segments": 400, "min_size": 1, "compactness": 10.0},
        seeded=True,
        default_filter={"filter": "none"},
        uses_rule=True,
    ),
}
DEFAULT_FILTER, DEFAULT_GROUPING = "mode_finding", "merge"
