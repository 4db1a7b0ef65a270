"""Making the most of few labels: scoring on a part that is held out, and filling in the rest.

An image may have only some objects outlined. The bundled model's own cut then stands in for the
labels around them, at a low weight, so that the fitted model does not forget the background.
"""

from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from shiftseg.arrays import Array, Floats, Valid
from shiftseg.filters.modes import Modes
from shiftseg.hierarchies.building import build_hierarchy
from shiftseg.image.blur import blur
from shiftseg.lattice.cracks import Cracks
from shiftseg.lattice.distances import distance_map
from shiftseg.methods import DEFAULT_GROUPING
from shiftseg.metrics import object_covering
from shiftseg.pipeline.one_image import grouped, planned
from shiftseg.training.scene_examples import beside_boundaries, without_strips

_HELD_OUT = 0.2  # the share of an image's labels
_MOST_SCORED = 5  # images
_LEAST_GAPS = 0.1  # An image with only some objects outlined has more than this share unlabelled.
# An outlined pixel has weight 1. The stand-in labels have these: next to an outline, on empty
# background, and anywhere else.
_NEAR_WEIGHT, _EMPTY_WEIGHT, _FAR_WEIGHT = 0.9, 0.3, 0.002
# Background is empty where even a cut at this level has no boundary within an object's width.
_FINE_LEVEL = 0.15


class Labelled(NamedTuple):
    name: str
    image: Modes
    """The image, with the plan that `segment` would make for it."""
    truths: Array
    """(T, H, W): each numbered from 1, with 0 for pixels that teach nothing."""
    grounds: Valid
    """(T, H, W): where the user's label was 0, which is the background."""
    is_sparse: bool
    """Whether only some objects are outlined."""

    @property
    def objects(self) -> Array:
        """The first truth, with 0 for the background too."""
        return np.asarray(self.truths[0] * ~self.grounds[0])


def has_outlines(truth: Array, ground: Valid, valid: Valid) -> bool:
    """Whether a truth only outlines some objects.

    If so, most of its boundaries face unlabelled pixels, which are more than thin membranes, and
    no background is labelled.
    """
    cracks = Cracks.between((truth.astype(np.int32) + 1) * valid)
    is_open = np.minimum(truth.take(cracks.first), truth.take(cracks.second)) == 0
    if 2 * is_open.sum() <= len(is_open) or (ground & (truth > 0)).any():
        return False
    gaps = without_strips(truth.reshape(-1, truth.shape[-1])).reshape(truth.shape) == 0
    return bool(gaps[valid].mean() > _LEAST_GAPS)


class Scored(NamedTuple):
    image: Modes
    truth: Array
    """Its objects from 1, with 0 for the background and -1 for pixels that are not scored."""


def covering(parts: list[Scored], **options: Any) -> float:
    """The mean object covering of the cuts that `segment` makes with these further options."""

    def score(image: Modes, truth: Array) -> float:
        labels = grouped(planned(image._raster, image._given | options, DEFAULT_GROUPING))
        return object_covering(labels, np.ma.masked_less(truth, 0), axes="zyx"[-labels.ndim :])

    return fmean(score(*part) for part in parts)


def spread(images: list[Labelled]) -> list[Labelled]:
    """A few evenly spaced images, to score."""
    return images[:: -(-len(images) // _MOST_SCORED)]


def hold_out(images: list[Labelled]) -> list[Scored]:
    """Take the rightmost labels out of a few of the images, in place, and return them."""
    held = []
    for image in spread(images):
        objects = image.objects.astype(np.int32)
        columns = np.broadcast_to(np.arange(objects.shape[-1]), objects.shape)
        if not objects.any():
            continue
        places = columns[objects > 0]
        if image.is_sparse:  # Outlined objects are taken whole, by their centres.
            sizes = np.bincount(objects.ravel())
            centres = np.bincount(objects.ravel(), columns.ravel()) / sizes.clip(1)
            columns, places = centres[objects], centres[1:][sizes[1:] > 0]
        taken = columns > np.quantile(places, 1 - _HELD_OUT, method="lower")
        if objects[taken].any():
            # With outlines, all other pixels are scored as background.
            scored = image.is_sparse or taken & (image.truths[0] > 0)
            held.append(Scored(image.image, np.where(scored, objects * taken, -1)))
            image.truths[:, taken] = 0
    return held


def filled_in(image: Labelled, width: float) -> tuple[Labelled, Floats]:
    """Fill in the labels around an image's outlines, and give each pixel's weight, up to 1.

    `width` is that of a typical object.
    """
    tree = build_hierarchy(image.image)
    outlined, own = image.truths[0] > 0, image.truths[0].astype(np.int32)
    truth = np.where(outlined, own, tree.cut() + own.max()) * image.image.mask
    ground = ~outlined & (tree.cut(background=True) == 0)
    # The pixels just outside an outline are nearly as sure as those inside.
    near = blur(outlined[None].astype(np.float32), image.image.mask, 1.5)[0] > 0.03
    edges = beside_boundaries(np.where(outlined, -1, tree.cut(level=_FINE_LEVEL)) + 2)
    empty = ground & (distance_map(edges.reshape(-1, own.shape[-1])) > width).reshape(own.shape)
    choices = np.array([1, _NEAR_WEIGHT, _EMPTY_WEIGHT], np.float32)
    weights = np.select([outlined, near, empty], list(choices), np.float32(_FAR_WEIGHT))
    return image._replace(truths=truth[None], grounds=ground[None]), weights
