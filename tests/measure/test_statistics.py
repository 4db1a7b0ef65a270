import numpy as np
import pandas as pd
import pytest
from rasterio.transform import Affine

from shiftseg.errors import ImageError
from shiftseg.files.reading.readers import read_image
from shiftseg.measure.segment_tables import region_statistics
from shiftseg.pictures.segments import outlines, preview, region_means
from shiftseg.regions import features
from shiftseg.runtime import threads


def obvious(labels, bands):
    rows = []
    for label in np.unique(labels[labels != 0]):
        inside = labels == label
        row, col = np.nonzero(inside)
        entry = {"label": label, "pixels": inside.sum()}
        entry |= {"centroid_row": row.mean(), "centroid_col": col.mean()}
        entry |= {"row_start": row.min(), "col_start": col.min()}
        entry |= {"row_stop": row.max() + 1, "col_stop": col.max() + 1}
        for band, values in enumerate(bands[inside].T.astype(float), 1):
            for name in ("mean", "std", "min", "max"):
                entry[f"{name}_b{band}"] = getattr(np, f"nan{name}")(values)
        rows.append(entry)
    return pd.DataFrame(rows)


@pytest.fixture
def labels(rng):
    return rng.integers(0, 6, (24, 16)).repeat(2, axis=1) * 1_000_000_007


@pytest.mark.parametrize(("dtype", "offset"), [("u1", 200), (">i2", -900), ("f4", 0), ("f8", 1e9)])
def test_against_numpy(rng, labels, dtype, offset, monkeypatch):
    monkeypatch.setattr(features, "_PIXELS_PER_BLOCK", 100)
    bands = (rng.uniform(0, 50, (24, 32, 2)) + offset).astype(dtype)
    if bands.dtype.kind == "f":
        bands[rng.random(bands.shape) < 0.2] = np.nan
    table = pd.DataFrame(region_statistics(labels, bands))
    pd.testing.assert_frame_equal(
        table.drop(columns="perimeter"), obvious(labels, bands), rtol=1e-7
    )
    with threads.limit(1):
        assert table.equals(pd.DataFrame(region_statistics(labels, bands)))


def test_no_segments_give_an_empty_table_with_all_columns(rgb):
    table = pd.DataFrame(region_statistics(np.zeros((24, 32), int), rgb))
    assert table.shape == (0, 21)


def test_map_units_and_bands_that_were_not_picked(geotiff):
    samples = np.int16([[(1, 5), (3, -9999), (8, 7)]])
    path = geotiff(samples, nodata=-9999, transform=Affine(10, 0, 100, 0, -20, 500))
    image = read_image(path, bands=[1])
    first = pd.DataFrame(region_statistics([[1, 1, 2]], image, features="shape")).iloc[0]
    assert first[["x", "y", "area_m2", "perimeter_stairs_m"]].tolist() == [110, 490, 400, 80]
    assert first[["mean_b1", "mean_b2", "min_b2"]].tolist() == [2, 5, 5]


def test_degrees_are_also_given_in_square_metres(geotiff):
    grid = {"crs": "EPSG:4326", "transform": Affine(1, 0, 0, 0, -1, 60.5)}
    table = region_statistics([[1]], read_image(geotiff(np.uint8([[1]]), **grid)), features="shape")
    # At 60° a degree is 111.412 km of latitude and 55.800 km of longitude.
    assert table["area_m2"] == pytest.approx([111_412 * 55_800], rel=1e-4)
    assert table["perimeter_stairs_m"] == pytest.approx([2 * (111_412 + 55_800)], rel=1e-4)


def sizes_in(geotiff, crs, x, y, side=10, labels=((1, 1, 1), (1, 1, 1))):
    path = geotiff(np.uint8(labels), crs=crs, transform=Affine(side, 0, x, 0, -side, y))
    table = region_statistics(labels, read_image(path), features="shape")
    return [table[name] for name in table if name.startswith(("area_", "perimeter_stairs"))]


@pytest.mark.parametrize(
    ("crs", "x", "y", "width", "height"),
    [
        # A unit of Web Mercator is 1/111,319.5 of a degree of longitude.
        ("EPSG:3857", 1e6, 8_399_748, 55_800 / 111_319.5, 111_412 / 222_639),
        ("EPSG:3857", 20_037_493, 8_399_748, 55_800 / 111_319.5, 111_412 / 222_639),  # date line
        ("EPSG:3031", -15, 10, 1 / 0.972769, 1 / 0.972769),  # the scale at the pole
        ("+proj=tmerc +k=0.5 +units=ft +ellps=WGS84", 0, 0, 2, 2),
    ],
)
def test_a_distorted_map_gives_sizes_on_the_ground(geotiff, crs, x, y, width, height):
    area, perimeter = sizes_in(geotiff, crs, x, y)
    assert area == pytest.approx([600 * width * height], rel=1e-4)
    assert perimeter == pytest.approx([60 * width + 40 * height], rel=1e-4)


@pytest.mark.parametrize(
    ("crs", "x", "y"),
    [("EPSG:32633", 170_000, 100), ("EPSG:2263", 1e6, 2e5), ("IAU_2015:49910", 0, 3e6)],
)
def test_a_map_that_is_true_to_scale_or_not_of_the_earth_keeps_its_own_sizes(geotiff, crs, x, y):
    assert sizes_in(geotiff, crs, x, y) == [600, 100]


def test_the_perimeter_is_on_the_ground_too(geotiff):
    grid = {"crs": "EPSG:4326", "transform": Affine(1e-4, 0, 0, 0, -1e-4, 60)}
    field = np.ones((100, 200), np.uint8)
    table = region_statistics(field, read_image(geotiff(field, **grid)))
    assert table["perimeter_m"] == pytest.approx([2 * (1114 + 1116)], rel=0.01)


def test_degrees_on_another_planet_get_no_metres(geotiff):
    grid = {"crs": "IAU_2015:49900", "transform": Affine(0.01, 0, 10, 0, -0.01, 10)}
    image = read_image(geotiff(np.ones((4, 4), np.uint8), **grid))
    table = region_statistics(np.ones((4, 4), int), image)
    assert {"area_deg2", "area_m2", "perimeter_m"} & table.keys() == {"area_deg2"}


def test_an_equal_area_map_keeps_its_areas_and_has_no_lengths_off_the_globe(geotiff):
    labels = [[1] + [0] * 198 + [2]]
    area, perimeter = sizes_in(geotiff, "ESRI:54009", 0, 5e4, 100_000, labels)
    assert area.tolist() == [1e10, 1e10]
    # Mollweide's stretches the equator's pixels by π / √8 northward, and narrows them as much.
    assert perimeter[0] == pytest.approx(2e5 * (0.9003 * 0.9933 + 1.1107), rel=1e-3)
    assert np.isnan(perimeter[1])


def test_no_segments_have_no_sizes_on_the_ground(geotiff):
    assert not np.size(sizes_in(geotiff, "EPSG:3857", 0, 8e6, labels=[[0]]))


def test_swapped_or_unequal_arguments_are_refused(labels, rgb):
    with pytest.raises(ImageError, match="before the image"):
        region_statistics(rgb, labels)
    with pytest.raises(ImageError, match="don't fit"):
        region_means(labels[1:], rgb)


def test_region_means_keep_shape_dtype_and_pixels_without_data(labels, rgb):
    expected = rgb.copy()
    for label in np.unique(labels)[1:]:
        expected[labels == label] = np.rint(rgb[labels == label].mean(axis=0))
    assert np.array_equal(region_means(labels, rgb), expected)
    planar = region_means(labels, np.moveaxis(rgb, -1, 0), channel_axis=0)
    assert planar.dtype == np.uint8
    assert np.array_equal(np.moveaxis(planar, 0, -1), expected)
    np.testing.assert_array_equal(region_means([[1, 1, 0]], [[1, 2, np.nan]]), [[1.5, 1.5, np.nan]])


def test_outlines_are_one_pixel_wide():
    assert outlines([[1, 1, 2], [1, 1, 2], [3, 3, 3]]).tolist() == [[0, 1, 0], [1, 1, 1], [0, 0, 0]]


def test_a_preview_shows_colours_lines_and_no_data():
    image = np.uint8([[(200, 100, 40)] * 2 + [(0, 0, 0)] * 2 + [(9, 9, 9)]])
    assert preview([[1, 1, 2, 2, 0]], image, means=True).tolist() == [
        [[200, 100, 40], [50, 25, 10], [0, 0, 0], [128, 128, 128], [0, 0, 0]]
    ]


def test_a_large_preview_has_wider_lines():
    labels = 1 + (np.indices((1200, 1200))[1] >= 600)
    picture = preview(labels, np.full((1200, 1200, 3), 200, np.uint8), means=True)
    assert picture[9, 598:602, 0].tolist() == [200, 50, 50, 200]


def test_a_preview_stretches_other_values_and_ignores_those_without_data():
    labels = np.repeat([[0, 1, 2]], 10, axis=1)
    picture = preview(labels, np.choose(labels, [1e30, -3e-6, 5e-6]))
    assert picture[0, [15, 25], 0].tolist() == [0, 255]
