"""A file that is cut short is refused, however it is reached."""

import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
import rasterio.shutil
import scipy.io
import tifffile
from PIL import Image
from rasterio.transform import Affine

from shiftseg import read_image, read_labels
from shiftseg.errors import ImageError

# The first twelve are those for which GDAL makes up the missing pixels.
FORMATS = [
    ("PNG", "a.png", {}),
    ("ENVI", "a.dat", {}),
    ("netCDF", "a.nc", {}),
    ("netCDF", "a.nc", {"format": "NC2"}),
    ("HFA", "a.img", {"use_spill": "YES"}),
    ("PCRaster", "a.map", {}),
    ("ILWIS", "a.mpr", {}),
    ("PCIDSK", "a.pix", {}),
    ("PCIDSK", "a.pix", {"interleaving": "TILED"}),
    ("PCIDSK", "a.pix", {"interleaving": "TILED", "compression": "RLE"}),
    ("GPKG", "a.gpkg", {}),
    ("MBTiles", "a.mbtiles", {}),
    ("netCDF", "a.nc", {"format": "NC4"}),
    ("JPEG", "a.jpg", {}),
    ("JP2OpenJPEG", "a.jp2", {}),
    ("EHdr", "a.bil", {}),
    ("HFA", "a.img", {}),
    ("HFA", "a.img", {"compressed": "YES"}),
    ("PCIDSK", "a.pix", {"interleaving": "PIXEL"}),
    ("NITF", "a.ntf", {}),
    ("COG", "a.tif", {"compress": "JPEG"}),
]


def cut(path, lost=0.5):
    """Take this share, or so many bytes, off the end."""
    data = path.read_bytes()
    path.write_bytes(data[: -int(lost if lost >= 1 else lost * len(data))])


@pytest.fixture
def saved_as(tmp_path, geotiff, rng):
    """Saves noise in a folder of its own. Returns its name, and the file with its pixels."""

    def save(driver, name, **options):
        grid = {"crs": "EPSG:4326", "transform": Affine(0.001, 0, 10, 0, -0.001, 50)}
        scene = geotiff(rng.integers(1, 255, (200, 160), np.uint8), **grid)
        path = tmp_path / "in" / name
        path.parent.mkdir()
        rasterio.shutil.copy(scene, path, driver=driver, **options)
        return path, max(path.parent.iterdir(), key=lambda file: file.stat().st_size)

    return save


@pytest.mark.parametrize(("driver", "name", "options"), FORMATS)
def test_a_cut_raster_is_refused_or_loses_no_pixel(tmp_path, saved_as, driver, name, options):
    path, data = saved_as(driver, name, **options)
    rasterio.shutil.copy(path, tmp_path / "a.vrt", driver="VRT")
    whole = {each: read_image(each).samples for each in (path, tmp_path / "a.vrt")}
    assert data in read_image(tmp_path / "a.vrt").source.files
    for lost in (100, 0.1, 0.1):
        cut(data, lost)
        for each, samples in whole.items():
            with suppress(ImageError):
                assert np.array_equal(read_image(each).samples, samples)
    cut(data)
    for each in whole:
        with pytest.raises(ImageError, match=r"truncated|not an image"):
            read_image(each)


@pytest.mark.parametrize(("driver", "name", "options"), FORMATS[:3])
@pytest.mark.parametrize("tiles", [(), ("--tile-size", 64)])
def test_no_output_is_made_of_a_cut_image_or_mask(
    cli, tmp_path, saved_as, driver, name, options, tiles
):
    path, data = saved_as(driver, name, **options)
    cut(data)
    cli("segment", path, "-o", "out.tif", *tiles, fails="truncated")
    cli("segment", "scene.tif", "--mask", path, "-o", "out.tif", *tiles, fails="truncated")
    assert not (tmp_path / "out.tif").exists()


def test_a_cut_piece_of_a_large_mosaic_read_in_a_thread(tmp_path, geotiff, rng):
    """GDAL reads the sources of a large VRT in threads of its own."""
    sources = ""
    for place in range(2):
        piece = geotiff(rng.integers(0, 4, (1024, 1024), np.uint8), f"{place}.png", driver="PNG")
        box = 'yOff="0" xSize="1024" ySize="1024"'
        sources += (
            f"<SimpleSource><SourceFilename>{piece}</SourceFilename>"
            f'<SrcRect xOff="0" {box}/><DstRect xOff="{1024 * place}" {box}/></SimpleSource>'
        )
    (tmp_path / "a.vrt").write_text(
        '<VRTDataset rasterXSize="2048" rasterYSize="1024">'
        f'<VRTRasterBand dataType="Byte" band="1">{sources}</VRTRasterBand></VRTDataset>'
    )
    cut(piece)
    with ThreadPoolExecutor() as pool, pytest.raises(ImageError, match="truncated"):
        pool.submit(read_image, tmp_path / "a.vrt").result()


def test_a_window_of_a_very_wide_raw_file(geotiff):
    """GDAL reads a narrow window of long lines in another way."""
    path = geotiff(np.ones((4, 60_000), np.uint8), "a.bil", driver="EHdr")
    source = read_image(path).source
    cut(path, 0.2)
    with pytest.raises(ImageError, match="truncated"):
        source.read((slice(3, 4), slice(59_000, 59_100)))


def test_a_raw_band_of_a_vrt(tmp_path, rgb):
    (tmp_path / "a.raw").write_bytes(b"header" + rgb[..., 0].tobytes())
    (tmp_path / "a.vrt").write_text(
        '<VRTDataset rasterXSize="32" rasterYSize="24">'
        '<VRTRasterBand dataType="Byte" band="1" subClass="VRTRawRasterBand">'
        '<SourceFilename relativeToVRT="1">a.raw</SourceFilename><ImageOffset>6</ImageOffset>'
        "</VRTRasterBand></VRTDataset>"
    )
    assert np.array_equal(read_image(tmp_path / "a.vrt").pixels, rgb[..., 0])
    cut(tmp_path / "a.raw", 1)
    with pytest.raises(ImageError, match=r"end of a\.raw"):
        read_image(tmp_path / "a.vrt")


@pytest.mark.parametrize("variables", ["a", "ab"])
@pytest.mark.parametrize("version", [1, 2])
def test_the_last_record_of_a_netcdf_file(tmp_path, variables, version):
    """Records of one variable are packed, and those of several are padded to four bytes."""
    with scipy.io.netcdf_file(tmp_path / "a.nc", "w", version=version) as file:
        file.history = "odd"
        for name, length in (("time", None), ("y", 5), ("x", 7)):
            file.createDimension(name, length)
        for name in variables:
            file.createVariable(name, "i2", ("time", "y", "x"))[:] = np.full((3, 5, 7), 9)
    name = f"NETCDF:{tmp_path}/a.nc:{variables[-1]}" if variables[1:] else tmp_path / "a.nc"
    assert (read_image(name).pixels == 9).all()
    cut(tmp_path / "a.nc", 3)
    with pytest.raises(ImageError, match=r"end of a\.nc"):
        read_image(name)


@pytest.mark.parametrize("kind", ["zip", "tar"])
@pytest.mark.parametrize(("driver", "image", "options"), [FORMATS[1], FORMATS[4]])
def test_a_cut_file_in_an_archive(tmp_path, saved_as, kind, driver, image, options):
    path, data = saved_as(driver, image, **options)

    def packed(name):
        with (zipfile.ZipFile if kind == "zip" else tarfile.open)(tmp_path / name, "w") as archive:
            for file in path.parent.iterdir():
                (archive.write if kind == "zip" else archive.add)(file, file.name)
        return f"/vsi{kind}/{tmp_path / name}/{image}"

    assert np.array_equal(read_image(packed(f"whole.{kind}")).pixels, read_image(path).pixels)
    cut(data, 1)
    with pytest.raises(ImageError, match="truncated"):
        read_image(packed(f"cut.{kind}"))


@pytest.mark.parametrize("compression", ["jpeg", "lzw", "packbits", "jpeg2000"])
def test_the_last_tile_of_a_tiff(tmp_path, rng, compression):
    samples = rng.integers(0, 256, (64, 64, 3), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", samples, tile=(32, 32), compression=compression)
    cut(tmp_path / "a.tif", 100)
    with pytest.raises(ImageError, match="truncated"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize("compression", [None, "tga_rle"])
def test_a_targa_file(tmp_path, rgb, compression):
    Image.fromarray(rgb).save(tmp_path / "a.tga", compression=compression)
    assert np.array_equal(read_image(tmp_path / "a.tga").pixels, rgb)
    cut(tmp_path / "a.tga", 30)
    with pytest.raises(ImageError, match="truncated"):
        read_image(tmp_path / "a.tga")


@pytest.mark.parametrize("suffix", ["jpg", "png", "gif", "bmp", "ppm", "webp"])
def test_a_program_that_lets_pillow_pad_cut_files(tmp_path, rng, monkeypatch, suffix):
    monkeypatch.setattr("PIL.ImageFile.LOAD_TRUNCATED_IMAGES", True)
    picture = Image.fromarray(rng.integers(0, 256, (90, 90, 3), np.uint8))
    (picture.convert("P") if suffix == "png" else picture).save(path := tmp_path / f"a.{suffix}")
    assert read_labels(path).shape == read_image(path).pixels.shape[:2] == (90, 90)
    cut(path, 0.3)
    for read in (read_image, read_labels):
        with pytest.raises(ImageError, match="truncated"):
            read(path)


def test_cut_sidecars(tmp_path, geotiff, rgb):
    path = geotiff(rgb, "a.png", driver="PNG")
    cut(tmp_path / "a.png.aux.xml", 30)
    with pytest.raises(ImageError, match=r"end of a\.png\.aux\.xml"):
        read_image(path)
    (tmp_path / "a.png.aux.xml").unlink()
    (tmp_path / "a.pgw").write_text("2\n0\n0\n")
    with pytest.raises(ImageError, match=r"a\.pgw .* cannot be read"):
        read_image(path)


@pytest.mark.parametrize("form", ["{}", "HDF5:{}://Band1", "NETCDF:{}:Band1"])
def test_an_hdf5_file(saved_as, capfd, form):
    """GDAL knows a cut one neither as HDF5 nor as netCDF, and HDF5 prints its errors itself."""
    path, _ = saved_as("netCDF", "a.nc", format="NC4")
    path = path.rename(path.with_suffix(".h5"))
    assert read_image(form.format(path)).pixels.shape == (200, 160)
    cut(path, 1)
    with pytest.raises(ImageError, match=r"truncated.*end of a\.h5"):
        read_image(form.format(path))
    assert not capfd.readouterr().err


def test_an_hdf5_file_of_the_first_version(tmp_path, data):
    content = (data / "formats/instruments/sparc-intensity.h5").read_bytes()
    (tmp_path / "a.h5").write_bytes(content[:-1])
    with pytest.raises(ImageError, match=r"truncated.*end of a\.h5"):
        read_image(tmp_path / "a.h5")
