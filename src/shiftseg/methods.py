"""The tables of filters and groupings. Importing them loads no Numba."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MeanShift:
    """One of paper A's filters: each point steps to the weighted mean of its references."""

    moves: bool
    """The point's position moves, as well as its colour."""
    current_positions: bool = False
    """References sit where the last step left them, not on the pixel grid."""
    current_colors: bool = False
    """References have the colours of the last step, not of the image."""
    iterates: bool = True

    @property
    def independent(self) -> bool:
        """Whether each point goes its way whatever the others do."""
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

    @property
    def options(self) -> set[str]:
        return {"spatial_bandwidth", "range_bandwidth", "max_iter", "tol", "rounds"}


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

# The options that each grouping reads. The bandwidths are units of distance, filter or no filter.
GROUPINGS: dict[str, set[str]] = {
    "components": {"threshold", "connectivity", "min_size", "range_bandwidth"},
    "joint_components": {
        "threshold",
        "connectivity",
        "min_size",
        "range_bandwidth",
        "spatial_bandwidth",
    },
    "adaptive": {"k", "sigma", "connectivity", "min_size"},
    "merge": {"n_segments", "level", "min_size", "model", "content"},
}
