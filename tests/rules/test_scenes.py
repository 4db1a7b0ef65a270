"""The rule for scenes: what it finds, what cannot sway it, and its kernels against slow twins."""

import dask.array as da
import numpy as np
import pytest
import skimage.data
from PIL import Image
from scipy import ndimage, spatial
from skimage.measure import label

import shiftseg
from shiftseg import metrics
from shiftseg.merging.graph import RegionGraph
from shiftseg.merging.leaves import basins
from shiftseg.networks.layers import MARGIN
from shiftseg.rules import scene_network, scene_sums
from shiftseg.rules.models import bundled_model


def discs(side=300, radius=9, pitch=30, seed=0, touching=False):
    """Noisy bright discs in rows, and their labels. Each may touch a second."""
    rng = np.random.default_rng(seed)
    centres = np.mgrid[pitch // 2 : side - pitch // 2 : pitch, pitch // 2 : side - pitch : pitch]
    centres = centres.reshape(2, -1).T + rng.uniform(-2, 2, (centres[0].size, 2))
    if touching:
        centres = np.vstack([centres, centres + np.array([0, 1.8 * radius])])
    distances, nearest = spatial.KDTree(centres).query(np.dstack(np.indices((side, side))))
    truth = np.where(distances < radius, nearest + 1, 0)
    image = ndimage.gaussian_filter((truth > 0) * 120.0, 1) + rng.normal(50, 6, truth.shape)
    return image.clip(0, 255).astype(np.uint8), truth


@pytest.fixture(scope="module")
def spain(data):
    return shiftseg.read_image(data / "geo/Spain_7370579_S2Hand.tif").pixels


@pytest.mark.parametrize("dark", [False, True])
@pytest.mark.parametrize("touching", [False, True])
def test_objects_are_counted_on_their_ground(dark, touching):
    image, truth = discs(pitch=50 if touching else 30, touching=touching)
    labels = shiftseg.segment(255 - image if dark else image, background=True)
    assert labels.max() == truth.max()
    assert np.array_equal(label(labels, connectivity=1), labels)
    assert ((labels > 0) == (truth > 0)).mean() > 0.97


def test_a_grid_of_discs_needs_no_option():
    image, truth = discs(side=660)
    assert shiftseg.segment(image).max() == truth.max() + 1


def test_coins_are_counted():
    assert shiftseg.segment(skimage.data.coins(), background=True).max() == 24


def test_objects_in_tiles_and_from_a_tree():
    image, truth = discs()
    whole = shiftseg.segment(image, background=True)
    tiled = shiftseg.segment(da.from_array(image, 70), background=True, tile_size=100).compute()
    assert tiled.max() == truth.max()
    assert np.array_equal(label(tiled, connectivity=1), tiled)
    assert metrics.object_covering(tiled, whole) > 0.98
    assert np.array_equal(shiftseg.hierarchy(image, content="scene").cut(background=True), whole)
    assert np.array_equal(shiftseg.hierarchy(image, background=True).cut(), whole)


def test_an_empty_ground_has_no_objects():
    ground = np.random.default_rng(0).normal(50, 6, (200, 200))
    assert not shiftseg.segment(ground, background=True).any()
    assert not shiftseg.segment(ground, background=True, mask=ground < 0).any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"background": True, "n_segments": 5}, "no n_segments"),
        ({"background": True, "content": "photo"}, "only a model for scenes"),
        ({"background": True, "grouping": "adaptive"}, "background would be ignored"),
        ({"band_contrast": 3, "content": "photo"}, "band_contrast would be ignored"),
        ({"band_contrast": (3, 4)}, "2 numbers for 3 band"),
        ({"band_contrast": 0}, "above 0"),
    ],
)
def test_bad_options_are_named(photo, options, message):
    with pytest.raises(ValueError, match=message):
        shiftseg.segment(photo, **options)


@pytest.mark.parametrize("kind", ["photo", "large photo", "grey", "rgba", "framed", "scene"])
@pytest.mark.parametrize("tile_size", [None, 150])
@pytest.mark.slow
def test_arrays_and_files_agree(command, photo, large_photo, kind, tile_size):
    opaque = np.dstack([large_photo, np.full(large_photo.shape[:2], 255, np.uint8)])
    image = {
        "photo": photo,
        "large photo": large_photo,
        "grey": large_photo[..., 1],
        "rgba": opaque,
        "framed": np.pad(opaque[::2, ::2], [(160, 9), (31, 200), (0, 0)]),
        "scene": discs()[0],
    }[kind]
    expected = shiftseg.segment(image)
    Image.fromarray(image).save("a.png")
    command("segment", "a.png", "-o", "a.npy", *(["--tile-size", tile_size] if tile_size else []))
    lazy = shiftseg.segment(da.from_array(image, 128), tile_size=tile_size).compute()
    assert np.array_equal(np.load("a.npy"), lazy)
    assert lazy.max() == expected.max()
    assert (lazy == expected).mean() > (0.99 if tile_size else 0.99999)


def test_the_content_is_estimated_and_reported(photo):
    assert shiftseg.hierarchy(photo).settings["content"] == "photo"
    for scene in (discs()[0], skimage.data.gravel()):
        assert shiftseg.hierarchy(scene).settings["content"] == "scene"


def test_settings_pin_a_scene(photo):
    image = np.dstack([photo, photo[..., :1] // 2]) * 1.7
    tree = shiftseg.hierarchy(image)
    again = shiftseg.hierarchy(image, **tree.settings)
    assert again.settings == tree.settings
    assert np.array_equal(again.contours(), tree.contours())


def test_a_band_with_a_large_contrast_is_ignored():
    image = np.random.default_rng(0).normal(0, 1, (90, 90, 2))
    image[:, 45:, 0] += 20
    image[45:, :, 1] += 20
    assert shiftseg.segment(image).max() == 4
    assert shiftseg.segment(image, band_contrast=(10, 1e6)).max() == 2


def test_a_named_filter_shapes_the_leaves(photo):
    plain, filtered = (
        shiftseg.hierarchy(photo, content="scene", **options).leaves
        for options in ({}, {"filter": "mode_finding"})
    )
    assert filtered.max() > plain.max()
    assert metrics.global_consistency_error(filtered, plain) == 0


@pytest.mark.parametrize("size", ["photo", "large_photo"])
def test_a_masked_frame_changes_no_photo(request, size):
    photo, frame = request.getfixturevalue(size), [(150, 40), (7, 300)]
    mask = np.pad(np.ones(photo.shape[:2], bool), frame)
    framed = shiftseg.segment(np.pad(photo, [*frame, (0, 0)]), mask=mask)
    assert np.array_equal(framed, np.pad(shiftseg.segment(photo), frame))


@pytest.mark.parametrize("stray", [-0.3, -50, 1.3, 1e4])
def test_one_stray_sample_changes_no_rule(photo, stray):
    spoiled = photo / 255
    spoiled[0, 0, 0] = stray
    assert shiftseg.hierarchy(spoiled).settings == shiftseg.hierarchy(photo / 255).settings
    assert shiftseg.find_modes(spoiled).settings == shiftseg.find_modes(photo / 255).settings
    assert metrics.rand_index(shiftseg.segment(spoiled), shiftseg.segment(photo)) > 0.97


@pytest.mark.parametrize("width", [100, 500, 4000])
@pytest.mark.parametrize("bands", [[7], [3, 2, 1, 7]])
def test_calm_sea_leaves_the_land_alone(spain, bands, width):
    land = spain[..., bands]
    sea = np.random.default_rng(0).normal(150, 5, (512, width, len(bands)))
    alone, beside = (
        shiftseg.segment(each, content="scene", level=0.2)[:, :512]
        for each in (land, np.hstack([land, sea]))
    )
    assert 0.9 < len(np.unique(beside)) / alone.max() < 1.1


def test_a_band_of_noise_draws_no_boundaries(spain):
    every, without_cirrus = shiftseg.segment(spain), shiftseg.segment(np.delete(spain, 10, axis=2))
    assert metrics.covering(every, without_cirrus) > 0.85
    steps, one, other = (np.diff(each) != 0 for each in (spain[..., 10], every, without_cirrus))
    assert one[steps].mean() < 1.1 * other[steps].mean()


def chance(log_odds):
    return 0.5 + 0.5 * log_odds / np.sqrt(4 + log_odds**2)


@pytest.mark.parametrize("shape", [(9, 12), (10, 7)])
def test_the_networks_inputs(shape):
    rng = np.random.default_rng(0)
    weight = (rng.random(shape) > 0.2).astype("f4")
    values = rng.normal(0, 2, (4, *shape)).astype("f4") * weight
    half_shape = tuple(-(-side // 2) for side in shape)
    half, half_weight = np.empty((4, *half_shape), "f4"), np.empty(half_shape, "f4")
    out = np.zeros((24, half_shape[0] + 2 * MARGIN, 16), "f4")
    scene_network.blank_network().describe(values, weight, half, half_weight, out)

    def compressed(value, knee, gain):
        return gain * value / (abs(value) + knee) ** 0.75

    for axis in (0, 1):
        both = weight * np.roll(weight, -1, axis)
        both.swapaxes(0, axis)[-1] = 0
        steps = (np.roll(values, -1, axis + 1) - values) * both
        for first, step in (
            (4 * axis, steps[0]),
            (8 + 4 * axis, np.linalg.norm(steps[1:], axis=0)),
        ):
            found = scene_network.by_pixel(out, first, shape)
            np.testing.assert_allclose(found, compressed(step, 0.05, 1.3), atol=1e-5)
    found = scene_network.by_pixel(out, 16, shape)
    np.testing.assert_allclose(found, compressed(values[0], 1, 0.8), atol=1e-5)
    for y, x in np.ndindex(half_shape):
        block = np.s_[..., 2 * y : 2 * y + 2, 2 * x : 2 * x + 2]
        mean = values[block].sum(axis=(1, 2)) / max(weight[block].sum(), 1)
        tints = compressed(np.append(3 * mean[1:3], np.linalg.norm(mean[1:])), 1, 0.8)
        np.testing.assert_allclose(half[:, y, x], mean, atol=1e-5)
        np.testing.assert_allclose(out[21:, y + MARGIN, x], tints, atol=1e-5)
        assert half_weight[y, x] == weight[block].any()


def test_the_sums_of_regions_and_boundaries():
    rng = np.random.default_rng(1)
    valid = rng.random((31, 45)) > 0.05
    planes = ndimage.gaussian_filter(rng.normal(0, 9, (3, 31, 45)), (0, 2, 2)).astype("f4") * valid
    leaves, sums = bundled_model("scene").measure(planes, valid)
    graph = RegionGraph.of(leaves, sums)
    coarse = sums.outputs[8:, MARGIN:].repeat(2, 1).repeat(2, 2)[:, :31, :45]
    for region, row in enumerate(graph.regions, start=1):
        inside = leaves == region
        terms = [inside, chance(sums.objects), chance(sums.boundary), (planes**2).sum(axis=0)]
        terms += [chance(coarse[0]), (coarse[1:] ** 2).sum(axis=0), *coarse[1:], *planes]
        found = np.delete(row, scene_sums.ROUGHNESS)[: len(terms)]
        np.testing.assert_allclose(found, [each[inside].sum() for each in terms], 1e-4, 1e-3)
    for (a, b), row in zip(graph.pairs + 1, graph.boundaries, strict=True):
        odds = []
        for labels, image in ((leaves, sums.boundary), (leaves.T, sums.boundary.T)):
            apart = np.isin(labels[1:], (a, b)) & (labels[1:] + labels[:-1] == a + b)
            odds += list((image[1:] + image[:-1])[apart] / 2)
        expected = len(odds), sum(odds), chance(np.array(odds)).sum()
        np.testing.assert_allclose(row[:3], expected, 1e-4, 1e-3)


def test_each_pixel_is_in_the_basin_of_its_lowest_neighbour():
    rng = np.random.default_rng(2)
    height, valid = rng.uniform(-3, -1, (20, 30)).astype("f4"), rng.random((20, 30)) > 0.1
    leaves = basins(height, np.zeros((1, 20, 30), "f4"), valid)
    padded, drains = np.pad(np.where(valid, height, np.inf), 1, constant_values=np.inf), {}
    for y, x in np.argwhere(valid).tolist():
        near = (y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)
        lowest = min(near, key=lambda at: padded[at[0] + 1, at[1] + 1])
        drains[y, x] = lowest if np.isfinite(padded[lowest[0] + 1, lowest[1] + 1]) else (y, x)
    assert all(leaves[at] == leaves[drain] for at, drain in drains.items())
    assert leaves.max() == sum(drains[drain] == at <= drain for at, drain in drains.items())
