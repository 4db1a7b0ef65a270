import csv
import signal
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pyogrio  # noqa: F401 (It keeps GDAL quiet only on the thread that imports it first.)
import pytest
import pyvips
import rasterio
import tifffile
from PIL import Image
from rasterio.control import GroundControlPoint

from shiftseg import __version__
from shiftseg.disk.output import check_outputs, replacing, together
from shiftseg.errors import FileError, ImageError, LimitError, OptionError
from shiftseg.files.reading.readers import read_image, read_labels
from shiftseg.files.reading.stored_records import read_record
from shiftseg.files.vectors.tables import append_csv
from shiftseg.files.writing.writers import write_image, write_labels
from shiftseg.measure.polygons import write_polygons

MANY = np.arange(1, 90_001, dtype=np.int32).reshape(300, 300)


@pytest.mark.parametrize("suffix", [".tif", ".TIFF", ".png", ".NPY"])
def test_labels_come_back_with_their_record(tmp_path, suffix):
    path = tmp_path / f"метки 1{suffix}"
    write_labels(path, MANY[:200], settings={"k": 3})
    assert np.array_equal(read_labels(path), MANY[:200])
    if suffix != ".NPY":
        assert np.array_equal(pyvips.Image.new_from_file(path).numpy(), MANY[:200])
        record = read_record(path)
        assert (record["version"], record["settings"]) == (__version__, {"k": 3})


def test_more_than_65535_labels_are_kept_or_refused(tmp_path, geotiff):
    image = read_image(geotiff(MANY))
    for name, source in [("a.tif", None), ("a.npy", None), ("geo.tif", image)]:
        write_labels(tmp_path / name, MANY, source)
        assert np.array_equal(read_labels(tmp_path / name), MANY)
    with pytest.raises(LimitError, match=r"\.tif"):
        write_labels(tmp_path / "a.png", MANY)
    assert not (tmp_path / "a.png").exists()


def test_a_negative_label_is_named_as_what_a_png_cannot_hold(tmp_path):
    with pytest.raises(LimitError, match="reach -1:"):
        write_labels(tmp_path / "a.png", [[-1, 16]])


def test_a_geotiff_keeps_its_place_and_bands(tmp_path, geotiff, rng):
    def describe(file):
        file.descriptions = ["=1+1", "b", "<b>", "d", "e"]
        file.scales = [1, 2, 3, 4, 5]

    path = geotiff(rng.integers(1, 999, (24, 32, 5), np.int16), nodata=-9999, edit=describe)
    image = read_image(path, bands="3,1")
    write_labels(tmp_path / "labels.tif", MANY[:24, :32], image, settings={"k": 3})
    write_image(tmp_path / "flat.tif", image.pixels, image)
    for name, nodata in [("labels.tif", 0), ("flat.tif", -9999)]:
        with rasterio.open(path) as source, rasterio.open(tmp_path / name) as file:
            assert (file.crs, file.transform, file.nodata) == (source.crs, source.transform, nodata)
            assert (file.profile["tiled"], file.profile["compress"]) == (True, "deflate")
    with rasterio.open(tmp_path / "flat.tif") as file:
        assert (file.descriptions, file.scales) == (("<b>", "=1+1"), (3, 1))
        assert np.array_equal(np.moveaxis(file.read(), 0, -1), image.pixels)
    assert read_record(tmp_path / "labels.tif")["settings"] == {"k": 3}
    assert len(list(tmp_path.iterdir())) == 3


def test_control_points_and_rpcs_are_kept(tmp_path, geotiff, rgb, rpcs):
    gcps = [GroundControlPoint(r, c, 2 * c, -2 * r) for r, c in [(0, 0), (0, 9), (9, 0)]]
    image = read_image(geotiff(rgb, transform=None, gcps=gcps))
    write_labels(tmp_path / "gcps.tif", rgb[..., 0], image)
    points, crs = rasterio.open(tmp_path / "gcps.tif").gcps
    assert [(p.row, p.col, p.x, p.y) for p in points] == [(p.row, p.col, p.x, p.y) for p in gcps]
    assert crs.to_epsg() == 32633
    image = read_image(geotiff(rgb, transform=None, crs=None, rpcs=rpcs))
    write_labels(tmp_path / "rpcs.tif", rgb[..., 0], image)
    assert rasterio.open(tmp_path / "rpcs.tif").rpcs.long_off == 15
    assert image.georeference.to_map(np.array([[16.5, 12.5]]))[0] == pytest.approx([15, 45])


def test_a_geotiff_by_windows(tmp_path, geotiff, monkeypatch):
    monkeypatch.setattr("shiftseg.files.writing.storing._WINDOW_SIDE", 170)
    write_labels(tmp_path / "a.tif", MANY, read_image(geotiff(MANY)))
    assert np.array_equal(read_labels(tmp_path / "a.tif"), MANY)


@pytest.mark.parametrize(
    "kind", ["rgba.png", "rgba.webp", "rgba.tif", "grey.png", "channels", "masked", "nir", "alpha"]
)
def test_an_image_is_read_back_as_its_source_was(tmp_path, geotiff, rgb, kind):
    alpha = np.where(rgb[..., 0] > 50, 255, 0).astype(np.uint8)
    source, target = tmp_path / "source.png", tmp_path / (kind if "." in kind else "a.tif")
    if kind == "channels":
        metadata = {"axes": "CYX", "unit": "um", "Labels": ["a", "b", "c"]}
        tifffile.imwrite(source, rgb.T, imagej=True, resolution=(4, 2), metadata=metadata)
    elif kind == "masked":
        source = geotiff(rgb, edit=lambda file: file.write_mask(alpha))
    elif kind in ("nir", "alpha"):
        source = geotiff(np.dstack([rgb, alpha if kind == "alpha" else rgb[..., 0]]))
    else:
        Image.fromarray(np.dstack([rgb[..., 0] if "grey" in kind else rgb, alpha])).save(source)
    image = read_image(source)
    write_image(target, image.pixels, image)
    again = read_image(target)
    np.testing.assert_equal(again.pixels, image.pixels)
    np.testing.assert_equal(again.options, image.options)
    assert (again.band_names, again.header.pixel_size) == (
        image.band_names,
        image.header.pixel_size,
    )


@pytest.mark.parametrize(
    ("name", "pixels"),
    [("a.jpg", MANY.astype(np.uint16)), ("a.png", MANY / 2), ("a.png", np.ones((9, 9, 5), "u1"))],
)
def test_a_format_that_would_lose_values_is_refused(tmp_path, name, pixels):
    with pytest.raises(ImageError, match=r"\.tif"):
        write_image(tmp_path / name, pixels)


def test_text_stays_text(tmp_path):
    names = ["=1+1", "+a", " -b", "@c", "\t=d", 'a;=1,"x"\n', "<b>"]
    append_csv(tmp_path / "a.csv", {"=x": names, "n": np.array([-1.5, np.nan, 2, 3, 4, 5, 6])})
    header, *rows = csv.reader((tmp_path / "a.csv").open(newline=""))
    assert header == ["'=x", "n"]
    assert [row[0] for row in rows] == [f"'{name}" for name in names[:5]] + names[5:]
    numbers = pd.read_csv(tmp_path / "a.csv")["n"]
    np.testing.assert_array_equal(numbers[:2], [-1.5, np.nan])


def test_an_input_is_never_replaced_under_any_name(tmp_path):
    source = tmp_path / "a.tif"
    source.write_text("input")
    (tmp_path / "soft.tif").symlink_to(source)
    (tmp_path / "hard.tif").hardlink_to(source)
    for name in ("a.tif", "soft.tif", "hard.tif", f"../{tmp_path.name}/a.tif"):
        with pytest.raises(FileError, match="is an input"):
            check_outputs([tmp_path / name], inputs=[source], overwrite=True)


def test_replacing_takes_overwrite_and_drops_stale_overviews(tmp_path):
    path = tmp_path / "a.tif"
    write_labels(path, [[1]])
    (tmp_path / "a.tif.ovr").write_text("old")
    with pytest.raises(FileError, match="overwrite"):
        write_labels(path, [[2]])
    write_labels(path, [[3]], overwrite=True)
    assert read_labels(path).tolist() == [[3]]
    assert list(tmp_path.iterdir()) == [path]


def test_files_written_together_fail_together(tmp_path):
    def write_both():
        with together(overwrite=False) as drafts:
            for name in ("a.tif", "a.png"):
                with drafts.writing(tmp_path / name) as draft:
                    write_labels(draft, MANY)

    with pytest.raises(LimitError):
        write_both()
    assert not list(tmp_path.iterdir())


@contextmanager
def room_for(size):
    """Past this size a write fails, as on a full disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    "name", ["geo.tif", "a.tif", "a.png", "a.npy", "a.jpg", "a.csv", "a.gpkg", "a.fgb", "a.geojson"]
)
def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path, geotiff, rng, capfd, name):
    noise = rng.integers(0, 256, (100, 100), np.uint8)
    image = read_image(geotiff(noise))
    path = tmp_path / "out" / name
    path.parent.mkdir()

    def write():
        if path.suffix in (".gpkg", ".fgb", ".geojson"):
            write_polygons(path, noise // 64, image, overwrite=True)
        elif path.suffix == ".csv":
            with replacing(path, overwrite=True) as draft:
                append_csv(draft, {"n": noise.ravel()})
        else:
            write_image(path, noise, image if name == "geo.tif" else None, overwrite=True)

    write()
    size = path.stat().st_size
    path.write_text("old")
    for room in (1000, size // 2, size - 10):
        with pytest.raises(FileError, match=f"{name}.*free space"), room_for(room):
            write()
        assert path.read_text() == "old"
        assert list(path.parent.iterdir()) == [path]
    assert capfd.readouterr().err == ""


def test_a_kill_during_writing_leaves_no_output_and_the_next_run_tidies_up(tmp_path):
    script = f"""
import os, signal
from shiftseg.disk.output import replacing
with replacing({str(tmp_path / "a.tif")!r}, overwrite=False) as scratch:
    scratch.write_text("half")
    os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert [path.name[0] for path in tmp_path.iterdir()] == ["."]
    write_labels(tmp_path / "a.tif", [[1]])
    assert list(tmp_path.iterdir()) == [tmp_path / "a.tif"]


def test_a_dark_band_of_an_8_bit_pixel_is_data_and_may_change(tmp_path, geotiff, rgb):
    rgb[3, 4, 0] = 0
    image = read_image(geotiff(rgb, nodata=0))
    write_image(tmp_path / "white.tif", np.full_like(rgb, 255), image)
    assert (read_image(tmp_path / "white.tif").pixels == 255).all()


@pytest.mark.skipif(np.dtype(np.longdouble).itemsize == 8, reason="long doubles are doubles here")
@pytest.mark.parametrize("name", ["long.tif", "long.zarr"])
def test_long_doubles_are_refused_where_they_cannot_be_read_back(tmp_path, name):
    with pytest.raises(ValueError, match="long doubles"):
        write_image(tmp_path / name, np.ones((4, 4), np.longdouble))


@pytest.mark.parametrize("suffix", [".tif", ".npy", ".zarr", ".nii"])
@pytest.mark.parametrize("shape", [(1, 1, 4, 5), (2, 1, 4, 5), (1, 2, 4, 5)])
def test_labels_of_one_slice_or_one_frame(tmp_path, suffix, shape):
    labels = np.arange(np.prod(shape)).reshape(shape)
    write_labels(tmp_path / f"a{suffix}", labels, axes="tzyx")
    assert np.array_equal(read_labels(tmp_path / f"a{suffix}"), labels.squeeze())


def test_settings_may_be_numpy_values_and_paths(tmp_path):
    settings = {"n_segments": np.int64(3), "spacing": np.ones(2), "from": [tmp_path / "b.tif"]}
    write_labels(tmp_path / "a.tif", [[1]], settings=settings)
    expected = {"n_segments": 3, "spacing": [1, 1], "from": ["b.tif"]}
    assert read_record(tmp_path / "a.tif")["settings"] == expected
    with pytest.raises(OptionError, match="settings may hold"):
        write_labels(tmp_path / "b.tif", [[1]], settings={"mask": np.ones((2, 2), bool)})


@pytest.mark.parametrize("suffix", [".tif", ".png", ".webp"])
def test_a_masked_array_keeps_its_mask(tmp_path, rgb, suffix):
    pixels = np.ma.masked_array(rgb)
    pixels[:5, :, 1] = np.ma.masked
    write_image(tmp_path / f"a{suffix}", pixels)
    image = read_image(tmp_path / f"a{suffix}")
    assert np.array_equal(image.valid, ~pixels.mask[..., 1])
    assert np.array_equal(image.pixels[5:], rgb[5:])


@pytest.mark.parametrize(("name", "axes"), [("a.jpg", None), ("a.zarr", None), ("a.tif", "zyx")])
def test_a_format_that_would_lose_the_mask_is_refused(tmp_path, rgb, name, axes):
    with pytest.raises(ImageError, match=r"mask|transparency"):
        write_image(tmp_path / name, np.ma.masked_less(rgb, 9), axes=axes)
    write_image(tmp_path / name, np.ma.masked_array(rgb, False), axes=axes)


@pytest.mark.parametrize("suffix", [".tif", ".png", ".nii", ".npy"])
def test_an_image_of_booleans_comes_back(tmp_path, rng, suffix):
    mask = rng.random((9, 20)) < 0.5
    write_image(tmp_path / f"a{suffix}", mask)
    expected = mask if suffix == ".npy" else mask * 255
    assert np.array_equal(read_image(tmp_path / f"a{suffix}").pixels, expected)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float32])
@pytest.mark.parametrize("nodata", [-9999, np.finfo(float).min])
def test_pixels_of_another_type_or_scale_keep_the_gaps(tmp_path, geotiff, dtype, nodata):
    heights = np.arange(20.0).reshape(4, 5)
    heights[0, :2] = nodata
    image = read_image(geotiff(heights, nodata=nodata))
    write_image(tmp_path / "a.tif", (image.pixels.clip(0) / 2).astype(dtype), image)
    assert np.array_equal(read_image(tmp_path / "a.tif").valid, heights != nodata)


def test_a_masked_array_adds_its_mask_to_that_of_its_image(tmp_path, geotiff):
    image = read_image(geotiff(heights := np.arange(20.0).reshape(4, 5), nodata=3))
    write_image(tmp_path / "a.tif", np.ma.masked_greater(heights, 15), image)
    assert np.array_equal(read_image(tmp_path / "a.tif").valid, (heights != 3) & (heights <= 15))


@pytest.mark.parametrize("shape", [(3, 5, 1), (3, 1, 1), (2, 3, 5, 1)])
def test_unrelated_planes_of_one_column_come_back(tmp_path, rng, shape):
    labels = rng.integers(1, 99, shape)
    write_labels(tmp_path / "a.tif", labels, axes="iiyx"[-len(shape) :], settings={"k": 3})
    assert np.array_equal(read_labels(tmp_path / "a.tif"), labels)
    assert np.array_equal(read_labels(tmp_path / "a.tif", at="i=1"), labels[1])
    assert np.array_equal(tifffile.imread(tmp_path / "a.tif"), labels)
    assert read_record(tmp_path / "a.tif")["settings"] == {"k": 3}


@pytest.mark.parametrize("partial", [False, True])
def test_one_masked_band_hides_a_pixel_unless_the_image_is_partial(tmp_path, geotiff, rgb, partial):
    pixels = np.ma.masked_array(rgb)
    pixels[0, 0, 1] = pixels[0, 1] = np.ma.masked
    write_image(tmp_path / "a.tif", pixels, read_image(geotiff(rgb), partial=partial))
    assert read_image(tmp_path / "a.tif").valid[0, :3].tolist() == [partial, False, True]


@pytest.mark.parametrize("bands", [2, 4, 5])
def test_a_mask_beside_many_bands_is_written_quietly(tmp_path, rng, capfd, bands):
    pixels = np.ma.masked_less(rng.integers(0, 255, (601, 1101, bands), np.uint8), 9)
    write_image(tmp_path / "a.tif", pixels)
    assert capfd.readouterr().err == ""
    assert np.array_equal(read_image(tmp_path / "a.tif").valid, ~pixels.mask.any(axis=-1))
