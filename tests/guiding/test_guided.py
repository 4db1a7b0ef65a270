"""Cuts from markers, and objects from clicks and boxes."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import ndimage
from scipy.sparse import coo_array, csgraph

import shiftseg
from shiftseg.guiding import seeding
from shiftseg.guiding.clicks import distance_to
from shiftseg.guiding.flooding import UNREACHED, Neighbours, flood
from shiftseg.guiding.marks import marks_of_markers
from shiftseg.guiding.network import bundled_network
from shiftseg.guiding.patches import COLOUR, POSITION, SQUARES, measured
from shiftseg.guiding.splitting import LeafPixels
from shiftseg.hierarchies.hierarchy import load_hierarchy
from shiftseg.regions.adjacency import adjacency
from shiftseg.regions.pieces import pieces
from shiftseg.runtime import devices

ROWS, COLUMNS = np.mgrid[:90, :120]
DISC = (ROWS - 40) ** 2 + (COLUMNS - 35) ** 2 < 22**2
BAR = (abs(ROWS - 45) < 25) & (abs(COLUMNS - 90) < 12)


def shapes(bands=3):
    """A disc and a bar on a ground, with noise."""
    colours = np.array([[40, 90, 160, 30, 60], [210, 60, 40, 150, 200], [220, 220, 70, 90, 10]])
    noise = np.random.default_rng(0).normal(0, 3, (*DISC.shape, bands))
    return (colours[DISC + 2 * BAR, :bands] + noise).clip(0, 255).astype(np.uint8)


def iou(one, other):
    return (one & other).sum() / (one | other).sum()


def assert_grown_from(labels, markers):
    assert np.array_equal(labels[markers != 0], markers[markers != 0])
    for value in np.unique(labels[labels != 0]):
        pieces, count = ndimage.label(labels == value)
        assert len(np.unique(pieces[markers == value])) == count


@pytest.fixture(scope="module", params=[1, 3, 5], ids="{} bands".format)
def tree(request):
    return shiftseg.hierarchy(shapes(request.param))


def test_strokes_grow_into_their_own_values(tree):
    markers = np.zeros(DISC.shape, np.int64)
    markers[40, 30:40] = markers[35:55, 90] = 2_000_000_000
    markers[80, 10:110] = -4
    labels = tree.cut(markers=markers)
    assert labels.dtype == np.int32
    assert set(np.unique(labels)) == {-4, 2_000_000_000}
    assert iou(labels > 0, DISC | BAR) > 0.95
    assert np.array_equal(tree.cut(markers=-markers.astype(float)), -labels)


def test_clicks_and_boxes_select_objects(tree):
    disc = tree.select(inside=[(40, 35)])
    assert disc.dtype == bool
    assert iou(disc, DISC) > 0.95
    assert np.array_equal(tree.select(inside=np.array([39.6, 35.2])), disc)
    assert iou(tree.select([(40, 35), (45, 90)], [(5, 60)]), DISC | BAR) > 0.95
    assert iou(tree.select(box=(15, 72, 75, 500)), BAR) > 0.95
    half = tree.select(inside=[(30, 35)], box=(10, 5, 40, 65))
    assert iou(half, DISC & (ROWS < 40)) > 0.9
    assert not half[40:].any()


@pytest.mark.parametrize("most_patches", [60, 5000])
@pytest.mark.parametrize("values", [1, 2, 5, 300])
def test_any_markers_are_kept_and_stay_connected(photo, values, most_patches, monkeypatch):
    monkeypatch.setattr(seeding, "MOST_PATCHES", most_patches)
    rng = np.random.default_rng(values)
    markers = rng.integers(1, values + 1, photo.shape[:2]) * (rng.random(photo.shape[:2]) < 0.004)
    tree = shiftseg.hierarchy(photo)
    labels = tree.cut(markers=markers)
    assert labels.all()
    assert_grown_from(labels, markers)
    clicks = rng.permutation(np.argwhere(markers))[: values + 1]
    mask = tree.select(inside=clicks[::2], outside=clicks[1::2])
    assert mask[tuple(clicks[::2].T)].all()
    assert not mask[tuple(clicks[1::2].T)].any()


def test_two_markers_split_a_leaf_along_its_faint_edge():
    image = np.full((40, 60), 100, np.uint8)
    image[:, 12:] = 130
    tree = shiftseg.hierarchy(image, min_size=10_000)
    markers = np.zeros(image.shape, np.uint8)
    markers[20, 9], markers[3, 50] = 1, 2
    assert tree.cut(level=0).max() == 1
    assert np.array_equal(tree.cut(markers=markers), 1 + (image > 100))

    flat = shiftseg.hierarchy(np.zeros((40, 60)))
    assert flat.leaves.max() == 1
    mask = flat.select(inside=[(20, 10)], outside=[(20, 31)])
    assert np.array_equal(mask, np.broadcast_to(np.arange(60) <= 20, mask.shape))


@pytest.mark.parametrize("content", ["photo", "scene"])
def test_flat_shapes_are_selected_whole(content):
    tree = shiftseg.hierarchy(np.uint8(200) * (DISC | BAR), content=content)
    assert iou(tree.select([(40, 35)]), DISC) > 0.97
    assert iou(tree.select([(40, 35), (24, 81)]), DISC | BAR) > 0.97


def test_results_go_to_the_device_of_the_image(monkeypatch):
    tree = replace(shiftseg.hierarchy(shapes()), _on_gpu=True)
    monkeypatch.setattr(devices, "cuda", lambda: SimpleNamespace(take=np.ma.masked_array))
    cuts = tree.cut(), tree.cut(markers=DISC), tree.nested_cuts(level=[0.5])[0].labels
    assert all(map(np.ma.isMA, (*cuts, tree.select([(40, 35)]), tree.contours())))


def test_no_data_and_unmarked_islands_stay_zero():
    valid = COLUMNS != 65
    tree = shiftseg.hierarchy(shapes(), mask=valid)
    markers = np.zeros(DISC.shape, int)
    markers[40, 35], markers[80, 60:66] = 1, 2
    assert np.array_equal(tree.cut(markers=markers) != 0, COLUMNS < 65)
    with pytest.raises(ValueError, match=r"\(3, 65\) is on a pixel that has no data"):
        tree.select(inside=[(40, 35)], outside=[(3, 65)])


def test_arguments_and_results_follow_the_users_axes():
    image = shapes()
    turned = image.transpose(2, 1, 0)
    plain = shiftseg.hierarchy(image)
    tree = shiftseg.hierarchy(turned, axes="cxy")
    markers = (ROWS == 80) + 2 * ((ROWS == 40) & (COLUMNS == 35))
    assert np.array_equal(tree.cut(markers=markers.T), plain.cut(markers=markers).T)
    assert np.array_equal(tree.cut(n_segments=3), plain.cut(n_segments=3).T)
    assert np.array_equal(tree.contours(), plain.contours().T)
    selected = tree.select([(90, 45)], box=(70, 10, 110, 50))
    assert np.array_equal(selected, plain.select([(45, 90)], box=(10, 70, 50, 110)).T)
    assert np.array_equal(shiftseg.segment(turned, axes="cxy"), plain.cut().T)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (4, 1, 1)])
def test_a_volume_is_guided_cut_finely_and_saved(spacing, tmp_path):
    z, y, x = np.indices((32 // spacing[0], 40, 50))
    ball = (spacing[0] * z - 16) ** 2 + (y - 20) ** 2 + (x - 17) ** 2 < 11**2
    noisy = 50 + 100 * ball + np.random.default_rng(0).normal(0, 4, ball.shape)
    truth, middle = ball.transpose(1, 2, 0), (20, 17, len(ball) // 2)
    built = shiftseg.hierarchy(noisy.transpose(1, 2, 0), axes="yxz", spacing=spacing)
    built.save(tmp_path / "tree.npz")
    markers = np.zeros(truth.shape, int)
    markers[middle], markers[3:37, 44, 2] = 1, 2
    for tree in (built, load_hierarchy(tmp_path / "tree.npz")):
        assert repr(tree) == f"<Hierarchy of a 50×40×{len(ball)} scene>"
        assert iou(tree.cut(markers=markers) == 1, truth) > 0.85
        assert iou(tree.select([middle]), truth) > 0.85
        assert iou(tree.select(box=(6, 3, 0, 34, 31, len(ball))), truth) > 0.85
        assert tree.contours().shape == truth.shape
        fine = tree.cut(n_segments=tree._tree.leaves + 20)
        assert fine.max() == tree._tree.leaves + 20 == pieces(fine).max()


def test_a_single_slice_takes_three_coordinates(tmp_path):
    shiftseg.hierarchy(shapes(1)[None, ..., 0], axes="zyx").save(tmp_path / "tree.npz")
    tree = load_hierarchy(tmp_path / "tree.npz")
    assert iou(tree.select([(0, 40, 35)], box=(0, 9, 9, 1, 70, 70)), DISC[None]) > 0.95
    assert tree.cut(markers=DISC[None]).shape == (1, *DISC.shape)


def test_marks_stay_in_their_zones():
    tree = shiftseg.hierarchy(shapes(), within=1 + (COLUMNS > 35))
    markers = np.zeros(DISC.shape, int)
    markers[40, 34], markers[41, 34] = 1, 2
    assert np.array_equal(tree.cut(markers=markers) != 0, COLUMNS <= 35)
    assert iou(tree.select([(40, 25)]), DISC & (COLUMNS <= 35)) > 0.9
    assert tree.contours()[:, 35].tolist() == [1] * 90


def test_clicks_bring_a_selection_closer(large_photo):
    tree = shiftseg.hierarchy(large_photo)
    wanted = tree.cut(n_segments=12)
    wanted = np.isin(wanted, wanted[(60, 200, 300), 300])
    mask, clicks, scores = np.zeros_like(wanted), ([], []), []
    for _ in range(8):
        depths = ndimage.distance_transform_cdt(np.pad(mask != wanted, 1))[1:-1, 1:-1]
        place = np.unravel_index(depths.argmax(), depths.shape)
        clicks[not wanted[place]].append(place)
        scores.append(iou(mask := tree.select(*clicks), wanted))
    assert np.array_equal(shiftseg.hierarchy(large_photo).select(*clicks), mask)
    assert np.diff(scores).min() > -0.02
    assert scores[-1] > max(scores[0], 0.95)


def test_the_network_computes_as_numpy_does(photo):
    cues, network = shiftseg.hierarchy(photo)._measured_leaves.cues, bundled_network()
    patches = np.arange(len(cues.patches))
    rows = cues.of(cues.reach(patches == 50), cues.reach(patches == 0), True)
    states = np.maximum(rows.astype(float) @ network.first, 0)
    for n, pool in enumerate(cues.pools):
        means = coo_array((pool.weights, (pool.rows, pool.columns))) @ states
        states += np.maximum(
            states @ network.own[n] + means[pool.shown] @ network.pooled[n] + network.bias[n], 0
        )
    assert network.log_odds(rows, cues.pools) == pytest.approx(states @ network.last, abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_a_clicks_depth_is_nearly_the_distance_transform(seed):
    rng = np.random.default_rng(seed)
    labels = (ndimage.gaussian_filter(rng.normal(size=(150, 200)), 6 + 8 * seed) > 0).astype("i4")
    exact = ndimage.distance_transform_edt(labels, (2, 1))
    for place in rng.integers(0, labels.shape, (10, 2)):
        found = distance_to(np.array([True, False]), labels, place, (2, 1))
        assert exact[tuple(place)] <= found + 1e-9 <= 1.3 * exact[tuple(place)] + 1e-6


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"markers": DISC.T}, r"shape \(90, 120\).*not \(120, 90\)"),
        ({"markers": shapes()}, "without its bands"),
        ({"markers": DISC * 0}, "marks no pixel"),
        ({"markers": DISC * 0.5}, "whole numbers.*0.5"),
        ({"markers": np.where(DISC, np.nan, 1)}, "whole numbers.*nan"),
        ({"markers": DISC * 2**40}, "32 bits"),
        ({"markers": DISC, "level": 0}, "level would be ignored"),
        ({}, "needs a click inside"),
        ({"outside": [(1, 1)]}, "needs a click inside"),
        ({"inside": [(90, 3)]}, r"\(90, 3\) is outside the image, whose shape is \(90, 120\)"),
        ({"inside": [(3, 3)], "outside": [(-1, 3)]}, "outside the image"),
        ({"inside": [(3, 3, 3)]}, r"each \(row, column\)"),
        ({"inside": [(3, np.nan)]}, "list of points"),
        ({"inside": [(3, 4)], "outside": [(3, 4)]}, r"\(3, 4\) is both"),
        ({"inside": [(3, 4)], "box": (5, 5, 20, 20)}, "not in the box"),
        ({"box": (5, 5, 20)}, "top, left, bottom, right"),
        ({"box": (20, 5, 5, 20)}, "is empty"),
        ({"box": (100, 5, 200, 20)}, "holds no pixel"),
    ],
)
@pytest.mark.parametrize("tree", [3], indirect=True)
def test_mistakes_are_named(tree, arguments, named):
    with pytest.raises(shiftseg.ShiftsegError, match=named):
        (tree.cut if "markers" in arguments else tree.select)(**arguments)


@pytest.mark.parametrize("seed", range(5))
def test_floods_find_shortest_paths(seed):
    rng = np.random.default_rng(seed)
    pairs = np.argwhere(np.triu(rng.random((60, 60)) < 0.05, 1)).astype(np.int32, order="C")
    costs, seeds = rng.random(len(pairs), np.float32), np.zeros(60, int)
    seeds[rng.choice(60, 3, replace=False)] = 1, 2, 3
    neighbours, graph = Neighbours.of(60, pairs), coo_array((costs, tuple(pairs.T)), (60, 60))
    each = csgraph.dijkstra(graph, False, np.argsort(seeds)[-3:])
    reached = np.isfinite(each.min(axis=0))
    distances, labels = flood(neighbours, costs, seeds)
    assert distances == pytest.approx(np.where(reached, each.min(axis=0), UNREACHED), rel=1e-5)
    assert np.array_equal(labels, (1 + each.argmin(axis=0)) * reached)

    highest = np.where(seeds, 0, UNREACHED)
    for (one, other), cost in [*zip(pairs, costs, strict=True)] * 60:
        highest[[one, other]] = np.minimum(
            highest[[one, other]], np.maximum(highest[[other, one]], cost)
        )
    assert np.array_equal(flood(neighbours, costs, seeds, by_highest=True).distances, highest)


def flooded(region, seeds, steps):
    labels, planes = region.astype(np.int32), np.zeros((1, *region.shape), np.float32)
    boxes = measured(labels, 1, planes)[1]
    listed = LeafPixels(labels, np.zeros(1, np.int32), [region.sum()], boxes)
    labels[region] = listed.flooded(np.zeros((1, region.sum()), np.float32), seeds[region], steps)
    return labels


@pytest.mark.parametrize("axes", ["yxc", "zyxc"])
def test_leaves_under_touching_strokes_are_split_as_if_measured_anew(axes):
    image = shapes() if axes == "yxc" else np.stack([shapes()[20:60, :64]] * 5)
    *_, y, x = np.indices(image.shape[:-1])
    markers = (abs(y - x) < 3) * (1 + (y > x)) + 5 * (y == 30)
    tree = shiftseg.hierarchy(image, axes=axes, content="scene", mask=x != 33)
    leaves = tree._measured_leaves
    seeded = leaves.seeded(marks_of_markers(markers, tree.leaves, axes[:-1]))
    patches = seeded.cues.patches
    assert len(patches) > leaves.tree.leaves + 2
    found = seeded.painted(np.arange(1, len(patches) + 1, dtype=np.int32))
    marked = (markers > 0) & (x != 33)
    assert np.array_equal(seeded.seeds[found[marked] - 1], markers[marked])
    sums = measured(found, len(patches), tree._planes())[0]
    assert np.allclose(np.delete(patches.sums, 1, axis=1), np.delete(sums, 1, axis=1))

    pairs, cracks, rows = adjacency(found)
    of_two_leaves = tree.leaves.take(cracks.first) != tree.leaves.take(cracks.second)
    lengths = np.bincount(rows, of_two_leaves)
    expected = {frozenset(pair): n for pair, n in zip(pairs.tolist(), lengths, strict=True) if n}
    assert len(patches.pairs) == len(expected)
    assert (
        dict(zip(map(frozenset, patches.pairs.tolist()), patches.lengths, strict=True)) == expected
    )


def test_a_dataarray_gives_dataarrays_and_its_markers_may_be_in_any_order():
    xr = pytest.importorskip("xarray")
    coords = {"y": -10.0 * np.arange(90), "x": 10.0 * np.arange(120)}
    image = xr.DataArray(shapes(), coords, ("y", "x", "band"))
    tree = shiftseg.hierarchy(image)
    xr.testing.assert_identical(tree.cut(), shiftseg.segment(image))
    markers = xr.zeros_like(tree.cut())
    markers[40, 35], markers[5, 5] = 4, 9
    xr.testing.assert_identical(
        tree.cut(markers=markers.T), shiftseg.segment(image, markers=markers)
    )
    for each in tree.select([(40, 35)]), tree.contours(), tree.nested_cuts(level=[0.5])[0].labels:
        assert each.coords.equals(markers.coords)


def test_pixels_are_flooded_around_bends_and_with_unequal_spacing():
    snake = np.ones((9, 9), bool)
    snake[1::4, :-1] = snake[3::4, 1:] = False
    seeds = np.zeros((9, 9), np.int32)
    seeds[0, 0], seeds[0, 5] = 1, 2
    labels = flooded(snake, seeds, (1, 1))
    assert np.array_equal(labels[1:], 2 * snake[1:])

    seeds = np.zeros((3, 1, 6), np.int32)
    seeds[0, 0, 0], seeds[2, 0, 5] = 1, 2
    labels = flooded(seeds >= 0, seeds, (9, 1, 1))
    assert labels[:, 0].tolist() == [[1] * 6, [1, 1, 1, 2, 2, 2], [2] * 6]


def test_leaves_are_measured_as_by_numpy():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 4, (3, 5, 4), np.int32).repeat(3, axis=2)
    planes = rng.integers(-99, 99, (2, *labels.shape)).astype(np.float32)
    sums, boxes = measured(labels, 3, planes)
    for row, box, label in zip(sums, boxes, (1, 2, 3), strict=True):
        places, values = np.argwhere(labels == label), planes[:, labels == label]
        assert row[0] == len(places)
        assert row[POSITION:SQUARES].tolist() == (places + 0.5).sum(axis=0).tolist()
        assert (row[SQUARES], *row[COLOUR:]) == (np.square(values).sum(), *values.sum(axis=1))
        assert box.tolist() == [places.min(axis=0).tolist(), (places.max(axis=0) + 1).tolist()]
