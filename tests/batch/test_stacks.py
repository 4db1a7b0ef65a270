"""Volumes, series and stacks through the commands."""

import tracemalloc

import nibabel
import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

from shiftseg import compare, read_image, read_labels, region_statistics, segment, smooth
from shiftseg.errors import ImageError

EXACT = {"filter": "none", "grouping": "components", "range_bandwidth": 30, "min_size": 1}
FLAGS = [word for name, value in EXACT.items() for word in (f"--{name.replace('_', '-')}", value)]


@pytest.fixture
def volume(cli):
    """Boxes that cross the seams of blocks of 16, saved with slices of 2 µm."""
    voxels = np.full((20, 24, 36), 10, np.uint8)
    voxels[2:18, 3:20, 5:22], voxels[12:, 10:, 28:] = 120, 240
    metadata = {"axes": "ZYX", "unit": "um", "spacing": 2}
    options = {"resolution": (2, 2), "compression": "zlib"}
    tifffile.imwrite("volume.tif", voxels, imagej=True, metadata=metadata, **options)
    return voxels


def drifting(count, side=24):
    frames = np.full((count, side, side), 10, np.uint8)
    for at, frame in enumerate(frames):
        frame[4:12, 2 + at % 8 : 10 + at % 8], frame[16:22, 3:9] = 120, 240
    return frames


def table(path):
    return pd.read_csv(path).drop(columns="file")


@pytest.mark.parametrize("blocks", [[], ["--tile-size", 16]])
@pytest.mark.parametrize("name", ["out.tif", "out.zarr", "out.npy", "out.nii.gz"])
def test_a_volume_to_labels_a_table_and_a_preview(cli, volume, name, blocks):
    arguments = "volume.tif", "-o", name, "--stats", "a.csv", "--preview", "a.png", *FLAGS, *blocks
    assert "3 segments" in cli("segment", *arguments).out
    image = read_image("volume.tif")
    labels = segment(image, **EXACT)
    assert np.array_equal(read_labels(name), labels)
    expected = pd.DataFrame(region_statistics(labels, image))
    pd.testing.assert_frame_equal(table("a.csv"), expected, check_dtype=False)
    assert expected["volume_um3"][1] == 16 * 17 * 17 / 2
    assert Image.open("a.png").size == (36 + 4 + 80, 24 + 4 + 80)
    resumed = cli("segment", *arguments, "--resume", "--adjacency", "b.csv").out
    assert "wrote b.csv" in resumed
    assert table("b.csv")["neighbour"].tolist() == [2, 3]


def test_a_volume_is_smoothed_alike_in_blocks(cli, volume):
    method = "--filter", "bilateral", "--spatial-bandwidth", 2, "--range-bandwidth", 90
    cli("smooth", "volume.tif", "-o", "a.tif", *method)
    cli("smooth", "volume.tif", "-o", "b.ome.tif", "--tile-size", 16, *method)
    whole, blocks = read_image("a.tif"), read_image("b.ome.tif")
    assert not np.array_equal(whole.pixels, volume)
    assert np.array_equal(whole.pixels, blocks.pixels)
    assert whole.options["spacing"] == blocks.options["spacing"] == (2, 0.5, 0.5)


def test_one_plane_and_a_size_in_microns(cli, volume):
    said = cli("segment", "volume.tif", "-v", "--at", "z=13", *FLAGS, "--min-size", "30um2").out
    assert "2 segments" in said  # The small box has 28 µm².
    assert "--min-size 120" in said
    assert read_image("volume.labels.tif").header.pixel_size == (0.5, 0.5)


def test_a_nifti_file_gives_one(cli, volume):
    affine = np.diag([-1, 1, 3, 1.0])
    nibabel.save(nibabel.Nifti1Image(volume.T, affine), "brain.nii.gz")
    cli("segment", "brain.nii.gz", *FLAGS)
    assert np.array_equal(nibabel.load("brain.labels.nii.gz").affine, affine)
    assert "brain.labels.labels" not in cli("segment", ".", "-o", "out", *FLAGS).out


@pytest.mark.parametrize(("axes", "count"), [("tyx", 3), ("iyx", 18), ("ityx", 6), ("tzyx", 3)])
def test_a_series_gives_what_it_does_in_memory(cli, axes, count):
    frames = drifting(6).reshape((2, 3, 24, 24) if len(axes) == 4 else (6, 24, 24))
    np.save("a.npy", frames)
    arguments = "a.npy", "--axes", axes, "-o", "a.tif", "--preview", "a.png", *FLAGS
    said = cli("segment", *arguments).out
    assert f"{count} segments, in" in said
    labels = segment(frames, axes=axes, **EXACT)
    assert np.array_equal(read_labels("a.tif"), labels)
    cli("segment", *arguments, "--resume", "--stats", "a.csv")
    expected = pd.DataFrame(region_statistics(labels, frames, axes=axes))
    pd.testing.assert_frame_equal(table("a.csv"), expected, check_dtype=False)


def test_frames_are_smoothed(cli):
    tifffile.imwrite("a.tif", frames := drifting(3), imagej=True, metadata={"axes": "TYX"})
    cli("smooth", "a.tif", "-o", "b.zarr", "--filter", "bilateral", "--range-bandwidth", 90)
    expected = smooth(frames, "bilateral", axes="tyx", range_bandwidth=90)
    assert np.array_equal(read_image("b.zarr").pixels, expected)


def test_memory_does_not_grow_with_the_frames(cli):
    def peak(count):
        frames, name = drifting(count, 128), f"{count}.tif"
        tifffile.imwrite(name, frames, imagej=True, metadata={"axes": "TYX"}, compression="zlib")
        tracemalloc.start()
        try:
            cli("segment", name, "-o", f"{count}.labels.tif", "--stats", f"{count}.csv", *FLAGS)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(9)  # This one imports and loads kernels.
    assert peak(50) - peak(10) < 40 * 128 * 128  # A frame's labels alone take four times as much.


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "--axes"),
        (["--axes", "tyx", "--tile-size", 16], "--at"),
        (["--axes", "tyx", "--level", "0.2,0.5"], "--at"),
        (["--axes", "zyx", "--polygons", "a.gpkg"], "no polygons"),
        (["--axes", "zyx", "-o", "a.png"], "cannot hold this stack"),
        (["--axes", "zyx", "--at", "z=9"], "from 0 to 5"),
    ],
)
def test_what_is_refused_leaves_nothing(cli, listing, options, cause):
    tifffile.imwrite("pages.tif", drifting(6), metadata=None)
    cli("segment", "pages.tif", *options, fails=cause)
    assert list(listing()) == ["pages.tif"]


def test_labels_of_frames_are_not_taken_for_slices(cli):
    series = np.arange(9, dtype=np.uint8).reshape(3, 3, 1, 1) + np.zeros((8, 8), np.uint8)
    labels = np.arange(1, 4, dtype=np.uint8).reshape(3, 1, 1) + np.zeros((8, 8), np.uint8)
    tifffile.imwrite("series.tif", series, imagej=True, metadata={"axes": "TZYX"})
    tifffile.imwrite("labels.tif", labels, imagej=True, metadata={"axes": "TYX"})
    cli("measure", "labels.tif", "series.tif", "--at", "z=1", "--stats", "a.csv")
    table = pd.read_csv("a.csv")
    assert table[["t", "label", "mean_b1"]].to_numpy().tolist() == [[0, 1, 1], [1, 2, 4], [2, 3, 7]]
    cli("measure", "labels.tif", "series.tif", "--stats", "b.csv", fails="(tyx)")


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_pages_that_a_loop_appended_are_a_stack(cli, volume, compression):
    for plane in volume:
        tifffile.imwrite("pages.tif", plane, append=True, compression=compression)
    cli("segment", "pages.tif", fails="--axes")
    assert np.array_equal(read_image("pages.tif", axes="zyx").pixels, volume)
    assert np.array_equal(read_image("pages.tif", axes="tyx", at="t=13").pixels, volume[13])


def test_commands_for_one_plane_say_how_to_pick_it(cli, volume):
    tifffile.imwrite("series.tif", drifting(3), imagej=True, metadata={"axes": "TYX"})
    for name, place in (("volume.tif", "--at z=0"), ("series.tif", "--at t=0")):
        cli("compare", name, "-o", "a.png", "--crop", 0, 0, 9, 9, fails=place)
        cli("explore", name, "-o", "a.html", fails=place)
        with pytest.raises(ImageError, match="one plane"):
            compare(read_image(name))
    cli("select", "series.tif", "--inside", "5,5", "-o", "a.tif", fails="--at t=0")


def test_the_spacing_of_a_plane_counts_as_it_does_for_an_array(cli, example):
    np.save("a.npy", plane := read_image(example).pixels[:60, :60, 0])
    options = "--spacing", "3,1", "--n-segments", 9, "--grouping", "superpixels"
    cli("segment", "a.npy", "-o", "b.npy", *options)
    expected = segment(plane, spacing=(3, 1), n_segments=9, grouping="superpixels")
    assert np.array_equal(np.load("b.npy"), expected)
