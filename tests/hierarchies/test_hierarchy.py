"""Cuts, counts, levels and contours."""

import pickle
from itertools import pairwise

import numpy as np
import pytest
from partitions import assert_well_formed, is_nested, sizes
from PIL import Image

import shiftseg
from shiftseg import metrics
from shiftseg.hierarchies import building as merging
from shiftseg.methods import FILTERS
from shiftseg.pictures.segments import outlines
from shiftseg.pipeline.segmenting import segment_image


def test_counts_are_exact_and_nested_beyond_the_leaves(any_image):
    image, options = any_image
    tree = shiftseg.hierarchy(image, **options)
    leaves, most = int(tree.cut(level=0).max()), image.shape[0] * image.shape[1] // 40
    counts = sorted({1, 2, 17, leaves, leaves + 1, most})
    cuts = [tree.cut(n_segments=count) for count in counts]
    assert [cut.max() for cut in cuts] == counts
    for coarse, fine in pairwise(cuts):
        assert_well_formed(fine)
        assert is_nested(fine, coarse)
        assert sizes(fine).min() >= 20
    assert np.array_equal(shiftseg.segment(image, n_segments=most, **options), cuts[-1])


def test_every_pixel_can_be_a_segment(photo):
    tree = shiftseg.hierarchy(photo[:50, :60], min_size=1)
    assert [tree.cut(n_segments=n).max() for n in (2999, 1000, 3000, 10**12)] == [
        2999,
        1000,
        3000,
        3000,
    ]
    assert is_nested(tree.cut(n_segments=2000), tree.cut(n_segments=300))


def test_a_flat_image_can_be_cut_to_a_count():
    labels = shiftseg.segment(np.zeros((60, 60)), n_segments=12)
    assert labels.max() == 12
    assert_well_formed(labels)


def test_levels_and_contours_agree(any_image):
    image, options = any_image
    tree = shiftseg.hierarchy(image, **options)
    contours = tree.contours()
    assert (contours.dtype, contours.shape) == (np.float32, image.shape[:2])
    levels = [0, 0.1, 0.3, float(np.median(contours[contours > 0])), 0.6, 1]
    cuts = [tree.cut(level=level) for level in sorted(levels)]
    for level, cut in zip(sorted(levels), cuts, strict=True):
        assert np.array_equal(contours > level, outlines(cut))
    assert all(is_nested(fine, coarse) for fine, coarse in pairwise(cuts))
    assert cuts[-1].max() == 1 < tree.cut().max() < cuts[0].max()
    assert np.array_equal(tree.cut(), shiftseg.segment(image, **options))


@pytest.mark.parametrize("min_size", [80, 1500, 10**9])
def test_min_size_holds_at_every_cut(any_image, min_size):
    image, options = any_image
    tree = shiftseg.hierarchy(image, min_size=min_size, **options)
    for labels in (tree.cut(level=0), tree.cut(n_segments=10**6)):
        assert_well_formed(labels)
        assert sizes(labels).min() >= min(min_size, labels.size)


def test_islands_never_join(any_image):
    image, options = any_image
    valid = np.ones(image.shape[:2], bool)
    valid[50] = valid[:, 70] = False
    valid[9:12, 9:12] = [[0, 0, 0], [0, 1, 0], [0, 0, 0]]
    tree = shiftseg.hierarchy(image, mask=valid, **options)
    assert [tree.cut(n_segments=n).max() for n in (1, 5, 6, 40)] == [5, 5, 6, 40]
    for labels in (tree.cut(), tree.cut(level=1), tree.cut(n_segments=500)):
        assert_well_formed(labels, valid)
        assert sorted(sizes(labels))[0] == 1
        assert sorted(sizes(labels))[1] >= 20


def test_a_hierarchy_outlives_its_array_and_can_be_sent(photo):
    image = photo.copy()
    tree = pickle.loads(pickle.dumps(shiftseg.hierarchy(image)))
    kept = shiftseg.hierarchy(image)
    image[...] = 0
    assert np.array_equal(kept.cut(n_segments=600), tree.cut(n_segments=600))


@pytest.mark.parametrize("name", [*FILTERS, None])
def test_merge_follows_any_filter(photo, name):
    image = photo[20:80, 40:130]
    labels = shiftseg.group(shiftseg.find_modes(image, name), n_segments=9)
    assert labels.max() == 9
    assert_well_formed(labels)
    assert np.array_equal(labels, shiftseg.segment(image, filter=name, n_segments=9))


def test_modes_of_any_image_can_be_merged(any_image):
    image, options = any_image
    labels = shiftseg.group(
        shiftseg.find_modes(image, "bilateral"), "merge", n_segments=20, **options
    )
    assert_well_formed(labels)
    direct = shiftseg.segment(image, filter="bilateral", n_segments=20, **options)
    assert metrics.rand_index(labels, direct) > 0.85


@pytest.mark.parametrize("extra", [{}, {"filter": "bilateral"}, {"range_bandwidth": 9}])
def test_settings_give_the_same_labels_back(any_image, extra):
    image, options = any_image
    labels, settings = segment_image(image * 0.37, options | extra)
    assert segment_image(image * 0.37, settings).settings == settings
    assert np.array_equal(shiftseg.segment(image * 0.37, **settings), labels)


def test_a_photo_is_cut_alike_at_any_size_and_with_full_detail(example):
    picture = Image.open(example).convert("RGB")
    large = shiftseg.segment(np.asarray(picture.resize((1440, 960), Image.Resampling.LANCZOS)))
    small = shiftseg.segment(np.asarray(picture.resize((480, 320), Image.Resampling.LANCZOS)))
    assert metrics.rand_index(large[1::3, 1::3], small) > 0.85

    y, x = np.mgrid[:1100, :1500]
    disc = (y - 523) ** 2 + (x - 811) ** 2 < 301**2
    image = np.where(disc[..., None], [200, 60, 40], [30, 90, 160]).astype(np.uint8)
    assert np.array_equal(shiftseg.segment(image, content="photo"), 1 + disc)
    assert np.count_nonzero(shiftseg.segment(image) != 1 + disc) < 10


@pytest.mark.parametrize("bands", [3, 5])
def test_a_crop_of_a_scene_is_cut_like_its_surroundings(large_photo, bands):
    scene = np.dstack([large_photo, large_photo])[..., :bands]
    whole, settings = segment_image(scene, {"content": "scene"})
    crop = shiftseg.segment(scene[96:352, 128:448], **settings)
    inner = np.s_[32:-32, 32:-32]
    density = outlines(crop)[inner].mean() / outlines(whole[96:352, 128:448])[inner].mean()
    assert 0.8 < density < 1.25


@pytest.mark.parametrize("bands", [3, 5])
def test_a_scene_measured_in_tiles_shows_no_seams(large_photo, bands, monkeypatch):
    scene = np.dstack([large_photo, large_photo])[..., :bands]
    valid = np.ones(scene.shape[:2], bool)
    valid[:140, :140] = valid[255] = False
    whole = shiftseg.segment(scene, content="scene", mask=valid, level=0.1)
    monkeypatch.setattr(merging, "TILE_SIZE", 128)
    tiled = shiftseg.segment(scene, content="scene", mask=valid, level=0.1)
    assert_well_formed(tiled, valid)
    assert metrics.rand_index(tiled, whole) > 0.97
    on_seams = [
        sum((np.diff(lines)[:, 127::128] != 0).sum() for lines in (labels, labels.T))
        for labels in (tiled, whole)
    ]
    assert on_seams[0] < 1.2 * on_seams[1]


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda image: shiftseg.segment(image, n_segments=0), "n_segments"),
        (lambda image: shiftseg.segment(image, n_segments=3, level=0.5), "n_segments and level"),
        (lambda image: shiftseg.segment(image, connectivity=2), "connectivity"),
        (lambda image: shiftseg.segment(image, k=300), "k would be ignored"),
        (lambda image: shiftseg.hierarchy(image, level=0.5), "level"),
        (lambda image: shiftseg.hierarchy(image, grouping="adaptive"), "only merge"),
        (lambda image: shiftseg.hierarchy(image).cut(level=1.5), "level"),
        (lambda image: shiftseg.hierarchy(image).cut(n_segments=2.5), "n_segments"),
    ],
)
def test_mistakes_are_named(photo, call, named):
    with pytest.raises(ValueError, match=named):
        call(photo[:30, :30])


@pytest.mark.parametrize("name", ["mode_finding", "bilateral", None])
@pytest.mark.parametrize("kind", ["large photo", "dim", "grey", "grey in three", "bands", "scene"])
def test_grouping_found_modes_agrees_with_segment(example, kind, name):
    photo = shiftseg.read_image(example).pixels
    small, options = photo[::3, ::3], {"content": "scene"} if kind == "scene" else {}
    image = {
        "large photo": photo,
        "dim": small // 2,
        "grey": small[..., 0],
        "grey in three": small[..., [0, 0, 0]],
        "bands": np.dstack([small, small[::-1]]),
        "scene": np.hstack([photo[:90]] * 2),
    }[kind]
    grouped = shiftseg.group(shiftseg.find_modes(image, name, **options), "merge")
    assert np.array_equal(grouped, shiftseg.segment(image, filter=name, **options))


def test_a_hierarchy_is_plain_data(photo):
    tree = shiftseg.hierarchy(photo)
    labels = tree.leaves.copy()
    for one, other in tree.merges[tree.levels <= 0.3] + 1:
        labels[labels == labels[tree.leaves == other][0]] = labels[tree.leaves == one][0]
    assert shiftseg.metrics.rand_index(labels, tree.cut(level=0.3)) == 1
    assert tree._graph.regions[:, 0].tolist() == np.bincount(tree.leaves.ravel())[1:].tolist()


def test_noise_makes_few_leaves_whatever_the_least_size():
    noise = np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)
    for options in ({}, {"filter": "bilateral"}):
        tree = shiftseg.hierarchy(noise, content="scene", min_size=1, **options)
        assert tree.leaves.max() < noise[..., 0].size / 8


def test_splitting_past_the_limit_is_refused(photo, monkeypatch):
    monkeypatch.setattr("shiftseg.hierarchies.subdividing.MAX_SPECKS", 5000)
    with pytest.raises(shiftseg.ShiftsegError, match="lower n_segments"):
        shiftseg.segment(photo, n_segments=20_000, min_size=1)
