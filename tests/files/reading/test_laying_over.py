"""Other data on an image's grid: across the seam of a map, and with long numbers."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
import xarray
from rasterio import Affine

from shiftseg import classify, read_image, region_statistics, segment
from shiftseg.errors import ImageError

LONG = 2**53 + np.array([[1, 3, 5]])


def bands_of_longitude(west, width=36):
    """Columns of 10° that count from 1 at Greenwich, wherever the map begins."""
    return np.tile((west // 10 + np.arange(width)) % 36 + 1, (4, 1)).astype(np.uint8)


@pytest.fixture
def world(geotiff):
    def save(west, width=36, **options):
        grid = {"crs": "EPSG:4326", "transform": Affine(10, 0, west, 0, -10, 20)} | options
        return geotiff(bands_of_longitude(west, width), f"from{west}by{width}.tif", **grid)

    return save


@pytest.mark.parametrize(
    ("image", "other"),
    [
        ((0, 36), (-180, 36)),
        ((-180, 36), (0, 36)),
        ((-20, 4), (0, 36)),
        ((170, 3), (-180, 36)),
        ((200, 3), (-170, 8)),
    ],
)
def test_rasters_are_wrapped_onto_the_longitudes_of_the_image(world, image, other):
    expected, over = bands_of_longitude(*image), world(*other)
    read = read_image(world(*image), within=over, mask=over)
    assert np.array_equal(read.options["within"], expected)
    assert read.valid is None
    table = region_statistics(expected, read, classes=over)
    assert np.array_equal(table["class"], table["label"])
    assert np.array_equal(segment(read_image(world(*image)), markers=over), expected)


def test_a_narrow_gap_in_the_longitudes_is_noticed(world):
    with pytest.raises(ImageError, match="must cover"):
        read_image(world(0), mask=world(-170, 35))
    table = region_statistics(bands_of_longitude(0), read_image(world(0)), classes=world(-170, 35))
    assert table["label"][np.isnan(table["class"])].tolist() == [19]


def test_a_pixel_centred_on_the_seam_has_a_class(world):
    image = read_image(world(0, transform=Affine(10, 0, -5, 0, -10, 20)))
    assert not np.isnan(region_statistics(image.pixels, image, classes=world(-180))["class"]).any()


@pytest.mark.parametrize("west", [0, -180])
def test_a_projected_image_may_cross_the_date_line(world, geotiff, west):
    grid = {"crs": "EPSG:32660", "transform": Affine(4e5, 0, 4e5, 0, -1e3, 1e5)}
    image = read_image(geotiff(np.ones((1, 2), np.uint8), **grid), within=world(west))
    assert image.options["within"].tolist() == [[18, 19]]


@pytest.mark.parametrize("own", [(-180, 36), (-20, 4), (-100, 2)])
def test_labels_are_measured_on_an_image_in_other_longitudes(world, own):
    table = region_statistics(read_image(world(*own)), read_image(world(0)))
    assert (len(table["label"]), *table["label"]) == (own[1], *table["mean_b1"])


def test_shapes_past_180_degrees_are_wrapped_back(world):
    shapes = shapely.box([200, 170], -20, [210, 190], 20)
    classes = geopandas.GeoDataFrame({"kind": [1, 2]}, geometry=shapes, crs=4326)
    image = read_image(world(-180))
    found = region_statistics(image.pixels, image, classes=classes)["class"]
    assert np.nan_to_num(found).tolist() == [0] * 17 + [2, 2, 0, 1] + [0] * 15


def test_coordinates_in_other_longitudes_are_matched():
    def array(west, width=36):
        coords = {"lat": [15, 5, -5, -15], "lon": west + 5 + 10 * np.arange(width)}
        return xarray.DataArray(bands_of_longitude(west, width), coords)

    table = region_statistics(array(0), array(0), classes=array(-180))
    assert np.array_equal(table["class"], table["label"])
    table = region_statistics(array(-20, 4), array(0))
    assert table["mean_b1"].tolist() == table["label"].tolist() == [1, 2, 35, 36]


@pytest.mark.parametrize("numbers", [LONG, -LONG, LONG.astype(np.uint64) + 2**63])
def test_classes_that_a_float_would_round_stay_exact(numbers):
    texts, labels = [*map(str, numbers[0])], [[1, 2, 3, 4, 5]]
    raster = np.ma.masked_array(np.pad(numbers, ((0, 0), (0, 2))), [[0, 0, 0, 0, 1]])
    found = region_statistics(labels, labels, classes=raster)["class"]
    assert found.tolist() == [*texts, "0", None]
    boxes = shapely.box([0, 1, 2], 0, [1, 2, 3], 1)
    polygons = geopandas.GeoDataFrame({"id": numbers[0]}, geometry=boxes)
    found = region_statistics(labels, labels, classes=polygons)["class"]
    assert found.tolist() == [*texts, None, None]


def test_long_classes_are_exact_in_tiles_that_have_none(cli):
    labels = np.arange(4).repeat(300)[None].repeat(8, 0) + 1
    np.save("a.npy", labels)
    np.save("classes.npy", np.append(0, LONG)[labels - 1])
    options = "--classes", "classes.npy", "--tile-size", 256, "--polygons", "a.parquet"
    cli("measure", "a.npy", "a.npy", *options)
    assert pd.read_parquet("a.parquet")["class"].tolist() == [*map(str, [0, *LONG[0]])]


def test_samples_with_long_numbers_stay_apart():
    image = np.arange(2, dtype=np.uint8).repeat(16)[None].repeat(16, 0) * 200
    samples = np.zeros(image.shape, np.int64)
    samples[8, [4, 28]] = 2**53, 2**53 + 1
    assert np.array_equal(classify(image, samples), image // 200 + 1)
