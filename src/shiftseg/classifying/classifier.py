"""A classifier: learning it from marked cells, applying it, and its file of plain numbers."""

import json
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from shiftseg.arrays import Array, Floats
from shiftseg.classifying.described_cells import Cells, Recipe
from shiftseg.classifying.forest import Forest
from shiftseg.classifying.samples import Legend, Marks, name_of
from shiftseg.disk.output import check_outputs, check_suffix, replacing
from shiftseg.errors import FileError, OptionError, require
from shiftseg.files.writing.record import FILE_OPTIONS
from shiftseg.image.projection import Projection
from shiftseg.options import Settings, checked
from shiftseg.regions.painting import painted
from shiftseg.regions.sums import pooled

_FORMAT = 1
_LARGEST_FILE = 1 << 30  # in bytes, when it is unpacked
_UNMARKED_EXAMPLES = 2000
_LEANING = 0.6  # The votes for a class are multiplied by its share of the image to this power.
_WEIGHING_ROUNDS, _SMOOTHING_ROUNDS = 5, 20
# A cell's own votes weigh this for each pixel of its side, and a neighbour's up to 1 for each.
_OWN_WEIGHT = 0.8


class Examples(NamedTuple):
    """What one image, or one window, has to teach."""

    features: Floats
    keys: Array
    """The class of each row of `features`."""
    marked: set[Any]
    """All classes that were marked, with those on pixels without data."""
    spread: Floats
    """The features at some pixels all over it."""

    @classmethod
    def of(cls, cells: Cells, marks: Marks) -> Self:
        keys, classes = np.unique(marks.keys, return_inverse=True)
        rows, classes = _distinct(cells.labels.take(marks.places), classes)
        totals = np.cumsum(cells.sizes, dtype=np.float64)
        spread = np.searchsorted(totals, np.linspace(0, totals[-1], _UNMARKED_EXAMPLES))
        return cls(cells.features[rows], keys[classes], set(keys.tolist()), cells.features[spread])


@dataclass(frozen=True, eq=False, repr=False)
class Classifier:
    """What was learnt from samples. Pass it, or its file, to `classify` in place of samples."""

    _legend: Legend
    _recipe: Recipe
    _forest: Forest
    _weights: Floats
    """Users mark rare classes as much as common ones, so the votes for common ones weigh more."""

    def __repr__(self) -> str:
        return f"<Classifier of {', '.join(self._legend.names)}>"

    @classmethod
    def _learn(cls, lessons: Collection[Examples], named: Iterable[Any], recipe: Recipe) -> Self:
        """`named` are classes that must have examples, besides those that were marked."""
        keys = np.concatenate([each.keys for each in lessons])
        taught = np.unique(keys).tolist()
        if lacking := set(named).union(*(each.marked for each in lessons)) - set(taught):
            raise OptionError(
                f"no sample of the class {', '.join(map(repr, sorted(map(name_of, lacking))))} "
                "lies on a pixel with data: move its samples, or remove them"
            )
        legend = Legend.of(taught)
        features = np.vstack([each.features for each in lessons])
        spread = np.vstack([each.spread for each in lessons])
        # Where the samples hardly differ, a split between them would be by chance.
        features[:, np.ptp(features, axis=0) < spread.std(axis=0)] = 0
        forest = Forest.grow(features, legend.indices(keys), recipe.widths)
        votes = forest.votes(spread)
        weights = np.ones(len(taught), np.float32)
        for _ in range(_WEIGHING_ROUNDS):
            weights = (_normalised(votes * weights).mean(axis=0) + 1e-3) ** _LEANING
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
        check_outputs([path], overwrite=overwrite)
        recipe = self._recipe
        settings = {name: value for name, value in recipe.settings.items() if name != "model"}
        about = {"format": _FORMAT, "settings": settings, **self._legend._asdict()}
        about |= {"band_names": recipe.band_names, "cell": recipe.cell}
        arrays: Settings = {**vars(recipe.projection), **self._forest._asdict()}
        with replacing(path, overwrite=overwrite) as draft, draft.open("wb") as file:
            np.savez_compressed(
                file, shiftseg_classifier=json.dumps(about), weights=self._weights, **arrays
            )


def load_classifier(path: str | os.PathLike[str]) -> Classifier:
    """Read a file that `Classifier.save` or `shiftseg classify --save-classifier` wrote."""
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            members = stored.zip.infolist() if stored.zip else []
            if sum(member.file_size for member in members) > _LARGEST_FILE:
                raise ValueError("too large")
            about = json.loads(str(stored["shiftseg_classifier"]))
            if about["format"] == _FORMAT:
                return _restored(about, stored)
    except OSError as error:
        raise FileError(f"cannot read the classifier {path}: {error.strerror or error}") from None
    except Exception:  # Damage may raise any type.
        raise OptionError(
            f"{path} is not a classifier, or is damaged: make one with --save-classifier"
        ) from None
    raise OptionError(f"the classifier {path} is from a later shiftseg: upgrade")


def _restored(about: dict[str, Any], stored: Any) -> Classifier:
    legend = Legend(tuple(map(int, about["values"])), tuple(map(str, about["names"])))
    forest, weights = Forest(*(stored[name] for name in Forest._fields)), stored["weights"]
    centre, matrix, classes = stored["centre"], stored["matrix"], len(legend.names)
    is_sound = forest.is_sound(classes) and matrix.shape[1:] == centre.shape
    if not (is_sound and weights.shape == (len(legend.values),) == (classes,)):
        raise ValueError("unsound")
    # A file that is passed around may not make us open another.
    settings = checked({k: v for k, v in about["settings"].items() if k not in FILE_OPTIONS})
    cell = tuple(max(1, int(side)) for side in about["cell"])
    names, projection = tuple(about["band_names"]), Projection(centre, matrix)
    return Classifier(legend, Recipe(settings, names, projection, cell), forest, weights)


def _distinct(labels: Array, classes: Array) -> tuple[Array, Array]:
    """Each pair of a cell and a class that is marked in it, from the labels of marked pixels."""
    count = int(classes.max(initial=0)) + 1
    pairs = np.unique((labels * np.int64(count) + classes)[labels != 0])
    return pairs // count - 1, pairs % count


def _smoothed(cells: Cells, votes: Floats, marked: Floats) -> Floats:
    """Each cell's chances, drawn toward its neighbours'. A marked cell keeps its classes."""
    is_marked = marked.any(axis=1, keepdims=True)
    chances = own = _normalised(np.where(is_marked, marked, votes))
    weights = _OWN_WEIGHT * cells.sizes[:, None] ** (1 - 1 / cells.labels.ndim)
    pull = ~is_marked / (weights + cells.ties.sum(axis=1)[:, None])
    ties = cells.ties.multiply(pull).astype(np.float32).tocsr()
    kept = (own * (pull * weights + is_marked)).astype(np.float32)
    for _ in range(_SMOOTHING_ROUNDS):
        chances = kept + ties @ chances
    return chances


def _by_segment(cells: Cells, chances: Floats, marked: Floats) -> Floats:
    """The same chances for all cells of a segment, unless it has samples of several classes."""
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
        # The first coordinate puts the marks of other cells farther away than any of its own.
        far = labels.take(places) * float(sum(labels.shape))
        return np.column_stack([far, *np.unravel_index(places, labels.shape)])

    pixels, own = np.flatnonzero(painted(is_split, labels)), is_split[labels.take(places)]
    marks = require("scipy.spatial", "classify").KDTree(points(places[own]))
    image.put(pixels, numbers[own][marks.query(points(pixels))[1]])
