"""The sums, the engine and the tree, against slow and obvious versions."""

from collections import Counter

import numpy as np
import pytest
from partitions import is_nested
from skimage.measure import label

from shiftseg.lattice.windows import Grid
from shiftseg.merging import engine
from shiftseg.merging.graph import RegionGraph
from shiftseg.merging.reduction import Reduction
from shiftseg.merging.seams import TileGraph, stitch
from shiftseg.merging.tree import Tree
from shiftseg.regions.adjacency import adjacency
from shiftseg.regions.pieces import pieces
from shiftseg.regions.union_find import as_lookup
from shiftseg.rules import photo_sums
from shiftseg.rules.models import bundled_model
from shiftseg.rules.mumford_shah import BandSums, mumford_shah

COSTS = {
    "photo": lambda graph: bundled_model("photo").cost(graph, None),
    "mumford_shah": lambda graph: mumford_shah(70),
}
SUMS = {
    "photo": lambda planes, valid: bundled_model("photo").sums(planes, valid),
    "mumford_shah": lambda planes, valid: BandSums(planes),
}


def patchwork(seed, shape=(23, 31)):
    """Random connected leaves with holes, and planes that are 0 in the holes."""
    rng = np.random.default_rng(seed)
    blocks = rng.integers(0, 6, (shape[0], shape[1])).repeat(2, 0).repeat(3, 1)
    leaves = label(blocks[1 : shape[0] + 1, : shape[1]], connectivity=1).astype(np.int32)
    planes = rng.normal(30, 15, (3, *shape)).astype(np.float32) * (leaves > 0)
    return leaves, planes


def by_pair(graph):
    return {
        tuple(pair): row for pair, row in zip(graph.pairs.tolist(), graph.boundaries, strict=True)
    }


def assert_same_graph(one, other):
    np.testing.assert_allclose(one.regions, other.regions, rtol=1e-9, atol=1e-6)
    rows, other_rows = by_pair(one), by_pair(other)
    assert rows.keys() == other_rows.keys()
    for pair, row in rows.items():
        np.testing.assert_allclose(row, other_rows[pair], rtol=1e-4, atol=1e-3)


def mean_strength(graph, _changed):
    return graph.boundaries[:, 1] / graph.boundaries[:, 0]


def graph_of(sizes, pairs, strengths):
    boundaries = np.column_stack([np.ones(len(pairs)), strengths]).astype(np.float32)
    return RegionGraph(np.array(sizes, float)[:, None], np.array(pairs, np.int32), boundaries)


@pytest.mark.parametrize("seed", range(3))
def test_adjacency_counts_every_crack(seed):
    leaves, _ = patchwork(seed)
    expected = Counter()
    for one, other in ((leaves[:-1], leaves[1:]), (leaves[:, :-1], leaves[:, 1:])):
        for a, b in zip(one.flat, other.flat, strict=True):
            if a and b and a != b:
                expected[min(a, b) - 1, max(a, b) - 1] += 1
    pairs, _, rows = adjacency(leaves)
    assert dict(zip(map(tuple, pairs.tolist()), np.bincount(rows), strict=True)) == expected


@pytest.mark.parametrize("seed", range(3))
def test_pieces_are_connected_components(seed):
    labels = np.random.default_rng(seed).integers(0, 3, (40, 37), np.int32)
    volume = labels.reshape(5, 8, 37)
    for image, connectivity in ((labels, 1), (labels, 2), (volume, 1)):
        assert np.array_equal(pieces(image, connectivity), label(image, connectivity=connectivity))


@pytest.mark.parametrize("shape", [(9, 11), (1, 7), (4, 5, 6), (3, 1, 4)])
def test_cracks_are_the_sides_between_two_labels(shape):
    labels = np.random.default_rng(0).integers(0, 3, shape, np.int32)
    places = np.arange(labels.size).reshape(shape)
    expected = [
        (places[at], places[other])
        for at in np.ndindex(shape)
        for other in map(tuple, at + np.eye(len(shape), dtype=int))
        if np.less(other, shape).all() and 0 != labels[at] != labels[other] != 0
    ]
    cracks = adjacency(labels).cracks
    assert list(zip(cracks.first, cracks.second, strict=True)) == expected


def test_region_sums_of_the_fitted_rule():
    leaves, planes = patchwork(0)
    sums = bundled_model("photo").sums(planes, leaves > 0, origin=(100, 7))
    table = sums.of_regions(leaves, leaves.max())
    embedding = sums.outputs[-8:, 2:].repeat(2, 1).repeat(2, 2)
    for region, row in enumerate(table, start=1):
        ys, xs = np.nonzero(leaves == region)
        rows, columns = ys + 100.5, xs + 7.5
        place = [len(ys), rows.sum(), columns.sum(), (rows**2).sum(), (columns**2).sum()]
        np.testing.assert_allclose(row[:5], place)
        embedded = row[photo_sums.EMBEDDED : photo_sums.TEXTURE]
        np.testing.assert_allclose(embedded, embedding[:, ys, xs].sum(axis=1), atol=1e-3)
        assert row[photo_sums.TEXTURE : photo_sums.CHANNELS].sum() == len(ys)
        for values, own in zip(sums.values, row[photo_sums.CHANNELS :].reshape(3, -1), strict=True):
            moments = [values[ys, xs].sum(), (values[ys, xs] ** 2).sum(), len(ys)]
            np.testing.assert_allclose(
                [own[0], own[1], own[2:].sum()], moments, rtol=1e-4, atol=1e-3
            )


def test_mumford_shah_cost_follows_its_formula():
    leaves, planes = patchwork(1)
    planes = np.concatenate([planes, planes**2 / 40])  # more channels than share a logarithm
    graph = RegionGraph.of(leaves, BandSums(planes))

    def misfit(inside):
        bands = planes[:, inside].astype(float)
        tints = bands - bands.mean(axis=0)
        return inside.sum() * (np.log(bands.var(1) + 360 / 6) + np.log(tints.var(1) + 30 / 6)).sum()

    expected = []
    for a, b in graph.pairs + 1:
        one, other, length = leaves == a, leaves == b, 0
        for axis in (0, 1):
            sides = np.diff(one * 1 - other * 1, axis=axis)
            steps = np.diff(planes, axis=axis + 1)[:, abs(sides) == 2]
            length += (1 / np.sqrt(1 + (steps**2).sum(axis=0) / 15**2)).clip(0.4).sum()
        added = misfit(one | other) - misfit(one) - misfit(other)
        expected.append(0.75 * np.log(added / (12 * 70 * length)))
    costs = mumford_shah(70)(graph, None)
    np.testing.assert_allclose(costs, expected, atol=5e-3)


@pytest.mark.parametrize("rule", SUMS)
def test_sums_add_when_regions_merge(rule):
    leaves, planes = patchwork(2)
    sums = SUMS[rule](planes, leaves > 0)
    groups = (np.arange(leaves.max()) % 7).astype(np.int32)
    merged = RegionGraph.of(leaves, sums).contracted(groups)
    assert_same_graph(merged, RegionGraph.of(as_lookup(groups)[leaves], sums))


@pytest.mark.parametrize("rule", SUMS)
def test_costs_kept_up_to_date_are_those_worked_out_afresh(rule):
    leaves, planes = patchwork(3)
    sums = SUMS[rule](planes, leaves > 0)
    graph = RegionGraph.of(leaves, sums)
    calls, cost = [], COSTS[rule](graph)

    def recording(part, changed):
        costs = cost(part, changed)
        calls.append((part.regions.copy(), part.pairs.copy(), part.boundaries.copy(), costs))
        return costs

    merges, _ = engine.merge(graph, recording)
    assert len(calls) > 5
    for regions, pairs, boundaries, costs in calls[1:]:
        # A region that has merged by now is smaller than its host was when it next grew.
        hosts, sizes = np.arange(len(regions), dtype=np.int32), graph.regions[:, 0].copy()
        for host, guest in merges:
            if (
                sizes[host] + regions[guest, 0] <= regions[host, 0]
                and sizes[guest] == regions[guest, 0]
            ):
                sizes[host] += sizes[guest]
                hosts[hosts == guest] = host
        alive, groups = np.unique(hosts, return_inverse=True)
        afresh = graph.contracted(groups.astype(np.int32))
        np.testing.assert_allclose(afresh.regions, regions[alive], rtol=1e-9, atol=1e-6)
        expected = COSTS[rule](afresh)(afresh, np.arange(len(alive), dtype=np.int32))
        rows = {tuple(pair): row for row, pair in enumerate(alive[afresh.pairs].tolist())}
        found = [rows[tuple(pair)] for pair in pairs.tolist()]
        np.testing.assert_allclose(boundaries, afresh.boundaries[found], rtol=1e-4, atol=1e-3)
        np.testing.assert_allclose(costs, expected[found], atol=2e-3)


def test_engine_on_a_chain_that_can_be_checked_by_hand():
    graph = graph_of([5, 4, 3, 2, 1], [(0, 1), (1, 2), (2, 3), (3, 4)], [2, -1, 3, 0])
    merges, heights = engine.merge(graph, mean_strength)
    assert merges.tolist() == [[1, 2], [3, 4], [1, 0], [1, 3]]
    assert heights.tolist() == [-1, 0, 2, 3]


@pytest.mark.parametrize("seed", range(4))
def test_engine_is_greedy_merging_when_its_steps_are_fine(seed, monkeypatch):
    monkeypatch.setattr(engine, "STEP", 1e-3)
    leaves, _ = patchwork(seed, (12, 15))
    pairs = adjacency(leaves).pairs
    graph = graph_of(
        np.ones(leaves.max()), pairs, np.random.default_rng(seed).uniform(-4, 9, len(pairs))
    )
    _, heights = engine.merge(graph, mean_strength)
    expected = []
    while len(graph.pairs):
        costs = mean_strength(graph, None)
        groups = np.arange(len(graph.regions), dtype=np.int32)
        groups[graph.pairs[costs.argmin(), 1]] = graph.pairs[costs.argmin(), 0]
        expected.append(costs.min())
        graph = graph.contracted(groups)
    np.testing.assert_allclose(heights, expected, atol=5e-3)


@pytest.mark.parametrize("shape", ["star", "rising chain", "even chain"])
def test_work_stays_in_proportion_on_awkward_graphs(shape):
    count = 200_000
    others = np.arange(1, count + 1)
    hubs = np.zeros(count) if shape == "star" else others - 1
    strengths = np.zeros(count) if shape == "even chain" else np.linspace(-3, 3, count)
    sizes = np.r_[count if shape == "star" else 20, np.full(count, 20)]
    priced = []

    def cost(graph, changed):
        priced.append(len(graph.pairs))
        return mean_strength(graph, changed)

    merges, _ = engine.merge(graph_of(sizes, np.column_stack([hubs, others]), strengths), cost)
    assert len(merges) == count
    assert len(priced) < 100
    assert sum(priced) < 30 * count


def test_frozen_regions_and_those_that_would_join_them_wait():
    graph = graph_of([9, 1, 9, 9], [(0, 1), (1, 2), (2, 3)], [-3, -1, 0])
    frozen = np.array([True, False, False, False])
    merges, _ = engine.merge(graph, mean_strength, frozen=frozen, ceiling=5)
    assert merges.tolist() == [[2, 3]]


def test_joining_names_the_first_cut_that_unites_a_pair():
    leaves, planes = patchwork(4)
    graph = RegionGraph.of(leaves, BandSums(planes))
    tree = Tree.grow(graph, mumford_shah(70))
    pairs = np.random.default_rng(0).integers(0, tree.leaves, (300, 2), np.int32)
    cuts = np.array([tree.cut(merges) for merges in range(len(tree.merges) + 1)])
    assert np.array_equal(
        tree.joining(pairs), (cuts[:, pairs[:, 0]] != cuts[:, pairs[:, 1]]).sum(0) - 1
    )
    assert is_nested(cuts[5], cuts[40])


@pytest.mark.parametrize("rule", SUMS)
def test_stitched_tiles_give_the_graph_of_the_whole(rule):
    leaves, planes = patchwork(5)
    sums = SUMS[rule](planes, leaves > 0)
    grid = Grid(((0, 1, 10, leaves.shape[0]), (0, 14, 30, leaves.shape[1])))
    tiles = [TileGraph.of(leaves, sums, tile.core) for tile in grid.tiles]
    graph, lookups = stitch(grid, [tile for _, tile in tiles])
    labels = np.zeros_like(leaves)
    for tile, (own, _), lookup in zip(grid.tiles, tiles, lookups, strict=True):
        labels[tile.core] = lookup[own]
    assert np.array_equal(pieces(labels), leaves)
    assert_same_graph(graph, RegionGraph.of(labels, sums))


@pytest.mark.parametrize("reduced", [(23, 31), (10, 13), (22, 7), (1, 1)])
def test_reduction_is_the_mean_by_area_whatever_the_windows(reduced):
    leaves, planes = patchwork(6)
    valid, reduction = leaves > 0, Reduction((23, 31), reduced)
    windows = [np.s_[y : y + 6, x : x + 11] for y in range(0, 23, 6) for x in range(0, 31, 11)]
    total = sum(
        reduction.sums(planes[:, y, x].copy(), valid[y, x].copy(), (y.start, x.start))
        for y, x in windows
    )
    enlarged = (
        np.concatenate([planes, valid[None]])
        .astype(float)
        .repeat(reduced[0], 1)
        .repeat(reduced[1], 2)
    )
    expected = enlarged.reshape(4, reduced[0], 23, reduced[1], 31).sum(axis=(2, 4)) / np.prod(
        reduced
    )
    np.testing.assert_allclose(total, expected, rtol=1e-5, atol=1e-4)
