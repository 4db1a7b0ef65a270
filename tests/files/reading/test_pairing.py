"""Labels, masks, zones, classes and bands meet their image by place, and not by position."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import rioxarray
import shapely
import tifffile
import xarray
from rasterio.transform import Affine

import shiftseg
from shiftseg.errors import ImageError, OptionError

# Other libraries still multiply affine transforms in the way that is deprecated.
pytestmark = pytest.mark.filterwarnings(
    "ignore::PendingDeprecationWarning",
    "error::PendingDeprecationWarning:shiftseg.files.reading.overlays",
)

COLOURS = "red", "green", "blue"
PART = np.s_[5:17, 8:28]
ON_PART = Affine(10, 0, 500_080, 0, -10, 4_999_950)


def measured(*arguments, **options):
    return pd.DataFrame(shiftseg.region_statistics(*arguments, **options))


@pytest.fixture
def blocks():
    return np.arange(1, 49, dtype=np.uint8).reshape(6, 8).repeat(4, 0).repeat(4, 1)


@pytest.fixture
def placed():
    coords = {"y": np.arange(24.0)[::-1], "x": np.arange(32.0)}
    return lambda values: xarray.DataArray(values, coords, ("y", "x", "band")[: values.ndim])


@pytest.mark.parametrize(
    "moved",
    [lambda a: a.sortby("y"), lambda a: a.T, lambda a: a.roll(x=5, roll_coords=True)],
    ids=["sorted", "transposed", "rolled"],
)
def test_data_arrays_without_a_crs_meet_by_their_coordinates(tmp_path, placed, blocks, rgb, moved):
    labels, image, classes = placed(blocks), placed(rgb), placed(blocks % 5)
    expected = measured(blocks, rgb, classes=blocks % 5, band_names=COLOURS)
    for pair, given in (((moved(labels), image), classes), ((labels, image), moved(classes))):
        pd.testing.assert_frame_equal(measured(*pair, classes=given), expected)
    assert measured(labels, rgb, classes=moved(classes))["class"].equals(expected["class"])
    assert np.array_equal(shiftseg.preview(moved(labels), image), shiftseg.preview(blocks, rgb))
    means = shiftseg.region_means(moved(labels), image)
    assert np.array_equal(means, shiftseg.region_means(blocks, rgb))
    shiftseg.write_labels(tmp_path / "a.npy", moved(labels), image)
    assert np.array_equal(np.load(tmp_path / "a.npy"), blocks)
    shiftseg.write_image(tmp_path / "b.npy", moved(image), image)
    assert np.array_equal(np.load(tmp_path / "b.npy"), rgb)


def test_data_arrays_may_cover_more_or_less_than_their_labels(placed, blocks, rgb):
    labels, image = placed(blocks), placed(rgb)
    expected = measured(blocks[PART], rgb[PART], band_names=COLOURS)
    for pair in ((labels[PART], image), (labels, image[PART])):
        pd.testing.assert_frame_equal(measured(*pair), expected)
    table = measured(labels, image, classes=labels[:4, 2:])
    assert table["class_share"].tolist() == [0.5] + [1] * 7 + [0] * 40
    with pytest.raises(ImageError, match="along x"):
        measured(labels.assign_coords(x=labels.x + 100), image)


@pytest.mark.parametrize("tiles", [(), ("--tile-size", 16)])
@pytest.mark.parametrize("larger", ["image", "labels"])
def test_measure_reads_the_part_that_is_needed(cli, geotiff, blocks, rgb, larger, tiles):
    for name, values in (("labels", blocks), ("image", rgb)):
        geotiff(values, f"whole_{name}.tif")
        geotiff(values[PART], f"{name}.tif", transform=ON_PART)
    geotiff(rgb[PART][..., 0] // 99, "clear.tif", transform=ON_PART)
    names = [f"{'whole_' * (name == larger)}{name}.tif" for name in ("labels", "image")]
    cli("measure", "labels.tif", "image.tif", "--mask", "clear.tif", "--stats", "expected.csv")
    cli("measure", *names, "--mask", "clear.tif", "--stats", "found.csv", *tiles)
    found, expected = (pd.read_csv(f"{name}.csv").iloc[:, 1:] for name in ("found", "expected"))
    pd.testing.assert_frame_equal(found, expected)
    expected = measured(blocks[PART], shiftseg.read_image("image.tif"))
    for read in (shiftseg.read_image, rioxarray.open_rasterio):
        pd.testing.assert_frame_equal(measured(*map(read, names)), expected)


def test_labels_may_be_finer_than_their_image(cli, geotiff, blocks):
    heights = np.float32([[1, 2, 3], [4, 5, 6]])
    geotiff(heights, "heights.tif", transform=Affine(160, 0, 499_840, 0, -160, 5e6))
    cli("measure", geotiff(blocks), "heights.tif", "--stats", "a.csv")
    table = pd.read_csv("a.csv")
    assert table["mean_b1"].tolist() == ([2] * 4 + [3] * 4) * 4 + ([5] * 4 + [6] * 4) * 2
    assert set(table["area_m2"]) == {1600}


@pytest.mark.parametrize("order", [1, -1])
def test_band_files_come_on_the_ground_of_the_smallest(geotiff, rgb, order):
    files = [geotiff(rgb[..., 0], "a.tif"), geotiff(rgb[PART][..., 1], "b.tif", transform=ON_PART)]
    image = shiftseg.read_image(files[::order])
    assert np.array_equal(image.pixels[..., ::order], rgb[PART][..., :2])
    assert image.georeference.transform == ON_PART


@pytest.mark.parametrize("kind", ["larger", "finer", "flipped", "in another CRS"])
def test_masks_zones_and_classes_lie_on_any_grid(geotiff, blocks, rgb, kind):
    values = blocks % 3
    stored, grid = {
        "larger": (values, {}),
        "finer": (values.repeat(2, 0).repeat(2, 1), {"transform": Affine(5, 0, 5e5, 0, -5, 5e6)}),
        "flipped": (values[::-1], {"transform": Affine(10, 0, 5e5, 0, 10, 5e6 - 240)}),
        "in another CRS": (
            values,
            {
                "crs": "+proj=tmerc +lon_0=15 +k=0.9996 +datum=WGS84",
                "transform": Affine(10, 0, 0, 0, -10, 5e6),
            },
        ),
    }[kind]
    path, scene = geotiff(stored, "over.tif", **grid), geotiff(rgb[PART], transform=ON_PART)
    image, array = shiftseg.read_image(scene), rioxarray.open_rasterio(scene)
    assert np.array_equal(shiftseg.read_image(scene, mask=path).valid, values[PART] != 0)
    assert np.array_equal(shiftseg.read_image(scene, within=path)._raster.zones, values[PART])
    for given in (path, rioxarray.open_rasterio(path)):
        for beneath in (image, array):
            table = measured(blocks[PART], beneath, classes=given)
            assert (table["class"] == table["label"] % 3).all()
            labels = shiftseg.segment(beneath, mask=given, grouping="components", filter=None)
            assert np.array_equal(labels > 0, values[PART] != 0)


def test_a_much_finer_file_is_read_in_parts(geotiff, rng, monkeypatch):
    monkeypatch.setattr("shiftseg.files.reading.overlays._MOST_PIXELS_PER_READ", 100)
    fine = rng.integers(0, 2, (15, 30), np.uint8)
    mask = geotiff(fine, "mask.tif", transform=Affine(10 / 3, 0, 5e5, 0, -10 / 3, 5e6))
    image = shiftseg.read_image(geotiff(np.ones((5, 10), np.uint8)), mask=mask)
    assert np.array_equal(image.valid, fine[1::3, 1::3])


def test_a_layer_of_a_geopackage_is_picked_by_name(cli, geotiff, rgb):
    for layer, width in (("woods", 50), ("my fields", 100)):
        box = shapely.box(500_000, 4_999_900, 500_000 + width, 5e6)
        frame = geopandas.GeoDataFrame({"cover": [layer]}, geometry=[box], crs=32633)
        frame.to_file("farm.gpkg", layer=layer)
    arguments = "segment", geotiff(rgb), "-o", "a.tif", "--grouping", "components"
    cli(*arguments, "--mask", "farm.gpkg", fails="as in GPKG:farm.gpkg:woods")
    cli(*arguments, "--mask", "GPKG:farm.gpkg:roads", fails="woods, my fields")
    arguments += "--mask", "GPKG:farm.gpkg:my fields", "--classes", "GPKG:farm.gpkg:woods"
    cli(*arguments, "--polygons", "farm.gpkg", "--overwrite", fails="is an input")
    cli(*arguments, "--stats", "a.csv")
    assert "done before" in cli(*arguments, "--stats", "a.csv", "--resume").out
    assert np.count_nonzero(tifffile.imread("a.tif")) == 100
    assert set(pd.read_csv("a.csv")["class"].dropna()) == {"woods"}


def test_the_alpha_of_a_data_array_is_not_measured(placed, blocks, rgb):
    image = placed(np.dstack([rgb, np.full_like(blocks, 255)]))
    pd.testing.assert_frame_equal(measured(blocks, image), measured(blocks, placed(rgb)))


def test_labels_are_written_whole_when_axes_move_the_rows_of_an_image(tmp_path):
    labels = np.arange(60).reshape(3, 4, 5)
    np.save(tmp_path / "a.npy", labels)
    image = shiftseg.read_image(tmp_path / "a.npy", axes="zyx")
    shiftseg.write_labels(tmp_path / "b.tif", labels, image, axes="yxz")
    assert np.array_equal(shiftseg.read_labels(tmp_path / "b.tif"), labels.transpose(2, 0, 1))


def test_unusual_arguments_of_region_statistics():
    labels, pixels = [[1, 2]], np.ones((1, 2, 2))
    assert "mean_550" in shiftseg.region_statistics(labels, pixels, band_names=[450, 550])
    with pytest.raises(OptionError, match="channel_axis"):
        shiftseg.region_statistics(labels, pixels, channel_axis=3)
    shapes = geopandas.GeoSeries([shapely.box(0, 0, 1, 1)])
    with pytest.raises(OptionError, match="GeoDataFrame"):
        shiftseg.region_statistics(labels, pixels, classes=shapes)
