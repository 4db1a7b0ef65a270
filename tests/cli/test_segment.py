import csv
import errno
import os
import re
import shlex
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio
import pytest
import rasterio
import shapely
import tifffile
from PIL import Image
from rasterio.features import rasterize

import shiftseg
from shiftseg.files.reading.readers import read_labels
from shiftseg.files.reading.stored_records import read_record


def parameters(result):
    return shlex.split(re.search(r"^  with (.*)", result.out, re.MULTILINE)[1])


def test_by_default_labels_and_a_preview_appear_here(cli, photo, listing):
    path = photo("мои фото/чашка 1.PNG")
    result = cli("segment", path)
    labels = tifffile.imread("чашка 1.labels.tif")
    assert np.array_equal(labels, shiftseg.segment(np.asarray(Image.open(path))))
    assert Image.open("чашка 1.preview.png").size == (80, 60)
    assert len(listing()) == 3
    assert f"{labels.max()} segments" in result.out
    assert "чашка 1.labels.tif, чашка 1.preview.png" in result.out
    assert read_record(Path("чашка 1.labels.tif"))["version"] == shiftseg.__version__


@pytest.mark.parametrize("bands", [1, 3, 4, 7])
@pytest.mark.parametrize(
    "options",
    [[], ["--filter", "none", "--grouping", "adaptive"], ["--grouping", "joint_components"]],
)
def test_the_printed_parameters_give_the_same_labels(cli, photo, bands, options):
    pixels = np.dstack([np.asarray(Image.open(photo())) for _ in range(3)])[..., :bands]
    np.save("a.npy", pixels if bands == 3 else pixels * np.float32(0.37) - 20)
    first = cli("segment", "a.npy", "-o", "first.npy", "-v", *options)
    second = cli("segment", "a.npy", "-o", "second.npy", "-v", *parameters(first))
    assert np.array_equal(np.load("first.npy"), np.load("second.npy"))
    assert parameters(first) == parameters(second)


def test_it_says_in_words_what_it_did_and_gives_flags_only_if_asked(cli, photo):
    said = cli("segment", photo(), "--content", "photo", "--level", "0.3").out
    assert "cut as a photo at level 0.3" in said
    assert "--" not in said


@pytest.mark.parametrize(
    ("flags", "count"), [(["--background"], "0 objects: "), ([], "1 segment: ")]
)
def test_an_empty_result_says_what_to_try(cli, flags, count):
    np.save("noise.npy", np.random.default_rng(0).normal(size=(60, 80)))
    said = cli("segment", "noise.npy", "--content", "scene", "--level", 0.99, *flags).out
    assert count in said
    assert said.index("--level") < said.index("--object-size") < said.index("shiftseg fit")


def test_help_starts_with_what_most_need_and_ends_with_the_filters(cli):
    sections = cli("segment", "--help").out.split("\n\n")[3:]
    flags = [re.findall(r"^  (?:-\w, )?(--[\w-]+)", each, re.MULTILINE) for each in sections]
    assert {"--output", "--background", "--level"} <= set(flags[0])
    assert max(map(len, flags)) <= 12
    assert "--tol" in flags[-1]
    text = shiftseg.segment.__doc__
    assert text.index(" background: ") < text.index(" mask: ") < text.index(" tol: ")


def test_smooth_gives_what_the_function_gives(cli, photo):
    path = photo()
    result = cli("smooth", path, "-vo", "a.png", "--filter", "bilateral", "--range-bandwidth", "9")
    expected = shiftseg.smooth(np.asarray(Image.open(path)), "bilateral", range_bandwidth=9)
    assert np.array_equal(Image.open("a.png"), expected)
    cli("smooth", path, "-o", "b.tif", *parameters(result))
    assert np.array_equal(tifffile.imread("b.tif"), expected)


def test_transparent_pixels_get_no_label_and_keep_their_alpha(cli, photo):
    rgba = np.dstack([Image.open(photo()), np.full((60, 80), 200, np.uint8)])
    rgba[:, 30:40, 3] = 0
    Image.fromarray(rgba).save("a.png")
    cli("segment", "a.png", "-o", "a.npy")
    assert np.array_equal(np.load("a.npy") == 0, rgba[..., 3] == 0)
    cli("smooth", "a.png", "-o", "b.png")
    assert np.array_equal(np.asarray(Image.open("b.png"))[..., 3], rgba[..., 3])


def test_a_mask_that_cuts_a_flat_area_in_two(cli):
    Image.new("RGB", (30, 20), "teal").save("a.png")
    Image.fromarray(np.tile(np.arange(30) != 12, (20, 1))).save("mask.png")
    cli("segment", "a.png", "--mask", "mask.png", "-o", "a.npy")
    assert (np.load("a.npy") == [1] * 12 + [0] + [2] * 17).all()


def test_an_image_without_data_gives_empty_outputs(cli):
    Image.new("RGBA", (9, 9)).save("a.png")
    result = cli("segment", "a.png", "--stats", "a.csv", "--polygons", "a.gpkg")
    assert "0 segments" in result.out
    assert len(pd.read_csv("a.csv")) == pyogrio.read_info("a.gpkg")["features"] == 0


@pytest.mark.parametrize("grouping", [[], ["--grouping", "components"]])
def test_min_size_holds_in_labels_and_polygons(cli, grouping):
    np.save("a.npy", np.random.default_rng(0).integers(0, 256, (60, 60, 3), np.uint8))
    cli("segment", "a.npy", "-o", "b.npy", "--polygons", "a.fgb", "--min-size", 80, *grouping)
    shapes = shapely.from_wkb(pyogrio.raw.read("a.fgb")[2])
    assert shapely.is_valid(shapes).all()
    assert sorted(shapely.area(shapes)) == sorted(np.bincount(np.load("b.npy").ravel())[1:])
    assert shapely.area(shapes).min() >= 80


def test_a_scenes_polygons_burn_to_its_labels_with_numpys_statistics(cli, data):
    scene = data / "geo/RGB.byte.tif"
    cli("segment", scene, "-o", "a.tif", "--polygons", "a.gpkg")
    with rasterio.open(scene) as source, rasterio.open("a.tif") as file:
        assert (file.crs, file.transform, file.nodata) == (source.crs, source.transform, 0)
        bands, labels, grid = source.read(), file.read(1), file.transform
    assert np.array_equal(labels == 0, (bands == 0).all(axis=0))
    about, _, shapes, values = pyogrio.raw.read("a.gpkg")
    shapes, table = shapely.from_wkb(shapes), dict(zip(about["fields"], values, strict=True))
    assert about["crs"] == "EPSG:32618"
    assert shapely.is_valid(shapes).all()
    burnt = rasterize(zip(shapes, table["label"], strict=True), labels.shape, transform=grid)
    assert np.array_equal(burnt, labels)
    np.testing.assert_allclose(table["area_m2"], shapely.area(shapes))
    assert table["perimeter_m"] / shapely.length(shapes) == pytest.approx(0.825, abs=0.175)
    np.testing.assert_allclose(table["y"], shapely.get_y(shapely.centroid(shapes)))
    order, ends = np.argsort(labels, axis=None), np.cumsum(np.bincount(labels.ravel()))
    for name, band in zip(("red", "green", "blue"), bands, strict=True):
        segments = np.split(band.ravel()[order], ends)[1:-1]
        for measure in ("mean", "std", "min", "max"):
            expected = [getattr(np, measure)(segment) for segment in segments]
            np.testing.assert_allclose(table[f"{measure}_{name}"], expected, rtol=1e-12)


def test_a_smoothed_scene_keeps_its_place_and_its_border(cli, data):
    cli("smooth", data / "geo/RGB.byte.tif", "-o", "a.tif", "--filter", "bilateral")
    with rasterio.open(data / "geo/RGB.byte.tif") as source, rasterio.open("a.tif") as file:
        for name in ("crs", "transform", "nodata", "dtypes", "colorinterp"):
            assert getattr(file, name) == getattr(source, name)
        assert np.array_equal(file.dataset_mask(), source.dataset_mask())


def test_names_stay_text(cli, photo):
    planes = np.asarray(Image.open(photo())).T
    metadata = {"axes": "CYX", "Labels": ["=1+1", "<b>", 'a";--']}
    tifffile.imwrite("=1+1.tif", planes, imagej=True, metadata=metadata)
    cli("segment", "=1+1.tif", "--stats", "a.csv", "--polygons", "a.gpkg", "--bands", "=1+1")
    header, *rows = csv.reader(Path("a.csv").read_text().splitlines())
    assert {row[0] for row in rows} == {"'=1+1.tif"}
    assert {"mean_=1+1", "mean_<b>", 'mean_a";--'} < set(header)
    assert pyogrio.read_info("a.gpkg")["fields"].tolist() == header[1:]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("segment", "Missing argument"),
        ("segmnet photo.png", "No such command"),
        ("segment absent.png", "No such file"),
        ("segment empty.png", "empty"),
        ("segment cut.png", "truncated"),
        ("segment photo.png -o absent/a.tif", "does not exist"),
        ("segment photo.png -o empty.png/a.tif", "cannot write"),
        ("segment photo.png -o a.jpg", ".tif"),
        ("segment photo.png -o a.tif --polygons a.dxf", ".gpkg"),
        ("segment photo.png -o a.png --preview ./a.png", "two outputs"),
        ("segment photo.png -o cut.png", "--overwrite"),
        ("segment photo.png -o photo.png --overwrite", "is an input"),
        ("segment photo.png --mask cut.png --preview cut.png --overwrite", "is an input"),
        ("segment photo.png --bands 4", "no band '4'"),
        ("segment photo.png --filter median", "mode_finding"),
        ("segment photo.png --range-bandwidth x", "--range-bandwidth"),
        ("segment photo.png --range-bandwidth nan", "range_bandwidth"),
        ("segment photo.png --spatial-bandwidth 1000", "at most 100"),
        ("segment photo.png --n-segments 0", "n_segments"),
        ("segment photo.png --grouping components --k 5", "ignored"),
        ("smooth photo.png", "--output"),
        ("smooth photo.png -o photo.png --overwrite", "is an input"),
        ("smooth photo.png -o a.png --bands 1,2", ".tif"),
    ],
)
def test_a_mistake_gives_one_line_and_changes_nothing(cli, photo, listing, arguments, cause):
    Path("cut.png").write_bytes(photo().read_bytes()[:2000])
    Path("empty.png").touch()
    before = listing()
    cli(*arguments.split(), fails=cause)
    assert listing() == before


def test_an_unwritable_folder_is_refused_before_the_image_is_read(cli, monkeypatch):
    def refuse(*_, **__):  # Permission bits would not stop a test that runs as root.
        raise PermissionError(errno.EACCES, "Permission denied")

    Path("empty.png").touch()
    monkeypatch.setattr(os, "mkdir", refuse)
    cli("segment", "empty.png", fails="Permission denied")


def test_the_source_of_a_virtual_raster_is_an_input_too(cli, photo, listing):
    for name, source in pairwise(["a.vrt", "b.vrt", "c.vrt", photo()]):
        Path(name).write_text(
            f"""<VRTDataset rasterXSize="80" rasterYSize="60"><VRTRasterBand band="1"><SimpleSource>
            <SourceFilename relativeToVRT="1">{source}</SourceFilename>
            </SimpleSource></VRTRasterBand></VRTDataset>"""
        )
    before = listing()
    for name in ("a.vrt", "c.vrt"):
        cli("segment", name, "-o", "photo.png", "--overwrite", fails="is an input")
    assert listing() == before
    cli("segment", "a.vrt", "-o", "a.tif")
    assert read_labels("a.tif").shape == (60, 80)


@pytest.mark.parametrize("tiles", [(), ("--tile-size", "64")])
@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_smoothing_makes_no_new_nodata(cli, tiles, dtype):
    values = np.where(np.indices((70, 90)).sum(axis=0) % 2, 1, -1).astype(dtype)
    values[:5] = 0
    grid = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 0, 0, -10, 0), "nodata": 0}
    with rasterio.open("signed.tif", "w", "GTiff", 90, 70, 1, dtype=dtype, **grid) as file:
        file.write(values, 1)
    cli("smooth", "signed.tif", "-o", "flat.tif", "--range-bandwidth", "1e6", *tiles)
    with rasterio.open("flat.tif") as file:
        np.testing.assert_array_equal(file.read_masks(1) > 0, values != 0)


def test_a_mask_band_is_not_lost_in_zarr(cli):
    grid = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 0, 0, -10, 0)}
    with rasterio.open("masked.tif", "w", "GTiff", 9, 7, 1, dtype="uint8", **grid) as file:
        file.write(np.ones((7, 9), np.uint8), 1)
        file.write_mask(np.tri(7, 9, dtype=bool))
    cli("smooth", "masked.tif", "-o", "flat.zarr", fails="mask")


def test_says_why_a_count_is_missed(cli, photo):
    assert "--min-size leaves no room" in cli("segment", photo(), "--n-segments", 4000).out
