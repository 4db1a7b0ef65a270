"""Files that a library reads wrongly when it is left to itself."""

import time
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image

from shiftseg import read_image, write_labels
from shiftseg.errors import ImageError, OptionError
from shiftseg.files.rasters import tiffs


@pytest.mark.parametrize("compression", [None, "tga_rle"])
@pytest.mark.parametrize("corner", range(4))
def test_a_tga_starts_in_any_corner(tmp_path, rgb, corner, compression):
    path, (from_top, from_right) = tmp_path / "a.tga", divmod(corner, 2)
    stored = rgb[:, ::-1] if from_right else rgb
    Image.fromarray(stored).save(path, orientation=2 * from_top - 1, compression=compression)
    content = bytearray(path.read_bytes())
    content[17] |= from_right << 4
    path.write_bytes(content)
    assert np.array_equal(read_image(path).pixels, rgb)


@pytest.mark.parametrize("bands", [1, 3])
def test_an_extra_sample_of_unknown_kind_is_like_alpha(tmp_path, rgb, bands):
    samples = np.dstack([rgb[..., :bands], np.full(rgb.shape[:2], 255, np.uint8)])
    samples[:5, :, -1] = 0
    photometric = "rgb" if bands == 3 else "minisblack"
    tifffile.imwrite(path := tmp_path / "a.tif", samples, photometric=photometric, extrasamples=[2])
    with tifffile.TiffFile(path, mode="r+b") as file:
        file.pages.first.tags["ExtraSamples"].overwrite(999)
    assert np.array_equal(read_image(path).alpha, samples[..., -1])


@pytest.mark.parametrize("bits", [10, 12])
@pytest.mark.parametrize("bands", [1, 3, 4])
def test_an_avif_keeps_all_its_bits(tmp_path, rng, bits, bands):
    samples = rng.integers(1, 2**bits, (16, 24, bands), np.uint16)
    encoded = imagecodecs.avif_encode(samples, level=100, bitspersample=bits, speed=10)
    (tmp_path / "a.avif").write_bytes(encoded)
    image = read_image(tmp_path / "a.avif")
    ours = image.samples if image.alpha is None else np.dstack([image.samples, image.alpha])
    assert np.array_equal(ours >> (16 - bits), np.atleast_3d(imagecodecs.avif_decode(encoded)))


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_an_hdf5_picture_has_its_colours_last(data):
    image = read_image(path := data / "formats/instruments/sparc-intensity.h5")
    with rasterio.open(path) as file:
        assert np.array_equal(image.pixels, file.read())
    assert image.band_names == ("red", "green", "blue")
    assert np.array_equal(image.source.read(np.s_[3:9, 20:50]).pixels, image.pixels[3:9, 20:50])
    assert read_image(path, axes="xyc").pixels.tolist() == image.pixels.swapaxes(0, 1).tolist()


def test_the_rows_of_a_colour_tiff_are_no_frames(tmp_path, rgb):
    tifffile.imwrite(tmp_path / "a.tif", rgb)
    with pytest.raises(OptionError, match="channels"):
        read_image(tmp_path / "a.tif", axes="tyx")


def test_a_large_geotiff_gets_overviews_of_its_own_labels(tmp_path, geotiff, rng, monkeypatch):
    monkeypatch.setattr("shiftseg.files.rasters.gdal._MOST_WITHOUT_OVERVIEWS", 500_000)
    labels = rng.choice(np.uint8([1, 200]), (600, 1000))
    write_labels(tmp_path / "a.tif", labels, read_image(geotiff(labels)))
    with rasterio.open(tmp_path / "a.tif") as file:
        assert file.overviews(1) == [2, 4]
        assert np.unique(file.read(out_shape=(150, 250))).tolist() == [1, 200]
    assert np.array_equal(read_image(tmp_path / "a.tif").pixels, labels)


def test_a_16_bit_pnm_is_on_a_map_only_by_a_world_file(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5\n3 2\n65535\n" + bytes(12))
    image = read_image(tmp_path / "a.pgm")
    assert (image.georeference, image.options) == (None, {})
    (tmp_path / "a.wld").write_text("2\n0\n0\n-2\n101\n199\n")
    assert read_image(tmp_path / "a.pgm").georeference.transform[:6] == (2, 0, 100, 0, -2, 200)


def saved_by_gdal(path, driver, plane, colors=None, **options):
    (height, width), transform = plane.shape, rasterio.Affine(1, 0, 3, 0, -1, 9)
    with rasterio.open(
        path, "w", driver, width, height, 1, "EPSG:4326", transform, plane.dtype, **options
    ) as file:
        file.write(plane, 1)
        if colors:
            file.write_colormap(1, colors)
    return path


@pytest.mark.parametrize("start", [b"BM", b"\xff\x0a", b"P1\n"])
def test_raw_samples_may_begin_like_a_picture(tmp_path, start):
    plane = np.frombuffer(start.ljust(128, b"\7"), "<u2").reshape(8, 8)
    assert np.array_equal(
        read_image(saved_by_gdal(tmp_path / "a.img", "ENVI", plane)).pixels, plane
    )


def test_a_bare_jpeg_xl_stream_is_named(tmp_path):
    (tmp_path / "a.jxl").write_bytes(b"\xff\x0a" + bytes(20))
    with pytest.raises(ImageError, match="JPEG XL"):
        read_image(tmp_path / "a.jxl")


@pytest.mark.parametrize("is_declared", [True, False])
@pytest.mark.parametrize("outside", [np.uint8(255), np.int16(-9999), np.int16(-1)])
def test_an_index_outside_the_palette_is_no_data(tmp_path, outside, is_declared):
    plane, colors = np.array([[0, 1, outside]], outside.dtype), {0: (1, 2, 3), 1: (9, 8, 7)}
    nodata = outside if is_declared else None
    image = read_image(saved_by_gdal(tmp_path / "a.img", "HFA", plane, colors, nodata=nodata))
    assert image.valid.tolist() == [[True, True, False]]
    assert image.pixels[0, :2].tolist() == [[1, 2, 3], [9, 8, 7]]


def test_threads_list_the_pages_of_a_tiff_once(tmp_path, monkeypatch):
    frames = np.arange(8, dtype=np.uint8).repeat(30).reshape(8, 5, 6)
    tifffile.imwrite(tmp_path / "a.tif", frames, compression="zlib", metadata={"axes": "TYX"})
    list_pages, calls = tiffs._list_pages, []

    def slowly(*arguments):
        calls.append(time.sleep(0.05))
        return list_pages(*arguments)

    monkeypatch.setattr(tiffs, "_list_pages", slowly)
    header = read_image(tmp_path / "a.tif").header
    with ThreadPoolExecutor(4) as pool:
        decoded = [samples for samples, _ in pool.map(header.decode, header.windows(5, 6))]
    assert np.array_equal(np.concatenate(decoded)[..., 0], frames)
    assert len(calls) == 1


@pytest.mark.parametrize("axes", ["YXC", "YCX", "XYC"])
@pytest.mark.parametrize("shape", [(9, 7, 5), (6, 6, 6)])
def test_the_pages_of_a_tiff_need_not_be_its_planes(tmp_path, rng, axes, shape):
    stored = rng.integers(0, 999, shape, np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", stored, compression="zlib", metadata={"axes": axes})
    image, window = read_image(tmp_path / "a.tif"), np.s_[1:4, 2:5]
    assert np.array_equal(image.pixels, stored.transpose([*map(axes.index, "YXC")]))
    assert np.array_equal(image.source.read(window).pixels, image.pixels[window])
