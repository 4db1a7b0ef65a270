"""Photos of nothing but small things on a plain ground, such as cells or seeds.

People who outline a photo call such things texture, and so does a rule that learnt from them. Where
the photo holds nothing else, they are what it shows.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shiftseg.arrays import Array, Labels, Planes
from shiftseg.merging.tree import Tree

_BLANK = 0.9
"""The question arises only if one segment of the usual cut takes this share of the photo."""
_GROUND = 0.7
"""The share that the ground must keep in a finer cut."""
_PLAIN = 0.6
"""The share of the colours' variance that the finer cut must explain."""
_FIRST = 0.6
"""The search starts at the coarsest cut that explains this share of what the best does."""
_WORTH = 0.2
"""It goes finer while each new segment explains this share of what each one so far does."""
_FINER = 0.8 ** np.arange(1, 20)


def keep_scattered(
    tree: Tree, sizes: Array, leaves: Labels, colors: Callable[[], Planes], usual: float
) -> Tree:
    """If the cut at the level `usual` loses such things, stretch the levels until it keeps them."""

    def cut_at(level: float) -> Array:
        return tree.cut(tree.merges_up_to(level))

    def ground(cut: Array) -> float:
        return float(np.bincount(cut, sizes).max() / sizes.sum())

    if tree.leaves < 2 or ground(cut_at(usual)) < _BLANK:
        return tree
    inside = leaves > 0
    values = colors()[:, inside].astype(np.float64)
    values -= values.mean(axis=1, keepdims=True)
    sums = [np.bincount(leaves[inside] - 1, channel) for channel in values]

    def explained(cut: Array) -> float:
        return float(sum((np.bincount(cut, s) ** 2 / np.bincount(cut, sizes)).sum() for s in sums))

    cuts = {level: cut_at(level) for level in usual * _FINER}
    gains = {level: explained(cut) for level, cut in cuts.items() if ground(cut) >= _GROUND}
    best = max(gains.values(), default=0)
    if best <= max(_PLAIN * (values**2).sum(), 2 * explained(cut_at(usual))):
        return tree
    fine = max(level for level, gain in gains.items() if gain >= _FIRST * best)
    for level in (each for each in gains if each < fine):
        added = (cuts[level].max() - cuts[fine].max()) / cuts[fine].max()
        if gains[level] > gains[fine] * (1 + _WORTH * added):
            fine = level
    return replace(tree, levels=np.interp(tree.levels, [0, fine, 1], [0, usual, 1]).astype("f4"))
