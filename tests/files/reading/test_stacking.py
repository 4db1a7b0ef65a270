"""Files as the frames or slices of one image, and which of a folder's files count."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from rasterio.transform import Affine

from shiftseg import read_image, read_labels, segment
from shiftseg.errors import ImageError
from shiftseg.files.reading.readers import open_image

NUMBERS = (1, 2, 10, 11)
QUICK = ("--grouping", "components")


@pytest.fixture
def frames(example):
    photo = np.asarray(Image.open(example))
    return np.stack([photo[100:124, 200 + 2 * n : 232 + 2 * n] for n in range(4)])


def saved(folder, frames, suffix=".png"):
    Path(folder).mkdir()
    paths = [Path(folder, f"f{number}{suffix}") for number in NUMBERS]
    save = {
        ".npy": np.save,
        ".tif": tifffile.imwrite,
        ".png": lambda p, a: Image.fromarray(a).save(p),
    }
    for path, frame in zip(paths, frames, strict=True):
        save[suffix](path, frame)
    return paths


@pytest.mark.parametrize("axes", ["tyx", "zyx", "tyxc"])
@pytest.mark.parametrize("suffix", [".png", ".tif", ".npy"])
def test_colour_files_are_frames_or_slices_in_natural_order(tmp_path, frames, suffix, axes):
    paths = saved(tmp_path / "clip", frames, suffix)
    for given in (tmp_path / "clip", sorted(paths), paths):
        image = read_image(given, axes=axes)
        assert np.array_equal(image.pixels, frames)
        assert (image.header.axes, image.band_names) == (axes[:3], ("red", "green", "blue"))
    assert np.array_equal(read_image(paths[::-1], axes=axes).pixels, frames[::-1])


def test_only_the_files_in_a_window_are_decoded(tmp_path, frames):
    paths = saved(tmp_path / "clip", frames)
    source = pickle.loads(pickle.dumps(open_image(tmp_path / "clip", axes="tyx")))
    paths[0].write_bytes(paths[0].read_bytes()[:-100])
    window = np.s_[1:3, 4:9, 5:30]
    assert np.array_equal(source.read(window).pixels, frames[window])
    with pytest.raises(ImageError, match=r"f1\.png is truncated"):
        source.read()


def test_volumes_are_frames_unless_they_have_every_axis(tmp_path, rng):
    (tmp_path / "in").mkdir()
    stack = rng.integers(0, 99, (2, 5, 8, 9), np.uint8)
    about = {"imagej": True, "metadata": {"axes": "ZYX", "unit": "um", "spacing": 3}}
    for index, volume in enumerate(stack):
        tifffile.imwrite(tmp_path / f"in/{index}.tif", volume, resolution=(2, 2), **about)
    series = read_image(tmp_path / "in", axes="tzyx")
    assert np.array_equal(series.pixels, stack)
    assert series.header.spacing == (3, 0.5, 0.5)
    assert np.array_equal(read_image(tmp_path / "in", axes="zyx").pixels, np.moveaxis(stack, 0, -1))


@pytest.mark.parametrize("other", [np.s_[1:], np.s_[..., 0]])
def test_a_frame_unlike_the_others_is_named(tmp_path, frames, other):
    Image.fromarray(frames[2][other]).save(saved(tmp_path / "clip", frames)[2])
    with pytest.raises(ImageError, match=r"f10\.png is .* must be alike"):
        read_image(tmp_path / "clip", axes="tyx")


def test_frames_on_a_map_share_their_place(geotiff, rgb):
    paths = [geotiff(rgb, "a.tif"), geotiff(rgb, "b.tif", transform=Affine.scale(10, -10))]
    with pytest.raises(ImageError, match=r"b\.tif"):
        read_image(paths, axes="tyx")


@pytest.mark.parametrize("order", [1, -1])
def test_frames_of_unlike_extent_are_cut_to_the_smallest(geotiff, rgb, order):
    inner = Affine(10, 0, 500_050, 0, -10, 4_999_970)
    frames = [(rgb, {}), (255 - rgb[3:20, 5:30], {"transform": inner})][::order]
    paths = [geotiff(pixels, f"{n}.tif", **place) for n, (pixels, place) in enumerate(frames)]
    image = read_image(paths, axes="tyx")
    assert np.array_equal(image.pixels, [rgb[3:20, 5:30], 255 - rgb[3:20, 5:30]][::order])
    assert image.georeference.transform == inner


def test_the_commands_take_a_folder_of_frames(cli, frames):
    saved("clip", frames)
    line = "segment", "clip", "--stack", "--axes", "tyx", "-o", "clip", "--preview", "clip"
    cli(*line)
    labels = read_labels("clip/clip.labels.tif")
    assert np.array_equal(labels, segment(read_image("clip", axes="tyx")))
    assert "done before" in cli(*line, "--resume").out
    cli("measure", "clip/clip.labels.tif", "clip", "--axes", "tyx", "--stats", "a.csv")
    assert len(Path("a.csv").read_text().splitlines()) == 1 + sum(len(np.unique(f)) for f in labels)


def test_slices_go_in_blocks_like_the_volume_of_them(cli, frames):
    saved("slices", frames[..., 0])
    tifffile.imwrite("a.tif", frames[..., 0], photometric="minisblack")
    options = "--axes", "zyx", "--filter", "bilateral", "--tile-size", 16
    cli("smooth", "slices", "--stack", "-o", "b.npy", *options)
    cli("smooth", "a.tif", "-o", "a.npy", *options)
    assert np.array_equal(np.load("a.npy"), np.load("b.npy"))


def test_band_files_in_another_order_were_not_done_before(cli, frames):
    for year, band in (("2023", 0), ("2024", 2)):
        Path(year).mkdir()
        tifffile.imwrite(f"{year}/a.tif", frames[0, ..., band])
    cli("smooth", "--stack", "2023/a.tif", "2024/a.tif", "-o", "b.tif")
    line = "smooth", "--stack", "2024/a.tif", "2023/a.tif", "-o", "b.tif", "--resume"
    cli(*line, fails="another image")


def test_a_file_that_looks_like_an_image_is_not_passed_over(cli, frames, caplog):
    saved("in", frames)
    Path("in/notes.txt").write_text("This is no image.")
    Path("in/f1.mov").write_bytes(b"The clip that a phone saves with a photo.")
    with caplog.at_level("INFO", "shiftseg"):
        cli("segment", "in", "-o", "out", *QUICK)
    assert "Leaving out f1.mov" in caplog.text
    Path("in/cells.oir").write_bytes(b"OLYMPUSRAWFORMAT")
    assert "4 done" in cli("segment", "in", "-o", "more", *QUICK, fails="cells.oir").out
