"""A classifier: learning it from marked cells, applying it, and its file of plain numbers."""

import json
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from shiftseg.arrays import Array, Floats
from shiftseg.classifying.described_cells import Cells, Recipe
from shiftseg.classifying.forest import Forest
from shiftseg.classifying.samples import Legend, Marks, name_of
from shiftseg.disk.archives import Archive, Stored, expect
from shiftseg.disk.output import check_suffix
from shiftseg.errors import OptionError, require
from shiftseg.files.writing.record import FILE_OPTIONS
from shiftseg.image.projection import Projection
from shiftseg.options import checked
from shiftseg.regions.painting import painted
from shiftseg.regions.sums import pooled

_FILE = Archive("classifier", 1, "--save-classifier", OptionError, most_bytes=1 << 30)
_SURVEYED_PIXELS = 2000
_PRIOR_POWER = 0.6  # A class's votes are multiplied by its share of the image to this power.
_WEIGHING_ROUNDS, _SMOOTHING_ROUNDS = 5, 20
# In smoothing, a cell's own votes weigh this much for each pixel along one of its sides. A
# neighbour's weigh up to 1 for each pixel of the boundary that they share.
_OWN_WEIGHT = 0.8


class Examples(NamedTuple):
    """The training data from one image, or from one window of it."""

    features: Floats
    """A row for each marked cell, and for each class that is marked in it."""
    keys: Array
    """The class of each row of `features`."""
    marked: set[Any]
    """All classes that were marked, even if only on pixels without data."""
    surveyed: Floats
    """The features at evenly spaced pixels, marked or not."""

    @classmethod
    def of(cls, cells: Cells, marks: Marks) -> Self:
        keys, classes = np.unique(marks.keys, return_inverse=True)
        rows, classes = _distinct(cells.labels.take(marks.places), classes)
        totals = np.cumsum(cells.sizes, dtype=np.float64)
        surveyed = np.searchsorted(totals, np.linspace(0, totals[-1], _SURVEYED_PIXELS))
        marked = set(keys.tolist())
        return cls(cells.features[rows], keys[classes], marked, cells.features[surveyed])


@dataclass(frozen=True, eq=False, repr=False)
class Classifier:
    """What was learnt from samples. Pass it, or its file, to `classify` in place of samples."""

    _legend: Legend
    _recipe: Recipe
    _forest: Forest
    _weights: Floats
    """A factor on each class's votes. It is larger for common classes, since users mark them no
    more often than rare ones."""

    def __repr__(self) -> str:
        return f"<Classifier of {', '.join(self._legend.names)}>"

    @classmethod
    def _learn(cls, examples: Collection[Examples], named: Iterable[Any], recipe: Recipe) -> Self:
        """`named` are classes that must have examples, besides those that were marked."""
        keys = np.concatenate([each.keys for each in examples])
        taught = np.unique(keys).tolist()
        if lacking := set(named).union(*(each.marked for each in examples)) - set(taught):
            raise OptionError(
                f"no sample of the class {', '.join(map(repr, sorted(map(name_of, lacking))))} "
                "lies on a pixel with data: move its samples, or remove them"
            )
        legend = Legend.of(taught)
        features = np.vstack([each.features for each in examples])
        surveyed = np.vstack([each.surveyed for each in examples])
        # A feature that varies less among the samples than over the image could only tell them
        # apart by chance, so it is blanked.
        features[:, np.ptp(features, axis=0) < surveyed.std(axis=0)] = 0
        forest = Forest.grow(features, legend.indices(keys), recipe.widths)
        votes = forest.votes(surveyed)
        weights = np.ones(len(taught), np.float32)
        for _ in range(_WEIGHING_ROUNDS):  # The shares depend on the weights, so this repeats.
            weights = (_normalised(votes * weights).mean(axis=0) + 1e-3) ** _PRIOR_POWER
        return cls(legend, recipe, forest, weights)

    def _apply(self, cells: Cells, marks: Marks | None = None) -> tuple[Array, Floats]:
        """Each pixel's class, from 1, and the confidence in it. Marked pixels keep theirs."""
        if self._forest.columns.max() >= cells.features.shape[1]:
            raise OptionError("the classifier is damaged: make one with --save-classifier")
        votes = self._forest.votes(cells.features) * self._weights
        places, classes = np.empty((2, 0), np.intp)
        if marks is not None:
            places, classes = marks.places, self._legend.indices(marks.keys)
        marked = np.zeros(votes.shape, np.float32)
        marked[_distinct(cells.labels.take(places), classes)] = 1
        chances = _by_segment(cells, _smoothed(cells, votes, marked), marked)
        numbers = np.append(0, chances.argmax(axis=1) + 1).astype(np.uint8)
        image = painted(numbers, cells.labels)
        if (is_split := np.append(False, marked.sum(axis=1) > 1)).any():
            _split(image, cells.labels, is_split, places, classes + 1)
        confidence = np.append(np.float32(np.nan), chances.max(axis=1))
        return image, painted(confidence, cells.labels)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write one .npz file of numbers and text, with no pickle, no pixel and no path."""
        check_suffix(path, [".npz"], "a classifier")
        recipe = self._recipe
        settings = {name: value for name, value in recipe.settings.items() if name != "model"}
        about = {"settings": settings, **self._legend._asdict()}
        about |= {"band_names": recipe.band_names, "cell": recipe.cell}
        arrays = {"about": json.dumps(about), "weights": self._weights}
        arrays |= vars(recipe.projection) | self._forest._asdict()
        _FILE.write(path, _FILE.latest_format, arrays, overwrite)


def load_classifier(path: str | os.PathLike[str]) -> Classifier:
    """Read a file that `Classifier.save` or `shiftseg classify --save-classifier` wrote."""
    return _FILE.read(path, _restored)


def _restored(_version: int, stored: Stored) -> Classifier:
    about = json.loads(str(stored["about"]))
    legend = Legend(tuple(map(int, about["values"])), tuple(map(str, about["names"])))
    forest, weights = Forest(*(stored[name] for name in Forest._fields)), stored["weights"]
    centre, matrix, classes = stored["centre"], stored["matrix"], len(legend.names)
    expect(forest.is_sound(classes) and matrix.shape[1:] == centre.shape)
    expect(weights.shape == (len(legend.values),) == (classes,))
    # The file may come from anyone, so options that name other files are dropped.
    options = about["settings"].items()
    settings = checked({name: value for name, value in options if name not in FILE_OPTIONS})
    cell = tuple(max(1, int(side)) for side in about["cell"])
    names, projection = tuple(about["band_names"]), Projection(centre, matrix)
    return Classifier(legend, Recipe(settings, names, projection, cell), forest, weights)


def _distinct(labels: Array, classes: Array) -> tuple[Array, Array]:
    """The distinct pairs of cell index and class, from each marked pixel's label and class."""
    count = int(classes.max(initial=0)) + 1
    pairs = np.unique((labels * np.int64(count) + classes)[labels != 0])
    return pairs // count - 1, pairs % count


def _smoothed(cells: Cells, votes: Floats, marked: Floats) -> Floats:
    """(cells, classes) probabilities, blended with the neighbours'. Marked cells keep theirs."""
    is_marked = marked.any(axis=1, keepdims=True)
    chances = own = _normalised(np.where(is_marked, marked, votes))
    weights = _OWN_WEIGHT * cells.sizes[:, None] ** (1 - 1 / cells.labels.ndim)
    # Each round takes a weighted mean of a cell's own votes and its neighbours' probabilities.
    pull = ~is_marked / (weights + cells.ties.sum(axis=1)[:, None])
    ties = cells.ties.multiply(pull).astype(np.float32).tocsr()
    kept = (own * (pull * weights + is_marked)).astype(np.float32)
    for _ in range(_SMOOTHING_ROUNDS):
        chances = kept + ties @ chances
    return chances


def _by_segment(cells: Cells, chances: Floats, marked: Floats) -> Floats:
    """Give a segment's cells the same probabilities, unless it has samples of several classes."""
    if (groups := cells.segments) is None:
        return chances
    count = int(groups.max()) + 1
    marks = np.minimum(pooled(marked, groups, count), 1)
    classes = marks.sum(axis=1, keepdims=True)
    means = _normalised(pooled(chances * cells.sizes[:, None], groups, count))
    return np.where(classes[groups] > 1, chances, np.where(classes == 1, marks, means)[groups])


def _normalised(rows: Floats) -> Floats:
    return np.asarray(rows / rows.sum(axis=1, keepdims=True).clip(1e-20), np.float32)


def _split(image: Array, labels: Array, is_split: Array, places: Array, numbers: Array) -> None:
    """In the cells that are to be split, give each pixel the class of the cell's nearest mark."""

    def points(places: Array) -> Array:
        # The first coordinate puts the marks of other cells farther away than any of this cell's.
        far = labels.take(places) * float(sum(labels.shape))
        return np.column_stack([far, *np.unravel_index(places, labels.shape)])

    pixels, own = np.flatnonzero(painted(is_split, labels)), is_split[labels.take(places)]
    marks = require("scipy.spatial", "classify").KDTree(points(places[own]))
    image.put(pixels, numbers[own][marks.query(points(pixels))[1]])
