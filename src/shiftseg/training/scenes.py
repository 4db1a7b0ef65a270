"""Fit the scene rule's two networks, from a seed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from shiftseg.arrays import Array, Floats, Labels, logistic
from shiftseg.merging.graph import RegionGraph
from shiftseg.merging.leaves import LEAF_SIZE
from shiftseg.merging.tree import Tree
from shiftseg.metrics import object_covering, object_scores
from shiftseg.networks.byte_network import in_bytes
from shiftseg.networks.layers import MARGIN
from shiftseg.networks.pair_network import PairNetwork
from shiftseg.networks.pixel_network import PixelNetwork
from shiftseg.regions.union_find import as_lookup
from shiftseg.rules.scene import SCENE_LEVEL, SceneModel
from shiftseg.rules.scene_cues import scene_cues
from shiftseg.rules.scene_network import BOUNDARY, EMBEDDED, NEAR_BOUNDARY, OBJECT, blank_network
from shiftseg.rules.scene_sums import LENGTH, LOG_ODDS
from shiftseg.training.optimisers import Muon, randomise
from shiftseg.training.pairs import Case, train_pair_network
from shiftseg.training.pixels import compare_embeddings, train_pixel_network
from shiftseg.training.scene_examples import EIGHTHS, UNKNOWN, SceneExample

Pick = Callable[[np.random.Generator], SceneExample]
"""Chooses one of the examples at random."""

_WINDOW = 222  # At this side, each layer's rows and their spare column fill whole vectors.
_SMALL_WINDOW = 120  # In a short run, more steps teach more than larger windows do.
_PAIR_WINDOW, _SMALL_PAIR_WINDOW = 512, 352
_SCALE_SPREAD = 0.2  # the standard deviation of the logarithm of a window's zoom
_TRIALS = 10  # The best of the following leanings and levels are chosen on so many windows.
_LEANINGS = (1, 0, 10), (1.5, 0, 25), (0, 0, 0)
_LEVELS = 0.15, 0.25, 0.35, SCENE_LEVEL, 0.55, 0.65
_PULL = 0.1  # A level's score falls by this times its distance from the usual one.
_RATE = 0.14  # It is divided by the root of the number of steps, so short runs learn faster.
_LONG_RUN = 30_000  # From so many windows on, larger batches learn better.
# At these distances from a boundary, in pixels, the targets for "beside" and "near" it are a half.
_BESIDE, _NEAR = 1.2, 6.0
_OBJECT_WEIGHT, _EMBEDDING_WEIGHT = 0.45, 0.125


def fit_scenes(
    examples: Sequence[SceneExample], steps: int, seed: int, start: SceneModel | None
) -> SceneModel:
    """Train the pixel network on `steps` windows, then the pair network in proportion."""
    rng = np.random.default_rng(seed)

    def window(rng: np.random.Generator) -> SceneExample:
        scale, side = rng.lognormal(0, _SCALE_SPREAD), _SMALL_WINDOW if start else _WINDOW
        return examples[int(rng.integers(len(examples)))].part(rng, side / scale).zoomed(scale)

    def part(rng: np.random.Generator) -> SceneExample:
        return examples[int(rng.integers(len(examples)))].part(rng, _SMALL_PAIR_WINDOW)

    pixels = fit_pixels(window, steps, rng, start.pixels if start else None)
    seen = (window(rng).varied(rng, _WINDOW) for _ in range(2 * _TRIALS))
    pixels = in_bytes(pixels, ((each.planes, each.valid) for each in seen))
    model = replace(SceneModel.blank(), pixels=pixels)
    model = replace(model, pairs=fit_pairs(model, part, steps, rng, start.pairs if start else None))
    trials = [part(rng).varied(rng, _PAIR_WINDOW) for _ in range(_TRIALS)]
    fully_labelled = (each for each in trials if each.weights is None)
    model = with_best_leanings(model, fully_labelled, _LEANINGS)
    # The costs are shifted, so that the usual level gives the best cut.
    odds = (1 / _best_level(model, trials) - 1) / (1 / SCENE_LEVEL - 1)
    model.pairs.layers[-1].bias += np.log(odds)
    return model


def with_best_leanings(
    model: SceneModel, examples: Iterable[SceneExample], choices: Iterable[Sequence[float]]
) -> SceneModel:
    """The model with the leanings that cover and count the objects best. Ties go to the first."""
    models = [replace(model, leanings=np.array(each, np.float32)) for each in choices]
    scores = np.zeros(len(models))
    for leaves, graph, truth in _measured(model, examples):
        for index, each in enumerate(models):
            tree = Tree.grow(graph, each.cost(graph), LEAF_SIZE)
            groups = tree.cut(tree.merges_up_to(SCENE_LEVEL))
            objects = graph.objects_among(groups, LEAF_SIZE)[leaves]
            scores[index] += object_covering(objects, truth) + object_scores(objects, truth)["f1"]
    return models[scores.argmax()]


def _best_level(model: SceneModel, examples: Iterable[SceneExample]) -> float:
    scores = np.zeros(len(_LEVELS))
    for leaves, graph, truth in _measured(model, examples):
        tree = Tree.grow(graph, model.cost(graph), LEAF_SIZE)
        for index, level in enumerate(_LEVELS):
            labels = as_lookup(tree.cut(tree.merges_up_to(level)))[leaves]
            scores[index] += object_covering(labels, truth) - _PULL * abs(level - SCENE_LEVEL)
    return _LEVELS[scores.argmax()] if scores.any() else SCENE_LEVEL


def _measured(
    model: SceneModel, examples: Iterable[SceneExample]
) -> Iterator[tuple[Labels, RegionGraph, Array]]:
    """The leaves, the graph and the true objects of each example that has some."""
    for example in examples:
        objects = example.labels * example.is_object
        if example.weights is not None:
            objects *= example.weights == 1  # Stand-in labels are not scored.
        if objects.any():
            leaves, sums = model.measure(example.planes.astype("f4"), example.valid, example.zoom)
            truth = np.ma.masked_array(objects, example.labels == 0)
            yield leaves, RegionGraph.of(leaves, sums), truth


def fit_pixels(
    pick: Pick, windows: int, rng: np.random.Generator, start: PixelNetwork | None
) -> PixelNetwork:
    """Train a copy of `start`, or a new network, on so many windows in all."""
    network = start.trainable() if start else blank_network()
    if not start:
        randomise(network.layers, rng)
    batch = 2 if windows < _LONG_RUN else 4
    steps = max(2, windows // batch)
    rate = float(np.clip(_RATE / np.sqrt(steps), 0.003, 0.01)) if start else 0.007
    optimiser = Muon(network.layers, steps, rate, decay=0.03)

    def window(rng: np.random.Generator) -> SceneExample:
        return pick(rng).varied(rng, _WINDOW)

    batches = (rng.spawn(batch) for _ in range(steps))
    train_pixel_network(network, optimiser, batches, window, _loss_gradient)
    return network


def _loss_gradient(outputs: Floats, example: SceneExample, rng: np.random.Generator) -> Floats:
    """Differentiate the cross-entropies of all the outputs."""
    height, width = (side // 2 for side in example.valid.shape)

    def by_block(image: Array) -> Array:
        blocks = image[: 2 * height, : 2 * width].reshape(height, 2, width, 2)
        return blocks.transpose(1, 3, 0, 2).reshape(4, height, width)

    error, count = np.zeros_like(outputs), height * width // 2
    blocks = rng.integers(0, [max(height, 1), max(width, 1)], (count, 2))
    apart = rng.normal(size=(count, 2)) * np.exp(rng.uniform(1, 3.6, (count, 1)))
    partners = blocks + np.rint(apart).astype(np.int64)
    compare_embeddings(outputs, EMBEDDED, example.labels[None], blocks, partners, error)
    error *= np.float32(_EMBEDDING_WEIGHT)

    inside = np.s_[:EMBEDDED, MARGIN : MARGIN + height, :width]
    chances, out = logistic(outputs[inside]), error[inside]
    squared = (by_block(example.distances) * np.float32(1 / EIGHTHS)) ** 2
    sure = by_block(example.distances != UNKNOWN)
    beside, objects = slice(BOUNDARY, BOUNDARY + 4), slice(OBJECT, OBJECT + 4)
    out[beside] = (chances[beside] - 1 / (1 + squared / _BESIDE**2)) * sure
    out[objects] = (chances[objects] - by_block(example.is_object)) * by_block(example.labels != 0)
    out[objects] *= np.float32(_OBJECT_WEIGHT)
    near = 1 / (1 + squared.mean(axis=0) / _NEAR**2)
    out[NEAR_BOUNDARY] = (chances[NEAR_BOUNDARY] - near) * sure.all(axis=0)
    # A window with few boundaries counts for more, or sparse objects would hardly be learnt.
    density = np.count_nonzero(squared == 0) / max(squared.size, 1)
    error *= np.float32((0.15 / (density + 0.02)) ** 0.3 * 4 / _WINDOW**2)
    if example.weights is not None:
        weights = by_block(example.weights).mean(axis=0)
        error[:, MARGIN : MARGIN + height, :width] *= weights / (weights.mean() + 0.05)
        # Only the stand-in labels show the background, so for that they count more.
        out[objects] /= np.sqrt(weights)
    return error


def fit_pairs(
    model: SceneModel, pick: Pick, steps: int, rng: np.random.Generator, start: PairNetwork | None
) -> PairNetwork:
    def vary(_index: int, rng: np.random.Generator) -> Case:
        example = pick(rng).varied(rng, _PAIR_WINDOW)
        leaves, sums = model.measure(example.planes, example.valid, example.zoom)
        cues = partial(scene_cues, leanings=model.leanings)
        return Case(leaves, sums, cues, example.labels[None], example.is_object, example.weights)

    cases, pair_steps = int(np.clip(steps // 20, 12, 4000)), int(np.clip(steps // 3, 200, 20_000))
    return train_pair_network(vary, _by_strength, cases, pair_steps, rng, start)


def _by_strength(graph: RegionGraph) -> Floats:
    """A simple cost, under which weak boundaries merge first."""
    return np.asarray(2 * graph.boundaries[:, LOG_ODDS] / graph.boundaries[:, LENGTH] + 2)
