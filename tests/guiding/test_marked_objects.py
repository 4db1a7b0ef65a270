"""Markers that grow into objects on a background, and how far they may reach."""

import numpy as np
import pytest
from scipy import ndimage

import shiftseg
from shiftseg.lattice.distances import nearest_marks
from shiftseg.regions.pieces import pieces

# Each is a marker's value, its centre and its cell's radius. The first two touch.
CELLS = (7, (40, 36), 22), (-3, (44, 76), 20), (70_000, (100, 120), 30), (2, (110, 30), 12)


def drawn(shape=(140, 170), cells=CELLS, steps=(1, 1)):
    """Faint cells with bright nuclei, those cells' labels, and the nuclei as markers."""
    places = np.moveaxis(np.indices(shape), 0, -1)
    radii = np.array([np.linalg.norm((places - at) * steps, axis=-1) / r for _, at, r in cells])
    labels = np.array([value for value, _, _ in cells])[radii.argmin(0)] * (radii.min(0) < 1)
    nuclei = labels * (radii.min(0) < 0.35)
    image = 300 + 120 * (labels != 0) + 1500 * (nuclei != 0)
    return np.random.default_rng(0).normal(image, 20).astype(np.uint16), labels, nuclei


def least_overlap(labels, wanted):
    pairs = ((labels == value, wanted == value) for value in np.unique(wanted))
    return min((one & other).sum() / (one | other).sum() for one, other in pairs)


@pytest.mark.parametrize(("shape", "steps"), [((1, 30), (1, 1)), ((9, 14, 11), (2.5, 1, 1.5))])
def test_distances_are_those_of_scipy(shape, steps):
    marked = np.random.default_rng(1).random(shape) < 0.08
    places = np.arange(1, marked.size + 1).reshape(shape)
    distances, nearest = nearest_marks(places * marked, steps)
    assert distances == pytest.approx(ndimage.distance_transform_edt(~marked, steps), rel=1e-6)
    offsets = np.moveaxis(np.indices(shape) - np.unravel_index(nearest - 1, shape), 0, -1)
    assert np.linalg.norm(offsets * steps, axis=-1) == pytest.approx(distances, rel=1e-6)
    assert marked.take(nearest - 1).all()


@pytest.mark.parametrize(("content", "least"), [("scene", 0.85), ("photo", 0.65)])
@pytest.mark.parametrize("sign", [1, -1])
def test_cells_grow_from_nuclei_and_the_background_stays_0(content, least, sign):
    image, cells, nuclei = drawn()
    tree = shiftseg.hierarchy(image if sign > 0 else 2000 - image, content=content)
    labels = tree.cut(markers=nuclei, background=True)
    assert np.array_equal(labels[nuclei != 0], nuclei[nuclei != 0])
    assert least_overlap(labels, cells) > least
    assert pieces(labels).max() == len(CELLS)


def test_a_point_grows_into_its_object_and_an_unmarked_object_stays_0():
    _, cells, _ = drawn()
    image = np.random.default_rng(0).normal(300 + 900 * (cells != 0), 20)
    points = np.zeros_like(cells)
    for value, at, _ in CELLS[:3]:
        points[at] = value
    labels = shiftseg.hierarchy(image, background=True).cut(markers=points)
    assert least_overlap(labels, cells * (cells != 2)) > 0.9


def test_cells_grow_in_a_volume_with_thick_slices():
    steps, cells = (2, 1, 1), [(5, (10, 22, 20), 15), (9, (11, 26, 52), 14)]
    image, wanted, nuclei = drawn((22, 50, 76), cells, steps)
    tree = shiftseg.hierarchy(image, axes="zyx", spacing=steps, background=True)
    assert least_overlap(tree.cut(markers=nuclei), wanted) > 0.75
    distances = ndimage.distance_transform_edt(nuclei == 0, steps)
    assert np.array_equal(tree.cut(markers=nuclei, reach=3) != 0, distances <= 3)


@pytest.mark.parametrize("background", [True, False])
def test_reach_counts_from_a_cells_own_marker(photo, background):
    markers = np.zeros(photo.shape[:2], int)
    markers[10::22, 10::22] = np.arange(1, 55).reshape(6, 9)
    tree = shiftseg.hierarchy(photo)
    free = tree.cut(markers=markers, background=background)
    held = tree.cut(markers=markers, background=background, reach=14)
    for value in range(1, 55):
        allowed = (free == value) & (ndimage.distance_transform_edt(markers != value) <= 14)
        parts = ndimage.label(allowed)[0]
        assert np.array_equal(held == value, parts == parts[markers == value])


def test_no_cell_crosses_a_zone_or_pixels_without_data(tmp_path):
    image, _, nuclei = drawn()
    zones = np.ones(image.shape, int)
    zones[:, 135:], zones[120:123] = 2, 0
    tree = shiftseg.hierarchy(image, within=zones, background=True)
    labels = tree.cut(markers=nuclei)
    assert labels[100, 134] == 70_000
    assert not labels[:, 135:].any()
    assert not labels[120:].any()
    tree.save(tmp_path / "tree.npz")
    assert np.array_equal(
        shiftseg.load_hierarchy(tmp_path / "tree.npz").cut(markers=nuclei), labels
    )


@pytest.mark.parametrize("marked", [np.s_[:], np.s_[0, 0], np.s_[:, 1:], np.s_[:0]])
def test_markers_on_a_flat_image_keep_their_pixels(marked):
    markers = np.zeros((6, 7), int)
    markers[marked] = 4
    labels = shiftseg.hierarchy(np.ones((6, 7))).cut(markers=markers, background=True)
    assert (labels[marked] == 4).all()
    assert labels.any() == markers.any()


def test_reach_needs_markers_and_pixels(photo):
    tree = shiftseg.hierarchy(photo)
    with pytest.raises(shiftseg.ShiftsegError, match="reach would be ignored"):
        tree.cut(reach=5)
    with pytest.raises(shiftseg.ShiftsegError, match="size of a pixel"):
        tree.cut(markers=tree.leaves, reach="15um")


def test_segment_grows_markers_as_the_tree_does():
    image, _, nuclei = drawn()
    wanted = shiftseg.hierarchy(image, background=True).cut(markers=nuclei, reach=9)
    assert np.array_equal(shiftseg.segment(image, markers=nuclei, background=True, reach=9), wanted)
