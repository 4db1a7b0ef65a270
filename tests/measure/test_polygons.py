import json
import warnings

import numpy as np
import pyogrio
import pytest
import rasterio
import rioxarray
import shapely
import shapely.affinity
from rasterio.control import GroundControlPoint
from rasterio.features import rasterize
from rasterio.transform import Affine
from rasterio.warp import transform_geom

from shiftseg import read_labels, segment
from shiftseg.errors import ImageError
from shiftseg.files.reading.readers import read_image
from shiftseg.files.vectors import simplifying
from shiftseg.files.vectors.gdal_layers import polygon_writer
from shiftseg.files.vectors.outlines import encode, features_of, shapes_of
from shiftseg.measure.polygons import polygons, write_polygons
from shiftseg.measure.segment_tables import adjacency, region_statistics
from shiftseg.regions.rings import trace

SUFFIXES = [".gpkg", ".fgb", ".geojson"]


def polygons_of(labels):
    rings = trace(np.pad(labels, 1))
    return rings.labels, shapes_of(rings)


def read(path):
    about, _, shapes, values = pyogrio.raw.read(path)
    table = dict(zip(about["fields"], values, strict=True))
    order = np.argsort(table["label"])
    return about["crs"], shapely.from_wkb(shapes)[order], {k: v[order] for k, v in table.items()}


@pytest.fixture
def labels(rng):
    return rng.integers(0, 5, (12, 16)).repeat(2, axis=0).repeat(2, axis=1)


@pytest.mark.parametrize("seed", range(40))
def test_noise_gives_valid_shapes_that_cover_their_pixels(seed):
    rng = np.random.default_rng(seed)
    # A majority label gives holes that touch their shell and each other at corners.
    labels = rng.choice(4, rng.integers(1, 25, 2), p=rng.dirichlet([1, 6, 2, 1]))
    names, shapes = polygons_of(labels)
    assert names.tolist() == np.unique(labels[labels != 0]).tolist()
    assert shapely.is_valid(shapes).all()
    assert shapely.coverage_is_valid(shapes)
    for name, shape in zip(names, shapes, strict=True):
        row, col = np.nonzero(labels == name)
        assert shape.equals(shapely.union_all(shapely.box(col, row, col + 1, row + 1)))


def test_regions_that_touch_only_at_a_corner():
    _, shapes = polygons_of(np.array([[1, 2], [2, 1]]))
    assert shapely.is_valid(shapes).all()
    assert shapely.get_num_geometries(shapes).tolist() == [2, 2]
    assert shapes[0].bounds == (0, 0, 2, 2)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_burning_the_file_gives_the_labels(tmp_path, geotiff, rgb, labels, suffix):
    grid = Affine(0.02, 0.01, 500_000, 0.01, -0.02, 5_000_000)
    image = read_image(geotiff(rgb, transform=grid))
    path = tmp_path / f"a{suffix}"
    write_polygons(path, labels, image, columns={"kind": list("abcd")}, settings={"k": 3})
    crs, shapes, table = read(path)
    assert crs == ("EPSG:4326" if suffix == ".geojson" else "EPSG:32633")
    assert shapely.is_valid(shapes).all()
    assert shapely.coverage_is_valid(shapes)
    on_grid = transform_geom(crs, "EPSG:32633", list(shapes))
    burnt = rasterize(zip(on_grid, table["label"], strict=True), labels.shape, transform=grid)
    assert np.array_equal(burnt, labels)
    assert table.pop("kind").tolist() == list("abcd")
    for name, values in region_statistics(labels, image).items():
        np.testing.assert_allclose(table.pop(name), values, rtol=1e-12)
    assert not table
    record = json.loads(pyogrio.read_info(path)["layer_metadata"]["DESCRIPTION"])
    assert record["settings"] == {"k": 3}


def test_geojson_follows_its_standard(tmp_path, geotiff, rgb):
    write_polygons(tmp_path / "a.geojson", np.ones((24, 32), int), read_image(geotiff(rgb)))
    content = json.loads((tmp_path / "a.geojson").read_text())
    assert "crs" not in content
    shape = shapely.geometry.shape(content["features"][0]["geometry"])
    assert shape.exterior.is_ccw
    assert shape.bounds == pytest.approx((15, 45.151, 15.004, 45.153), abs=1e-3)
    with pytest.raises(ImageError, match="CRS"):
        write_polygons(tmp_path / "b.geojson", rgb[..., 0], read_image(geotiff(rgb, crs=None)))


@pytest.mark.parametrize(
    ("crs", "grid"),
    [
        pytest.param("IAU_2015:49910", Affine(10, 0, 0, 0, -10, 0), id="Mars"),
        pytest.param('LOCAL_CS["site",UNIT["metre",1]]', Affine(10, 0, 0, 0, -10, 0), id="local"),
        pytest.param("+proj=airy +R=6371000", Affine(10, 0, 0, 0, -10, 0), id="no inverse"),
        pytest.param("+proj=geos +h=35785831", Affine(4e5, 0, -6e6, 0, -5e5, 6e6), id="space"),
        pytest.param("EPSG:4326", Affine(10, 0, 5e5, 0, -10, 5e6), id="metres as degrees"),
    ],
)
def test_geojson_is_refused_where_there_is_no_longitude(tmp_path, geotiff, rgb, labels, crs, grid):
    image = read_image(geotiff(rgb, crs=crs, transform=grid))
    with pytest.raises(ImageError, match=r"longitude.*image's CRS.*\.gpkg"):
        write_polygons(tmp_path / "a.geojson", labels, image)
    assert not (tmp_path / "a.geojson").exists()
    write_polygons(tmp_path / "a.gpkg", labels, image)
    assert len(read(tmp_path / "a.gpkg")[1]) == 4


def test_geojson_takes_longitudes_past_180(tmp_path, geotiff, rgb):
    image = read_image(geotiff(rgb, crs="EPSG:4326", transform=Affine(1, 0, 328, 0, -1, 90)))
    write_polygons(tmp_path / "a.geojson", np.ones((24, 32), int), image)
    assert read(tmp_path / "a.geojson")[1][0].bounds == (-32, 66, 0, 90)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_plain_image_is_in_pixels(tmp_path, suffix):
    with warnings.catch_warnings(action="error", category=UserWarning):
        write_polygons(tmp_path / f"a{suffix}", [[1, 2, 2]], [[5, 6, 8]])
    crs, shapes, table = read(tmp_path / f"a{suffix}")
    assert crs is None or suffix == ".geojson"
    assert shapes[1].equals(shapely.box(1, 0, 3, 1))
    assert shapes[1].geom_type == "Polygon"
    assert table["mean_b1"].tolist() == [5, 7]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_no_segments_give_an_empty_layer(tmp_path, geotiff, rgb, suffix):
    write_polygons(tmp_path / f"a{suffix}", np.zeros((24, 32), int), read_image(geotiff(rgb)))
    assert pyogrio.read_info(tmp_path / f"a{suffix}", force_feature_count=True)["features"] == 0


@pytest.mark.parametrize("folder", ["!work", "снимки 写真", "a?b#c;d.zip"])
def test_any_folder_name(tmp_path, geotiff, rgb, labels, folder):
    (tmp_path / folder).mkdir()
    image = read_image(geotiff(rgb).rename(tmp_path / folder / f"{folder}.tif"))
    write_polygons(tmp_path / folder / "a.gpkg", labels, image)
    assert len(read((tmp_path / folder / "a.gpkg").rename(tmp_path / "a.gpkg"))[1]) == 4


def test_control_points(tmp_path, geotiff, rgb):
    corners = [(0, 0), (0, 32), (24, 0), (24, 32)]
    gcps = [GroundControlPoint(r, c, 100 + 2 * c, 900 - 2 * r) for r, c in corners]
    image = read_image(geotiff(rgb, transform=None, gcps=gcps))
    write_polygons(tmp_path / "a.gpkg", np.ones((24, 32), int), image)
    crs, shapes, table = read(tmp_path / "a.gpkg")
    assert rasterio.CRS.from_user_input(crs).to_epsg() == 32633
    assert shapes[0].bounds == pytest.approx((100, 852, 164, 900))
    assert (table["x"][0], table["y"][0]) == pytest.approx((132, 876))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_batches(tmp_path, labels, suffix):
    names, shapes = polygons_of(labels)
    with polygon_writer(tmp_path / f"a{suffix}", None, "") as write:
        for part in (slice(0, 0), slice(0, 1), slice(1, None)):
            write(encode(shapes[part], None, multi=True), {"label": names[part]})
    assert shapely.equals(read(tmp_path / f"a{suffix}")[1], shapes).all()


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".fgb"])
@pytest.mark.parametrize("names", [["Label"], ["fid"], ["GEOM"], ["kind", "Kind"]])
def test_a_clash_of_column_names_is_named(tmp_path, names, suffix):
    columns = dict.fromkeys(names, (0.5, 1.5))
    with pytest.raises(ValueError, match=f"'{names[-1]}' clashes"):
        write_polygons(tmp_path / f"a{suffix}", [[1, 2]], [[5, 9]], columns=columns)


def test_a_geodataframe_lies_where_the_image_does(geotiff, rgb, labels):
    image = read_image(geotiff(rgb))
    frame = polygons(labels, image, features=["shape"])
    assert frame.crs.to_epsg() == 32633
    assert frame.total_bounds.tolist() == [500_000, 4_999_760, 500_320, 5_000_000]
    assert frame.area.tolist() == frame["area_m2"].tolist()
    assert list(frame)[:-1] == list(region_statistics(labels, image, features=["shape"]))
    assert polygons(labels, rgb).crs is None
    with pytest.raises(ValueError, match="volume has no polygons"):
        polygons(rgb, rgb, axes="yxz")


def test_xarray_gives_the_polygons_of_its_file(geotiff, rgb, labels):
    path, options = geotiff(np.uint16(rgb[..., :2])), {"features": ["shape"], "simplify": 1.5}
    expected = polygons(labels, read_image(path), classes=labels % 2, **options)
    array = rioxarray.open_rasterio(path)
    wrapped = array[0].drop_vars("band").copy(data=labels)
    for each in (labels, wrapped):
        frame = polygons(each, array, classes=wrapped % 2, **options)
        assert frame.crs == expected.crs
        assert frame.geom_equals(expected).all()
        assert np.array_equal(frame.iloc[:, :-1], expected.iloc[:, :-1])
    assert "boundary_m" in adjacency(wrapped)


@pytest.mark.parametrize("seed", range(30))
def test_simplified_noise_is_a_valid_coverage_without_gaps(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(simplifying, "_CELL_SIDE", int(rng.choice([5, 11, 64])))
    labels = rng.choice([-2, 1, 3, 4], rng.integers(1, 25, 2), p=rng.dirichlet([1, 6, 2, 1]))
    frame = polygons(labels, labels, simplify=rng.choice([0.9, 1.5, 4, 30]))
    assert frame["label"].tolist() == np.unique(labels).tolist()
    assert frame.is_valid.all()
    assert (frame.area > 0).all()
    assert shapely.coverage_is_valid(frame.geometry)
    assert frame.area.sum() == labels.size
    assert frame.union_all().equals(shapely.box(0, 0, *labels.shape[::-1]))


def test_an_object_on_the_ground_is_simplified_too():
    disc = np.hypot(*np.mgrid[-25:25, -25:25]) < 20
    exact, smooth = (polygons(disc, disc, simplify=each).geometry[0] for each in (None, 1.5))
    assert smooth.length == pytest.approx(2 * np.pi * 20, rel=0.03)
    assert smooth.hausdorff_distance(exact) < 1.5


@pytest.mark.parametrize("sides", [(45, 20), (50, 4)])
def test_a_rectangle_at_any_angle_keeps_its_corners_and_little_else(sides):
    y, x = np.mgrid[-56:56, -56:56] + 0.37
    for angle in np.radians(np.arange(0, 90, 3.1)):
        cos, sin = np.cos(angle), np.sin(angle)
        bar = (abs(x * cos + y * sin) < sides[0]) & (abs(y * cos - x * sin) < sides[1])
        shape = shapely.from_wkb(features_of(np.pad(bar, 1), None, 1.5, multi=False).wkb[0])
        true = shapely.affinity.rotate(
            shapely.box(*np.negative(sides), *sides), angle, (0, 0), True
        )
        assert len(shape.exterior.coords) - 1 <= 8
        assert shape.hausdorff_distance(shapely.affinity.translate(true, 56.13, 56.13)) < 2


def test_an_edge_does_not_leap_over_an_island():
    labels = np.ones((300, 300), int)
    labels[150:], labels[146:150, 100:120], labels[147, 110] = 2, 2, 3
    frame = polygons(labels, labels, simplify=8)
    assert frame.is_valid.all()
    assert frame.geometry[2].touches(frame.geometry[1])


@pytest.mark.parametrize("tolerance", [1.5, 5])
def test_the_danish_fields_keep_their_areas(data, tolerance):
    labels = read_labels(data / "labelled/fields/labels/denmark.png")
    frame = polygons(labels, labels, simplify=tolerance)
    assert (abs(frame.area / frame["pixels"] - 1) < 0.05).mean() >= 0.95


def test_simplified_fields_have_under_half_the_vertices(data):
    image = read_image(data / "geo" / "wales_fields.tif")
    labels = segment(image)
    exact, smooth = (polygons(labels, image, simplify=each) for each in (None, 1.5))
    assert smooth.is_valid.all()
    assert shapely.coverage_is_valid(smooth.geometry)
    assert smooth.area.sum() == pytest.approx(exact.area.sum())
    assert smooth.count_coordinates().sum() < exact.count_coordinates().sum() / 2


def test_too_many_columns_are_refused(tmp_path):
    with pytest.raises(ImageError, match=r"at most 1998 columns.*\.parquet"):
        write_polygons(tmp_path / "a.gpkg", [[1]], np.ones((1, 1, 500)))


@pytest.mark.parametrize("values", [[1], [[1, 2], [3, 4]], [[1], [2, 3]], [1, [2]]])
def test_a_column_needs_one_value_for_each_segment(tmp_path, values):
    with pytest.raises(ImageError, match="'cover' needs 2 values"):
        write_polygons(tmp_path / "a.gpkg", [[1, 2]], [[10, 90]], columns={"cover": values})
