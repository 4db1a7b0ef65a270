"""CF and GeoZarr metadata. A Zarr store and the DataArray of it are read alike."""

import numpy as np
import pyproj
import pytest
import rasterio
import rioxarray  # noqa: F401
import scipy.io
import xarray
from rasterio.transform import Affine

from shiftseg import read_image, write_image, write_labels
from shiftseg.errors import ImageError
from shiftseg.files.reading.xarrays import source_of

pytestmark = pytest.mark.filterwarnings("ignore")

NAMES = ("blue", "green", "red")
GRID = Affine(9.7, 0, 500_000.1, 0, -9.7, 5_000_000.3)
EDITS = {
    "as it is": lambda array: array,
    "cropped": lambda array: array.isel(y=slice(5, 20), x=slice(7, None)),
    "one row": lambda array: array.isel(y=[5]),
    "thinned": lambda array: array.isel(y=slice(1, None, 3), x=slice(0, None, 2)),
    "flipped": lambda array: array.sortby("y"),
    "reprojected": lambda array: array.rio.reproject("EPSG:4326"),
    "reordered": lambda array: array.isel(band=[2, 0, 1]),
    "two bands": lambda array: array.isel(band=[2, 0]),
    "one band": lambda array: array.isel(band=1),
}


@pytest.fixture
def ours(tmp_path):
    """Writes an image as Zarr, and opens that with xarray."""

    def through_zarr(path):
        image = read_image(path)
        write_image(tmp_path / "ours.zarr", image.pixels, image)
        return xarray.open_zarr(tmp_path / "ours.zarr", mask_and_scale=False)["image"].load()

    return through_zarr


@pytest.fixture(params=["store", "array"])
def read(request, tmp_path):
    def read_array(array):
        if request.param == "array":
            return source_of(array).read()
        array.drop_encoding().to_dataset(name="data").to_zarr(tmp_path / "a.zarr", zarr_format=2)
        return read_image(tmp_path / "a.zarr")

    return read_array


@pytest.mark.parametrize("edit", EDITS)
def test_coordinates_outrank_our_attributes(geotiff, rgb, ours, read, edit):
    def describe(file):
        file.descriptions, file.scales = NAMES, (1, 2, 3)

    edited = EDITS[edit](ours(geotiff(rgb, transform=GRID, edit=describe)))
    image = read(edited)
    place, names = image.georeference, tuple(np.atleast_1d(edited.band))
    assert place.crs == edited.rio.crs
    corners = place.to_map(np.array([(0.5, 0.5), (edited.x.size - 0.5, edited.y.size - 0.5)]))
    assert np.allclose(corners.T, [edited.x[[0, -1]], edited.y[[0, -1]]], 0, 1e-6)
    assert image.band_names == names
    assert [each[0] for each in image.header.band_scaling] == [NAMES.index(n) + 1 for n in names]
    assert edit != "as it is" or place.transform == GRID


def test_colours_follow_their_bands(geotiff, rgb, ours, read):
    image = read(ours(geotiff(rgb)).isel(band=[2, 0, 1]))
    assert image.band_names == ("blue", "red", "green")


@pytest.mark.parametrize("by_camera", [False, True])
def test_a_cut_image_without_coordinates_has_lost_its_place(geotiff, rgb, rpcs, ours, by_camera):
    turned = {"transform": GRID * Affine.rotation(30)}
    path = geotiff(rgb, **({"rpcs": rpcs, "transform": None, "crs": None} if by_camera else turned))
    array, point = ours(path), np.array([[3.0, 4.0]])
    expected = read_image(path).georeference.to_map(point)
    assert np.allclose(source_of(array).read().georeference.to_map(point), expected)
    with pytest.raises(ImageError, match="no coordinates"):
        source_of(array.isel(x=slice(4, None))).read()


ROTATED_POLE = {
    "grid_mapping_name": "rotated_latitude_longitude",
    "grid_north_pole_latitude": 39.25,
    "grid_north_pole_longitude": -162.0,
}
UTM = {k: v for k, v in pyproj.CRS(32633).to_cf().items() if k != "crs_wkt"}


@pytest.mark.parametrize(
    ("mapping", "axes"),
    [
        (UTM, {"n": {"standard_name": "projection_y_coordinate"}, "e": {"axis": "X"}}),
        (UTM, {"northing": {}, "easting": {}}),
        (ROTATED_POLE, {"rlat": {"standard_name": "grid_latitude"}, "rlon": {}}),
    ],
)
def test_axes_and_a_crs_that_only_cf_attributes_name(tmp_path, read, mapping, axes):
    coords = {name: (name, 2.0 * np.arange(6) + 1, about) for name, about in axes.items()}
    coords["pole"] = (), 0, mapping
    values = np.arange(36).reshape(6, 6)
    image = read(xarray.DataArray(values, coords, list(axes), attrs={"grid_mapping": "pole"}).T)
    assert np.array_equal(image.pixels, values)
    assert image.georeference.transform == Affine.scale(2)
    write_labels(tmp_path / "labels.tif", values, image)
    with rasterio.open(tmp_path / "labels.tif") as file:
        for crs in (image.georeference.crs, file.crs):
            to_cf = pyproj.Transformer.from_crs(crs, pyproj.CRS.from_cf(mapping), always_xy=True)
            assert to_cf.transform(3, 5) == pytest.approx((3, 5), abs=1e-6)


@pytest.mark.parametrize(
    "about",
    [
        {"_FillValue": np.int8(-1), "missing_value": np.int8(-2)},
        {"missing_value": [-1, -2]},
        {"_FillValue": np.int8(-1), "_Unsigned": "true"},
    ],
)
def test_values_are_those_that_xarray_decodes(read, about):
    array = xarray.DataArray(np.int8([[-1, -2, -3], [0, 1, 2]]), dims=("y", "x"), attrs=about)
    expected = xarray.decode_cf(array.to_dataset(name="data"))["data"]
    assert np.array_equal(
        np.where((image := read(array)).valid, image.pixels, np.nan), expected, equal_nan=True
    )


@pytest.mark.parametrize(
    ("times", "seconds"),
    [
        (("t", [0, 250, 500], {"units": "ms"}), 0.25),
        (np.array(["2024-06-01T10:00", "2024-06-01T10:05", "2024-06-01T10:10"], "M8[ns]"), 300),
        (("t", [0, 1, 500, 501], {"units": "s"}), None),
    ],
)
def test_the_frame_interval_comes_from_the_coordinates(read, times, seconds):
    frames = xarray.Dataset(coords={"t": times}).t
    array = xarray.DataArray(np.ones((frames.size, 4, 5)), {"t": frames}, ("t", "y", "x"))
    assert read(array).header.frame_interval == seconds


@pytest.mark.parametrize(("dtype", "fill", "missing"), [("h", -1, -2), ("f", np.nan, 1e20)])
def test_a_netcdf_file_has_two_values_for_no_data(tmp_path, dtype, fill, missing):
    with scipy.io.netcdf_file(tmp_path / "a.nc", "w") as file:
        file.createDimension("y", 1), file.createDimension("x", 3)
        variable = file.createVariable("rain", dtype, ("y", "x"))
        variable[:] = [[fill, missing, 7]]
        variable._FillValue, variable.missing_value = np.array([fill, missing], dtype)
    assert read_image(tmp_path / "a.nc").valid.tolist() == [[False, False, True]]


@pytest.mark.parametrize("mapping", [UTM, ROTATED_POLE])
def test_a_netcdf_file_whose_crs_has_no_wkt(tmp_path, mapping):
    coords = {n: (n, np.arange(4.0), {"axis": axis}) for n, axis in (("rlat", "Y"), ("rlon", "X"))}
    rain = ("rlat", "rlon"), np.ones((4, 4)), {"grid_mapping": "pole"}
    xarray.Dataset({"rain": rain, "pole": ((), 0, mapping)}, coords).to_netcdf(tmp_path / "a.nc")
    crs = read_image(tmp_path / "a.nc").georeference.crs
    to_cf = pyproj.Transformer.from_crs(crs, pyproj.CRS.from_cf(mapping), always_xy=True)
    assert to_cf.transform(3, 5) == pytest.approx((3, 5), abs=1e-6)


def test_dates_that_xarray_cannot_decode_are_bands_all_the_same(read):
    months = "time", [0, 1], {"units": "months since 1850-01-01", "calendar": "360_day"}
    coords = {"time": months, "lat": [0.5, 1.5], "lon": [0.5, 1.5, 2.5]}
    assert read(xarray.DataArray(np.ones((2, 2, 3)), coords)).pixels.shape == (2, 3, 2)
