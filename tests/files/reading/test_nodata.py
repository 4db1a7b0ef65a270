"""Nodata values, masks and alpha, wherever a file declares them."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import rasterio
import tifffile
from PIL import Image

from shiftseg import read_image, read_labels, region_statistics, write_image
from shiftseg.files.reading.sample_values import all_of

TILES = [(), ("--tile-size", 16)]
ROWS = np.indices((24, 32))[0]


def notes(*values):
    bands = (
        f'<PAMRasterBand band="{band}"><NoDataValue>{value}</NoDataValue></PAMRasterBand>'
        for band, value in enumerate(values, 1)
    )
    return f"<PAMDataset>{''.join(bands)}</PAMDataset>"


@pytest.fixture
def stack(geotiff, vrt, rgb):
    """Row 0 is fill in band 1 and row 1 in band 2. In row 2 each has the other's value as data."""
    first, second = rgb[..., 0].astype(np.int16), rgb[..., 1].astype(np.int16)
    first[0], second[1], first[2, 0], second[2, 1] = -32768, -9999, -9999, -32768
    return vrt((geotiff(first, "1.tif"), -32768), (geotiff(second, "2.tif"), -9999))


@pytest.mark.parametrize("tiles", TILES)
def test_each_band_has_its_own_value(cli, stack, tiles):
    cli("segment", stack, "-o", "all.tif", *tiles)
    assert np.array_equal(read_labels("all.tif") > 0, ROWS > 1)
    cli("segment", stack, "--bands", 1, "-o", "one.tif", "--stats", "one.csv", *tiles)
    labels = read_labels("one.tif")
    assert np.array_equal(labels > 0, ROWS > 0)
    second = read_image("2.tif").pixels
    means = [second[(labels == n) & (ROWS != 1)].mean() for n in range(1, labels.max() + 1)]
    assert pd.read_csv("one.csv")["mean_b2"].tolist() == pytest.approx(means, nan_ok=True)


@pytest.mark.parametrize("tiles", TILES)
@pytest.mark.parametrize("name", ["flat.tif", "flat.zarr"])
def test_a_smoothed_image_lacks_data_just_where_each_band_did(cli, stack, tiles, name):
    cli("smooth", stack, "-o", name, "--filter", "bilateral", *tiles)
    for band in (0, 1):
        assert np.array_equal(read_image(name, bands=[band + 1]).valid, band != ROWS)


def test_zeros_count_together_among_the_bands_that_declare_them(geotiff, vrt, rgb):
    red, green, height = np.moveaxis(rgb.astype(np.int16), -1, 0)
    red[:2], green[0], height[2] = 0, 0, -9999
    files = [geotiff(band, f"{n}.tif") for n, band in enumerate((red, green, height))]
    path = vrt(*zip(files, (0, 0, -9999), strict=True))
    assert np.array_equal(read_image(path).valid, (ROWS != 0) & (ROWS != 2))
    heights = read_image(path, bands="3")
    assert np.array_equal(heights.valid, ROWS != 2)
    assert np.isnan(region_statistics(ROWS + 1, heights)["mean_b1"]).tolist() == [1] + [0] * 23


def test_a_band_that_declares_nothing_keeps_the_value_of_another(geotiff, vrt):
    band = geotiff(np.where(ROWS, 5, -9999).astype(np.int16))
    assert read_image(vrt((band, -9999), (band, None)), bands="2").valid is None
    assert np.array_equal(read_image(vrt((band, None), (band, -9999))).valid, ROWS > 0)


def test_8_bit_bands_with_different_values_are_written_with_one(tmp_path, geotiff, vrt, rgb):
    rgb[0], rgb[1] = (0, 255, 0), 255
    files = [geotiff(rgb[..., band], f"{band}.tif") for band in (0, 1)]
    image = read_image(vrt(*zip(files, (0, 255), strict=True), dtype="Byte"))
    write_image(tmp_path / "copy.tif", image.pixels, image)
    for each in (image, read_image(tmp_path / "copy.tif")):
        assert np.array_equal(each.valid, ROWS > 0)


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.bmp", "cells.ome.tif"])
def test_nodata_in_an_aux_xml_file(tmp_path, rgb, name, without_rasterio):
    path, grey = tmp_path / name, np.where(ROWS, rgb[..., 0] | 1, 8).astype(np.uint8)
    if "ome" in name:
        metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}}
        tifffile.imwrite(path, [grey, grey], metadata=metadata)
    else:
        Image.fromarray(np.dstack([grey] * 3)).save(path)
    (tmp_path / f"{name}.aux.xml").write_text(notes(8, 8, 8))
    image = read_image(path, bands="GFP" if "ome" in name else None)
    assert np.array_equal(image.valid, ROWS > 0)
    assert tmp_path / f"{name}.aux.xml" in image.source.files
    without_rasterio()
    with pytest.raises(ImportError, match="'geo' extra"):
        read_image(path)


def test_an_aux_xml_file_gives_a_geotiff_a_value_for_each_band(tmp_path, geotiff, rgb):
    samples = rgb[..., :2].astype(np.float32)
    samples[0, :, 0], samples[1, :, 1] = -1, -9999
    path = geotiff(samples)
    (tmp_path / "scene.tif.aux.xml").write_text(notes(-1, -9999))
    assert np.array_equal(read_image(path).valid, ROWS > 1)


def test_a_colour_that_means_no_data(geotiff, rgb):
    rgb[0] = 1, 2, 3
    path = geotiff(rgb, edit=lambda file: file.update_tags(NODATA_VALUES="1 2 3"))
    assert np.array_equal(read_image(path).valid, ROWS > 0)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_a_mask_file_beside_a_plain_tiff(tmp_path, rgb):
    tifffile.imwrite(tmp_path / "a.tif", rgb)
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False),
        rasterio.open(tmp_path / "a.tif", "r+") as file,
    ):
        file.write_mask(ROWS > 0)
    assert np.array_equal(read_image(tmp_path / "a.tif").valid, ROWS > 0)


def test_the_mask_of_one_band_of_a_vrt(geotiff, vrt, rgb):
    band, mask = geotiff(rgb[..., 0]), geotiff(255 * (ROWS > 0).astype(np.uint8), "mask.tif")
    path = vrt((band, None), (band, None))
    head, end, tail = path.read_text().rpartition("</VRTRasterBand>")
    source = f"<SimpleSource><SourceFilename>{mask}</SourceFilename></SimpleSource>"
    path.write_text(
        f'{head}<MaskBand><VRTRasterBand dataType="Byte">{source}{end}</MaskBand>{end}{tail}'
    )
    image = read_image(path)
    assert np.array_equal(image.valid, ROWS > 0)
    assert set(image.source.files) == {path, band, mask}


@pytest.mark.parametrize("kind", ["plain", "grey", "16-bit", "float", "geo"])
@pytest.mark.parametrize("faded_rows", [2, 20])
def test_premultiplied_alpha(tmp_path, geotiff, rgb, kind, faded_rows):
    full, dtype = {"16-bit": (65535, np.uint16), "float": (1, np.float32)}.get(
        kind, (255, np.uint8)
    )
    colors = rgb[..., : 1 if kind == "grey" else 3] / 255
    alpha = np.select([ROWS == 0, faded_rows > ROWS], [0, 0.4], 1)[..., None]
    stored = np.dstack([colors * alpha, alpha]) * full
    stored = (stored if kind == "float" else np.rint(stored)).astype(dtype)
    if kind == "geo":
        geotiff(stored, photometric="rgb", alpha="premultiplied")
    else:
        photometric = "minisblack" if kind == "grey" else "rgb"
        tifffile.imwrite(
            tmp_path / "scene.tif", stored, photometric=photometric, extrasamples=["assocalpha"]
        )
    image = read_image(tmp_path / "scene.tif")
    assert np.array_equal(image.valid, ROWS > 0)
    assert np.abs(image.samples / full - colors)[1:].max() <= 1.01 / 255
    assert np.array_equal(read_image(tmp_path / "scene.tif", alpha=False).pixels, stored)


def test_near_infrared_tagged_as_premultiplied_alpha_is_a_band(geotiff, rng):
    samples = rng.integers(0, 256, (24, 32, 4), np.uint8)
    image = read_image(geotiff(samples, photometric="rgb", alpha="premultiplied"))
    assert np.array_equal(image.pixels, samples)


def test_threads_find_the_data_of_their_images_without_waiting_for_each_other(
    geotiff, rgb, monkeypatch
):
    mask = geotiff(rgb[..., 0] // 128, "mask.tif")
    images = [read_image(geotiff(rgb), mask=mask) for _ in range(2)]
    both = threading.Barrier(2, timeout=10)

    def in_step(*masks):
        both.wait()
        return all_of(*masks)

    monkeypatch.setattr("shiftseg.files.reading.source.all_of", in_step)
    with ThreadPoolExecutor(2) as pool:
        for valid in pool.map(lambda image: image.valid, images):
            assert np.array_equal(valid, rgb[..., 0] >= 128)
