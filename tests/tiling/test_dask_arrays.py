import subprocess
import sys

import dask.array as da
import numpy as np
import pytest

import shiftseg

EXACT = {"filter": "bilateral", "grouping": "components"}


@pytest.mark.parametrize(
    ("job", "options"), [("segment", EXACT), ("smooth", {"filter": "bilateral"})]
)
@pytest.mark.slow
def test_nothing_is_read_until_computed_and_little_is_held_then(job, options):
    reads, held = [], []

    def read(block):
        reads.append(1)
        return np.random.default_rng(0).random(block.shape)

    def weigh(key, result, graph, state, worker):
        arrays = [each for each in state["cache"].values() if isinstance(each, np.ndarray)]
        held.append(sum(each.nbytes for each in arrays))

    zeros = da.zeros((64 * 40, 64 * 3), chunks=64)
    image = zeros.map_blocks(read, meta=zeros._meta)
    result = getattr(shiftseg, job)(image, tile_size=64, **options)
    assert (result.chunks, reads) == (image.chunks, [])
    result.max().compute(scheduler="sync", callbacks=[(None, None, None, weigh, None)])
    assert len(reads) == 3 * 120  # to find the box around the data, to survey it, and to work
    assert max(held) < image.nbytes / 4


@pytest.mark.parametrize(
    "make",
    [
        lambda image: da.from_array(np.pad(image, ((5, 0), (0, 0), (0, 0))), 50)[5:],
        lambda image: da.from_array(image, 33).rechunk((200, 7, 1)),
        lambda image: (da.from_array(image, 64) + 0).persist(),
        lambda image: da.from_array(image, ((70, 0, 130), 270, 4)),
    ],
)
def test_arrays_from_any_graph(bands, make):
    labels = shiftseg.segment(make(bands), tile_size=100, **EXACT)
    assert np.array_equal(labels.compute(), shiftseg.segment(bands, **EXACT))


def test_bands_first_nan_and_a_lazy_mask(bands):
    image = np.moveaxis(bands, -1, 0).astype(np.float32)
    image[1, 50:80, 90:120] = np.nan
    mask = bands[..., 0] > 600
    options = {"channel_axis": 0, "filter": "bilateral"}
    lazy = da.from_array(image, (1, 90, 90))
    flat = shiftseg.smooth(lazy, tile_size=64, mask=da.from_array(mask, 40), **options)
    assert flat.chunks == lazy.chunks
    assert np.array_equal(
        flat.compute(), shiftseg.smooth(image, mask=mask, **options), equal_nan=True
    )


def test_a_masked_array_stays_one(bands):
    image = np.ma.masked_less(bands[..., 0], 600)
    flat = shiftseg.smooth(da.from_array(image, 80), "bilateral", tile_size=64).compute()
    whole = shiftseg.smooth(image, "bilateral")
    assert np.array_equal(flat.mask, whole.mask)
    assert np.array_equal(flat.data, whole.data)


@pytest.mark.parametrize("opaque_rows", [60, 0])
def test_alpha_is_judged_over_the_whole_image(photo, opaque_rows):
    image = np.dstack([photo[100:228, 150:280], np.zeros((128, 130), np.uint8)])
    image[:opaque_rows, :, 3] = 255
    image[:30, :30, 3] = 77  # no alpha, by this tile alone
    labels = shiftseg.segment(da.from_array(image), tile_size=32, **EXACT).compute()
    assert labels.all() == (not opaque_rows)
    assert np.array_equal(labels, shiftseg.segment(image, **EXACT))


@pytest.mark.parametrize("axes", ["iyxc", "tyxc"])
@pytest.mark.parametrize("other_alpha", [0, 77])
def test_alpha_is_judged_over_all_planes_and_frames(photo, axes, other_alpha):
    image = np.stack([np.dstack([photo[100:124, 150:180], np.full((24, 30), 255, np.uint8)])] * 12)
    image[:, :5, :5, 3] = 0
    image[[1, 4], ..., 3] = other_alpha  # A plan for frames in time looks at neither.
    lazy = da.from_array(image, 20)
    labels = shiftseg.segment(lazy, axes=axes, **EXACT).compute()
    assert labels[1].any() == labels[0].all() == bool(other_alpha)
    assert np.array_equal(labels, shiftseg.segment(image, axes=axes, **EXACT))
    flat = shiftseg.smooth(lazy, "bilateral", axes=axes).compute()
    assert np.array_equal(flat, shiftseg.smooth(image, "bilateral", axes=axes))


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((30, 40, 50), {}, "channel_axis"),
        ((40, 50), {"mask": np.ones((3, 3), bool)}, "mask must be"),
        ((40, 50), {"tile_size": 2.5}, "tile_size must be"),
        ((40, 50), {"k": 3}, "would be ignored"),
        ((40, 50), {"level": 0.1, "n_segments": 3}, "give one"),
        ((40, 50), {"filter": "color_mean_shift", "update": "in_place"}, "cannot work in tiles"),
        ((40, 50), {"progress": True}, "ProgressBar"),
        ((10**5, 10**5), {"tile_size": 16}, "raise tile_size"),
        ((10**5, 10**5), {"grouping": "components", "max_iter": 9000}, "halo"),
    ],
)
def test_mistakes_are_refused_before_any_work(shape, options, message):
    with pytest.raises(shiftseg.ShiftsegError, match=message):
        shiftseg.segment(da.zeros(shape), **options)


@pytest.mark.parametrize("function", [shiftseg.find_modes, shiftseg.hierarchy])
def test_work_in_memory_does_not_compute_a_dask_array(function):
    with pytest.raises(ValueError, match=r"image.compute\(\)"):
        function(da.zeros((10**6, 10**6)))


def test_tile_size_needs_a_dask_array():
    with pytest.raises(ValueError, match="from_array"):
        shiftseg.segment(np.zeros((20, 20)), tile_size=16)


def test_other_arrays_load_no_dask():
    script = "import shiftseg, sys; shiftseg.smooth([[1, 2]]); assert 'dask' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
