"""From labelled images to the examples of one rule, and so to a model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.errors import ImageError, OptionError
from shiftseg.evaluation.datasets import Sample, outlines_on
from shiftseg.files.reading.handed_in import paired
from shiftseg.files.reading.xarrays import is_xarray
from shiftseg.filters.modes import Modes
from shiftseg.image.axes import arranged, label_axes
from shiftseg.image.intake import take_in
from shiftseg.merging.reduction import Reduction
from shiftseg.methods import DEFAULT_GROUPING
from shiftseg.options import Settings
from shiftseg.pipeline.one_image import planned
from shiftseg.regions.pieces import pieces
from shiftseg.rules.glance import USUAL_SIZE
from shiftseg.rules.models import Model, bundled_model
from shiftseg.rules.photo import PICTURES, PhotoRule, model_channels
from shiftseg.rules.scene import SceneRule
from shiftseg.training.few_labels import Labelled, Scored, covering, filled_in, has_outlines, spread
from shiftseg.training.photo_examples import Example
from shiftseg.training.photos import fit_photos
from shiftseg.training.scene_examples import SceneExample, typical_width
from shiftseg.training.scenes import fit_scenes

Pair = tuple[Any, Any]
"""An image as `segment` takes it, and its labels: an array, or polygons in a GeoDataFrame."""


def labelled(
    sample: Sample | Pair, reading: Mapping[str, Any], options: Settings, ignore_label: int | None
) -> list[Labelled]:
    """A sample's plane or volume with its labels. A series gives one for each of its items."""
    if isinstance(sample, Sample):
        name, pixels = str(sample.image), sample.read_image(**reading)
        truths = sample.read_truths(warn=False)
    else:
        name = "an image"
        try:
            pixels, truth = sample
        except (TypeError, ValueError):
            raise OptionError(
                "samples must come from load_dataset, or be a list of pairs: [(image, labels)]"
            ) from None
        if hasattr(truth, "to_crs"):
            truth = outlines_on(truth, pixels, options.get("axes"), options.get("channel_axis"))
        if is_xarray(pixels):
            pair = paired(truth, pixels)
            pixels, truth = pair.read(), np.ma.masked_array(pair.labels, np.ma.getmask(truth))
        truths = [np.asanyarray(truth)]
    raster, given = take_in(pixels, options)
    shape = raster.labels_as_given(raster.valid).shape
    for truth in truths:
        if truth.shape != shape:
            raise ImageError(
                f"{name} has the shape {shape} and its labels {truth.shape}: resample them"
            )
    truths = [arranged(each, label_axes(raster.axes)).reshape(raster.shape) for each in truths]
    found = []
    for place in np.ndindex(raster.shape[: len(raster.series_axes)]):
        image = planned(raster.item(*place).as_arranged(), given, DEFAULT_GROUPING)
        numbered = np.stack([_numbered(each[place], image.mask, ignore_label) for each in truths])
        grounds = np.array([np.asarray(each[place]) == 0 for each in truths])
        # A photo's model learns only from the labelled pixels themselves.
        is_sparse = has_outlines(numbered[0], grounds[0], image.mask)
        is_sparse &= given.get("content") != "photo"
        found.append(Labelled(name, image, numbered, grounds, is_sparse))
    return found


def content_for(images: list[Labelled]) -> str:
    """Photo if most images look like photos, unless the rule for scenes suits the labels better."""
    photos = [each for each in images if each.image.plan.content == "photo" and not each.is_sparse]
    if 2 * len(photos) <= len(images):
        return "scene"
    if "content" in photos[0].image._given:
        return "photo"
    some = spread(photos)
    parts = [
        Scored(each.image, np.where(each.truths[0], each.objects.astype(np.int32), -1))
        for each in some
    ]
    as_scene = covering(parts, content="scene", object_size=_object_size(some) or USUAL_SIZE)
    return "photo" if covering(parts) > as_scene else "scene"


def fit_model(
    images: list[Labelled], content: str, steps: int, seed: int, from_scratch: bool
) -> Model:
    """A model for this content, fitted to the images. Their list is emptied, to spare memory."""
    start = None if from_scratch else bundled_model(content)
    taken = (images.pop(0) for _ in range(len(images)))
    if content == "photo":
        return fit_photos([photo_example(each) for each in taken], steps, seed, start)
    size = _object_size(images)
    scenes = [example for each in taken for example in scene_examples(each, size or USUAL_SIZE)]
    return replace(fit_scenes(scenes, steps, seed, start), object_size=np.array([size], "f4"))


def _object_size(images: list[Labelled]) -> float:
    """The typical width of the labelled objects, which a model then expects of other images."""
    sizes = [each.image._given.get("object_size") or _width(each) for each in images]
    return float(f"{np.median([size for size in sizes if size] or [0]):.2g}")


def _width(image: Labelled) -> float:
    objects = image.objects.astype(np.int32)
    if objects.ndim == 3:
        objects = np.vstack(list(np.moveaxis(objects, int(np.argmax(image.image.plan.steps)), 0)))
    objects = pieces(objects)
    if objects.max() > 2 and not (image.is_sparse or image.grounds.any()):
        # In a map of classes, the largest patch is likely to be the background.
        objects *= objects != 1 + np.bincount(objects.ravel())[1:].argmax()
    return typical_width(objects)


def photo_example(labelled: Labelled) -> Example:
    image, truths = _planned_as("photo", labelled.image), labelled.truths
    rule = image.plan.rule
    if not (isinstance(rule, PhotoRule) and rule.view.is_picture):
        raise ImageError(
            f"a model is for one kind of image, and {labelled.name} is no colour or grey picture: "
            "set content to scene, or leave it out of the data set"
        )
    planes, valid = rule.view.encode(image._raster), image.mask
    if (reduction := Reduction.planned(image.plan)) and reduction.reduced != valid.shape:
        planes, valid = reduction.means(reduction.sums(planes, valid))
        truths = reduction.sample(truths)
    return Example(model_channels(planes, valid, PICTURES), valid, truths)


def scene_examples(labelled: Labelled, object_size: float) -> list[SceneExample]:
    """An example for each truth and slice, at the size at which `segment` would cut the image."""
    image = _planned_as("scene", labelled.image, object_size=object_size)
    labelled, weights = labelled._replace(image=image), None
    if labelled.is_sparse:
        labelled, weights = filled_in(labelled, object_size)
    rule, raster = image.plan.rule, image._raster
    truths, grounds = labelled.truths, labelled.grounds
    assert isinstance(rule, SceneRule)
    if reduction := Reduction.planned(image.plan):
        sums = reduction.sums(rule.to_reduce(raster), raster.valid)
        raster, rule = rule.reduced(*reduction.means(sums))
        truths, grounds = reduction.sample(truths), reduction.sample(grounds)
        weights = None if weights is None else reduction.sample(weights)
    planes, valid = rule.planes(raster), raster.valid
    # The rule sees a volume in slices. Those across the thickest axis are the sharpest.
    slices: list[tuple[Any, ...]] = [()]
    if valid.ndim == 3:
        normal = int(np.argmax(image.plan.steps))
        slices = [(*[slice(None)] * normal, index) for index in range(valid.shape[normal])]
    # Volumes are often labelled in only a few slices, so the others are left out.
    return [
        replace(
            SceneExample.of(planes[:, *at], valid[at], truth[at], ~ground[at] & (truth[at] > 0)),
            weights=None if weights is None else weights[at],
            zoom=rule.zoom,
        )
        for truth, ground in zip(truths, grounds, strict=True)
        for at in slices
        if (truth[at].any() if weights is None else weights[at].max() == 1) or not at
    ]


def _planned_as(content: str, image: Modes, **options: float) -> Modes:
    return planned(image._raster, image._given | {"content": content, **options}, DEFAULT_GROUPING)


def _numbered(truth: Array, valid: Valid, ignore_label: int | None) -> Array:
    """Labels from 1, with 0 for pixels that are ignored, masked or without data."""
    known, truth = valid & ~np.ma.getmaskarray(truth), np.asarray(truth)
    if ignore_label is not None:
        known &= truth != ignore_label
    labels, ranks = np.unique(truth[known], return_inverse=True)
    numbered = np.zeros(truth.shape, np.min_scalar_type(len(labels)))
    numbered[known] = ranks + 1
    return numbered
