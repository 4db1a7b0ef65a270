"""The first stage on an image in memory: take it in, plan, and filter."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from shiftseg.arrays import Array, Planes, Valid
from shiftseg.errors import OptionError
from shiftseg.filters.run import run_filter
from shiftseg.image.intake import Raster, take_in
from shiftseg.image.survey import Surveyor, alpha_counts, is_alpha
from shiftseg.options import FilterOptions, Settings, checked, names_in
from shiftseg.pipeline.planning import Plan, plan_filter, refuse_ignored
from shiftseg.runtime import devices, progress, threads

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Modes:
    """A filtered image, which `group` can cut in many ways."""

    planes: Planes = field(repr=False)
    """The points' final colours, as the algorithms hold them."""
    shift_planes: Planes = field(repr=False)
    raster: Raster = field(repr=False)
    """The image that was filtered, without its alpha."""
    plan: Plan = field(repr=False)
    settings: Settings
    """Every option as it was used, estimates included. Pass it back in to treat a series alike."""

    @cached_property
    def values(self) -> Array:
        """float32 (H, W, C): each point's final colour in the working colour space.

        In `native` that is the image's own units. Pixels without data are NaN.
        """
        values: Array = self.planes.transpose(1, 2, 0)
        encoding = self.plan.encoding
        if not encoding.is_picture:
            take = devices.holding(values).take
            values = values / take(encoding.scale) + take(encoding.offset)
        values = values.astype(np.float32, order="C")
        values[~self.mask] = np.nan
        return values

    @cached_property
    def shift(self) -> Array:
        """float32 (H, W, 2): the rows and columns that each point moved."""
        return self.shift_planes.transpose(1, 2, 0).copy()

    @property
    def mask(self) -> Valid:
        """(H, W), True where there is data."""
        return self.raster.valid

    def on(self, device: devices.Device) -> "Modes":
        """The same, with its arrays on that device."""
        planes, shift = device.take(self.planes), device.take(self.shift_planes)
        return replace(self, planes=planes, shift_planes=shift, raster=self.raster.on(device))


def run_as_asked(job: Callable[[], Result], given: Settings, values: int) -> Result:
    """Run a job on so many values with the threads and progress bar given, open to Ctrl-C."""
    with threads.limit(given.get("threads")), progress.showing(given.get("progress")):
        # CuPy's current device and stream belong to the calling thread.
        on_gpu = given.get("device") == "cuda"
        return job() if on_gpu else threads.interruptible_if_large(job, values)


def take_in_with(image: Any, options: Mapping[str, object]) -> tuple[Raster, Settings]:
    """The checked image and options. An image on a GPU is filtered there unless told otherwise."""
    given = checked(options)
    if devices.is_on_gpu(image) and given.get("filter") != "none":
        given.setdefault("device", "cuda")
    return take_in(image, given.get("mask"), given.get("channel_axis")), given


def split_alpha(raster: Raster, given: Settings) -> tuple[Raster, Settings]:
    """The raster with any alpha turned into no data, and the setting that says which it was."""
    bands = raster.pixels.shape[2]
    if given.get("alpha") and bands not in (2, 4):
        raise OptionError(f"alpha needs an image of 2 or 4 channels, not {bands}")
    if bands != 4 and not given.get("alpha"):
        return raster, {}
    alpha = given["alpha"] if "alpha" in given else is_alpha(alpha_counts(raster))
    return raster.without_alpha() if alpha else raster, {"alpha": alpha}


def filter_raster(
    raster: Raster, plan: Plan, settings: Settings | None = None, wanted: Valid | None = None
) -> Modes:
    """Carry out a plan on an image, or on a tile of it. The result is on the raster's device."""
    modes = _filter_on_its_device(raster, plan, settings or plan.settings, wanted)
    home = devices.holding(raster.pixels)
    return replace(modes, raster=raster).on(home)


def _filter_on_its_device(
    raster: Raster, plan: Plan, settings: Settings, wanted: Valid | None
) -> Modes:
    device = _device(raster, plan)
    raster = raster.on(device)
    planes = plan.encoding.encode(raster, device)
    if plan.filter:
        planes, shift = run_filter(planes, raster.valid, plan.filter, wanted)
    else:
        shift = device.xp.zeros((2, *raster.valid.shape), np.float32)
    return Modes(planes, shift, raster, plan, settings)


def _device(raster: Raster, plan: Plan) -> devices.Device:
    return plan.filter.checked_device() if plan.filter else devices.holding(raster.pixels)


def prepare(whole: Raster, given: Settings, grouping: str | None) -> tuple[Raster, Plan, Settings]:
    raster, alpha = split_alpha(whole, given)
    plan = plan_filter(given, Surveyor(raster), raster.pixels.shape[2], grouping)
    return raster, plan, plan.settings | alpha


def find_image_modes(image: Any, options: Mapping[str, object]) -> Modes:
    whole, given = take_in_with(image, options)

    def job() -> Modes:
        # With no filter, the bandwidths are kept as units for the grouping that follows.
        grouping = "joint_components" if given.get("filter") == "none" else None
        own = {name: value for name, value in given.items() if name not in names_in(FilterOptions)}
        refuse_ignored(own, {"filter", "content"}, "find_modes")
        # `merge` reads the pixels again, and the caller's array may have changed by then.
        kept = replace(whole, pixels=whole.pixels.copy())
        return filter_raster(*prepare(kept, given, grouping))

    return run_as_asked(job, given, whole.pixels.size)


def smooth_raster(whole: Raster, raster: Raster, plan: Plan, wanted: Valid | None = None) -> Array:
    """Filter `raster`, which is `whole` without its alpha: (H, W, C) with the dtype of `whole`."""
    home, device = devices.holding(whole.pixels), _device(raster, plan)
    modes = _filter_on_its_device(raster, plan, plan.settings, wanted)
    pixels = device.xp.empty_like(modes.raster.pixels, order="C")
    plan.encoding.decode_into(pixels, modes.planes, modes.raster, device)
    pixels = home.take(pixels)
    if pixels.shape != whole.pixels.shape:
        pixels = home.xp.concatenate([pixels, whole.pixels[..., -1:]], axis=2)
    smoothed: Array = pixels.astype(whole.pixels.dtype, copy=False)
    return smoothed


def smooth_image(image: Any, options: Mapping[str, object]) -> tuple[Array, Settings]:
    whole, given = take_in_with(image, options)

    def job() -> tuple[Array, Settings]:
        raster, plan, settings = prepare(whole, given, None)
        return whole.as_given(smooth_raster(whole, raster, plan)), settings

    smoothed, settings = run_as_asked(job, given, whole.pixels.size)
    if hasattr(image, "filled"):
        smoothed = np.ma.masked_array(smoothed, image.mask, fill_value=image.fill_value, copy=True)
    return smoothed, settings
