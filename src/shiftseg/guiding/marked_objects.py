"""Objects from markers, such as cells from their nuclei, on a background that stays 0.

Nobody marks the background, so its look is learned from the pixels that are far from all markers.
A pixel is then judged by its look, by the pixel network, and by its distance from a marker.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from shiftseg.arrays import Array, Floats, Indices, Labels, Planes, Valid
from shiftseg.guiding.clusters import cluster_means, clustered, nearest_centres
from shiftseg.guiding.flooding import Neighbours, flood
from shiftseg.guiding.patches import COLOUR, POSITION, SIZE, SQUARES, measured, strength_of
from shiftseg.image.blur import blur
from shiftseg.lattice.distances import nearest_marks
from shiftseg.merging.tree import Tree
from shiftseg.regions.adjacency import adjacency
from shiftseg.regions.painting import painted
from shiftseg.regions.pieces import pieces, pieces_of_both

_KINDS = 48  # Pixels are sorted into this many clusters.
_SAMPLES = 2000  # The clusters are found from this many pixels near markers, and as many far away.
# The log-odds of being on an object: the weights of four kinds of evidence, and a constant.
_BY_LOOK, _BY_NETWORK, _BY_DISTANCE, _BY_LEAF_DISTANCE, _PRIOR = 0.5, 1.2, -1.5, -1.1, 1.2
_REMOTENESS = (-2.0, 1.5)
"""A pixel's remoteness is the logarithm of its distance from a marker over the typical distance
within objects. These bounds on it let a clear look win at any distance."""
_HOLE = 0.5  # Background that is nowhere more remote than this is a hole in an object.


def grown_objects(
    leaves: Labels,
    tree: Tree,
    shares: Array,
    planes: Planes,
    markers: Labels,
    steps: Sequence[float],
) -> Labels:
    """Give each pixel of an object the number of its marker. Those are numbered from 1.

    `shares` is how much of each leaf the pixel network takes to be on an object.
    """
    if not (markers.any() and leaves[markers == 0].any()):
        return markers
    distances, nearest = nearest_marks(markers, steps)
    inside = _on_objects(leaves, shares, planes, markers, distances, steps)
    # Leaves are cut halfway between markers, so that no part holds two of them.
    parts = pieces_of_both(leaves * inside, nearest)
    count, pairs = int(parts.max()), adjacency(parts).pairs
    leaf, closest, seeds = np.zeros((3, count + 1), np.int32)
    leaf[parts], closest[parts], seeds[parts[markers != 0]] = leaves, nearest, markers[markers != 0]
    dates = tree.joining(leaf[pairs + 1] - 1)  # the number of the merge that joins each pair
    pairs, dates = (each[dates < len(tree.merges)] for each in (pairs, dates))  # Zones never join.
    levels = np.append(tree.levels, np.float32(0))[dates]  # Within a leaf, the date is -1.
    sums = measured(parts, count, (markers != 0)[None].astype(np.float32))[0]
    means, (one, other) = sums / sums[:, SIZE, None], pairs.T
    # A nucleus has a strong outline, but that must not hold its own cell back.
    is_marker = means[:, COLOUR] > 0.5
    levels[(closest[one + 1] == closest[other + 1]) & (is_marker[one] | is_marker[other])] = 0
    centres = means[:, POSITION:SQUARES][:, -parts.ndim :] * steps
    spans = np.linalg.norm(centres[one] - centres[other], axis=1)
    costs = 2 * strength_of(levels) + spans / max(distances[inside].mean(), 1)
    owners = flood(Neighbours.of(count, pairs), costs.astype(np.float32), seeds[1:]).labels
    return painted(np.insert(owners, 0, 0), parts)


def within_reach(labels: Labels, markers: Labels, reach: float, steps: Sequence[float]) -> Labels:
    """Keep the pixels that are within `reach` of their own marker, and connected to it."""
    distances, nearest = nearest_marks(markers, steps)
    labels = labels * (distances <= reach)
    no_planes = np.zeros((1, *labels.shape), np.float32)
    boxes = measured(labels, int(markers.max()), no_planes)[1]
    for number in np.unique(labels[(labels != nearest) & (labels != 0)]):
        box = tuple(map(slice, *boxes[number - 1, :, -labels.ndim :]))
        is_beyond = nearest_marks(markers[box] == number, steps)[0] > reach
        labels[box][is_beyond & (labels[box] == number)] = 0
    return np.asarray(labels * _joined_to(markers != 0, labels))


def _on_objects(
    leaves: Labels,
    shares: Array,
    planes: Planes,
    markers: Labels,
    distances: Floats,
    steps: Sequence[float],
) -> Valid:
    """Which pixels lie on objects.

    A first guess by looks tells how far objects extend. From that guess the looks of the objects
    and of the background are learned again, and each pixel is judged by all the evidence.
    """
    valid, marked = leaves != 0, markers != 0
    unmarked, sizes = valid & ~marked, np.bincount(leaves.ravel()).clip(1)
    smoothed = partial(blur, valid=valid, sigma=1, steps=steps)

    def leaf_means(image: Array) -> Array:
        return painted((np.bincount(leaves.ravel(), image.ravel()) / sizes).astype("f4"), leaves)

    # The network is trusted as far as it takes the pixels just beside the markers for objects.
    share = painted(np.insert(shares, 0, 0).astype(np.float32), leaves)
    beside = share[unmarked & (distances <= 2 * max(steps))]
    by_network = (2 * share - 1) * beside.sum() / max(len(beside), 1)
    # A pixel's rank is the share of unmarked pixels that are no farther from a marker than it is.
    # Unlike a distance, that does not depend on the objects' size.
    rings = distances.astype(np.int32)
    counts = np.cumsum(np.bincount(rings[unmarked], minlength=rings.max() + 1))
    rank = (counts / counts[-1]).astype(np.float32).take(rings) * unmarked
    # `far` weighs each pixel as a sample of the background, and `near` as one of the objects.
    far = np.square(np.square(rank)) * (1.05 - share)
    radius = (np.prod(steps) * marked.sum() / markers.max()) ** (1 / marked.ndim) / 4
    near = np.exp(-distances / np.float32(max(radius, 2))) * valid
    kinds = _kinds_of_pixels(planes, valid, near, far, steps)

    by_look = _log_ratios(kinds, near, far, rarest=2e-3)
    guess = 0.7 * (smoothed(by_look[None])[0] + leaf_means(by_look) - 1) + by_network > 0
    guess = _joined_to(marked, guess & valid | marked) & unmarked
    typical = np.median(distances[guess]) if guess.any() else np.float32(1)
    remoteness = np.log((distances + 0.1) / typical).clip(*_REMOTENESS)
    belief = guess * np.exp(2 * np.minimum(1 - remoteness, 0))
    by_look = _log_ratios(kinds, belief, (1 - belief) * (rank + 0.05) * unmarked, rarest=1e-4)
    odds = _PRIOR + _BY_LOOK * smoothed(by_look[None])[0] + _BY_NETWORK * by_network
    odds += _BY_DISTANCE * remoteness + _BY_LEAF_DISTANCE * leaf_means(remoteness)
    background = _joined_to(remoteness > _HOLE, (odds <= 0) & unmarked)
    return np.asarray(valid & ~background)


def _kinds_of_pixels(
    planes: Planes, valid: Valid, near: Array, far: Array, steps: Sequence[float]
) -> Indices:
    """Sort the pixels into clusters of like colour and roughness."""
    smooth = blur(planes, valid, 1, steps)
    # The logarithm comes first, so that an edge does not make all around it rough.
    roughness = np.log(np.square(planes - smooth).sum(axis=0, keepdims=True) + 1)
    looks = np.concatenate([smooth, blur(roughness, valid, 2, steps)]).reshape(len(planes) + 1, -1)
    samples = [_drawn_by(weights) for weights in (far, near)]
    # Looks are scaled by the background's spread and compressed, so that faint cells stand out too.
    looks -= np.median(looks[:, samples[0]], axis=1, keepdims=True)
    least_spreads = np.array([[1.0]] * len(planes) + [[0.25]])
    looks /= 3 * np.median(abs(looks[:, samples[0]]), axis=1, keepdims=True) + 2 * least_spreads
    np.arcsinh(looks, out=looks)
    some = looks.take(np.concatenate(samples), axis=1)
    kinds = nearest_centres(looks, cluster_means(some, clustered(some, _KINDS)))[0]
    return kinds.reshape(valid.shape)


def _drawn_by(weights: Array) -> Array:
    """The flat indices of evenly spread pixels, with more where the weights are higher."""
    totals = np.cumsum(weights, dtype=np.float64)
    return np.asarray(np.searchsorted(totals, (np.arange(_SAMPLES) + 0.5) / _SAMPLES * totals[-1]))


def _log_ratios(kinds: Indices, one: Array, other: Array, rarest: float) -> Floats:
    """For each pixel, the log of its kind's share by the weights `one` over that by `other`."""
    counts = (np.bincount(kinds.ravel(), weights.ravel()) for weights in (one, other))
    above, below = (each / max(each.sum(), 1e-9) + rarest for each in counts)
    return np.asarray(np.log(above / below).astype(np.float32).take(kinds))


def _joined_to(anchors: Valid, regions: Array) -> Valid:
    """A mask of those connected pieces of `regions` that hold an anchor. 0 is no region."""
    parts = pieces(regions.astype(np.int32, copy=False))
    holds_one = np.zeros(parts.max() + 1, np.bool_)
    holds_one[parts[anchors]] = True
    holds_one[0] = False
    return painted(holds_one, parts)
