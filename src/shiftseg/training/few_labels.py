"""Making the most of few labels: scoring on a part that is held out, and filling in the rest.

An image may have only some objects outlined. The bundled model's own cut then stands in for the
labels around them, at a low weight, so the fitted model keeps what that knew of the background.
"""

from typing import NamedTuple

import numpy as np

from shiftseg.arrays import Array, Floats, Valid
from shiftseg.filters.modes import Modes
from shiftseg.hierarchies.building import build_hierarchy
from shiftseg.image.blur import blur
from shiftseg.lattice.cracks import Cracks
from shiftseg.metrics import object_covering

_HELD_OUT = 0.2
_MOST_SCORED = 5  # images
_STAND_IN_WEIGHT = 0.3  # of all stand-in labels together, beside 1 for the outlined objects


class Labelled(NamedTuple):
    name: str
    image: Modes
    """With the plan that `segment` would make for it."""
    truths: Array
    """(T, H, W): each numbered from 1, with 0 for pixels that teach nothing."""
    grounds: Valid
    """(T, H, W): where each truth had the label 0."""
    is_sparse: bool
    """Whether only some objects are outlined."""

    @property
    def objects(self) -> Array:
        """The first truth, with 0 for the background too."""
        return np.asarray(self.truths[0] * ~self.grounds[0])


def has_outlines(truth: Array, ground: Valid, valid: Valid) -> bool:
    """Whether it labels single objects: there is no label beyond most of their outlines."""
    cracks = Cracks.between((truth.astype(np.int32) + 1) * valid)
    is_open = np.minimum(truth.take(cracks.first), truth.take(cracks.second)) == 0
    return bool(2 * is_open.sum() > len(is_open) and not (ground & (truth > 0)).any())


class HeldOut(NamedTuple):
    image: Modes
    truth: Array
    """Its objects from 1, with 0 for the background and -1 for pixels that are not scored."""

    def score(self, labels: Array) -> float:
        return object_covering(labels, np.ma.masked_less(self.truth, 0), axes="zyx"[-labels.ndim :])


def hold_out(images: list[Labelled]) -> list[HeldOut]:
    """Take the rightmost labels out of a few of the images, in place, and return them."""
    held = []
    for image in images[:: -(-len(images) // _MOST_SCORED)]:
        objects = image.objects.astype(np.int32)
        columns = np.broadcast_to(np.arange(objects.shape[-1]), objects.shape)
        if image.is_sparse:  # Only whole objects can be outlines.
            sizes = np.bincount(objects.ravel()).clip(1)
            columns = (np.bincount(objects.ravel(), columns.ravel()) / sizes)[objects]
        if not objects.any():
            continue
        taken = columns > np.quantile(columns[objects > 0], 1 - _HELD_OUT, method="lower")
        if objects[taken].any():
            scored = image.is_sparse or taken & (image.truths[0] > 0)
            held.append(HeldOut(image.image, np.where(scored, objects * taken, -1)))
            image.truths[:, taken] = 0
    return held


def filled_in(image: Labelled) -> tuple[Labelled, Floats]:
    """A sparse scene with labels everywhere, and how much each pixel's label counts, up to 1."""
    tree = build_hierarchy(image.image)
    outlined, own = image.truths[0] > 0, image.truths[0].astype(np.int32)
    truth = np.where(outlined, own, tree.cut() + own.max()) * image.image.mask
    ground = ~outlined & (tree.cut(background=True) == 0)
    # The pixels just outside an outline are as sure as those inside.
    sure = blur(outlined[None].astype(np.float32), image.image.mask, 1.5)[0] > 0.03
    rest = min(_STAND_IN_WEIGHT * sure.sum() / max((~sure).sum(), 1), 1)
    weights = np.where(sure, 1, rest).astype(np.float32)
    return image._replace(truths=truth[None], grounds=ground[None]), weights
