"""Images in archives, data sets within a file, and names that are no UTF-8."""

import gzip
import http.server
import os
import pickle
import shutil
import sys
import tarfile
import threading
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio.shutil
import scipy.io
import tifffile
import zarr
from PIL import Image

from shiftseg import read_image, read_labels, write_labels
from shiftseg.errors import FileError, ImageError, ShiftsegError


@pytest.fixture
def packed(tmp_path, monkeypatch, geotiff, rgb):
    """A scene, and files that hold it, in the current folder."""
    monkeypatch.chdir(tmp_path)
    scene = geotiff(rgb[..., 0])
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write(scene, "in/b.tif")
    with tarfile.open("a.tar.gz", "w:gz") as archive:
        archive.add(scene, "b.tif")
    Path("a.tif.gz").write_bytes(gzip.compress(scene.read_bytes()))
    rasterio.shutil.copy(geotiff(rgb, "bands.tif"), "a.nc", driver="netCDF")
    return read_image(scene)


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("/vsizip/a.zip/in/b.tif", "a.zip"),
        ("/vsizip/HERE/a.zip/in/b.tif", "a.zip"),
        ("/vsizip/{HERE/a.zip}/in/b.tif", "a.zip"),
        ("zip://HERE/a.zip!in/b.tif", "a.zip"),
        ("/vsitar/a.tar.gz/b.tif", "a.tar.gz"),
        ("/vsigzip/HERE/a.tif.gz", "a.tif.gz"),
        ('NETCDF:"a.nc":Band1', "a.nc"),
        ("netcdf:HERE/a.nc:Band1", "a.nc"),
        ("GTIFF_DIR:1:scene.tif", "scene.tif"),
    ],
)
def test_a_name_is_read_from_the_file_behind_it(tmp_path, monkeypatch, packed, name, file):
    image = read_image(name.replace("HERE", str(tmp_path)))
    assert image.georeference.transform == packed.georeference.transform
    assert image.source.files == (tmp_path / file,)
    monkeypatch.chdir(tmp_path.parent)  # as on a worker
    assert np.array_equal(pickle.loads(pickle.dumps(image.source)).read().pixels, packed.pixels)


@pytest.mark.parametrize("name", ["/vsizip/a.zip/{}", "zip:a.zip!{}", "/vsitar/a.tar/{}"])
@pytest.mark.parametrize("photo", ["b.jpg", "b.png"])
def test_a_photo_in_an_archive_is_turned_upright(tmp_path, monkeypatch, rgb, name, photo):
    monkeypatch.chdir(tmp_path)
    exif = Image.Exif()
    exif[0x0112] = 6  # the tag of the orientation
    Image.fromarray(rgb).save(photo, exif=exif)
    with zipfile.ZipFile("a.zip", "w") as zipped, tarfile.open("a.tar", "w") as tar:
        zipped.write(photo), tar.add(photo)
    packed = read_image(name.format(photo))
    assert packed.pixels.shape == (32, 24, 3)
    assert np.array_equal(packed.pixels, read_image(photo).pixels)


def zipped(*files):
    """The name of the first file in an archive of them all."""
    with zipfile.ZipFile(archive := files[0].with_name("a.zip"), "w") as file:
        for each in files:
            file.write(each, each.relative_to(archive.parent))
    return f"/vsizip/{archive}/{files[0].name}"


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB"])
def test_a_transparent_colour_is_read_as_outside_the_archive(tmp_path, rgb, mode):
    exif, picture = Image.Exif(), Image.fromarray(rgb).convert(mode)
    exif[0x0112] = 6
    picture.save(path := tmp_path / "b.png", exif=exif, transparency=picture.getpixel((0, 0)))
    packed, plain = read_image(zipped(path)), read_image(path)
    assert not plain.valid.all()
    assert np.array_equal(packed.pixels, plain.pixels)
    assert np.array_equal(packed.valid, plain.valid)


def test_nodata_beside_a_picture_in_an_archive_counts(tmp_path):
    pixels = np.arange(12, dtype=np.uint8).reshape(3, 4)
    Image.fromarray(pixels).save(path := tmp_path / "b.png")
    band = '<PAMRasterBand band="1"><NoDataValue>5</NoDataValue></PAMRasterBand>'
    (sidecar := tmp_path / "b.png.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    assert np.array_equal(read_image(zipped(path, sidecar)).valid, pixels != 5)


def test_a_folder_in_an_archive_can_be_an_image(tmp_path, rgb):
    zarr.create_array(
        path := tmp_path / "b.zarr", data=rgb[..., 0], zarr_format=2, compressors=None
    )
    assert np.array_equal(read_image(zipped(path, *path.iterdir())).pixels, rgb[..., 0])


def test_a_format_that_gdal_lacks_is_to_be_unpacked(tmp_path, rgb):
    np.save(path := tmp_path / "b.npy", rgb)
    with pytest.raises(ImageError, match="in an archive: unpack it"):
        read_image(zipped(path))


@pytest.mark.parametrize("suffix", [".bmp", ".jpg", ".gif", ".ppm", ".png", ".webp"])
@pytest.mark.parametrize("name", ["/vsigzip/{}.gz", "/vsitar/a.tar.gz/{}"])
def test_a_picture_that_is_longer_than_its_archive_is_whole(tmp_path, monkeypatch, name, suffix):
    monkeypatch.chdir(tmp_path)
    picture = Path("b" + suffix)
    Image.fromarray(np.indices((200, 300, 3)).sum(axis=0).astype(np.uint8) // 64).save(picture)
    Path(f"{picture}.gz").write_bytes(gzip.compress(picture.read_bytes()))
    with tarfile.open("a.tar.gz", "w:gz") as tar:
        tar.add(picture)
    assert np.array_equal(read_image(name.format(picture)).pixels, read_image(picture).pixels)


def test_a_vrt_lists_the_files_behind_its_sources(tmp_path, packed, vrt):
    inner = vrt(("/vsizip/a.zip/in/b.tif", None), ('NETCDF:"a.nc":Band1', None), name="inner.vrt")
    Path("scene.tif.aux.xml").write_text("<PAMDataset></PAMDataset>")
    files = read_image(vrt((inner, None), ("scene.tif", None))).source.files
    names = "stack.vrt", "inner.vrt", "a.zip", "a.nc", "scene.tif", "scene.tif.aux.xml"
    assert set(files) == {tmp_path / name for name in names}


def test_the_file_behind_a_name_is_never_replaced(packed):
    image = read_image("GTIFF_DIR:1:scene.tif")
    with pytest.raises(FileError, match="is an input"):
        write_labels("scene.tif", image.pixels, image, overwrite=True)


@pytest.mark.parametrize("name", ["/vsizip/a.zip/c.tif", "/vsizip/b.zip/b.tif", "NETCDF:a.nc:rain"])
def test_a_wrong_name_is_not_called_damaged(packed, name):
    with pytest.raises(FileError, match=r"No such|holds no"):
        read_image(name)


@pytest.mark.parametrize("tiles", [(), ("--tile-size", 16)])
def test_a_batch_of_names(cli, tmp_path, packed, tiles):
    names = (
        f"/vsizip/{tmp_path}/a.zip/in/b.tif",
        f'NETCDF:"{tmp_path}/a.nc":Band1',
        "NETCDF:a.nc:Band2",
    )
    command = "segment", *names, "--mask", "/vsigzip/a.tif.gz", "-o", "out", "--stats", "all.csv"
    cli(*command, *tiles)
    assert sorted(file.name for file in Path("out").iterdir()) == [
        f"{name}.labels.tif" for name in ("Band1", "Band2", "b")
    ]
    assert set(pd.read_csv("all.csv")["file"]) == {"a.zip/in/b.tif", "a.nc/Band1", "a.nc/Band2"}
    assert np.array_equal(read_labels("out/b.labels.tif"), read_labels("out/Band1.labels.tif"))
    assert "3 done before" in cli(*command, *tiles, "--resume").out
    cli("segment", "GTIFF_DIR:1:scene.tif", "-o", "scene.tif", "--overwrite", fails="is an input")


def test_resuming_tells_the_images_of_one_archive_apart(cli, geotiff, rgb):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write(geotiff(rgb), "may/b.tif")
        archive.write(geotiff(rgb * 0), "june/b.tif")
    command = "segment", "-o", "b.tif", "--n-segments", 3, "--min-size", 5, "--resume"
    cli(*command, "/vsizip/a.zip/may/b.tif")
    cli(*command, "/vsizip/a.zip/june/b.tif", fails="another image")


def test_the_page_of_a_data_set_names_no_folder(cli, tmp_path, packed):
    cli("explore", f"NETCDF:{tmp_path}/a.nc:Band1", "-o", "a.html")
    page = Path("a.html").read_text()
    assert "shiftseg segment NETCDF:a.nc:Band1" in page
    assert tmp_path.name not in page


@pytest.fixture
def server():
    """The address of a local server, and the requests that it gets."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def log_message(self, *arguments):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{running.server_port}", requests
        running.shutdown()


def test_no_name_and_nothing_in_an_archive_reaches_a_server(tmp_path, vrt, server):
    address, requests = server
    for name in ("{}/a.tif", "/vsicurl/{}/a.tif", "/vsizip//vsicurl/{}/a.zip/b.tif"):
        with pytest.raises(FileError, match="download it"):
            read_image(name.format(address))
    for source in (f"/vsicurl/{address}/a.tif", f"{address}/a.tif"):
        with zipfile.ZipFile(archive := tmp_path / f"{len(source)}.zip", "w") as file:
            file.write(vrt((source, None)), "a.vrt")
        with pytest.raises(ShiftsegError, match="no local file"):
            read_image(f"/vsizip/{archive}/a.vrt")
    # These two kinds of file make their requests while GDAL opens them.
    warped = (
        '<VRTDataset rasterXSize="1" rasterYSize="1" subClass="VRTWarpedDataset"><GDALWarpOptions>'
        f"<SourceDataset>/vsicurl/{address}/b.tif</SourceDataset></GDALWarpOptions></VRTDataset>"
    )
    service = f"<GDAL_WMTS><GetCapabilitiesUrl>{address}/c</GetCapabilitiesUrl></GDAL_WMTS>"
    for text in (warped, service):
        with zipfile.ZipFile(archive := tmp_path / f"{len(text)}.zip", "w") as file:
            file.writestr("a.xml", text)
        with pytest.raises(ShiftsegError):
            read_image(f"/vsizip/{archive}/a.xml")
    assert requests == []


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere every name is Unicode")
@pytest.mark.parametrize(
    "name", [b"caf\xe9.tif", b"caf\xe9/a.tif", b"\xe9/\xe9.png", b"caf\xe9.nc"]
)
def test_a_latin_1_name(tmp_path, geotiff, rgb, name):
    path = tmp_path / os.fsdecode(name)
    path.parent.mkdir(exist_ok=True)
    rasterio.shutil.copy(geotiff(rgb[..., 0]), tmp_path / f"made{path.suffix}")
    ends = [file.name.removeprefix("made") for file in tmp_path.glob("made*")]
    files = {shutil.move(tmp_path / f"made{end}", path.with_name(path.stem + end)) for end in ends}
    image = read_image(path)
    assert np.array_equal(image.pixels, rgb[..., 0])
    assert set(image.source.files) == files
    for suffix in (".labels.tif", ".labels.png"):
        write_labels(path.with_suffix(suffix), image.pixels, image)
        assert read_image(path.with_suffix(suffix)).georeference.crs.to_epsg() == 32633
        assert np.array_equal(read_labels(path.with_suffix(suffix)), image.pixels)


@pytest.mark.parametrize(("driver", "name"), [("ENVI", "a.dat"), ("ENVI", "a"), ("EHdr", "a.bil")])
def test_a_header_file_points_to_its_image(tmp_path, geotiff, rgb, driver, name):
    geotiff(rgb, "a.tif")
    path = geotiff(rgb, name, driver=driver)
    with pytest.raises(ImageError, match=f"only describes an image: name {path}$"):
        read_image(tmp_path / "a.hdr")


def test_the_data_set_that_is_suggested_is_an_image(tmp_path, rgb):
    with scipy.io.netcdf_file(tmp_path / "a.nc", "w") as file:
        for name, length in (("y", 24), ("x", 32), ("two", 2)):
            file.createDimension(name, length)
        file.createVariable("lon_bnds", "f4", ("x", "two"))[:] = 0
        for name in ("lat", "lon", "rain", "snow"):
            file.createVariable(name, "f4", ("y", "x"))[:] = 7 * (name == "rain")
        file.variables["rain"].coordinates = "lat lon"
    with pytest.raises(ImageError, match=r":rain'$") as refusal:
        read_image(tmp_path / "a.nc")
    assert (read_image(str(refusal.value).split("'")[-2]).pixels == 7).all()


def test_a_data_set_of_an_hdf5_file(tmp_path, geotiff, rgb):
    path = tmp_path / "a.nc"
    rasterio.shutil.copy(geotiff(rgb), path, driver="netCDF", format="NC4")
    image = read_image(f'HDF5:"{path}"://Band2')
    assert np.array_equal(image.pixels[::-1], rgb[..., 1])  # netCDF starts in the south.
    assert image.source.files == (path,)


def test_one_page_of_a_tiff(tmp_path, rgb):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([rgb, rgb // 2]), photometric="rgb")
    assert np.array_equal(read_image(f"GTIFF_DIR:2:{tmp_path}/a.tif").pixels, rgb // 2)
