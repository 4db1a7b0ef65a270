"""One object from clicks or a box."""

import numpy as np

from shiftseg.arrays import Array, Indices, Valid
from shiftseg.guiding.clicks import Click, Selection, distance_to
from shiftseg.guiding.cues import Box
from shiftseg.guiding.network import bundled_network
from shiftseg.guiding.patches import SIZE
from shiftseg.guiding.seeding import Leaves
from shiftseg.lattice.windows import Window
from shiftseg.regions.painting import painted
from shiftseg.regions.sums import region_sizes

_MOST_WORK = 30_000
"""Each click runs the network over all patches. If clicks × patches is more than this, the first
clicks share one run, so that no call takes long."""
_CARVED_DEPTHS = 4.0  # A click that takes part of its leaf reaches at most this times its depth.


def selected(leaves: Leaves, inside: Array, outside: Array, window: Window | None) -> Valid:
    """The object with the `inside` pixels and not those `outside`. Each is (N, axes of space)."""
    apart = np.zeros(leaves.tree.leaves, np.bool_)
    apart[leaves.labels[tuple(np.vstack([inside, outside]).T)] - 1] = True
    if window:
        boxed = region_sizes(leaves.labels[window], leaves.tree.leaves)[1:]
        apart |= (boxed > 0) & (boxed < leaves.cues.patches.sums[:, SIZE])
        apart[boxed.argmax()] = True
    cues, groups = leaves.focused(apart)
    box = None
    if window:
        shares = np.bincount(groups, boxed).astype(np.float32) / cues.patches.sizes
        box = Box(shares, np.transpose([(side.start, side.stop) for side in window]))

    def clicks(places: Array, is_inside: bool) -> list[Click]:
        patches = groups[leaves.labels[tuple(places.T)] - 1].tolist()
        return [Click(*each, is_inside) for each in zip(places, patches, strict=True)]

    selection = Selection(cues, box)
    made = _replay(selection, clicks(inside, True), clicks(outside, False), leaves, groups)
    mask = painted(np.insert(selection.chosen[groups], 0, False), leaves.labels)
    refused = {click.patch for click in made if selection.chosen[click.patch] != click.is_inside}
    for patch in refused:
        _carve(mask, [click for click in made if click.patch == patch], leaves)
    if not window:
        return mask
    cropped = np.zeros_like(mask)
    cropped[window] = mask[window]
    return cropped


def _replay(
    selection: Selection, inside: list[Click], outside: list[Click], leaves: Leaves, groups: Indices
) -> list[Click]:
    """Apply the clicks in their most likely order, and return them with their depths.

    Each list is in order, but how the two interleave is not known. People click in the largest
    error, so of the two lists' next clicks, the one that lies deeper in a wrong area comes first.
    """
    network, cues = bundled_network(), selection.cues
    total = len(inside) + len(outside)
    runs = max(1, _MOST_WORK // len(cues.patches))
    share = max(0, 1 - runs / max(total, 1))  # This share of each list goes into the first run.
    counts = max(int(share * len(inside)), 0 if selection.box else 1), int(share * len(outside))
    made = inside[: counts[0]] + outside[: counts[1]]
    waiting = [inside[counts[0] :], outside[counts[1] :]]

    def measured(click: Click) -> Click:
        as_asked = np.insert(selection.chosen[groups] == click.is_inside, 0, False)
        return click._replace(depth=distance_to(as_asked, leaves.labels, click.place, leaves.steps))

    def answer() -> None:
        key = start, tuple((*click.place.tolist(), click.is_inside) for click in made)
        odds = known[key] if key in known else network.log_odds(selection.rows(), cues.pools)
        selection.accept(odds)
        cues.answers[key] = odds

    # An editor calls again with one more click, so the last call's answers are mostly still right.
    start = selection.box and selection.box.corners.tobytes(), len(made)
    known = cues.answers.copy()
    cues.answers.clear()
    selection.add(*made)
    answer()
    while any(waiting):
        click = max((measured(each[0]) for each in waiting if each), key=lambda each: each.depth)
        waiting[0 if click.is_inside else 1].pop(0)
        made.append(click)
        selection.add(click)
        answer()
    return made


def _carve(mask: Valid, clicks: list[Click], leaves: Leaves) -> None:
    """Split the leaf that holds these clicks, since some of them disagree with its side in `mask`.

    Its pixels are flooded from the seeds 1, for outside, and 2, for inside.
    """
    clicked = np.ravel_multi_index(tuple(np.transpose([c.place for c in clicks])), mask.shape)
    listed, planes = leaves.pixels_of(leaves.labels.take(clicked[:1]) - 1)
    is_chosen, positions = mask.take(clicked[0]), np.unravel_index(listed.pixels, mask.shape)
    seeds = np.full(len(listed.pixels), 1 + is_chosen, np.int32)
    for click in clicks:
        if click.is_inside != is_chosen:
            lines = zip(positions, click.place, leaves.steps, strict=True)
            squares = sum(np.square((line - at) * step) for line, at, step in lines)
            seeds[squares <= (_CARVED_DEPTHS * (click.depth or np.inf)) ** 2] = 0
    seeds[listed.places[clicked]] = [1 + click.is_inside for click in clicks]
    mask.put(listed.pixels, listed.flooded(planes, seeds, leaves.steps) == 2)
