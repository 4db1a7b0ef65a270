"""`max_size` and `clear_border`, against scikit-image, on every way of working."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import tifffile
from skimage.segmentation import clear_border, relabel_sequential

import shiftseg

FLAT = {"filter": "none", "grouping": "components", "min_size": 1, "range_bandwidth": 1}
CHOICES = [{"max_size": 200}, {"clear_border": True}, {"max_size": 300, "clear_border": True}]


def patches(*blocks):
    """Patches of 100 pixels and more, in blocks of 10 by 10."""
    return np.random.default_rng(0).integers(0, 5, blocks).repeat(10, -1).repeat(10, -2) * 50.0


def slowly(labels, max_size=np.inf, **options):
    kept = labels * (np.bincount(labels.ravel())[labels] <= max_size)
    return clear_border(kept) if options else kept


@pytest.mark.parametrize("options", CHOICES)
@pytest.mark.parametrize("axes", ["yx", "zyx"])
def test_in_memory_and_in_tiles(axes, options):
    image = patches(*(5, 7, 9)[-len(axes) :])
    everything = shiftseg.segment(image, axes=axes, **FLAT)
    expected = relabel_sequential(slowly(everything, **options))[0]
    assert 0 < expected.max() < everything.max()
    assert np.array_equal(shiftseg.segment(image, axes=axes, **FLAT, **options), expected)
    lazy = shiftseg.segment(da.from_array(image), axes=axes, tile_size=48, **FLAT, **options)
    assert np.array_equal(lazy.compute(), expected)


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
@pytest.mark.parametrize("axes", ["tyx", "iyx"])
def test_tracks_keep_their_labels_and_planes_are_numbered_anew(axes, wrap):
    frames = patches(3, 6, 6)
    expected = [slowly(each, **CHOICES[2]) for each in shiftseg.segment(frames, axes=axes, **FLAT)]
    if axes == "iyx":
        expected = [relabel_sequential(each)[0] for each in expected]
    found = shiftseg.segment(wrap(frames), axes=axes, **FLAT, **CHOICES[2])
    assert np.array_equal(np.asarray(found), expected)


def test_markers_keep_their_values():
    image, markers = np.pad(np.full((20, 20), 200), 15), np.zeros((50, 50), int)
    markers[2, 2], markers[25, 25] = -4, 2_000_000_000
    labels = shiftseg.segment(image, markers=markers, clear_border=True)
    assert np.unique(labels).tolist() == [0, 2_000_000_000]


@pytest.mark.parametrize(
    ("axes", "flags"), [("YX", []), ("YX", ["--tile-size", 48]), ("TYX", [])], ids=str
)
def test_the_command_counts_what_is_left(cli, axes, flags):
    image, about = patches(*(2, 7, 9)[-len(axes) :]).astype("u1"), {"unit": "um", "axes": axes}
    tifffile.imwrite("a.tif", image, imagej=True, resolution=(2, 2), metadata=about)
    flags += [f"--{name.replace('_', '-')}={value}" for name, value in FLAT.items()]
    flags += ["--max-size", "50um2", "--clear-border"]
    said = cli("segment", "a.tif", "-o", "b.tif", "--stats", "b.csv", *flags).out
    expected = shiftseg.segment(image, axes=axes, **FLAT, max_size=200, clear_border=True)
    assert np.array_equal(tifffile.imread("b.tif"), expected)
    table = pd.read_csv("b.csv")
    assert f" {table['label'].nunique()} segments" in said
    assert table["area_um2"].max() == 50


def test_dropping_is_no_surprise_until_nothing_is_left(cli):
    np.save("a.npy", patches(7, 9))
    assert "not 30" not in cli("segment", "a.npy", "--n-segments", 30, "--clear-border").out
    assert "try without --max-size" in cli("segment", "a.npy", "-o", "b.npy", "--max-size", 1).out


def test_every_level_is_thinned(cli):
    np.save("a.npy", patches(7, 9))
    cli("segment", "a.npy", "-o", "b.npy", "--n-segments", "30,20", "--clear-border")
    for labels in map(np.load, ("b.npy", "b.n-segments-20.npy")):
        assert labels.any()
        assert np.array_equal(labels, clear_border(labels))


@pytest.mark.parametrize("job", [shiftseg.hierarchy, shiftseg.smooth, shiftseg.find_modes])
@pytest.mark.parametrize("axes", ["yx", "tyx"])
def test_what_makes_no_labels_refuses_them(job, axes):
    with pytest.raises(shiftseg.ShiftsegError, match=r"max_size would be ignored|one plane"):
        job(patches(*(2,) * len(axes)), axes=axes, max_size=9)
