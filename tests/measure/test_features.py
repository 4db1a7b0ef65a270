"""The optional statistics, against scikit-image or a slow and obvious version."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from rasterio.transform import Affine
from skimage.feature import graycomatrix, graycoprops
from skimage.measure import regionprops_table

from shiftseg.errors import ImageError, OptionError
from shiftseg.files.reading.readers import read_image
from shiftseg.measure.segment_tables import adjacency, region_statistics
from shiftseg.regions import features
from shiftseg.regions.features import FEATURES

LIKE_REGIONPROPS = {
    **{name: name for name in ("axis_major_length", "axis_minor_length", "extent")},
    "equivalent_diameter": "equivalent_diameter_area",
}
IN_A_PLANE = ("eccentricity", "solidity", "feret_diameter_max", "orientation")


def measured(*arguments, **options):
    return pd.DataFrame(region_statistics(*arguments, **options))


def cells(rng, shape, count=12):
    """Voronoi cells with frayed edges, stray pixels and some ground."""
    places = np.moveaxis(np.indices(shape), 0, -1)[..., None, :]
    distances = np.linalg.norm(places - rng.random((count, len(shape))) * shape, axis=-1)
    labels = (distances + rng.random(distances.shape)).argmin(axis=-1)
    return np.where(rng.random(shape) < 0.02, rng.integers(0, 2 * count, shape), labels)


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(features, "_PIXELS_PER_BLOCK", 300)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("spacing", [None, (2.0, 0.5)])
def test_shapes_equal_regionprops(seed, spacing):
    labels = cells(np.random.default_rng(seed), (30, 37))
    names = LIKE_REGIONPROPS | {name: name for name in IN_A_PLANE}
    if not spacing:
        names["perimeter_crofton"] = "perimeter_crofton"
    ours = measured(labels, labels, features=["shape"], spacing=spacing)
    theirs = regionprops_table(labels, properties=[*names.values()], spacing=spacing)
    # Half a turn is the same axis.
    turn = ours["orientation"] - theirs["orientation"]
    ours["orientation"] -= np.pi * np.round(turn / np.pi)
    for name, other in names.items():
        np.testing.assert_allclose(ours[name], theirs[other], atol=1e-6, err_msg=name)


@pytest.mark.parametrize(("spacing", "error"), [((1, 1), 0.055), ((1, 0.4), 0.1)])
def test_a_disc_is_round_and_a_slanted_edge_has_its_length(spacing, error):
    y, x = np.mgrid[-60 : 60 : spacing[0], -60 : 60 : spacing[1]] + 0.13
    disc = measured(np.hypot(y, x) < 50, y, features="shape", spacing=spacing).iloc[0]
    assert disc[["circularity", "elongation", "solidity"]].tolist() == pytest.approx([1] * 3, 0.02)
    for angle in np.radians([10, 30, 45]):
        along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
        bar = (abs(along) < 45) & (abs(across) < 15)
        row = measured(bar, y, features="shape", spacing=spacing).iloc[0]
        assert row["perimeter_crofton"] == pytest.approx(240, rel=error)
        assert row["elongation"] == pytest.approx(3, rel=0.02)


def test_shapes_in_degrees_are_those_on_the_ground(geotiff):
    y, x = np.mgrid[-25:25, -50:50] + 0.5
    disc = np.hypot(y, x / 2) < 20
    grid = {"crs": "EPSG:4326", "transform": Affine(1e-4, 0, 0, 0, -1e-4, 60)}
    row = measured(disc, read_image(geotiff(np.uint8(disc), **grid)), features="shape").iloc[0]
    assert (row["circularity"], row["elongation"]) == pytest.approx((1, 1), rel=0.02)
    assert row["feret_diameter_max_m"] == pytest.approx(41 * 11.14, rel=0.03)


def test_a_volume_equals_regionprops(rng):
    labels, spacing = cells(rng, (7, 12, 14), 5), (2.0, 0.5, 0.7)
    image = rng.random(labels.shape)
    ours = measured(labels, image, features=FEATURES, axes="zyx", spacing=spacing)
    names = LIKE_REGIONPROPS | {"volume": "area", "mean_b1": "intensity_mean"}
    theirs = regionprops_table(
        labels, image, [*names.values(), "centroid", "bbox"], spacing=spacing
    )
    names |= {f"centroid_{axis}": f"centroid-{n}" for n, axis in enumerate("zyx")}
    for name, other in (names | {"slice_start": "bbox-0", "col_stop": "bbox-5"}).items():
        np.testing.assert_allclose(ours[name], theirs[other], atol=1e-6, err_msg=name)
    moved = measured(labels.T, image.T, features=FEATURES, axes="xyz", spacing=spacing)
    pd.testing.assert_frame_equal(moved, ours)


def test_a_volume_has_the_units_of_its_file(tmp_path):
    labels = np.zeros((4, 5, 6), np.uint8)
    labels[1:3, 1:4, 2:6] = 1
    about = {"axes": "ZYX", "unit": "um", "spacing": 2.0}
    tifffile.imwrite(tmp_path / "a.tif", labels, imagej=True, resolution=(2, 2), metadata=about)
    row = measured(labels, read_image(tmp_path / "a.tif"), features="shape").iloc[0]
    assert (row["volume_um3"], row["surface_stairs_um2"]) == (4 * 1.5 * 2, 2 * (6 + 8 + 3))
    assert row[["centroid_z_um", "z_start_um", "x_stop_um"]].tolist() == [3, 2, 3]
    assert measured(labels, read_image(tmp_path / "a.tif"), spacing=(1, 2, 2))["volume"][0] == 96


def test_a_series_has_a_row_for_each_label_and_frame(rng):
    labels, image = cells(rng, (3, 9, 10), 4), rng.random((2, 3, 9, 10))
    table = measured(labels, image, axes="ctyx", features=FEATURES)
    for t, rows in table.groupby("t"):
        frame = measured(labels[t], image[:, t], channel_axis=0, features=FEATURES)
        pd.testing.assert_frame_equal(
            rows.drop(columns=["t", "parent"]).reset_index(drop=True), frame
        )
    assert table["t"].nunique() == 3
    with pytest.raises(ImageError, match="needs axes"):
        region_statistics(labels, labels)


def test_a_series_has_its_time_where_the_file_gives_it(tmp_path):
    frames = np.ones((3, 4, 4), np.uint8)
    tifffile.imwrite(
        tmp_path / "a.tif", frames, imagej=True, metadata={"axes": "TYX", "finterval": 2.5}
    )
    assert measured(frames, read_image(tmp_path / "a.tif"))["time_s"].tolist() == [0, 2.5, 5]
    assert "time_s" not in measured(frames, frames, axes="tyx")


def test_texture_equals_the_co_occurrence_matrix(rng):
    labels, image = cells(rng, (24, 32), 4), rng.integers(0, 30, (24, 32), np.uint8)
    for _, row in measured(labels, image, features="texture").query("pixels > 20").iterrows():
        within = np.where(labels == row["label"], image, 30)
        pairs = graycomatrix(within, [1], [0, np.pi / 2], 31, symmetric=True)
        pairs = pairs[:30, :30].sum(axis=3, keepdims=True)
        for name in ("contrast", "dissimilarity", "correlation"):
            assert row[f"{name}_b1"] == pytest.approx(graycoprops(pairs, name).item())


@pytest.mark.parametrize("dtype", ["u1", "i1", ">i2", "f4", "f8", "?"])
def test_medians_sums_and_indices(rng, dtype):
    labels = (cells(rng, (24, 32)) - 3) * 1_000_000_007
    image = rng.uniform(-120 * ("i" in dtype), 120, (24, 32, 2)).astype(dtype)
    image = np.ma.masked_array(image, rng.random(image.shape) < 0.3)
    options = {"indices": {"ndvi": ("nir", "red")}, "band_names": ["red", "nir"]}
    table = measured(labels, image, features=["median", "sum"], **options).set_index("label")
    red, nir = image.astype(float).filled(np.nan).reshape(-1, 2).T
    pixels = pd.DataFrame(
        {"red": red, "ndvi": (nir - red) / np.where(nir + red, nir + red, np.nan)}
    )
    for name in ("median", "sum", "mean"):
        expected = pixels.groupby(labels.ravel()).agg(name).drop(0)
        np.testing.assert_allclose(table[[f"{name}_red", f"{name}_ndvi"]], expected, atol=1e-9)


def test_an_index_is_of_reflectance_where_the_file_declares_an_offset(geotiff):
    def declare(file):
        file.scales, file.offsets = (1e-4, 1e-4), (-0.1, -0.1)

    image = read_image(geotiff(np.uint16([[(2000, 4000)]]), edit=declare))
    assert measured([[1]], image, indices={"ndvi": (2, 1)})["mean_ndvi"][0] == pytest.approx(0.5)


def test_neighbours_count_by_the_boundary_that_they_share():
    labels, image = [[1, 1, 2, 0, 4], [3, 3, 2, 0, 4]], [[1, 1, 10, 9, 9], [40, 40, 10, 9, 9]]
    table = measured(labels, image, features="neighbours", spacing=(3, 1))
    assert table["neighbours"].tolist() == [2, 2, 2, 0]
    np.testing.assert_allclose(table["neighbour_mean_b1"], [22, 20.5, 6.4, np.nan])
    pairs = pd.DataFrame(adjacency(labels, spacing=(3, 1)))
    assert pairs.to_numpy().tolist() == [[1, 2, 1, 3], [1, 3, 2, 2], [2, 3, 1, 3]]


@pytest.fixture
def thirds(geotiff):
    """Labels of three stripes, each 100 m wide, and their image."""
    labels = np.repeat([[1, 2, 3]], 10, axis=1).repeat(10, axis=0)
    return labels, read_image(geotiff(np.uint8(labels)))


@pytest.mark.parametrize("suffix", ["", ".gpkg", ".shp", ".geojson", ".parquet"])
def test_classes_from_polygons_in_another_crs(tmp_path, thirds, suffix):
    boxes = shapely.box(500_000 + np.array([0, 70]), 4_999_900, 500_000 + np.array([70, 140]), 5e6)
    about = {"cover": ["wood", "crop"], "year": [2020, 2021]}
    classes = geopandas.GeoDataFrame(about, geometry=boxes, crs=32633).to_crs(4326)
    if suffix:
        save = classes.to_parquet if suffix == ".parquet" else classes.to_file
        save(classes := tmp_path / f"training{suffix}")
    table = region_statistics(*thirds, classes=classes, class_field="cover")
    assert table["class"].tolist() == ["wood", "crop", None]
    assert table["class_share"].tolist() == [0.7, 0.4, 0]
    with pytest.raises(OptionError, match="cover, year"):
        region_statistics(*thirds, classes=classes)


def test_classes_from_rasters(geotiff, thirds):
    classes = np.repeat([[0] * 6 + [7] * 14 + [255] * 10], 10, axis=0).astype(np.uint8)
    coarse = {"transform": Affine(20, 0, 499_980, 0, -20, 5_000_000), "nodata": 255}
    for given in (
        np.ma.masked_equal(classes, 255),
        geotiff(classes, "same.tif", nodata=255),
        geotiff(np.pad(classes[::2, ::2], [(0, 0), (1, 0)]), "coarse.tif", **coarse),
    ):
        table = region_statistics(*thirds, classes=given)
        np.testing.assert_array_equal(table["class"], [0, 7, np.nan])
        assert table["class_share"].tolist() == [0.6, 1, 0]


def test_polygons_without_a_crs_are_refused(thirds):
    classes = geopandas.GeoDataFrame({"cover": ["crop"]}, geometry=[shapely.box(15, 45, 16, 46)])
    with pytest.raises(ImageError, match="what CRS"):
        region_statistics(*thirds, classes=classes)


@pytest.mark.parametrize("axes", ["yx", "zyx"])
def test_no_segments_give_every_column(axes):
    options = {"features": FEATURES, "axes": axes, "indices": {"n": (1, 2)}}
    full, image = np.ones((3,) * len(axes), int), np.ones((3,) * len(axes) + (2,))
    options |= {"classes": full, "axes": axes + "c"}
    empty = measured(full * 0, image, **options)
    assert empty.empty
    assert empty.dtypes.equals(measured(full, image, **options).dtypes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["colour"]}, "shape, texture"),
        ({"indices": {"ndvi": ("B8", "b1")}}, "no band 'B8'"),
        ({"indices": {"ndvi": ("b1",)}}, "two bands"),
        ({"indices": {"B1": (1, 2)}}, "a name that no band"),
        ({"classes": np.ones((2, 2))}, "labels' shape"),
        ({"class_field": "cover"}, "ignored"),
        ({"spacing": (1, -1)}, "spacing"),
    ],
)
def test_refusals(rgb, options, message):
    with pytest.raises(OptionError, match=message):
        region_statistics(rgb[..., 0], rgb, **options)
