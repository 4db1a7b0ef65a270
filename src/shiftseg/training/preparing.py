"""From labelled images to the examples of one rule, and so to a model."""

from collections.abc import Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.errors import ImageError
from shiftseg.evaluation.datasets import Sample
from shiftseg.filters.modes import Modes
from shiftseg.image.axes import arranged, label_axes
from shiftseg.image.intake import take_in
from shiftseg.image.raster import Raster
from shiftseg.merging.reduction import Reduction
from shiftseg.methods import DEFAULT_GROUPING
from shiftseg.options import Settings
from shiftseg.pipeline.one_image import planned
from shiftseg.rules.models import Model, bundled_model
from shiftseg.rules.photo import PICTURES, PhotoRule, model_channels
from shiftseg.rules.scene import SceneRule
from shiftseg.training.photo_examples import Example
from shiftseg.training.photos import fit_photos
from shiftseg.training.scene_examples import SceneExample
from shiftseg.training.scenes import fit_scenes


class Labelled(NamedTuple):
    name: str
    image: Modes
    """With the plan that `segment` would make for it."""
    truths: Array
    """(T, H, W): each numbered from 1, with 0 for pixels that teach nothing."""
    grounds: Valid
    """(T, H, W): where each truth had the label 0."""


def labelled(
    sample: Sample, reading: Mapping[str, Any], options: Settings, ignore_label: int | None
) -> list[Labelled]:
    """A sample's plane or volume, or each one of its series."""
    raster, given = take_in(sample.read_image(**reading), options)
    name, truths = str(sample.image), sample.read_truths()
    shape = raster.labels_as_given(raster.valid).shape
    for truth in (truth for truth in truths if truth.shape != shape):
        raise ImageError(
            f"{name} has the shape {shape} and its labels {truth.shape}: resample them"
        )
    truths = [arranged(each, label_axes(raster.axes)).reshape(raster.shape) for each in truths]
    found = []
    for place in np.ndindex(raster.shape[: len(raster.series_axes)]):
        image = planned(reduce(Raster.item, place, raster), given, DEFAULT_GROUPING)
        numbered = np.stack([_numbered(each[place], image.mask, ignore_label) for each in truths])
        grounds = np.array([np.asarray(each[place]) == 0 for each in truths])
        found.append(Labelled(name, image, numbered, grounds))
    return found


def fit_model(images: list[Labelled], steps: int, seed: int, from_scratch: bool) -> Model:
    """Fit the rule that most of the images would get. The list is emptied, to spare memory."""
    if not any(each.truths.max() > 1 for each in images):
        raise ImageError("no label image has two regions, so there is nothing to learn from")
    photos = sum(each.image.plan.content == "photo" for each in images)
    content = "photo" if 2 * photos > len(images) else "scene"
    start = None if from_scratch else bundled_model(content)
    taken = (images.pop(0) for _ in range(len(images)))
    if content == "photo":
        return fit_photos([photo_example(each) for each in taken], steps, seed, start)
    scenes = [example for each in taken for example in scene_examples(each)]
    return fit_scenes(lambda rng: scenes[rng.integers(len(scenes))], steps, seed, start)


def photo_example(labelled: Labelled) -> Example:
    image, truths = _planned_as("photo", labelled.image), labelled.truths
    rule = image.plan.rule
    if not (isinstance(rule, PhotoRule) and rule.view.is_picture):
        raise ImageError(
            f"a model is for one kind of image, and {labelled.name} is no colour or grey picture: "
            "set content to scene, or leave it out of the data set"
        )
    planes, valid = rule.view.encode(image.raster), image.mask
    if (reduction := Reduction.planned(image.plan)) and reduction.reduced != valid.shape:
        planes, valid = reduction.means(reduction.sums(planes, valid))
        truths = reduction.sample(truths[:, *image.plan.bounds or ()])
    return Example(model_channels(planes, valid, PICTURES), valid, truths)


def scene_examples(labelled: Labelled) -> list[SceneExample]:
    image = _planned_as("scene", labelled.image)
    assert isinstance(image.plan.rule, SceneRule)
    planes = image.plan.rule.projection.encode(image.raster)
    valid, truths, grounds = image.mask, labelled.truths, labelled.grounds
    # The rule sees a volume in slices. Those across the thickest axis are the sharpest.
    cuts: list[tuple[Any, ...]] = [()]
    if valid.ndim == 3:
        normal = int(np.argmax(image.plan.steps))
        cuts = [(*[slice(None)] * normal, index) for index in range(valid.shape[normal])]
    return [
        SceneExample.of(planes[:, *at], valid[at], truth[at], ~ground[at] & (truth[at] > 0))
        for truth, ground in zip(truths, grounds, strict=True)
        for at in cuts
        if not at or truth[at].any()  # Volumes are often labelled in only a few slices.
    ]


def _planned_as(content: str, image: Modes) -> Modes:
    if image.plan.content == content:
        return image
    return planned(image.raster, image.given | {"content": content}, DEFAULT_GROUPING)


def _numbered(truth: Array, valid: Valid, ignore_label: int | None) -> Array:
    """Labels from 1, with 0 for pixels that are ignored, masked or without data."""
    known, truth = valid & ~np.ma.getmaskarray(truth), np.asarray(truth)
    if ignore_label is not None:
        known &= truth != ignore_label
    labels, ranks = np.unique(truth[known], return_inverse=True)
    numbered = np.zeros(truth.shape, np.min_scalar_type(len(labels)))
    numbered[known] = ranks + 1
    return numbered
