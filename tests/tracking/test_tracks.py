"""Labels that follow moving cells, and the divisions in their table."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from scipy import ndimage, special

import shiftseg
from shiftseg.rules.scene import SceneModel


def filmed(frames, shape=(200, 200), noise=5):
    """Each frame is a list of cells: the centre, then the radius, then the shade."""
    grid, rng, images = np.moveaxis(np.indices(shape), 0, -1), np.random.default_rng(0), []
    for cells in frames:
        image = np.zeros(shape)
        for *centre, radius, shade in cells:
            image[np.linalg.norm(grid - centre, axis=-1) < radius] = shade
        images.append(ndimage.gaussian_filter(image, 1) + rng.normal(40, noise, shape))
    return np.array(images, np.float32)


def followed(frames, shape=(200, 200), **options):
    """For each frame, the label at the centre of each of its cells that is in view, or else 0."""
    images, ndim = filmed(frames, shape), len(shape)
    labels = shiftseg.segment(images, axes="t" + "zyx"[-ndim:], **{"background": True} | options)

    def under(frame, centre):
        is_whole = all(8 <= at < side - 8 for at, side in zip(centre, shape, strict=True))
        return int(frame[*np.int_(centre)]) if is_whole else 0

    pairs = zip(labels, frames, strict=True)
    return [[under(frame, cell[:ndim]) for cell in cells] for frame, cells in pairs]


def assert_each_keeps_a_label_of_its_own(tracks):
    names = [set(track) - {0} for track in np.transpose(tracks)]
    assert max(map(len, names)) == 1
    assert len(set().union(*names)) == sum(map(len, names)) >= np.count_nonzero(tracks[0]) > 0


@pytest.mark.parametrize("options", [{}, {"background": False, "content": "scene"}])
@pytest.mark.parametrize("step", [9, 24])
def test_discs_that_move_by_more_than_their_radius(step, options):
    times = step * np.arange(160 // step)
    frames = [
        [(30, 20 + t, 8, 120), (80, 180 - t, 8, 120), (120 + t / 3, 20 + t, 8, 120)] for t in times
    ]
    tracks = followed(frames, **options)
    assert np.all(tracks)
    assert_each_keeps_a_label_of_its_own(tracks)


@pytest.mark.parametrize("drifts", [[(0, 28)] * 3, [(20, -20), (-25, 15), (0, 0), (60, 10)]])
def test_like_cells_that_drift_by_twice_their_width_and_more(drifts):
    rng = np.random.default_rng(1)
    homes = 32 * np.indices((11, 11)).reshape(2, -1).T - 80 + rng.uniform(-7, 7, (121, 2))
    offsets = np.cumsum([(0, 0), *drifts], axis=0)
    frames = [[(*home + offset, 7, 120) for home in homes] for offset in offsets]
    assert_each_keeps_a_label_of_its_own(followed(frames))


@pytest.mark.parametrize("other", [(6, 170), (11, 70)], ids=["size", "look"])
def test_cells_that_change_places_are_known_by_size_and_look(other):
    frames = [[(89, 100, 11, 170), (111, 100, *other)], [(101, 87, 11, 170), (99, 113, *other)]]
    assert_each_keeps_a_label_of_its_own(followed(frames))


def test_like_cells_that_glide_past_each_other():
    frames = [[(92, 16 + 16 * t, 7, 120), (108, 192 - 16 * t, 7, 120)] for t in range(1, 11)]
    assert_each_keeps_a_label_of_its_own(followed(frames))


@pytest.mark.parametrize(("gap", "goes_on"), [(1, True), (2, True), (3, False)])
def test_short_gaps_are_closed(gap, goes_on):
    frames = [[(150, 50, 8, 120), (50, 50 + 5 * t, 8, 120)] for t in range(gap + 3)]
    for cells in frames[2:-1]:
        cells.pop()
    tracks = followed(frames)
    assert tracks[-1][1] > 0
    assert (tracks[-1][1] == tracks[0][1]) == goes_on


def test_a_cell_under_a_mask_waits_for_as_long_as_it_is_hidden():
    mask = np.ones((7, 200, 200), bool)
    mask[0] = mask[2:6, :100] = False
    tracks = followed([[(150, 50, 8, 120), (50, 50, 8, 120)]] * 7, mask=mask)
    assert tracks[1] == tracks[6] == [2, 1]


def doubting(monkeypatch, chances):
    """Cap each frame's chances of an object, for the left half and for the right one."""
    sums, chances = SceneModel.sums, iter(chances)

    def capped(*arguments):
        found = sums(*arguments)
        caps = np.repeat(special.logit(np.float32(next(chances))), 100)
        return replace(found, objects=np.minimum(found.objects, caps))

    monkeypatch.setattr(SceneModel, "sums", capped)


@pytest.mark.parametrize(
    ("chances", "expected"),
    [
        ([(1, 1), (1, 0.25), (1, 0.03)], [True, True, False]),
        ([(1, 0.25), (1, 0.25)], [False, False]),
    ],
    ids=["once found", "never found"],
)
def test_whether_a_doubtful_cell_is_an_object(monkeypatch, chances, expected):
    doubting(monkeypatch, chances)
    tracks = followed([[(100, 50, 20, 120), (100, 150, 20, 120)]] * len(chances), object_size=35)
    assert [right > 0 for _, right in tracks] == expected


def test_the_ground_does_not_swallow_a_cell_whose_outline_grows_doubtful(monkeypatch):
    prices = iter([5.0, -1.5, -5.0])  # in log-odds; the cut is at about 0
    cost = SceneModel.cost

    def capped(model, graph):
        price, highest = cost(model, graph), np.float32(next(prices))
        return lambda *arguments: np.minimum(price(*arguments), highest)

    monkeypatch.setattr(SceneModel, "cost", capped)
    assert followed([[(100, 100, 20, 120)]] * 3, object_size=35) == [[1], [1], [0]]


def test_cells_in_volumes():
    frames = [[(12, 12, 10 + 9 * t, 6, 120), (12, 36, 38 - 9 * t, 6, 120)] for t in range(3)]
    assert_each_keeps_a_label_of_its_own(followed(frames, (24, 48, 48)))


@pytest.mark.parametrize("options", [{"grouping": "components"}, {"n_segments": 3}])
def test_every_method_is_followed(options):
    frames = [[(50, 50 + 20 * t, 9, 200), (150, 150 - 20 * t, 9, 200)] for t in range(3)]
    assert_each_keeps_a_label_of_its_own(followed(frames, background=False, **options))


@pytest.mark.parametrize("content", ["photo", "scene"])
def test_a_still_clip_keeps_its_segments(example, content):
    photo = np.asarray(Image.open(example).convert("RGB"))[100:300, 150:450]
    clip = (photo + np.random.default_rng(0).normal(0, 5, (12, *photo.shape))).clip(0, 255)
    first, *_, last = shiftseg.segment(clip.astype(np.uint8), axes="tyxc", content=content)
    large = np.flatnonzero(np.bincount(first.ravel()) > 100)
    assert len(large) > 5
    assert np.isin(large, last).mean() >= 0.9
    assert (first == last).mean() > 0.9


DIVIDING = [
    [(50, 50, 12, 120), (140, 60, 10, 120)],
    [(52, 51, 12, 120), (141, 62, 10, 120)],
    [(53, 40, 9, 120), (142, 62, 10, 120), (52, 63, 9, 120), (142, 86, 10, 120)],
    [(53, 34, 9, 120), (142, 63, 10, 120), (52, 69, 9, 120), (142, 88, 10, 120)],
]
"""The first cell divides, and another appears beside the second."""


def test_a_division_is_in_every_table(cli):
    about = {"axes": "TYX", "finterval": 30}
    tifffile.imwrite("movie.tif", filmed(DIVIDING), imagej=True, metadata=about)
    cli("segment", "movie.tif", "--background", "-o", "labels.tif", "--stats", "a.csv")
    table, labels = pd.read_csv("a.csv"), tifffile.imread("labels.tif")
    mother, sisters = labels[0, 50, 50], {labels[3, 53, 34], labels[3, 52, 69]}
    (daughter,) = sisters - {mother}
    assert table["parent"].tolist() == [mother * (label == daughter) for label in table["label"]]
    assert table["time_s"].tolist() == (30 * table["t"]).tolist()
    cli("measure", "labels.tif", "movie.tif", "--stats", "b.csv", "--tile-size", 64)
    in_python = shiftseg.region_statistics(labels, shiftseg.read_image("movie.tif"))
    assert pd.read_csv("b.csv")["parent"].tolist() == in_python["parent"].tolist()
    assert in_python["parent"].tolist() == table["parent"].tolist()


@pytest.mark.parametrize(
    ("unseen", "leap", "is_found"), [(0, 50, True), (1, 15, True), (2, 15, True), (3, 15, False)]
)
def test_a_mother_may_fade_first_and_her_daughters_land_far_apart(unseen, leap, is_found):
    labels = np.zeros((unseen + 2, 40, 140), int)
    labels[0, 10:30, 60:80] = 1
    for label, middle in (2, 70 - leap), (3, 70 + leap):
        labels[-1, 13:27, middle - 8 : middle + 8] = label
    table = shiftseg.region_statistics(labels, labels, axes="tyx")
    assert table["parent"].tolist() == [0, is_found, is_found]


def test_labels_from_elsewhere_may_give_both_daughters_new_ones():
    labels = np.zeros((2, 3, 40, 60), int)
    labels[:, 0, 10:30, 20:40], labels[:, 1:, 13:27, 12:28], labels[:, 1:, 13:27, 32:48] = 7, 80, 90
    labels[1, 0] = 0  # The second series is unrelated, and has no mother.
    table = shiftseg.region_statistics(labels, labels, axes="ityx")
    assert table["parent"].tolist() == [0, 7, 7, 7, 7, 0, 0, 0, 0]


def test_the_preview_draws_the_way_that_each_has_come(cli):
    labels = np.zeros((3, 40, 90), int)
    for time in range(3):
        labels[time, 15:26, 5 + 20 * time : 16 + 20 * time] = 1
    np.save("a.npy", frames := np.uint8(200 * labels))
    picture = shiftseg.preview(labels, frames, axes="tyx")
    first, last = picture[:, :90], picture[:, -90:]
    assert np.ptp(last[20, 11:44], axis=-1).all()
    assert not np.ptp(last[18, :40], axis=-1).any()
    assert not np.ptp(first[20, 20:], axis=-1).any()
    cli("segment", "a.npy", "--axes", "tyx", "--grouping", "components", "--preview", "a.png")
    assert np.ptp(np.asarray(Image.open("a.png"))[20, -90:][11:35], axis=-1).all()
