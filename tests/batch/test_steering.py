"""Band files, zones, markers, nested levels, saved trees and selections, through the commands."""

from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from PIL import Image

from shiftseg import hierarchy, read_image, read_labels, segment
from shiftseg.hierarchies.hierarchy import load_hierarchy

EXACT = ["--filter", "bilateral", "--grouping", "components"]
TILES = pytest.mark.parametrize("tiles", [[], ["--tile-size", 32]])


def save(name, planes, metres=10, **options):
    grid = {"crs": "EPSG:32633", "transform": rasterio.Affine(metres, 0, 5e5, 0, -metres, 5e6)}
    count, height, width = planes.shape
    with rasterio.open(
        name, "w", "GTiff", width, height, count, dtype=planes.dtype, **grid, **options
    ) as file:
        file.write(planes)
    return name


@TILES
def test_band_files_are_one_image(cli, scene, tiles):
    planes = np.moveaxis(read_image(scene()).pixels, -1, 0).astype(np.uint16)
    coarse = planes[2:, ::2, ::2]
    planes[2] = coarse[0].repeat(2, 0).repeat(2, 1)
    files = [save("T33_B02.tif", planes[:1]), save("T33_B03.tif", planes[1:2])]
    files.append(save("T33_B11.tif", coarse, 20))
    cli("segment", save("whole.tif", planes), *EXACT)
    arguments = "--stack", "--stats", "a.csv", *EXACT, *tiles
    cli("segment", *files, *arguments)
    assert np.array_equal(read_labels("T33.labels.tif"), read_labels("whole.labels.tif"))
    assert {"mean_B02", "mean_B11"} < set(pd.read_csv("a.csv"))
    assert "done before" in cli("segment", *files, *arguments, "--resume").out
    cli("segment", *files, "--stack", "-o", files[2], "--overwrite", fails="is an input")
    save("T33_B11.tif", coarse[:, ::-1], 20)
    cli("segment", *files, *arguments, "--resume", fails="another image")


@TILES
def test_clouds_on_some_dates_leave_no_pixel_out(cli, scene, tiles):
    planes = np.moveaxis(read_image(scene()).pixels, -1, 0).astype(np.uint16) + 1
    clear = np.ones(planes.shape, np.uint8)
    planes[0, 10:40, 20:50], clear[1, 30:, :40] = 0, 0
    clouded = np.where(clear, planes, 9999)
    arguments = "--mask", save("clear.tif", clear), "--partial", "--stats", "a.csv", *tiles
    cli("segment", save("dates.tif", clouded, nodata=0), *arguments, *EXACT)
    labels = read_labels("dates.labels.tif")
    assert labels.all()
    gaps = np.ma.masked_array(planes, (planes == 0) | (clear == 0))
    options = {"filter": "bilateral", "grouping": "components", "color_space": "native"}
    assert np.array_equal(labels, segment(gaps, channel_axis=0, partial=True, **options))
    assert pd.read_csv("a.csv")["max_b2"].max() <= 256


@TILES
def test_no_segment_crosses_a_zone_and_the_table_names_it(cli, scene, tiles):
    boxes = [shapely.box(5e5 + x, 5e6 - 500, 5e5 + x + 350, 5e6) for x in (0, 350)]
    geopandas.GeoSeries(boxes, crs=32633).to_crs(3857).to_file("parcels.gpkg")
    cli("segment", scene(), "--within", "parcels.gpkg", "--stats", "a.csv", *tiles)
    zones = np.zeros((60, 80), int)
    zones[:50, :35], zones[:50, 35:70] = 1, 2
    labels = read_labels("scene.labels.tif")
    assert np.array_equal(np.r_[0, pd.read_csv("a.csv")["zone"]][labels], zones)
    cli(
        "segment",
        "scene.tif",
        "--within",
        "parcels.gpkg",
        "--polygons",
        "parcels.gpkg",
        "--overwrite",
        fails="is an input",
    )


def test_the_danish_scene_within_its_parcels(cli, data):
    path, parcels = data / "labelled/fields/images/denmark.tif", data / "geo/denmark_parcels.gpkg"
    cli("segment", path, "--within", parcels, "-o", "a.tif", "--stats", "a.csv")
    with rasterio.open(path) as file:
        shapes = geopandas.read_file(parcels).to_crs(file.crs).geometry
        numbered = zip(shapes, shapes.index + 1, strict=True)
        zones = rasterio.features.rasterize(numbered, file.shape, transform=file.transform)
    assert len(np.unique(zones)) > 250
    assert np.array_equal(np.r_[0, pd.read_csv("a.csv")["zone"]][read_labels("a.tif")], zones)


def test_markers_on_a_transparent_layer(cli, photo):
    strokes = np.zeros((60, 80, 4), np.uint8)
    strokes[5, 5:20], strokes[50, 60:70] = (7, 7, 7, 255), (3, 3, 3, 255)
    Image.fromarray(strokes).save("strokes.png")
    assert "2 segments" in cli("segment", photo(), "--markers", "strokes.png").out
    expected = segment(read_image("photo.png"), markers=strokes[..., 0])
    assert np.array_equal(read_labels("photo.labels.tif"), expected)
    cli(
        "segment",
        "photo.png",
        "--markers",
        "strokes.png",
        "-o",
        "a.tif",
        "--tile-size",
        32,
        fails="tiles",
    )


def test_nested_levels_with_parents_and_a_saved_tree(cli, photo):
    arguments = [photo(), "--n-segments", "3,12,6", "--stats", "a.csv", "--save-tree", "tree.npz"]
    assert "12, 6, 3 segments" in cli("segment", *arguments).out
    names = "photo.labels.tif", "photo.n-segments-6.labels.tif", "photo.n-segments-3.labels.tif"
    cuts = load_hierarchy("tree.npz").nested_cuts(n_segments=[12, 6, 3])
    rows = pd.read_csv("a.csv").groupby("n_segments", sort=False)
    for name, (count, table), (labels, parents) in zip(names, rows, cuts, strict=True):
        assert np.array_equal(read_labels(name), labels)
        assert np.array_equal(labels, segment(read_image("photo.png"), n_segments=count))
        assert table["parent"].tolist() == parents[1:].tolist()
    assert "done before" in cli("segment", *arguments, "--resume").out
    Path(names[1]).unlink()
    assert f"wrote {names[1]}\n" in cli("segment", *arguments, "--resume").out
    cli("segment", "photo.png", "--level", "0.2,2", fails="level must be")


def test_select_takes_only_the_images_own_tree(cli, photo):
    planes = np.moveaxis(read_image(photo()).pixels, -1, 0)
    bands = [save(f"B{n}.tif", plane[None]) for n, plane in enumerate(planes)]
    cli("segment", *bands, "--stack", "--save-tree", "tree.npz")
    select = "select", "--tree", "tree.npz", "--inside", "30,40", "-o", "a.tif", "--overwrite"
    cli(*select, "photo.png")
    cli(*select, bands[1])
    cli(*select, photo("other.png"), fails="another image")
    cli(*select, "photo.png", "--mask", bands[0], fails="mask would be ignored")


def test_superpixels_need_no_excuse_for_their_number(cli, photo):
    asked = "--grouping", "superpixels", "--n-segments", 37, "--min-size", 150
    out = cli("segment", photo(), *asked, "--tile-size", 32).out
    assert "37 segments" not in out
    assert "not 37" not in out


def test_other_features_make_only_the_tables_stale(cli, photo):
    arguments = "segment", photo(), "-o", "a.tif", "--stats", "a.csv", "--resume"
    cli(*arguments)
    cli(*arguments, "--features", "shape", fails="other options")
    assert "wrote a.csv" in cli(*arguments, "--features", "shape", "--overwrite").out
    assert "circularity" in pd.read_csv("a.csv")


def test_select_writes_a_mask_and_a_cut_out(cli, photo):
    clicks = "--inside", "30,40", "--outside", "2,2", "--outside", "58,5"
    cli("select", photo(), *clicks, "-o", "mask.png", "--cutout", "object.png")
    image = read_image("photo.png")
    expected = hierarchy(image).select(inside=[(30, 40)], outside=[(2, 2), (58, 5)])
    assert np.array_equal(Image.open("mask.png"), expected * 255)
    opaque = np.asarray(Image.open("photo.png").convert("RGBA"))
    assert np.array_equal(Image.open("object.png"), opaque * expected[..., None])

    cli("segment", "photo.png", "--save-tree", "tree.npz")
    cli("select", "photo.png", "--tree", "tree.npz", *clicks, "-o", "again.tif")
    assert np.array_equal(read_labels("again.tif"), expected * 255)
    cli("select", "photo.png", "--inside", "99,1", "-o", "a.png", fails="outside")
    cli("select", "photo.png", *clicks, "--cutout", "a.jpg", fails=".png")
    cli("select", "photo.png", *clicks, "--cutout", "photo.png", "--overwrite", fails="is an input")
