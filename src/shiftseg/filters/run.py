"""Run any filter by name, on planes that are already in their working colour space."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from shiftseg.arrays import Planes, Valid
from shiftseg.errors import DeviceError
from shiftseg.filters import max_likelihood
from shiftseg.filters.gpu_points import GpuPoints
from shiftseg.filters.layout import Layout
from shiftseg.filters.mean_shift import mean_shift
from shiftseg.filters.points import Points
from shiftseg.filters.step import Step
from shiftseg.filters.window import EPANECHNIKOV, GAUSSIAN
from shiftseg.methods import FILTERS, MaxLikelihood, MeanShift
from shiftseg.runtime import devices

KERNELS = {"epanechnikov": EPANECHNIKOV, "gaussian": GAUSSIAN}


@dataclass(frozen=True)
class Filter:
    """A filter with all its parameters. `range_bandwidth` is in the planes' units."""

    name: str
    spatial_bandwidth: float
    range_bandwidth: float
    kernel: str = "gaussian"
    max_iter: int = 20
    tol: float = 0.1
    update: str = "synchronous"
    rounds: int = 6
    sides: Sequence[float] = ()
    """For max_likelihood: the sides of the box that holds all colours."""
    device: str = "cpu"

    def checked_device(self) -> devices.Device:
        if self.device != "cpu":
            if self.update == "in_place":
                raise DeviceError("update in_place is serial, and runs only on device cpu")
            if isinstance(self.method, MeanShift) and self.method.current_positions:
                raise DeviceError(f"{self.name} sorts its references, and runs only on device cpu")
        return devices.named(self.device)

    @property
    def method(self) -> MeanShift | MaxLikelihood:
        return FILTERS[self.name]

    @property
    def steps(self) -> int:
        once = isinstance(self.method, MeanShift) and not self.method.iterates
        return 1 if once else self.max_iter

    @property
    def radius(self) -> int:
        """The window reaches this many pixels each way."""
        if isinstance(self.method, MeanShift):
            return math.ceil(self.spatial_bandwidth)
        return max_likelihood.radius(self.spatial_bandwidth, self._log_clutter)

    @property
    def stages(self) -> tuple[Step, ...]:
        """The kinds of step that a point takes."""
        scales = self.spatial_bandwidth, self.range_bandwidth, self.tol
        if isinstance(self.method, MeanShift):
            return (Step(KERNELS[self.kernel], *scales, moves_position=self.method.moves),)
        return max_likelihood.stages(*scales, self._log_clutter)

    @property
    def _log_clutter(self) -> float:
        return max_likelihood.log_clutter(self.range_bandwidth, self.sides)


def run_filter(
    planes: Planes, valid: Valid, chosen: Filter, wanted: Valid | None = None
) -> tuple[Planes, Planes]:
    """Each point's final colour, (C, H, W), and the rows and columns that it moved, (2, H, W).

    Both are 0 where there is no data. The shift need not be contiguous. Wherever the filter runs,
    the results are on the device that holds `planes`.

    Where references never change, `wanted` may pick the points to move. The others count as
    references only, and their results are 0.
    """
    home, device = devices.holding(planes), chosen.checked_device()
    planes, valid = device.take(planes), device.take(valid)
    channels, height, width = planes.shape
    layout = Layout(channels, height, width, chosen.radius)
    image = layout.pad(planes, valid, device.xp)
    movers = valid if wanted is None else valid & device.take(wanted)
    points = GpuPoints(layout, movers, device) if device.launch else Points(layout, movers)
    if isinstance(chosen.method, MeanShift):
        in_place = chosen.update == "in_place"
        colors = mean_shift(chosen.method, chosen.stages[0], chosen.steps, points, image, in_place)
    else:
        colors = max_likelihood.max_likelihood(
            chosen.stages, chosen.steps, chosen.rounds, points, image
        )
    del image
    values, shift = layout.image(colors).copy(), layout.image(points.shift)
    if not movers.all():
        for result in (values, shift):
            device.xp.copyto(result, 0.0, where=~movers)
    return home.take(values), home.take(shift)
