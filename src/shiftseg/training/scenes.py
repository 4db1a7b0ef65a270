"""Fit the scene rule's two networks, from a seed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from shiftseg.arrays import Array, Floats, Indices, logistic
from shiftseg.merging.graph import RegionGraph
from shiftseg.merging.leaves import LEAF_SIZE
from shiftseg.merging.tree import Tree
from shiftseg.metrics import object_covering, object_scores
from shiftseg.networks.layers import MARGIN
from shiftseg.networks.pair_network import PairNetwork
from shiftseg.networks.pixel_network import PixelNetwork
from shiftseg.rules.scene import SCENE_LEVEL, SceneModel
from shiftseg.rules.scene_cues import SceneCues
from shiftseg.rules.scene_network import BOUNDARY, EMBEDDED, NEAR_BOUNDARY, OBJECT, blank_network
from shiftseg.rules.scene_sums import LENGTH, LOG_ODDS
from shiftseg.runtime.progress import track
from shiftseg.runtime.threads import run_all
from shiftseg.training.losses import compare_embeddings
from shiftseg.training.optimisers import Muon
from shiftseg.training.pairs import Case, train_pair_network, with_truths
from shiftseg.training.scene_examples import UNKNOWN, SceneExample

Pick = Callable[[np.random.Generator], SceneExample]
"""Chooses one of the examples at random."""

_WINDOW = 222  # Its planes and their spare column fill whole vectors at each resolution.
_PAIR_WINDOW = 512
_TRIALS = 8  # windows on which these leanings are compared
_LEANINGS = (1, 0, 10), (1.5, 0, 25), (1.5, 0, 0), (0.7, 0, 0), (0, 0, 0)
_LONG_RUN = 30_000  # windows, from which larger batches pay
# The distances in pixels at which the two outputs for boundaries should be down to even odds.
_BESIDE, _NEAR = 1.2, 6.0
_OBJECT_WEIGHT, _EMBEDDING_WEIGHT = 0.45, 0.125


def fit_scenes(pick: Pick, steps: int, seed: int, start: SceneModel | None) -> SceneModel:
    """Train the pixel network on `steps` windows, then the pair network in proportion."""
    for_pixels, for_pairs, for_leanings = np.random.default_rng(seed).spawn(3)
    pixels = fit_pixels(pick, steps, for_pixels, start.pixels if start else None)
    model = replace(SceneModel.blank(), pixels=pixels)
    pairs = fit_pairs(model, pick, steps, for_pairs, start.pairs if start else None)
    examples = (pick(for_leanings).varied(for_leanings, _PAIR_WINDOW) for _ in range(_TRIALS))
    return with_best_leanings(replace(model, pairs=pairs), examples, _LEANINGS)


def with_best_leanings(
    model: SceneModel, examples: Iterable[SceneExample], choices: Iterable[Sequence[float]]
) -> SceneModel:
    """The first of the choices with which the examples' objects are covered and counted best."""
    models = [replace(model, leanings=np.array(each, np.float32)) for each in choices]
    scores = np.zeros(len(models))
    for example in examples:
        unsure = example.labels == 0 if example.weights is None else example.weights < 1
        truth = np.ma.masked_array(example.labels * example.is_object, unsure)
        if not truth.filled(0).any():
            continue
        leaves, sums = model.measure(example.planes.astype(np.float32), example.valid)
        graph = RegionGraph.of(leaves, sums)
        for index, each in enumerate(models):
            tree = Tree.grow(graph, each.cost(graph), LEAF_SIZE)
            objects = graph.objects_among(tree.cut(tree.merges_up_to(SCENE_LEVEL)), LEAF_SIZE)[
                leaves
            ]
            scores[index] += object_covering(objects, truth) + object_scores(objects, truth)["f1"]
    return models[scores.argmax()]


def fit_pixels(
    pick: Pick, windows: int, rng: np.random.Generator, start: PixelNetwork | None
) -> PixelNetwork:
    """The windows of a batch are worked on side by side, and their gradients added in order."""
    network = start.trainable() if start else blank_network()
    for layer in network.layers * (not start):
        layer.randomise(rng)
    rate, batch = (0.003 if start else 0.007), (2 if windows < _LONG_RUN else 4)
    steps = max(2, windows // batch)

    def gradients(rng: np.random.Generator) -> list[Floats]:
        example = pick(rng).varied(rng, _WINDOW)
        outputs, pyramid = network.activations(example.planes, example.valid)
        return network.gradients(pyramid, loss_gradient(outputs, example, rng))

    optimiser = Muon(network.layers, steps, rate, decay=0.03)
    for _ in track(range(steps), steps, "learning boundaries"):
        parts = run_all(gradients, rng.spawn(batch))
        optimiser.update([sum(each[1:], each[0]) for each in zip(*parts, strict=True)])
    return network


def loss_gradient(outputs: Floats, example: SceneExample, rng: np.random.Generator) -> Floats:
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
    squared, sure = (
        by_block(example.pixels_to_boundary) ** 2,
        by_block(example.distances != UNKNOWN),
    )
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
    return error


def fit_pairs(
    model: SceneModel, pick: Pick, steps: int, rng: np.random.Generator, start: PairNetwork | None
) -> PairNetwork:
    def vary(_index: int, rng: np.random.Generator) -> Case:
        example = pick(rng).varied(rng, _PAIR_WINDOW)
        leaves, sums = model.measure(example.planes, example.valid)
        graph = RegionGraph.of(leaves, sums)
        judged = with_truths(
            graph, leaves, example.labels[None], example.is_object, example.weights
        )
        return Case(*judged, SceneCues, _by_strength)

    cases, pair_steps = int(np.clip(steps // 20, 12, 4000)), int(np.clip(steps // 3, 200, 20_000))
    return train_pair_network(vary, cases, pair_steps, rng, start)


def _by_strength(graph: RegionGraph, _changed: Indices) -> Floats:
    return np.asarray(2 * graph.boundaries[:, LOG_ODDS] / graph.boundaries[:, LENGTH] + 2)
