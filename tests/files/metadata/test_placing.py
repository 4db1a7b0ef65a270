"""Georeferencing, wherever it is kept, and whatever the output."""

import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.transform import Affine

from shiftseg import read_image, read_labels, region_statistics, write_image, write_labels
from shiftseg.errors import ImageError

WORLD = "2\n0\n0\n-2\n101\n499\n"
TAB = """!table
!version 300

Definition Table
  File "a.tif"
  Type "RASTER"
  (100,500) (0,0) Label "1",
  (164,500) (32,0) Label "2",
  (100,452) (0,24) Label "3"
"""
GCPS = [GroundControlPoint(r, c, 2 * c, -2 * r) for r, c in [(0, 0), (0, 9), (9, 0)]]


@pytest.fixture(params=[0, 1100], ids=["few files", "many files"])
def crowd(request, tmp_path):
    for number in range(request.param):
        (tmp_path / f"{number}.jpg").touch()


@pytest.mark.parametrize(
    ("name", "sidecar", "text"),
    [
        ("a.tif", "a.tab", TAB),
        ("a.jpg", "a.TAB", TAB),
        ("a.jpg", "a.jpw", WORLD),
        ("a.TIF", "a.TFW", WORLD),
    ],
    ids=["tab", "TAB", "jpw", "TFW"],
)
def test_a_sidecar_places_a_picture(tmp_path, rgb, crowd, without_rasterio, name, sidecar, text):
    Image.fromarray(rgb).save(tmp_path / name)
    (tmp_path / sidecar).write_text(text)
    image = read_image(tmp_path / name)
    assert image.georeference.transform[:6] == pytest.approx((2, 0, 100, 0, -2, 500))
    assert image.source.files == (tmp_path / name, tmp_path / sidecar)
    without_rasterio()
    with pytest.raises(ImportError, match="'geo' extra"):
        read_image(tmp_path / name)


@pytest.mark.parametrize("sidecar", ["a.RPB", "a_RPC.TXT", "a_RPC.txt"])
def test_rpcs_beside_a_tiff(tmp_path, geotiff, rgb, rpcs, without_rasterio, sidecar):
    form = {"rpb": True} if sidecar == "a.RPB" else {"rpctxt": True}
    path = geotiff(rgb, "a.tif", crs=None, transform=None, rpcs=rpcs, profile="baseline", **form)
    next(tmp_path.glob("a*RP*")).rename(tmp_path / sidecar)
    (tmp_path / "a.tif.aux.xml").unlink(missing_ok=True)
    image = read_image(path)
    assert image.georeference.rpcs.long_off == 15
    assert tmp_path / sidecar in image.source.files
    Image.fromarray(rgb).save(tmp_path / "a.png")
    assert read_image(tmp_path / "a.png").georeference is None
    without_rasterio()
    with pytest.raises(ImportError, match="'geo' extra"):
        read_image(path)


def test_a_sidecar_that_only_gdal_knows(tmp_path, rgb, rpcs, crowd):
    """Maxar's products keep their RPCs in an XML file."""
    tifffile.imwrite(tmp_path / "a.tif", rgb)
    words = "LINE", "SAMP", "LAT", "LONG", "HEIGHT"
    values, text = rpcs.to_gdal(), "<ERRBIAS>1</ERRBIAS><ERRRAND>1</ERRRAND>"
    for word in words:
        for ours, theirs in (("OFF", "OFFSET"), ("SCALE", "SCALE")):
            text += f"<{word}{theirs}>{values[f'{word}_{ours}']}</{word}{theirs}>"
    for key in ("LINE_NUM", "LINE_DEN", "SAMP_NUM", "SAMP_DEN"):
        tag = key.replace("_", "") + "COEF"
        text += f"<{tag}List><{tag}>{values[f'{key}_COEFF']}</{tag}></{tag}List>"
    (tmp_path / "a.XML").write_text(
        f'<?xml version="1.0"?><isd><RPB><IMAGE>{text}</IMAGE></RPB></isd>'
    )
    assert read_image(tmp_path / "a.tif").georeference.rpcs.long_off == 15


def test_a_world_file_places_the_channels_of_a_microscope(tmp_path, rgb):
    metadata = {"axes": "CYX", "Labels": ["a", "b", "c"]}
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(rgb, -1, 0), imagej=True, metadata=metadata)
    (tmp_path / "a.tfw").write_text(WORLD)
    image = read_image(tmp_path / "a.tif", bands="b")
    assert np.array_equal(image.pixels, rgb[..., 1])
    assert image.georeference.transform.a == 2


def test_a_geotiff_that_came_through_imagej_keeps_its_place(geotiff, rgb):
    path = geotiff(rgb, edit=lambda file: file.update_tags(TIFFTAG_IMAGEDESCRIPTION="ImageJ=1.5\n"))
    assert read_image(path).georeference.crs.to_epsg() == 32633


def test_other_files_beside_a_picture_need_no_gdal(tmp_path, rgb, crowd):
    statistics = '<PAMDataset><PAMRasterBand band="1"><Metadata/></PAMRasterBand></PAMDataset>'
    others = {"a.png.aux.xml": statistics, "a.tab": "x\ty", "a.aux": r"\relax", "a.json": "{}"}
    for name, text in others.items():
        (tmp_path / name).write_text(text)
    Image.fromarray(rgb).save(tmp_path / "a.png")
    Image.fromarray(rgb).save(tmp_path / "a.tif")
    script = """
import sys, shiftseg
shiftseg.read_image("a.png")
assert "rasterio" not in sys.modules
sys.modules["rasterio"] = None
shiftseg.read_image("a.tif")
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert read_image(tmp_path / "a.tif").source.files == (tmp_path / "a.tif",)


def test_a_plain_image_through_gdal_neither_warns_nor_changes_the_filters(tmp_path, rgb):
    Image.fromarray(rgb).save(tmp_path / "a.jp2")
    with warnings.catch_warnings(action="error"), ThreadPoolExecutor(4) as pool:
        before = list(warnings.filters)
        assert len(list(pool.map(read_image, [tmp_path / "a.jp2"] * 40))) == 40
        assert warnings.filters == before


@pytest.mark.parametrize(
    ("driver", "crs", "column", "area"),
    [
        ("HFA", "EPSG:32633", "area_m2", 100),  # which spells its unit "meters"
        ("HFA", "EPSG:2263", "area_ft2", 100),
        ("ENVI", "EPSG:32633", "area_m2", 100),
        ("GTiff", "+proj=tmerc +ellps=WGS84 +units=yd", "area_m2", 100 * 0.9144**2),
        ("GTiff", "+proj=tmerc +k=0.5 +ellps=WGS84 +units=yd", "area_m2", 400 * 0.9144**2),
        ("GTiff", "+proj=tmerc +ellps=WGS84 +to_meter=0.3047972654", "area_ft2", 100),
        ("GTiff", 'LOCAL_CS["bench",UNIT["millimetre",0.001]]', "area_m2", 1e-4),
        ("GTiff", None, "area_map2", 100),
    ],
)
def test_a_unit_is_known_by_its_length(geotiff, driver, crs, column, area):
    grid = {"crs": crs, "transform": Affine(10, 0, 1000, 0, -10, 1000)}
    image = read_image(geotiff(np.uint8([[1]]), "a.img", driver=driver, **grid))
    table = region_statistics([[1]], image)
    assert {name: table[name] for name in table if "area" in name} == {
        column: pytest.approx([area], rel=1e-4)
    }


def test_grads_are_measured_as_degrees(geotiff):
    def sizes(crs, side):
        path = geotiff(np.uint8([[1]]), crs=crs, transform=Affine(side, 0, 0, 0, -side, 50 * side))
        table = region_statistics([[1]], read_image(path))
        return [table[name][0] for name in ("area_deg2", "area_m2", "perimeter_m")]

    assert sizes("EPSG:4807", 1) == pytest.approx(sizes("EPSG:4326", 0.9))


@pytest.mark.parametrize("crs", ["EPSG:32634", "EPSG:32733", "EPSG:4326", 'LOCAL_CS["bench"]'])
def test_a_mask_with_the_same_numbers_in_another_crs(geotiff, rgb, crs):
    with pytest.raises(ImageError, match="another CRS"):
        read_image(geotiff(rgb), mask=geotiff(rgb, "mask.tif", crs=crs))


@pytest.mark.parametrize(
    "crs", ["EPSG:25833", "EPSG:32633+5773", "+proj=utm +zone=33 +ellps=WGS84", None]
)
def test_a_mask_on_the_same_ground_under_another_name(geotiff, rgb, crs):
    rgb[0] = 0
    image = read_image(geotiff(rgb), mask=geotiff(rgb, "mask.tif", crs=crs))
    assert image.valid.sum() == 23 * 32


def test_a_mask_with_other_control_points(geotiff, rgb):
    scene = geotiff(rgb, transform=None, gcps=GCPS)
    assert read_image(scene, mask=scene).valid is None
    moved = [GroundControlPoint(p.row, p.col, p.x + 5, p.y) for p in GCPS]
    with pytest.raises(ImageError, match="elsewhere"):
        read_image(scene, mask=geotiff(rgb, "mask.tif", transform=None, gcps=moved))


@pytest.mark.parametrize("tiles", [(), ("--tile-size", 16)])
@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp"])
def test_a_smoothed_picture_lies_on_its_scene(cli, tmp_path, geotiff, rgb, suffix, tiles):
    scene = read_image(geotiff(rgb, nodata=0))
    cli("smooth", "scene.tif", "-o", f"flat{suffix}", "--filter", "bilateral", *tiles)
    with rasterio.open(f"flat{suffix}") as file:
        place = scene.georeference
        assert (file.crs, file.transform, file.nodata) == (place.crs, place.transform, 0)
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("suffix", [".png", ".zarr"])
@pytest.mark.parametrize("kind", ["transform", "gcps", "rpcs"])
def test_labels_keep_any_kind_of_place(tmp_path, geotiff, rgb, rpcs, suffix, kind):
    grids = {"gcps": {"gcps": GCPS}, "rpcs": {"rpcs": rpcs, "crs": None}}
    scene = read_image(geotiff(rgb, **({"transform": None} | grids[kind] if kind in grids else {})))
    path, labels = tmp_path / f"a{suffix}", rgb[..., 0] // 64
    write_labels(path, labels, scene)
    place, points = read_image(path).georeference, np.array([(0.0, 0), (30, 20)])
    assert place.map_crs == scene.georeference.map_crs
    assert place.to_map(points) == pytest.approx(scene.georeference.to_map(points))
    assert np.array_equal(read_labels(path), labels)
    assert np.ma.is_masked(read_labels(path, declared_nodata=True)) == (suffix == ".zarr")


def test_a_mask_band_becomes_the_alpha_of_a_picture(tmp_path, geotiff, rgb):
    image = read_image(geotiff(rgb, edit=lambda file: file.write_mask(rgb[..., 0] > 50)))
    write_image(tmp_path / "a.png", image.pixels, image)
    assert np.array_equal(read_image(tmp_path / "a.png").valid, image.valid)
    with pytest.raises(ImageError, match="transparency"):
        write_image(tmp_path / "a.jpg", image.pixels, image)
