"""Files that a library reads wrongly when it is left to itself."""

import imagecodecs
import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image

from shiftseg import read_image, write_labels
from shiftseg.errors import OptionError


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
