"""The default on scenes of any contrast, shape and size, and the steps that prepare them."""

import io
import operator

import dask.array as da
import numpy as np
import pytest
import skimage.data
from PIL import Image
from scipy import ndimage

import shiftseg
from shiftseg import metrics
from shiftseg.image.intake import as_raster, take_in
from shiftseg.image.raster import Raster
from shiftseg.image.resizing import resized
from shiftseg.image.survey import Survey
from shiftseg.image.views import joined_views, view_lines, view_pieces
from shiftseg.image.wild_pixels import tamed
from shiftseg.lattice.windows import Grid, Tile, box_around
from shiftseg.pipeline.segmenting import segment_image
from shiftseg.rules.content import colours_of, sureness
from shiftseg.tiling.passes import Patch
from shiftseg.tiling.surveying import plan_tiles

Y, X = np.mgrid[:360, :360]
ALONG = np.linspace(0, 1, 600)


def recorded(light, ground=60):
    blurred = ndimage.gaussian_filter(1.0 * light, 0.9)
    return np.random.default_rng(0).poisson(blurred + ground).astype("u2")


def discs(radius, pitch, side=360):
    y, x = np.ogrid[:side, :side]
    return np.hypot(y % pitch - pitch // 2, x % pitch - pitch // 2) < radius


def thick(paths, width):
    off = np.ones(Y.shape, bool)
    for rows, columns in paths:
        off[rows.astype(int), columns.astype(int)] = False
    return ndimage.distance_transform_edt(off) <= width / 2


def with_hot_pixels(image):
    return np.where(np.random.default_rng(1).random(image.shape) < 0.004, 60000, image)


def stars():
    ways = 0.3 + np.arange(6) * np.pi / 3
    centres = [(row, column) for row in (90, 270) for column in (90, 270)]
    arms = [
        (r + 60 * ALONG * np.sin(a), c + 60 * ALONG * np.cos(a)) for r, c in centres for a in ways
    ]
    return thick(arms, 7) | discs(15, 180)


def worms_in_a_well():
    paths = [(95 + 42 * n + 9 * np.sin(7 * ALONG + n), 110 + 140 * ALONG) for n in range(5)]
    well = np.hypot(Y - 180, X - 180) < 170
    return recorded(1500 * well * np.where(thick(paths, 8), 0.5, 1))


def blank_jpeg():
    pixels = np.random.default_rng(0).normal(225, 3, (360, 360, 3)).astype("u1")
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=80)
    return np.array(Image.open(file))


COUNTED = {
    "hot pixels": (lambda: with_hot_pixels(recorded(250 * discs(10, 60))), 36),
    "two that outshine": (
        lambda: recorded(discs(10, 60) * np.where(Y // 60 + X // 120, 150, 9e3)),
        36,
    ),
    "rods": (
        lambda: recorded(
            250 * thick([(20 + 50 * n + 40 * ALONG, 60 + 230 * ALONG) for n in range(6)], 6)
        ),
        6,
    ),
    "branched cells": (lambda: recorded(250 * stars()), 4),
    "rings": (lambda: recorded(250 * (discs(28, 90) ^ discs(19, 90))), 16),
    "worms in a well": (worms_in_a_well, 5),
    "a huge disc": (lambda: recorded(200 * discs(330, 1100, 1100)), 1),
    "large discs and hot pixels": (
        lambda: with_hot_pixels(recorded(200 * discs(150, 500, 1000))),
        4,
    ),
    "two sizes": (lambda: recorded(250 * np.where(X < 180, discs(60, 180), discs(5, 30))), 74),
    "blank glass": (blank_jpeg, 0),
    "one colour": (lambda: np.full((80, 90), 7), 0),
}


@pytest.mark.parametrize("name", COUNTED)
def test_objects_are_counted(name):
    draw, count = COUNTED[name]
    assert shiftseg.segment(draw(), background=True).max() == count


@pytest.mark.parametrize("radius", [1.5, 2.3])
def test_spots_are_counted(radius):
    image = recorded(500 * discs(radius, 30))
    assert 142 <= shiftseg.segment(image, background=True, min_size=3).max() <= 144


def test_the_hole_of_a_ring_is_background():
    labels = shiftseg.segment(COUNTED["rings"][0](), background=True)
    assert labels[45, 45 + 23] > labels[45, 45] == 0


def test_a_page_is_cut_into_words_or_letters():
    assert 40 < shiftseg.segment(skimage.data.page()).max() < 400


@pytest.mark.parametrize("width", [12, 40, 150, 500])
def test_the_size_is_estimated_reported_and_taken_back(width):
    image = recorded(200 * discs(width / 2, 2 * width, max(360, 2 * width)))
    tree = shiftseg.hierarchy(image, content="scene")
    assert 0.4 < tree.settings["object_size"] / width < 1.5
    assert np.array_equal(shiftseg.segment(image, **tree.settings), tree.cut())


def test_a_given_size_picks_which_objects_are_found():
    """Each of four large patches is made of small discs."""
    image = recorded(200 * (discs(4, 12, 1200) & discs(220, 600, 1200)))
    small, large = (shiftseg.segment(image, background=True, object_size=n) for n in (8, 440))
    assert small.max() > 3000
    assert large.max() == 4


def test_a_reduced_scene_keeps_its_outlines_in_tiles_and_in_a_saved_tree(tmp_path):
    truth = ndimage.label(discs(130, 400, 800))[0]
    image = recorded(200 * (truth > 0))
    tree = shiftseg.hierarchy(image, background=True)
    assert metrics.object_covering(tree.cut(), truth) > 0.97
    tiled = shiftseg.segment(da.from_array(image, 170), background=True, tile_size=300).compute()
    assert np.array_equal(tiled, tree.cut())
    tree.save(tmp_path / "tree.npz")
    assert np.array_equal(shiftseg.load_hierarchy(tmp_path / "tree.npz").cut(), tree.cut())


@pytest.mark.parametrize("margins", [[(0, 50), (0, 0)], [(30, 30), (30, 30)]])
@pytest.mark.parametrize("paper", [0, 255])
def test_a_caption_bar_or_a_frame_changes_no_content(photo, margins, paper):
    for image, content in ((np.dstack([skimage.data.gravel()] * 3), "scene"), (photo, "photo")):
        framed = np.pad(image, [*margins, (0, 0)], constant_values=paper)
        framed[-20:-10, 40:120:4] = 255 - paper
        assert shiftseg.hierarchy(framed).settings["content"] == content


def test_oblong_pixels_are_seen_square():
    image = recorded(200 * discs(14, 40))[::3]
    trees = [shiftseg.hierarchy(image, background=True, spacing=each) for each in (1, (3, 1))]
    assert not np.array_equal(trees[0].leaves, trees[1].leaves)
    assert trees[1].cut().max() == 81


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"content": "scene", "device": "cuda"}, "device cuda would be ignored"),
        ({"content": "photo", "object_size": 30}, "object_size would be ignored"),
        ({"object_size": "12um"}, "size of a pixel"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused(photo, options, message):
    with pytest.raises(ValueError, match=message):
        shiftseg.segment(photo, **options)


@pytest.mark.parametrize("shape", [(2, 9, 11), (1, 3, 2, 40), (1, 1, 5), (1, 4, 1)])
def test_wild_pixels_are_brought_into_their_neighbours_range(shape):
    planes = np.random.default_rng(0).standard_cauchy(shape).astype("f4") ** 3
    around = np.ones((1,) * (planes.ndim - 2) + (3, 3), bool)
    around[..., 1, 1] = False
    low, high = (ndimage.rank_filter(planes, n, footprint=around, mode="mirror") for n in (1, 6))
    held = planes.clip(low, high)
    expected = np.where(abs(planes - held) > 3 * (high - low) + 1, held, planes)
    assert np.array_equal(tamed(planes), expected)


@pytest.mark.parametrize("zoom", [(2, 3), (0.5, 0.25), (1, 1.5)])
def test_resizing_is_pillows_away_from_the_frame(zoom):
    plane = np.random.default_rng(0).random((24, 32), "f4")
    shape = int(24 * zoom[0]), int(32 * zoom[1])
    expected = np.array(Image.fromarray(plane).resize(shape[::-1], Image.Resampling.BILINEAR))
    found = resized(plane[None], zoom, shape)[0]
    np.testing.assert_allclose(found[1:-1, 1:-1], expected[1:-1, 1:-1], atol=1e-5)


@pytest.mark.parametrize("shape", [(700, 901), (3, 5000), (1, 1), (5, 300, 310)])
def test_the_views_of_tiles_make_up_those_of_the_whole(shape):
    image = np.random.default_rng(0).random(shape)
    raster = as_raster(image, axes="zyx"[-len(shape) :])
    tiles = Grid.regular(shape, (2, 230, 170)[-len(shape) :]).tiles
    box = Tile.whole(shape).core
    views = joined_views([p for t in tiles for p in view_pieces(raster.part(t.span), t.core, box)])
    plane = image if image.ndim == 2 else image[len(image) // 2]
    assert list(views) == list(view_lines(plane.shape))
    for stride, lines in view_lines(plane.shape).items():
        assert np.array_equal(views[stride].pixels[..., 0], plane[np.ix_(*lines)])


def test_a_plant_in_the_middle_is_cut_into_its_leaves():
    """By its layout it is the subject of a photo, which would be one segment."""
    rng, (y, x) = np.random.default_rng(0), np.indices((240, 240)) - 120
    truth = np.zeros(y.shape, int)
    for leaf, angle in enumerate(np.arange(7) * 0.9, 1):
        along, across = y * np.cos(angle) + x * np.sin(angle), x * np.cos(angle) - y * np.sin(angle)
        truth[np.hypot((along - 60) / 38, across / 18) < 1] = leaf
    soil = ndimage.gaussian_filter(rng.normal(0, 60, y.shape), 2)[..., None] + (70, 55, 45)
    light = 1 - y[..., None] / 500
    image = np.where(truth[..., None] > 0, (90, 150, 60), soil) * light
    image = (ndimage.gaussian_filter(image, (1, 1, 0)) + rng.normal(0, 3, image.shape)).astype("u1")
    portrait = skimage.data.astronaut()[::4, ::4]
    plant, person = as_raster(image[::2, ::2]), as_raster(portrait)
    assert sureness(plant, colours_of(plant.pixels)) > 0.2
    assert sureness(person, colours_of(person.pixels)) < 0.02
    assert metrics.object_covering(shiftseg.segment(image), truth) > 0.85
    assert shiftseg.hierarchy(image).settings["content"] == "scene"


def test_a_strip_of_data_that_the_sample_misses_may_have_any_unit():
    image = np.full((2000, 2000), np.nan, np.float32)  # Every 21st row is sampled.
    image[1:21, :100] = 1e-4 * recorded(200 * discs(6, 20))[:20, :100]
    image[0, -1] = image[-1, -1] = image[1, 0]  # The box around the data is the whole image.
    assert shiftseg.segment(image, background=True).max() == 5


class InTurn:
    """An engine for the tiles of a raster in memory."""

    call = staticmethod(operator.call)

    def __init__(self, raster):
        self.raster, self.bands, self.grid = raster, raster.bands, Grid.regular(raster.shape, 150)

    def on_tiles(self, function, halo, *arguments, what):
        patches = (Patch(t, t.span, self.raster.part(t.span)) for t in self.grid.tiles)
        return [function(patch, *arguments) for patch in patches]


@pytest.mark.parametrize(
    ("image", "options"),
    [
        (skimage.data.gravel()[:200, :230], {}),
        (recorded(200 * discs(45, 120)), {"background": True}),
        (skimage.data.astronaut()[::3, ::3], {}),
        (np.stack([recorded(200 * discs(6, 20))[:50, :60]] * 20), {"axes": "zyx"}),
        (skimage.data.gravel()[:200, :230] * 1.5, {"grouping": "components"}),
    ],
)
def test_a_margin_without_data_changes_no_estimate(image, options):
    space = len(options.get("axes", "yx"))
    margins = [(3, 9), (17, 2 * image.shape[space - 2]), (2 * image.shape[space - 1], 0)][-space:]
    framed = np.pad(image, margins + [(0, 0)] * (image.ndim - space))
    mask = np.pad(np.ones(image.shape[:space], bool), margins)
    expected = segment_image(image, options).settings
    assert segment_image(framed, options | {"mask": mask}).settings == expected

    raster, given = take_in(framed, options | {"mask": mask})
    plan = plan_tiles(InTurn(raster), given, given.get("grouping", "merge"))
    assert plan.settings == expected


@pytest.mark.parametrize("colours", [(0, 1), (255, 40), ((250, 250, 240), (200, 30, 30))])
@pytest.mark.parametrize(("radius", "pitch"), [(3, 90), (4, 40), (5, 360), (6, 60), (10, 360)])
def test_small_shapes_on_a_ground_without_noise_are_found(radius, pitch, colours):
    shapes = discs(radius, pitch)
    labels = shiftseg.segment(np.uint8(colours)[1 * shapes])
    assert metrics.object_covering(labels, ndimage.label(shapes)[0]) > 0.9
    assert labels.max() == (360 // pitch) ** 2 + 1


def test_the_steps_of_a_faint_ramp_are_no_edges():
    image = (20 + X / 40 + 100 * discs(15, 180)).astype(np.uint8)
    assert shiftseg.segment(image).max() == 5


def test_a_gap_in_a_flat_margin_gives_tiles_the_same_estimates(rng):
    image = discs(15, 75, 150)[..., None] * [100, 50, 20, 70, 5] + rng.normal(50, 5, (150, 150, 5))
    framed = np.pad(image, [(128, 122), (200, 50), (0, 0)])
    whole = segment_image(framed, {"partial": True}).settings
    framed[:, :100, 2] = np.nan
    raster, given = take_in(framed, {"partial": True})
    assert segment_image(framed, {"partial": True}).settings == whole
    assert plan_tiles(InTurn(raster), given, "merge").settings == whole


def test_small_balls_in_a_volume_without_noise_are_found():
    balls = np.square(np.indices((40, 80, 80)) % 40 - 20).sum(axis=0) < 3**2
    labels = shiftseg.segment(np.uint8(200) * balls, axes="zyx")
    assert metrics.object_covering(labels, ndimage.label(balls)[0]) > 0.9


@pytest.mark.parametrize("fill", [0, 400])
@pytest.mark.parametrize("margins", [[(0, 1100), (0, 1100)], [(700, 500), (400, 900)]])
def test_a_flat_margin_does_not_hide_the_objects(fill, margins):
    image = recorded(200 * discs(45, 120))
    framed = np.pad(image, margins, constant_values=fill)
    settings = segment_image(framed, {}).settings
    assert settings["content"] == "scene"
    alone = segment_image(image, {}).settings["object_size"]
    assert settings["object_size"] == pytest.approx(alone, rel=0.25)
    raster, given = take_in(framed, {})
    assert plan_tiles(InTurn(raster), given, "merge").settings == settings


@pytest.mark.parametrize("share", [0.02, 0.3])
@pytest.mark.parametrize("ndim", [2, 3])
def test_the_detail_is_every_pixel_that_differs_from_the_next(rng, ndim, share):
    for _ in range(100):
        shape = tuple(rng.integers(1, 9, ndim).tolist())
        raster = Raster(1 * (rng.random((*shape, 2)) < share), rng.random(shape) < rng.random() * 2)
        expected = box_around(
            [
                tuple(slice(n, n + 1) for n in here)
                for here in np.ndindex(shape)
                for there in map(tuple, here + np.eye(ndim, dtype=int))
                if np.less(there, shape).all() and raster.valid[here] and raster.valid[there]
                if (raster.pixels[here] != raster.pixels[there]).any()
            ]
        )
        assert Survey(raster).detail == expected
        tiles = Grid.regular(shape, 3).tiles
        assert box_around([Survey(raster.part(t.span), t).detail for t in tiles]) == expected


@pytest.mark.parametrize(
    ("image", "content"),
    [
        (skimage.data.gravel(), "scene"),
        (skimage.data.coins(), "scene"),
        (skimage.data.cat(), "photo"),
    ],
)
def test_the_shape_of_a_mask_does_not_decide_the_content(image, content):
    y, x = np.indices(image.shape[:2]) / np.reshape(image.shape[:2], (2, 1, 1))
    holes = np.sin(40 * y) * np.sin(50 * x) > 0.1
    for mask in (x > y, x < y, abs(x - 0.5) + abs(y - 0.5) < 0.5, holes):
        assert shiftseg.hierarchy(image, mask=mask).settings["content"] == content
