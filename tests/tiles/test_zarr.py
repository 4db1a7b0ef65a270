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
    return group.create_array(
        name, data=np.asarray(values), attributes=attributes, fill_value=None, **names
    )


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


def ome(path, planes):
    axes = [{"name": name} for name in "tcz"] + [{"name": n, "unit": "nanometer"} for n in "yx"]
    scale = [{"type": "scale", "scale": [1, 1, 1, 500, 250]}]
    levels = [{"path": "0", "coordinateTransformations": scale}, {"path": "1"}]
    channels = [{"label": name} for name in ("DNA", "actin", "tubulin")]
    about = {"multiscales": [{"axes": axes, "datasets": levels}], "omero": {"channels": channels}}
    group = zarr.open_group(path, mode="w", attributes={"ome": about})
    group.create_array("0", data=planes)
    group.create_array("1", data=planes[..., ::2, ::2])
    return path


def test_ome_zarr(tmp_path, bands):
    planes = np.moveaxis(bands[..., :3], -1, 0)[None, :, None]
    image = read_image(ome(tmp_path / "a.ome.zarr", planes))
    assert np.array_equal(image.pixels, bands[..., :3])
    assert (image.band_names, image.header.pixel_size) == (("DNA", "actin", "tubulin"), (0.5, 0.25))
    assert image.options["color_space"] == "native"
    with pytest.raises(ValueError, match="3 along z"):
        read_image(ome(tmp_path / "b.ome.zarr", planes.swapaxes(1, 2)))


def test_a_store_of_several_images_asks_for_one(cli, bands):
    group = zarr.open_group("a.zarr", mode="w")
    add(group, "red", bands[..., 0], ["y", "x"]), add(group, "nir", bands[..., 1], ["y", "x"])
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
