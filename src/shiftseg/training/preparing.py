"""From labelled images in memory to a fitted merge rule."""

from collections.abc import Iterable

import numpy as np

from shiftseg.arrays import Array, Labels, Planes, Valid
from shiftseg.errors import ImageError, LimitError
from shiftseg.filters.run import run_filter
from shiftseg.image.intake import take_in
from shiftseg.merging.building import find_leaves
from shiftseg.merging.reduction import Reduction
from shiftseg.methods import DEFAULT_GROUPING
from shiftseg.options import Settings
from shiftseg.pipeline.planning import sketch_plan
from shiftseg.pipeline.segmenting import planned
from shiftseg.rules.choosing import describe_kind, kind_of
from shiftseg.rules.photo import GREY, MAX_MODEL_BANDS, PICTURES, Model, model_channels
from shiftseg.training.examples import Example
from shiftseg.training.schedule import fit_model

Labelled = tuple[str, Array, Settings, list[Array]]
"""An image's name, pixels and options, and one or more label images of it."""


def fit(images: Iterable[Labelled], ignore_label: int | None, steps: int, seed: int) -> Model:
    """Fit a rule to images of one kind. Pixels that have `ignore_label` teach nothing."""
    examples, bands, photos = examples_of(images, ignore_label)
    return fit_model(examples, bands, photos, leaves_of_example, steps, seed)


def examples_of(
    images: Iterable[Labelled], ignore_label: int | None
) -> tuple[list[Example], int, bool]:
    """The images as `merge` would see them, the model's `bands`, and whether any is a photo."""
    seen, names, photos = [], {}, False
    for name, pixels, options, truths in images:
        raster, given = take_in(pixels, options)
        plan = planned(raster, given, DEFAULT_GROUPING).plan
        assert plan.view
        planes, valid = plan.view.encode(raster), raster.valid
        names[kind_of(len(planes), plan.view.is_picture)] = name
        bands = _common_kind(names)
        numbered = np.stack([_numbered(name, truth, valid, ignore_label) for truth in truths])
        if reduction := Reduction.planned(valid.shape, plan):
            planes, valid = reduction.means(reduction.sums(planes, valid))
            numbered = reduction.sample(numbered)
        photos |= bool(plan.working_pixels)
        seen.append((planes, valid, numbered))
    if not any(truth.max() > 1 for _, _, truths in seen for truth in truths):
        raise ImageError("no label image has two regions, so there is nothing to learn from")
    examples = []
    while seen:  # so that two copies of the data set are never held
        planes, valid, numbered = seen.pop(0)
        examples.append(Example(model_channels(planes, valid, bands), valid, numbered))
    return examples, bands, photos


def leaves_of_example(values: Planes, valid: Valid) -> Labels:
    """The default leaves, found in a model's channels, whose scale is that of Luv."""
    plan = sketch_plan({}, 3, DEFAULT_GROUPING)
    return find_leaves(run_filter(values, valid, plan)[0], valid, plan)


def _common_kind(names: dict[int, str]) -> int:
    """The `bands` of a model for all the kinds of image, each of which has an example's name."""
    if max(names) > MAX_MODEL_BANDS:
        raise LimitError(
            f"{names[max(names)]} has {max(names)} bands, and a model has at most "
            f"{MAX_MODEL_BANDS}: pick some (--bands)"
        )
    if len(names) > 1 and max(names) > GREY:
        kinds = " and ".join(f"{name} is {describe_kind(kind)}" for kind, name in names.items())
        raise ImageError(f"a model is for one kind of image, but {kinds}")
    return PICTURES if PICTURES in names else max(names)


def _numbered(name: str, truth: Array, valid: Valid, ignore_label: int | None) -> Array:
    """Labels from 1, with 0 for pixels that are ignored, masked or without data."""
    if truth.shape != valid.shape:
        raise ImageError(
            f"{name} has the shape {valid.shape} and its labels {truth.shape}: resample them"
        )
    known, truth = valid & ~np.ma.getmaskarray(truth), np.asarray(truth)
    if ignore_label is not None:
        known &= truth != ignore_label
    labels, ranks = np.unique(truth[known], return_inverse=True)
    numbered = np.zeros(truth.shape, np.min_scalar_type(len(labels)))
    numbered[known] = ranks + 1
    return numbered
