"""Frames in time, and unrelated planes."""

import dask.array as da
import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import label

import shiftseg
from shiftseg.image.intake import as_raster
from shiftseg.pipeline.series import run_series


def drifting_cells(count=50, radius=10):
    """Three pairs of cells that meet halfway and part again, and their centres in each frame."""
    rng, (y, x) = np.random.default_rng(0), np.indices((130, 130))
    frames, centres = [], []
    for time in np.linspace(-1, 1, count):
        apart = 0.95 * radius + 28 * max(0, abs(time) - 0.15)
        now = [
            (25 + 40 * row + 6 * time, 65 + side * apart) for row in range(3) for side in (-1, 1)
        ]
        nearest = np.min([np.hypot(y - row, x - column) for row, column in now], axis=0)
        image = ndimage.gaussian_filter(120.0 * (nearest < radius), 1) + rng.normal(40, 8, y.shape)
        frames.append(image.clip(0, 255).astype(np.uint8))
        centres.append(np.rint(now).astype(int))
    return np.array(frames), centres


@pytest.mark.parametrize("options", [{"background": True}, {}])
def test_cells_that_touch_and_part_keep_their_labels(options):
    frames, centres = drifting_cells()
    labels = shiftseg.segment(frames, axes="tyx", **options)
    tracks = np.array([frame[*at.T] for frame, at in zip(labels, centres, strict=True)])
    assert len(set(tracks[0]) - {0}) == 6
    assert (tracks == tracks[0]).all()
    assert all(
        label(frame, connectivity=1).max() == len(np.unique(frame[frame > 0])) for frame in labels
    )


def test_a_label_is_never_given_to_another_segment():
    frames = np.zeros((3, 30, 60))
    frames[0, 5:15, 5:15] = frames[2, 15:25, 40:50] = 9
    labels = shiftseg.segment(frames, axes="tyx", filter="none", grouping="components")
    assert [np.unique(frame).tolist() for frame in labels] == [[1, 2], [1], [1, 3]]


def test_frames_share_their_estimates_and_planes_do_not():
    frames = drifting_cells(2)[0] * np.array([1.0, 50.0])[:, None, None]
    alone = np.array([shiftseg.smooth(frame, "bilateral") for frame in frames])
    assert np.array_equal(shiftseg.smooth(frames, "bilateral", axes="iyx"), alone)
    assert not np.allclose(shiftseg.smooth(frames, "bilateral", axes="tyx"), alone)
    planes = shiftseg.segment(frames.transpose(1, 0, 2), axes="yix", background=True)
    assert np.array_equal(planes[:, 1], shiftseg.segment(frames[1], background=True))


@pytest.mark.parametrize("axes", ["tyx", "iyx", "ityx", "tzyx"])
def test_dask_arrays_give_the_same(axes):
    frames = drifting_cells(4)[0].reshape((2, 2, 130, 130) if len(axes) == 4 else (4, 130, 130))
    lazy, mask = da.from_array(frames, 70), np.tri(130, k=90, dtype=bool)
    for job, options in (
        (shiftseg.segment, {"background": True}),
        (shiftseg.smooth, {"max_iter": 2}),
    ):
        expected = job(frames, axes=axes, mask=mask, **options)
        assert np.array_equal(job(lazy, axes=axes, mask=mask, **options).compute(), expected)


def test_each_frame_is_handed_on_before_the_next_is_read():
    frame, read, read_by_then = drifting_cells(1)[0][0], [], []

    def read_frame(index):
        read.append(index)
        return as_raster(frame)

    run_series(read_frame, lambda _: read_by_then.append(read[-1]), (12,), True, {}, "merge")
    assert read_by_then == list(range(12))


def test_a_tree_is_of_one_frame():
    with pytest.raises(ValueError, match="one plane or volume"):
        shiftseg.hierarchy(np.zeros((3, 20, 20)), axes="tyx")


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize("dropped", [0, np.nan])
def test_labels_outlast_frames_that_show_nothing(dropped, background):
    frames = drifting_cells()[0][:5].astype(np.float32)
    frames[2:4] = dropped
    labels = shiftseg.segment(frames, axes="tyx", background=background, content="scene")
    assert labels[1].max() >= 6
    assert set(np.unique(labels[4])) == set(np.unique(labels[1]))
    assert len(np.unique(labels[2])) == 1


@pytest.mark.parametrize("axes", ["tyxc", "iyxc"])
@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_frames_may_have_alpha(axes, wrap):
    frames = drifting_cells()[0][:2, :60, :, None].repeat(4, axis=-1)
    frames[..., 3] = 255 * (np.arange(130) > 9)
    labels = np.asarray(shiftseg.segment(wrap(frames), axes=axes))
    expected = shiftseg.segment(frames[..., :3], axes=axes, mask=frames[..., 3])
    assert np.array_equal(labels, expected)


@pytest.mark.parametrize("options", [{"content": "photo"}, {"object_size": 100}])
def test_a_frame_may_have_data_where_the_surveyed_frames_have_none(options):
    frames = drifting_cells(10)[0][:, :50, :60]
    mask = np.zeros(frames.shape, bool)
    mask[:, 10:40, 10:40] = True
    mask[2] = True  # Of ten frames, the third is not surveyed.
    labels = shiftseg.segment(frames, axes="tyx", mask=mask, **options)
    assert np.array_equal(labels > 0, mask)


@pytest.mark.parametrize("blank", [0, np.nan])
def test_frames_are_cut_as_alone_if_all_the_surveyed_ones_are_blank(blank):
    frames = np.full((10, 50, 60), blank, np.float32)
    frames[2] = 300.0 * drifting_cells(1)[0][0, :50, :60]
    labels = shiftseg.segment(frames, axes="tyx", background=True)
    alone = shiftseg.segment(frames[2], background=True)
    assert alone.any()
    assert np.array_equal(labels[2], alone)
    lazy = shiftseg.segment(da.from_array(frames), axes="tyx", background=True)
    assert np.array_equal(lazy.compute(), labels)


def test_lazy_frames_with_plans_of_their_own_agree_on_alpha():
    frames = np.zeros((10, 20, 20, 4), np.uint8)
    frames[2] = 255
    assert shiftseg.segment(da.from_array(frames), axes="tyxc").compute()[2].all()


def test_a_blank_last_frame_does_not_hide_the_size_of_objects():
    y, x = np.ogrid[:72, :72]
    dots = 100 * (np.hypot(y % 12 - 6, x % 12 - 6) < 2)
    frames = np.array([dots + np.random.default_rng(0).normal(50, 5, dots.shape), 0 * dots])
    alone = shiftseg.segment(frames[0], background=True)
    assert alone.any()
    assert np.array_equal(shiftseg.segment(frames, axes="tyx", background=True)[0], alone)


def test_drifting_volumes_of_one_slice_are_tracked_like_planes():
    frame = drifting_cells(1)[0][0]
    frames = np.array([frame, np.roll(frame, 12, axis=1)])
    labels = shiftseg.segment(frames[:, None], axes="tzyx", n_segments=7)
    assert np.array_equal(labels[:, 0], shiftseg.segment(frames, axes="tyx", n_segments=7))


@pytest.mark.parametrize("bad", [{"k": 3}, {"min_size": "3um2"}, {"alpha": True}])
def test_lazy_frames_refuse_bad_options_at_once(bad):
    with pytest.raises(shiftseg.ShiftsegError, match=next(iter(bad))):
        shiftseg.segment(da.zeros((3, 20, 20)), axes="tyx", **bad)
