import base64
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import rasterio.shutil
import zarr

from shiftseg import read_image, read_labels, segment, write_image

EXACT = {"filter": "bilateral", "grouping": "components"}


def add(group, name, values, dimensions, **attributes):
    """An array with named axes, as xarray stores it in either format."""
    older = group.metadata.zarr_format == 2
    attributes |= {"_ARRAY_DIMENSIONS": dimensions} if older else {}
    names = {} if older else {"dimension_names": dimensions}
    values = np.asarray(values)
    layout = {"shape": values.shape, "dtype": values.dtype, "fill_value": None}
    group.create_array(name, attributes=attributes, **layout, **names)[...] = values


@pytest.mark.parametrize("version", [2, 3])
def test_a_plain_array_to_labels(cli, bands, version):
    zarr.create_array("a.zarr", data=bands, chunks=(64, 50, 1), zarr_format=version)
    cli(
        "segment",
        "a.zarr",
        "-o",
        "b.zarr",
        "--tile-size",
        90,
        "--filter",
        "bilateral",
        "--grouping",
        "components",
    )
    assert np.array_equal(da.from_zarr("b.zarr").compute(), segment(bands, **EXACT))
    assert np.array_equal(
        segment(da.from_zarr("a.zarr"), tile_size=90, **EXACT).compute(), read_labels("b.zarr")
    )


@pytest.mark.parametrize("version", [2, 3])
def test_an_xarray_data_set_keeps_its_place(tmp_path, bands, version):
    group = zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=version)
    planes = np.moveaxis(bands, -1, 0)[None].astype(np.float32)
    planes[..., :9, :] = -9999
    fill = base64.b64encode(np.float64(-9999).tobytes()).decode() if version == 3 else -9999
    add(group, "data", planes, ["time", "band", "y", "x"], grid_mapping="crs", _FillValue=fill)
    add(group, "y", 5000 - 10 * np.arange(200.0) - 5, ["y"])
    add(group, "x", 300 + 10 * np.arange(270.0) + 5, ["x"])
    add(group, "crs", 0, [], crs_wkt=rasterio.CRS.from_epsg(32633).to_wkt())
    for path in ("a.zarr", "a.zarr/data"):
        image = read_image(tmp_path / path)
        assert np.array_equal(image.pixels[9:], bands[9:])
        assert np.array_equal(image.valid.all(axis=1), np.arange(200) >= 9)
        assert image.georeference.crs.to_epsg() == 32633
        assert image.georeference.transform[:6] == (10, 0, 300, 0, -10, 5000)


def test_what_gdal_writes_and_what_we_write_keep_the_place(tmp_path, geotiff, bands):
    scene = read_image(geotiff(bands[..., 0], nodata=7))
    rasterio.shutil.copy(tmp_path / "scene.tif", tmp_path / "gdal.zarr", driver="Zarr")
    write_image(tmp_path / "ours.zarr", scene.pixels, scene)
    for name in ("gdal.zarr", "ours.zarr"):
        image = read_image(tmp_path / name)
        assert np.array_equal(image.pixels, scene.pixels)
        assert (image.georeference, image.header.nodata) == (scene.georeference, 7)


def ome(path, planes, unit="nanometer"):
    axes = [{"name": name} for name in "tcz"] + [{"name": n, "unit": unit} for n in "yx"]
    scale = [{"type": "scale", "scale": [1, 1, 1, 500, 250]}]
    levels = [{"path": "0", "coordinateTransformations": scale}, {"path": "1"}]
    channels = [{"label": name} for name in ("DNA", "actin", "tubulin")]
    about = {"multiscales": [{"axes": axes, "datasets": levels}], "omero": {"channels": channels}}
    group = zarr.open_group(path, mode="w", attributes={"ome": about})
    add(group, "0", planes, list("tczyx"))
    add(group, "1", planes[..., ::2, ::2], list("tczyx"))
    return path


def test_ome_zarr(tmp_path, bands):
    planes = np.moveaxis(bands[..., :3], -1, 0)[None, :, None]
    image = read_image(ome(tmp_path / "a.ome.zarr", planes))
    assert np.array_equal(image.pixels, bands[..., :3])
    assert (image.band_names, image.header.pixel_size) == (("DNA", "actin", "tubulin"), (0.5, 0.25))
    assert image.options["color_space"] == "native"
    volume = read_image(ome(tmp_path / "b.ome.zarr", planes.swapaxes(1, 2)))
    assert volume.options["axes"] == "zyx"
    assert np.array_equal(volume.pixels, planes[0, :, 0])


@pytest.mark.parametrize(
    ("unit", "microns"),
    [("angstrom", 1e-4), ("centimeter", 1e4), ("inch", 25_400), ("picometer", 1e-6)],
)
def test_ome_zarr_units(tmp_path, unit, microns):
    image = read_image(ome(tmp_path / "a.zarr", np.ones((1, 3, 1, 8, 8)), unit))
    assert image.header.pixel_size == pytest.approx((500 * microns, 250 * microns))


@pytest.mark.parametrize(
    "about",
    [
        {"proj:code": "EPSG:32633", "spatial:transform": [10, 0, 300, 0, -10, 5000]},
        {"proj:epsg": 32633, "proj:transform": [10, 0, 300, 0, -10, 5000, 0, 0, 1]},
        {
            "proj:projjson": rasterio.CRS.from_epsg(32633).to_dict(projjson=True),
            "spatial:transform": [10, 0, 305, 0, -10, 4995],
            "spatial:registration": "node",
        },
        {
            "proj:code": "EPSG:32633",
            "spatial:transform": [5, 0, 0, 0, -5, 0],
            "spatial:shape": [8, 8],
        },
    ],
)
def test_the_place_may_be_the_groups(tmp_path, about):
    group = zarr.open_group(tmp_path / "a.zarr", mode="w", attributes=about)
    add(group, "data", np.ones((4, 4)), ["y", "x"])
    if "spatial:shape" in about:  # That of another resolution, so the coordinates count.
        add(group, "y", 4995 - 10 * np.arange(4.0), ["y"])
        add(group, "x", 305 + 10 * np.arange(4.0), ["x"])
    for path in ("a.zarr", "a.zarr/data"):
        image = read_image(tmp_path / path)
        assert image.georeference.crs.to_epsg() == 32633
        assert image.georeference.transform[:6] == (10, 0, 300, 0, -10, 5000)
    assert tmp_path / "a.zarr/zarr.json" in image.source.files
    assert (tmp_path / "a.zarr/x" in image.source.files) == ("spatial:shape" in about)


def test_a_turned_grid_and_named_bands_as_rioxarray_saves_them(tmp_path):
    group = zarr.open_group(tmp_path / "a.zarr", mode="w")
    add(group, "data", np.ones((2, 4, 4)), ["band", "y", "x"], missing_value=-1)
    add(group, "spatial_ref", 0, [], spatial_ref="EPSG:32633", GeoTransform="300 8 6 5000 6 -8")
    group.create_array("band", shape=2, dtype=str)[:] = ["red", "nir"]
    image = read_image(tmp_path / "a.zarr")
    assert image.georeference.transform[:6] == (8, 6, 300, 6, -8, 5000)
    assert (image.band_names, image.header.nodata) == (("red", "nir"), -1)


@pytest.mark.parametrize("name", ["b.tif", "b.zarr"])
@pytest.mark.parametrize("scales", [0.01, [0.01, 0.5]])
def test_scale_and_offset_are_passed_on(tmp_path, bands, name, scales):
    packing = {"scale_factor": scales, "add_offset": 273, "units": "K"}
    zarr.create_array(tmp_path / "a.zarr", data=bands[..., :2], attributes=packing)
    image = read_image(tmp_path / "a.zarr")
    assert np.array_equal(image.pixels, bands[..., :2])
    write_image(tmp_path / name, image.pixels, image)
    expected = tuple((scale, 273, "K") for scale in np.broadcast_to(scales, 2))
    assert read_image(tmp_path / name).header.band_scaling == expected


def test_a_store_of_several_images_asks_for_one(cli, bands):
    group = zarr.open_group("a.zarr", mode="w")
    add(group, "red", bands[..., 0], ["y", "x"]), add(group, "nir", bands[..., 1], ["y", "x"])
    add(group, "lon_bnds", np.ones((270, 2)), ["x", "two"])
    cli("segment", "a.zarr", fails="a.zarr/nir")
    cli("segment", "a.zarr/nir", "-o", "b.tif")


def test_only_a_store_of_ours_is_replaced(cli, bands):
    np.save("a.npy", bands[:60, :60])
    zarr.create_array("theirs.zarr", data=bands)
    cli("segment", "a.npy", "-o", "theirs.zarr", "--overwrite", fails="is a folder")
    assert np.array_equal(zarr.open("theirs.zarr")[:], bands)
    cli("segment", "a.npy", "-o", "ours.zarr", "--n-segments", 2)
    cli("segment", "a.npy", "-o", "ours.zarr", "--n-segments", 3, fails="--overwrite")
    cli("segment", "ours.zarr", "-o", "ours.zarr", "--overwrite", fails="is an input")
    cli("segment", "a.npy", "-o", "ours.zarr", "--n-segments", 3, "--overwrite")
    assert "done before" in cli(
        "segment", "a.npy", "-o", "ours.zarr", "--n-segments", 3, "--resume"
    )
    assert read_labels(Path("ours.zarr")).max() == 3
