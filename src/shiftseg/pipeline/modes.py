"""The first stage on an image in memory: take it in, plan, and filter."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from shiftseg.base import progress, threads
from shiftseg.base.arrays import Array, Planes, Valid
from shiftseg.base.errors import OptionError
from shiftseg.base.intake import Raster, take_in
from shiftseg.base.options import Settings, checked
from shiftseg.base.survey import Surveyor, alpha_counts, is_alpha
from shiftseg.filters.run import run_filter
from shiftseg.pipeline.settings import Plan, plan_filter

Result = TypeVar("Result")

_QUICK_VALUES = 3_000_000  # no single kernel or sort on fewer values takes a second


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
        values = self.planes.transpose(1, 2, 0)
        encoding = self.plan.encoding
        if not encoding.is_picture:
            values = values / np.array(encoding.scale) + np.array(encoding.offset)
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


def run_as_asked(job: Callable[[], Result], given: Settings, values: int) -> Result:
    """Run a job on so many values with the threads and progress bar given, open to Ctrl-C."""
    with threads.limit(given.get("threads")), progress.showing(given.get("progress")):
        return job() if values < _QUICK_VALUES else threads.interruptible(job)


def split_alpha(raster: Raster, given: Settings) -> tuple[Raster, Settings]:
    """The raster with its alpha turned into no data, and the setting that says whether it had one."""
    bands = raster.pixels.shape[2]
    if given.get("alpha") and bands not in (2, 4):
        raise OptionError(f"alpha needs an image of 2 or 4 channels, not {bands}")
    if bands != 4 and not given.get("alpha"):
        return raster, {}
    alpha = given["alpha"] if "alpha" in given else is_alpha(alpha_counts(raster))
    return raster.without_alpha() if alpha else raster, {"alpha": alpha}


def filter_raster(raster: Raster, plan: Plan, settings: Settings | None = None) -> Modes:
    """Carry out a plan on an image, or on a tile of it."""
    planes = plan.encoding.encode(raster)
    if plan.filter:
        planes, shift = run_filter(planes, raster.valid, plan.filter)
    else:
        shift = np.zeros((2, *raster.valid.shape), np.float32)
    return Modes(planes, shift, raster, plan, settings or plan.settings)


def prepare(whole: Raster, given: Settings, grouping: str | None) -> tuple[Raster, Plan, Settings]:
    raster, alpha = split_alpha(whole, given)
    plan = plan_filter(given, Surveyor(raster), raster.pixels.shape[2], grouping)
    return raster, plan, plan.settings | alpha


def find_image_modes(image: Any, options: Mapping[str, object]) -> Modes:
    given = checked(options)
    whole = take_in(image, given.get("mask"), given.get("channel_axis"))
    return run_as_asked(
        lambda: filter_raster(*prepare(whole, given, None)), given, whole.pixels.size
    )


def to_pixels(modes: Modes, whole: Raster) -> Array:
    """The filtered image with the bands and dtype of `whole`, (H, W, C)."""
    pixels = np.empty(whole.pixels.shape, whole.pixels.dtype)
    bands = len(modes.planes)
    modes.plan.encoding.decode_into(pixels[..., :bands], modes.planes, modes.raster)
    pixels[..., bands:] = whole.pixels[..., bands:]
    return pixels


def smooth_image(image: Any, options: Mapping[str, object]) -> tuple[Array, Settings]:
    given = checked(options)
    whole = take_in(image, given.get("mask"), given.get("channel_axis"))

    def job() -> tuple[Array, Settings]:
        modes = filter_raster(*prepare(whole, given, None))
        return whole.as_given(to_pixels(modes, whole)), modes.settings

    smoothed, settings = run_as_asked(job, given, whole.pixels.size)
    if hasattr(image, "filled"):
        smoothed = np.ma.masked_array(smoothed, image.mask, fill_value=image.fill_value, copy=True)
    return smoothed, settings
