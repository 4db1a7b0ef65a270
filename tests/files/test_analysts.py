"""Band files, masks from other grids and from vectors, cloud gaps, xarray, and Zarr on a map."""

import geopandas
import numpy as np
import pytest
import rasterio
import rioxarray
import shapely
import xarray
from geopandas.testing import assert_geodataframe_equal, assert_geoseries_equal
from PIL import Image
from rasterio.transform import Affine

from shiftseg import (
    polygons,
    preview,
    read_image,
    read_labels,
    region_means,
    segment,
    smooth,
    write_image,
    write_labels,
    write_polygons,
)
from shiftseg.errors import ImageError, OptionError
from shiftseg.files.reading.xarrays import source_of, unwrapped

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")

LEFT, TOP = 500_000, 5_000_000
NAMES = ("B02", "B03", "B04")


def grid(metres, left=LEFT):
    return Affine(metres, 0, left, 0, -metres, TOP)


@pytest.fixture(scope="module")
def bands(example):
    samples = np.asarray(Image.open(example))[100:148, 150:214].astype(np.int16) * 9 + 300
    samples[:5, :9, 1] = -9999
    return samples


@pytest.fixture
def scene(geotiff, bands):
    return geotiff(bands, nodata=-9999, edit=lambda file: setattr(file, "descriptions", NAMES))


@pytest.fixture
def array(scene):
    with rioxarray.open_rasterio(scene) as opened:
        return opened.load()


def test_one_scene_in_every_form_gives_the_same_labels_and_polygons(geotiff, bands, scene, array):
    image = read_image(scene)
    expected = segment(image)
    assert expected.max() > 3
    assert np.array_equal(expected == 0, bands[..., 1] == -9999)
    files = [
        geotiff(bands[..., n], f"T33_{name}_10m.tif", nodata=-9999) for n, name in enumerate(NAMES)
    ]
    assert read_image(files).band_names == source_of(array).read().band_names == NAMES
    assert np.array_equal(segment(read_image(files)), expected)
    shapes = polygons(expected, image)
    assert (shapes.crs, *shapes.total_bounds[[0, 3]]) == (array.rio.crs, LEFT, TOP)
    assert_geodataframe_equal(polygons(expected, read_image(files)), shapes)
    dataset = rioxarray.open_rasterio(scene, band_as_variable=True)
    for form in (array, array.chunk(band=1, x=40), dataset, array.transpose("x", "band", "y")):
        labels = segment(form)
        assert bool(labels.chunks) == bool(form.chunks)
        assert np.array_equal(labels.transpose("y", "x"), expected)
        assert (labels.rio.crs, labels.rio.transform()) == (array.rio.crs, grid(10))
        assert source_of(form).read().georeference == image.georeference
        assert_geoseries_equal(polygons(labels, form).geometry, shapes.geometry)


def test_band_files_come_on_the_finest_grid(geotiff, rng):
    fine, coarse = rng.integers(1, 99, (24, 33), np.uint16), rng.random((12, 17), np.float32)
    files = [geotiff(coarse, "B11.tif", transform=grid(20)), geotiff(fine, "B04.tif")]
    image = read_image(files, bands="B4,b11")
    assert np.array_equal(image.pixels, np.dstack([fine, coarse.repeat(2, 0).repeat(2, 1)[:, :33]]))
    assert image.georeference.transform == grid(10)
    window = np.s_[3:8, 5:33]
    assert np.array_equal(image.source.read(window).samples, image.samples[window])
    with pytest.raises(ImageError, match="B12"):
        read_image([*files, geotiff(coarse, "B12.tif", transform=grid(20, LEFT + 40))])
    with pytest.raises(ImageError, match="another CRS"):
        read_image([*files, geotiff(coarse, "B12.tif", transform=grid(20), crs="EPSG:32632")])


def test_a_mask_may_be_coarser(geotiff, rgb, rng):
    mask = rng.integers(0, 2, (6, 8), np.uint8)
    path, expected = geotiff(mask, "clear.tif", transform=grid(40)), mask.repeat(4, 0).repeat(4, 1)
    scene = geotiff(rgb)
    assert np.array_equal(read_image(scene, mask=path).valid, expected)
    array = rioxarray.open_rasterio(scene)
    for given in (path, rioxarray.open_rasterio(path)):
        assert np.array_equal(unwrapped(array, {"mask": given})[1]["mask"], expected)


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.geojson"])
def test_a_vector_file_in_any_crs_is_a_mask_or_zones(tmp_path, geotiff, rgb, name):
    boxes = [shapely.box(LEFT + x, TOP - 100, LEFT + x + 80, TOP - 20) for x in (-900, 40, 120)]
    geopandas.GeoSeries(boxes, crs=32633).to_crs(4326).to_file(path := tmp_path / name)
    expected = np.zeros((24, 32), int)
    expected[2:10, 4:12], expected[2:10, 12:20] = 2, 3
    image = read_image(geotiff(rgb), mask=path, within=path)
    assert np.array_equal(image.valid, expected > 0)
    assert np.array_equal(image.options["within"], expected)
    assert np.array_equal(image.source.read(np.s_[5:20, 9:15])._raster.zones, expected[5:20, 9:15])
    with pytest.raises(ImageError, match="no shape on the image"):
        read_image(geotiff(rgb, transform=grid(10, LEFT + 5000)), mask=path)


def test_with_partial_a_pixel_needs_only_one_band(geotiff, rgb):
    samples, clear = rgb.astype(np.uint16), np.ones((24, 32, 3), np.uint8)
    samples[0, :, 0], samples[1], clear[2, :, 1], clear[3] = 0, 0, 0, 0
    path, mask = geotiff(samples, nodata=0), geotiff(clear, "clear.tif")
    held = (samples != 0) & (clear != 0)
    image = read_image(path, mask=mask, partial=True)
    assert np.array_equal(image.valid, held.any(axis=2))
    assert np.array_equal(image.options["mask"], held)
    assert np.array_equal(image._measurable().mask, ~held)
    assert np.array_equal(
        read_image(path, mask=mask)._with_options({"partial": True})["mask"], held
    )
    with pytest.raises(ImageError, match="each band or date"):
        read_image(path, mask=geotiff(clear[..., :2], "two.tif"), partial=True).options  # noqa: B018


def test_dates_on_a_map_are_bands_with_gaps(tmp_path, geotiff, array):
    dates = np.array(["2024-06-01", "2024-07-01"], "M8[ns]")
    cube = xarray.concat([array, array[::-1].assign_coords(band=array.band)], "time")
    cube = cube.assign_coords(time=dates, band=list(NAMES)).transpose("band", "time", ...)
    assert source_of(cube).read().band_names[:2] == ("B02_2024-06-01", "B02_2024-07-01")
    labels = segment(cube)
    assert labels.dims == ("y", "x")
    assert labels.all()

    cube.to_dataset(name="cube").to_zarr(tmp_path / "a.zarr", zarr_format=2)
    assert np.array_equal(segment(read_image(tmp_path / "a.zarr")), labels)
    clear = np.ones((48, 64, 2), np.uint8)
    clear[20:, :, 1] = 0
    gaps = read_image(tmp_path / "a.zarr", mask=geotiff(clear, "clear.tif"))._measurable().mask
    assert gaps[30, 30].tolist() == [False, True] * 3


@pytest.mark.parametrize(
    ("options", "size", "pixels"),
    [
        ({}, "0.5ha", 50),
        ({}, "201m2", 3),
        ({"crs": "EPSG:2263"}, "1000ft2", 10),
        ({"crs": "EPSG:4326", "transform": Affine(1e-4, 0, 0, 0, -1e-4, 60)}, "1ha", 161),
    ],
)
def test_min_size_in_map_units(geotiff, rgb, options, size, pixels):
    options = {"transform": Affine(10, 0, 1e6 if options else LEFT, 0, -10, 2e5)} | options
    assert (
        read_image(geotiff(rgb, **options))._with_options({"min_size": size})["min_size"] == pixels
    )


def test_min_size_in_units_needs_a_scale(example):
    with pytest.raises(OptionError, match="size of a pixel"):
        read_image(example)._with_options({"min_size": "1ha"})


@pytest.mark.parametrize("part", [np.s_[:, 4:, 10:], np.s_[:, ::2, ::4], np.s_[:, ::-1]])
def test_a_part_of_a_data_array_has_its_own_place(array, part):
    corner = source_of(array[part]).read().georeference.to_map(np.array([[1.5, 1.5]]))[0]
    assert corner.tolist() == [array[part].x[1], array[part].y[1]]


def test_a_volumes_spacing_comes_from_its_coordinates():
    steps = {"z": 2000, "y": 500, "x": 500}
    coords = {name: (name, np.arange(4) * step, {"units": "nm"}) for name, step in steps.items()}
    volume = xarray.DataArray(np.zeros((4, 4, 2, 4)), coords, ("y", "x", "channel", "z"))
    options = unwrapped(volume, {"min_size": "5um3"})[1]
    assert [options[name] for name in ("axes", "spacing", "min_size")] == [
        "yxcz",
        (2, 0.5, 0.5),
        10,
    ]


def test_a_dimension_of_unknown_meaning_is_not_taken_for_bands():
    frames = xarray.DataArray(np.zeros((3, 8, 8)), dims=("frame", "y", "x"))
    with pytest.raises(ImageError, match="axes"):
        unwrapped(frames, {})
    assert unwrapped(frames, {"axes": "tyx"})[2].as_labels(frames.data).dims == frames.dims
    assert unwrapped(frames.rename(frame="rgb").T, {})[1]["axes"] == "xyc"


def test_writers_keep_a_data_arrays_place(tmp_path, scene, array):
    image = read_image(scene)
    plain = (np.arange(48 * 64).reshape(48, 64) // 500 + 1).astype(np.int32)
    labels = unwrapped(array, {})[2].as_labels(plain)
    pairs = [(labels, None), (labels.T, array), (plain, array), (labels, image.pixels)]
    for number, (given, beneath) in enumerate(pairs):
        write_labels(path := tmp_path / f"{number}.tif", given, beneath)
        assert np.array_equal(read_labels(path), plain)
        assert read_image(path).georeference == image.georeference
        if beneath is not None:
            write_polygons(path := tmp_path / f"{number}.gpkg", given, beneath)
            shapes = geopandas.read_file(path)
            assert (shapes.crs, tuple(shapes.total_bounds)) == (32633, array.rio.bounds())
    for number, pair in enumerate([(array,), (array.to_numpy(), array)]):
        write_image(path := tmp_path / f"copy{number}.tif", *pair)
        xarray.testing.assert_equal(rioxarray.open_rasterio(path), array)
        assert read_image(path).options.keys() == image.options.keys()
    assert np.array_equal(preview(labels, array), preview(plain, image))
    means = region_means(labels, array)
    assert (means.dims, means.rio.crs) == (array.dims, array.rio.crs)
    assert means[2, -1, -1] == np.rint(array[2].where(labels == plain[-1, -1]).mean())
    with pytest.raises(ImageError, match="elsewhere"):
        write_labels(tmp_path / "b.tif", labels.assign_coords(x=labels.x + 50), image)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_smoothed_data_set_has_its_variables(scene, array, lazy):
    dataset = array.assign_coords(band=list(NAMES)).to_dataset("band").assign(note=1)
    for name in NAMES:
        dataset[name].attrs["_FillValue"] = -9999
    smoothed = smooth(dataset.chunk() if lazy else dataset, "bilateral")
    expected = smooth(read_image(scene), "bilateral")
    assert np.array_equal(np.dstack([smoothed[name] for name in NAMES]), expected)
    assert (smoothed.note, smoothed.rio.crs) == (1, 32633)
    with pytest.raises(ImageError, match="no bands of one image"):
        unwrapped(dataset.assign(cube=array), {})


def test_zarr_on_a_map_opens_in_xarray_and_gdal(tmp_path, scene, bands):
    image = read_image(scene)
    write_labels(tmp_path / "labels.zarr", bands[..., 0], image)
    write_image(tmp_path / "image.zarr", bands, image)
    for name, planes, nodata in (("labels", bands[..., :1], 0), ("image", bands, -9999)):
        planes, path = np.moveaxis(planes, -1, 0), tmp_path / f"{name}.zarr"
        stored = xarray.open_zarr(path, mask_and_scale=False)[name]
        assert np.array_equal(stored, planes.squeeze())
        assert (stored.rio.crs, stored.rio.transform(), stored.rio.nodata) == (
            32633,
            grid(10),
            nodata,
        )
        with rasterio.open(path) as file:
            assert np.array_equal(file.read(), planes)
            assert (file.crs, file.transform, file.nodata) == (32633, grid(10), nodata)
    assert tuple(stored.band) == read_image(path).band_names == NAMES
