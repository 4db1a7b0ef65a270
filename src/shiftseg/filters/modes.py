"""`Modes` holds an image with its filter's result, and is what every grouping starts from."""

import numpy as np

from shiftseg.arrays import Array, Planes, Valid
from shiftseg.filters.run import device_of, no_shift, run_filter
from shiftseg.image.raster import Raster
from shiftseg.image.wrapper import Wrapper
from shiftseg.lattice.windows import Window
from shiftseg.options import Settings
from shiftseg.plan import Plan
from shiftseg.runtime import devices
from shiftseg.runtime.caching import cached_property

Filtered = tuple[Planes, Planes]
"""The points' final colours (C, ...), and how many pixels they moved along each axis."""


class Modes:
    """A filtered image, which `group` can cut in many ways.

    The arrays of a volume have (Z, H, W) in place of (H, W), whatever the order of its own axes.
    """

    _wrapper = Wrapper()

    def __init__(
        self,
        raster: Raster,
        plan: Plan,
        filtered: Filtered | None = None,
        given: Settings | None = None,
    ) -> None:
        """Without `filtered`, the filter runs when its result is first needed, if ever.

        `given` holds the options from which the plan was made.
        """
        self._raster, self.plan, self._result, self._given = raster, plan, filtered, given or {}
        if plan.filter_row and filtered is None:
            device_of(plan)  # This opens any GPU now, so that `thread_state.carried` passes it on.

    def __repr__(self) -> str:
        return f"Modes(settings={self.settings})"

    @property
    def _filtered(self) -> Filtered:
        if self._result is None:
            home = devices.holding(self._raster.pixels)
            planes, shift = _filter(self._raster, self.plan)
            self._result = home.take(planes), home.take(shift)
        return self._result

    @property
    def planes(self) -> Planes:
        """float32 (C, H, W): the points' final colours, in the units of `plan.encoding`."""
        return self._filtered[0]

    @cached_property
    def values(self) -> Array:
        """float32 (H, W, C): each point's final colour in the working colour space.

        In `native` that is the image's own units. Pixels without data are NaN.
        """
        values: Array = np.moveaxis(self.planes, 0, -1)
        encoding = self.plan.encoding
        if not encoding.is_picture:
            take = devices.holding(values).take
            values = values / take(encoding.scale) + take(encoding.offset)
        values = values.astype(np.float32, order="C")
        values[~self.mask] = np.nan
        return values

    @cached_property
    def shift(self) -> Array:
        """float32 (H, W, 2): the rows and columns that each point moved.

        For a volume it is (Z, H, W, 3), with the slices first.
        """
        return np.moveaxis(self._filtered[1], 0, -1).copy()

    @property
    def mask(self) -> Valid:
        """(H, W), True where there is data."""
        return self._raster.valid

    @property
    def settings(self) -> Settings:
        """Every option as it was used, estimates included. Pass it back to treat a series alike."""
        return self.plan.settings


def replanned(modes: Modes, plan: Plan) -> Modes:
    """The same image on the CPU with another plan. An equal filter is not run again."""
    cpu = devices.CPU
    kept = modes._result if plan.filters_like(modes.plan) else None
    return Modes(modes._raster.on(cpu), plan, kept and (cpu.take(kept[0]), cpu.take(kept[1])))


def filter_window(raster: Raster, plan: Plan, window: Window) -> Modes:
    """Filter one window of a raster. The pixels around it serve as references."""
    planes, shift = (devices.CPU.take(each)[:, *window] for each in _filter(raster, plan, window))
    return Modes(raster.part(window), plan, (np.ascontiguousarray(planes), shift))


def smoothed(raster: Raster, plan: Plan, window: Window | None = None) -> Array:
    """The filtered image with the raster's shape, dtype, colours and alpha.

    With a `window`, the pixels outside it may come out wrong.
    """
    home = devices.holding(raster.pixels)
    device = device_of(plan) if plan.filter_row else home
    there = raster.on(device)
    pixels = device.xp.empty_like(there.pixels, order="C")
    plan.encoding.decode_into(pixels, _filter(there, plan, window)[0], there, device)
    pixels = home.take(pixels)
    if raster.alpha is not None:
        pixels = home.xp.concatenate([pixels, raster.alpha], axis=-1)
    result: Array = pixels.astype(raster.pixels.dtype, copy=False)
    return result


def _filter(raster: Raster, plan: Plan, window: Window | None = None) -> Filtered:
    """Encode and filter a raster. The result stays on the device that ran the filter."""
    device = device_of(plan) if plan.filter_row else devices.holding(raster.pixels)
    raster = raster.on(device)
    if not plan.filter_row:
        return plan.encoding.encode(raster, device), no_shift(raster.shape, device.xp)
    return run_filter(plan.encoding.encode(raster, device), raster.valid, plan, window)
