"""`shiftseg measure PARCELS IMAGE`: the user's own features, each measured on its own."""

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely
from geopandas.testing import assert_geoseries_equal
from pyarrow import parquet
from rasterio import Affine

import shiftseg

FEATURES = "shape,texture,median"
IN_PIXELS = [
    shapely.Polygon([(1.2, 1.3), (20.4, 2.1), (18.3, 19.6), (2.7, 15.2)]),
    shapely.box(12.2, 8.1, 28.7, 17.3),  # overlaps the first
    shapely.Point(7, 7).buffer(3.2),  # lies within the first
    shapely.box(5.6, 5.6, 5.9, 5.8),  # covers no pixel's centre
    shapely.box(50, 50, 52, 53),  # lies off the image
    shapely.box(0, 21, 9, 24).union(shapely.box(25.1, 21.1, 40, 23.2)),  # lies partly off it
    shapely.box(9, 21, 20, 24),  # touches the last
    None,
]


@pytest.fixture
def parcels(cli):
    shapes = geopandas.GeoSeries(IN_PIXELS, crs=32633).affine_transform([10, 0, 0, -10, 5e5, 5e6])
    attributes = {
        "owner": ["=Å", None, *"cdefgh"],
        "label": np.arange(8) * 10,
        "sown": pd.date_range("2024-03-01", periods=8),
    }
    frame = geopandas.GeoDataFrame(attributes, geometry=shapes)
    frame.to_crs(4326).to_file("parcels.gpkg")
    return frame


@pytest.mark.parametrize("tiles", [(), ("--tile-size", 16)])
def test_each_parcel_is_measured_on_its_own(cli, geotiff, rgb, parcels, tiles):
    image = shiftseg.read_image(geotiff(rgb))
    cli("measure", "parcels.gpkg", "scene.tif", "--features", FEATURES, "--stats", "a.csv", *tiles)
    table = pd.read_csv("a.csv")
    assert table["label"].tolist() == list(range(1, 9))
    rows, columns = np.indices((24, 32))
    names = ["pixels", "mean_red", "median_blue", "contrast_green", "solidity", "col_stop"]
    for row, shape in enumerate(IN_PIXELS):
        inside = shapely.contains_xy(shape, columns + 0.5, rows + 0.5)
        inside[5, 5] |= row == 3
        if inside.any():
            own = pd.DataFrame(shiftseg.region_statistics(inside, image, features=FEATURES))
            np.testing.assert_allclose(table[names].iloc[row], own[names].iloc[0])
        else:
            assert table.loc[row, "pixels"] == 0
            assert table.loc[row, names[1:]].isna().all()
    exact = {"area_m2": parcels.area, "perimeter_m": parcels.length, "x": parcels.centroid.x}
    for name, values in exact.items():
        np.testing.assert_allclose(table[name], values, rtol=1e-6)


@pytest.mark.parametrize("suffix", [".gpkg", ".parquet", ".geojson"])
def test_parcels_keep_their_attributes_and_outlines(cli, geotiff, rgb, parcels, suffix):
    cli("measure", "parcels.gpkg", geotiff(rgb), "--polygons", f"a{suffix}", "--stats", "a.csv")
    read = geopandas.read_parquet if suffix == ".parquet" else geopandas.read_file
    found, given = read(f"a{suffix}"), geopandas.read_file("parcels.gpkg")
    assert_geoseries_equal(
        found.geometry[:7], given.geometry[:7], check_less_precise=True, normalize=True
    )
    assert found["owner"].fillna("?").tolist() == given["owner"].fillna("?").tolist()
    assert found["label_input"].tolist() == given["label"].tolist()
    assert found["sown"].dt.date.equals(given["sown"].dt.date)
    assert pd.read_csv("a.csv")["owner"][0] == "'=Å"


def test_parcels_have_neighbours_and_serve_for_all_frames(cli):
    np.save("frames.npy", np.arange(3)[:, None, None] * np.ones((24, 32)))
    geopandas.GeoSeries(IN_PIXELS).to_file("drawn.geojson")
    arguments = "measure", "drawn.geojson", "frames.npy", "--axes"
    cli(*arguments, "tyx", "--stats", "a.csv", "--adjacency", "b.csv")
    table, pairs = pd.read_csv("a.csv"), pd.read_csv("b.csv").query("t == 0")
    assert table["t"].tolist() == np.repeat([0, 1, 2], 8).tolist()
    assert (table["mean_b1"] == table["t"]).sum() == 18
    assert pairs[["label", "neighbour"]].to_numpy().tolist() == [[1, 2], [1, 3], [6, 7]]
    cli(*arguments, "zyx", "--stats", "c.csv")
    assert pd.read_csv("c.csv")["pixels"].tolist() == (3 * table["pixels"][:8]).tolist()


def test_points_in_one_pixel_each_get_its_value(cli, geotiff, rgb):
    points = shapely.points([500_012, 500_018], 4_999_975)
    geopandas.GeoSeries(points, crs=32633).to_file("plots.gpkg")
    cli("measure", "plots.gpkg", geotiff(rgb), "--polygons", "a.gpkg")
    found = geopandas.read_file("a.gpkg")
    assert found["mean_red"].tolist() == [rgb[2, 1, 0]] * 2
    assert found.geometry.tolist() == points.tolist()
    arguments = "--polygons", "b.gpkg", "--simplify", 1
    cli("measure", "plots.gpkg", "scene.tif", *arguments, fails="would be ignored")


def test_a_shapefile_is_refused_for_shapes_of_several_kinds(cli, geotiff, rgb):
    point = shapely.Point(500_052, 4_999_945)
    geopandas.GeoSeries([point, point.buffer(30)], crs=32633).to_file("plots.gpkg")
    cli("measure", "plots.gpkg", geotiff(rgb), "--polygons", "a.shp", fails="of one kind only")


@pytest.mark.parametrize("output", ["out.gpkg", "out.parquet"])
def test_whole_numbers_with_gaps_stay_whole_and_crossed_outlines_have_an_area(
    cli, geotiff, rgb, output
):
    shapes = [shapely.Polygon([(2, 2), (10, 10), (10, 2), (2, 10)]), shapely.box(12, 2, 20, 6)]
    shapes = geopandas.GeoSeries(shapes, crs=32633).affine_transform([10, 0, 0, -10, 5e5, 5e6])
    attributes = {"number": pd.array([2**53 + 1, None]), "sown": pd.array([None, True])}
    geopandas.GeoDataFrame(attributes, geometry=shapes).to_file("parcels.gpkg")
    cli("measure", "parcels.gpkg", geotiff(rgb), "--stats", "out.csv", "--polygons", output)
    table = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert table[["number", "sown"]].to_numpy().tolist() == [[str(2**53 + 1), ""], ["", "True"]]
    assert table["area_m2"].astype(float).tolist() == pytest.approx([3200, 3200])
    stored = pyogrio.read_arrow(output)[1] if output == "out.gpkg" else parquet.read_table(output)
    assert stored["number"].to_pylist() == [2**53 + 1, None]
    assert stored["sown"].to_pylist() == [None, True]


def test_an_attribute_that_was_saved_as_the_index_is_kept(cli, geotiff, rgb, parcels):
    geotiff(rgb)
    parcels.set_index("owner").to_parquet("parcels.parquet")
    cli("measure", "parcels.parquet", "scene.tif", "--stats", "a.csv")
    assert pd.read_csv("a.csv")["owner"][2:].tolist() == list("cdefgh")


def test_western_parcels_lie_on_a_map_that_runs_to_360_degrees(cli, geotiff):
    columns = np.tile(np.arange(36, dtype=np.uint8), (18, 1))
    geotiff(columns[..., None], crs="EPSG:4326", transform=Affine(10, 0, 0, 0, -10, 90))
    boxes = shapely.box([-100, -20, 30], 0, [-90, 10, 40], 10)
    geopandas.GeoSeries([*boxes, None], crs=4326).to_file("parcels.gpkg")
    cli("measure", "parcels.gpkg", "scene.tif", "--stats", "a.csv")
    table = pd.read_csv("a.csv")
    assert table["pixels"].tolist() == [1, 3, 1, 0]
    assert table["mean_b1"][:3].tolist() == [26, (34 + 35 + 0) / 3, 3]
