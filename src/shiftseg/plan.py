"""The plan: all that is settled about a job before its pixels are worked on."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from shiftseg.image.encoding import Encoding
from shiftseg.image.gaps import BandModel
from shiftseg.image.raster import Raster
from shiftseg.lattice.windows import Window
from shiftseg.methods import FILTERS, GROUPINGS, Grouping, MaxLikelihood, MeanShift
from shiftseg.options import Settings

if TYPE_CHECKING:
    from shiftseg.merging.graph import Rule


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Every option, as it was given, defaulted or estimated, and what follows from them.

    `pipeline.planning` makes it. It holds for any tile of its image, and can be sent to a worker.
    """

    # The options, which `shiftseg.options` describes.
    spacing: tuple[float, ...] | None
    filter: str
    color_space: str
    value_range: tuple[float, float] | None
    range_bandwidth: float | tuple[float, ...]
    spatial_bandwidth: float
    kernel: str
    max_iter: int
    tol: float
    update: str
    rounds: int
    device: str
    grouping: str | None
    threshold: float
    k: float
    sigma: float
    connectivity: int
    model: str | None
    content: str | None
    band_contrast: float | tuple[float, ...] | None
    band_centre: float | tuple[float, ...] | None
    object_size: float | None
    reach: float | None
    min_size: int
    n_segments: int | None
    level: float | None
    background: bool | None
    compactness: float | None
    alpha: bool | None
    partial: bool | None

    reported: frozenset[str]
    """The names of the options that the chosen methods read. `settings` lists these."""
    steps: tuple[float, ...]
    """For each axis of space, the distance between neighbours, where the shortest is 1."""
    encoding: Encoding
    """Turns the image's pixels into the planes that are filtered."""
    plane_bandwidth: float
    """`range_bandwidth` in the units of those planes."""
    color_box: tuple[float, ...] = ()
    """For `max_likelihood`, the sides of the box that holds all colours of the planes."""
    rule: "Rule | None" = None
    """For a grouping that uses a model: what it measures, and what a merge costs."""
    finds_objects: bool = False
    """Whether that rule tells objects from the background."""
    working_pixels: int | None = None
    """A photo, or a scene of large objects, is reduced to about so many pixels for merging."""
    bounds: Window | None = None
    """For such an image, and for superpixels, the box around the pixels that have data."""
    superpixel_size: float | None = None
    """How many pixels of the whole image have data, divided by `n_segments`."""
    band_model: BandModel | None = None
    """Fills in the bands that a pixel lacks, if the image has such gaps."""

    def prepared(self, raster: Raster) -> Raster:
        """Split the alpha off a tile or a frame and fill its gaps, as the plan expects."""
        raster = raster.split_alpha(self.alpha)
        return self.band_model.filled(raster) if self.band_model else raster

    @property
    def settings(self) -> Settings:
        """The options that give this plan again, whatever would be estimated from the image."""
        values = vars(self).items()
        return {k: value for k, value in values if k in self.reported and value is not None}

    @property
    def filter_row(self) -> MeanShift | MaxLikelihood | None:
        return FILTERS.get(self.filter)

    @property
    def grouping_row(self) -> Grouping:
        assert self.grouping
        return GROUPINGS[self.grouping]

    def filters_like(self, other: "Plan") -> bool:
        """Whether both plans make the same filtered image."""
        names = {"filter", "steps", "encoding", "plane_bandwidth", "color_box", "device"}
        names |= self.filter_row.options if self.filter_row else set()
        return all(getattr(self, name) == getattr(other, name) for name in names)
