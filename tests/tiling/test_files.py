"""The commands in tiles, against the same commands in memory."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyogrio.raw
import pytest
import rasterio
import shapely
import tifffile
from PIL import Image
from rasterio.transform import Affine

from shiftseg import read_image, read_labels, write_image
from shiftseg.batch import in_tiles, opening, staging, tiled_tables
from shiftseg.files.vectors import outlines
from shiftseg.lattice.windows import Grid, corner_of
from shiftseg.regions.rings import trace
from shiftseg.tiling import sizes

pytestmark = pytest.mark.filterwarnings("ignore:.*no geotransform")

EXACT = ("--filter", "bilateral", "--grouping", "components")
TILES = ("--tile-size", 70)


def everything(name):
    return "-o", f"{name}.tif", "--stats", f"{name}.csv", "--polygons", f"{name}.gpkg"


def shapes_in(path):
    return shapely.from_wkb(pyogrio.raw.read(path)[2])


def assert_same_outputs(one, other):
    assert np.array_equal(read_labels(f"{one}.tif"), read_labels(f"{other}.tif"))
    pd.testing.assert_frame_equal(pd.read_csv(f"{one}.csv"), pd.read_csv(f"{other}.csv"))
    shapes = shapes_in(f"{one}.gpkg")
    assert shapely.is_valid(shapes).all()
    assert shapely.equals(shapes, shapes_in(f"{other}.gpkg")).all()
    for mine, theirs in zip(*(pyogrio.raw.read(f"{n}.gpkg")[3] for n in (one, other)), strict=True):
        np.testing.assert_allclose(mine, theirs, atol=1e-9)


@pytest.mark.parametrize("connectivity", [1, 2])
def test_labels_statistics_and_polygons(cli, geotiff, bands, monkeypatch, connectivity):
    monkeypatch.setattr(tiled_tables, "_LABELS_PER_GROUP", 17)
    bands = bands.copy()
    bands[60:150, 50:160] = 0  # holds a whole tile
    arguments = "segment", geotiff(bands, nodata=0), *EXACT, "--connectivity", connectivity
    cli(*arguments, *everything("whole"), "--preview", "whole.png")
    assert "in 12 tiles" in cli(*arguments, *everything("tiled"), "--preview", "tiled.png", *TILES)
    assert read_labels("tiled.tif").max() > 50
    assert_same_outputs("tiled", "whole")
    assert np.array_equal(Image.open("tiled.png"), Image.open("whole.png"))
    with rasterio.open("tiled.tif") as labels, rasterio.open("scene.tif") as scene:
        assert (labels.crs, labels.transform, labels.nodata) == (scene.crs, scene.transform, 0)


@pytest.mark.parametrize("seed", range(40))
def test_polygons_from_tiles_are_valid_and_share_their_vertices(seed):
    rng = np.random.default_rng(seed)
    share = rng.choice([0.3, 0.5, 0.75, 0.9])
    labels = np.where(
        rng.random((23, 29)) < share, 1, rng.integers(0, rng.choice([2, 5]), (23, 29))
    )
    framed, parts = np.pad(labels, 1), []
    for tile in Grid.regular(labels.shape, rng.integers(1, 12)).tiles:
        rows, columns = tile.core
        window = framed[rows.start : rows.stop + 2, columns.start : columns.stop + 2]
        parts.append(trace(window, corner_of(tile.core)))
    shapes, expected = outlines.united(parts), outlines.shapes_of(trace(framed))
    assert shapely.is_valid(shapes).all()
    assert shapely.equals(shapes, expected).all()
    assert shapely.coverage_is_valid(shapes)
    assert shapely.is_ccw(shapely.get_exterior_ring(shapely.get_parts([*shapes, *expected]))).all()


def test_polygons_of_a_photo_in_tiles_are_valid(cli, example):
    method = "--grouping", "adaptive", "--tile-size", 128
    cli("segment", example, "-o", "a.npy", "--polygons", "a.gpkg", *method)
    shapes = shapes_in("a.gpkg")
    assert shapely.is_valid(shapes).all()
    assert np.array_equal(shapely.area(shapes), np.bincount(np.load("a.npy").ravel())[1:])


def test_sizes_on_the_ground(cli, geotiff, bands, monkeypatch):
    monkeypatch.setattr(tiled_tables, "_LABELS_PER_GROUP", 17)
    scene = geotiff(bands, crs="EPSG:3857", transform=Affine(9000, 0, 0, 0, -9000, 1_500_000))
    cli("segment", scene, *EXACT, *everything("whole"))
    cli("segment", scene, *EXACT, *everything("tiled"), *TILES)
    assert_same_outputs("tiled", "whole")


@pytest.mark.parametrize("tiles", [(), TILES])
def test_smoothing_keeps_each_bands_own_nodata(cli, geotiff, bands, tiles):
    samples = bands[:80, :90, :3] - bands[:80, :90, :3].min(axis=(0, 1)) + 1
    samples[:, :40, 2] = 0
    cli("smooth", geotiff(samples, nodata=0), "-o", "flat.tif", *tiles)
    with rasterio.open("flat.tif") as flat, rasterio.open("scene.tif") as scene:
        assert np.array_equal(flat.read_masks(), scene.read_masks())
        assert (flat.read(1) != scene.read(1))[:, :40].any()


@pytest.mark.parametrize("tiles", [(), TILES])
@pytest.mark.parametrize("command", ["segment", "smooth"])
def test_missing_data_and_a_band_taken_for_alpha_are_reported(cli, geotiff, photo, command, tiles):
    flag = np.zeros((80, 100), np.uint8)
    flag[:, :20] = 255
    scene = geotiff(np.dstack([photo[:80, :100], flag]), photometric="minisblack")
    out = cli(command, scene, "-o", "a.tif", *tiles)
    assert "no data in 80% of the image" in out
    assert "band 4 was taken for alpha" in out
    out = cli(command, scene, "-o", "b.tif", "--no-alpha", *tiles)
    assert "no data" not in out
    assert "taken for" not in out


@pytest.mark.parametrize("tiles", [(), TILES])
@pytest.mark.parametrize("fill", [np.nan, -9999])
def test_an_empty_band_is_named(cli, geotiff, bands, fill, tiles):
    samples = bands[:80, :100].astype(np.float32)
    samples[..., 2] = samples[:, :75] = fill
    arguments = "segment", geotiff(samples, nodata=-9999), *tiles
    cli(*arguments, fails="band 3 (b3), so no pixel is whole: pick the others with --bands 1,2,4")
    assert "no data in 75%" in cli(*arguments, "--bands", "1,2,4", "-o", "a.tif")
    nothing = geotiff(np.zeros((80, 100), np.uint8), "mask.tif")
    assert "0 segments" in cli(*arguments, "--mask", nothing, "-o", "b.tif")
    geotiff(np.full_like(samples, fill), nodata=-9999)
    assert "no data in 100%" in cli(*arguments, "-o", "c.tif")


@pytest.mark.parametrize("tiles", [(), TILES])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_jpeg_drops_alpha_only_if_it_is_opaque(cli, photo, mode, tiles):
    plain = Image.fromarray(photo[:80, :100]).convert(mode)
    plain.save("plain.png")
    samples = np.array(plain.convert(f"{mode}A"))
    Image.fromarray(samples).save("opaque.png")
    samples[-1, -1, -1] = 254
    Image.fromarray(samples).save("veiled.png")
    cli("smooth", "plain.png", "opaque.png", "-o", "{name}.jpg", *tiles)
    assert np.array_equal(Image.open("opaque.jpg"), Image.open("plain.jpg"))
    cli("smooth", "veiled.png", "-o", "a.jpg", *tiles, fails="with transparency")
    image = read_image("veiled.png")
    with pytest.raises(ValueError, match="transparency"):
        write_image("a.jpg", image.pixels, image)


def test_an_image_without_data(cli, geotiff):
    scene = geotiff(np.zeros((80, 90), np.uint8), nodata=0)
    assert "0 segments" in cli("segment", scene, *everything("a"), "--preview", "a.png", *TILES)
    assert not read_labels("a.tif").any()
    assert len(pd.read_csv("a.csv")) == len(shapes_in("a.gpkg")) == 0


def save_as(kind, pixels, geotiff):
    """An RGB image with a transparent or masked corner, where the format has those."""
    alpha = np.full(pixels.shape[:2], 255, np.uint8)
    alpha[:40, :90] = 0
    match kind:
        case "png":
            Image.fromarray(np.dstack([pixels, alpha])).save("a.png")
            return "a.png"
        case "npy":
            np.save("a.npy", np.dstack([pixels, alpha]))
            return "a.npy"
        case "ome":
            planes = np.moveaxis(pixels, -1, 0).astype(np.uint16)
            about = {"axes": "CYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
            tifffile.imwrite("a.ome.tif", planes, metadata=about, photometric="minisblack")
            return "a.ome.tif"
        case "strips":
            tifffile.imwrite("a.tif", pixels, compression="lzw", rowsperstrip=3)
            return "a.tif"
        case "mask band":
            with rasterio.open(geotiff(pixels), "r+") as file:
                file.write_mask(alpha)
            return "scene.tif"
    scene = geotiff(np.dstack([pixels, alpha]), bigtiff="yes", tiled=True, photometric="rgb")
    if kind == "vrt":
        from rasterio.shutil import copy

        copy(scene, "a.vrt", driver="VRT")
        return "a.vrt"
    return scene


@pytest.mark.parametrize("kind", ["png", "npy", "ome", "strips", "mask band", "bigtiff", "vrt"])
def test_each_kind_of_input(cli, geotiff, photo, monkeypatch, kind):
    monkeypatch.setattr(in_tiles, "USUAL_SIDE", 16)  # so that strips are unpacked
    monkeypatch.setattr(staging, "_PIXELS_PER_READ", 5000)
    path = save_as(kind, photo[100:250, 150:350], geotiff)
    keep = np.ones((150, 200), np.uint8)
    keep[100:, 120:] = 0
    Image.fromarray(keep).save("keep.png")
    for name, tiling in (("whole", ()), ("tiled", TILES)):
        cli("segment", path, "-o", f"{name}.tif", *EXACT, "--mask", "keep.png", *tiling)
        cli("smooth", path, "-o", f"{name}-flat.tif", "--filter", "bilateral", *tiling)
    assert np.array_equal(read_labels("tiled.tif"), read_labels("whole.tif"))
    tiled, whole = read_image("tiled-flat.tif"), read_image("whole-flat.tif")
    for part in ("samples", "alpha", "valid", "band_names"):
        assert np.array_equal(getattr(tiled, part), getattr(whole, part))
    assert tiled.header.pixel_size == whole.header.pixel_size


@pytest.mark.parametrize("suffix", [".tif", ".npy", ".zarr", ".png"])
def test_each_kind_of_output_in_several_windows(cli, photo, monkeypatch, suffix):
    monkeypatch.setattr("shiftseg.files.writing.storing._WINDOW_SIDE", 48)
    monkeypatch.setattr("shiftseg.files.rasters.npy._WINDOW_BYTES", 0)
    Image.fromarray(photo[100:250, 150:350]).save("a.png")
    for command, read in (("segment", read_labels), ("smooth", lambda p: read_image(p).pixels)):
        method = EXACT if command == "segment" else EXACT[:2]
        cli(command, "a.png", "-o", f"{command}-whole.tif", *method)
        cli(command, "a.png", "-o", f"{command}{suffix}", *method, *TILES)
        assert np.array_equal(read(f"{command}{suffix}"), read(f"{command}-whole.tif"))


def test_a_large_preview_is_reduced_and_stays_in_place(cli, geotiff, bands, monkeypatch):
    monkeypatch.setattr(in_tiles, "_PREVIEW_SIDE", 90)
    cli("segment", geotiff(bands), "-o", "a.tif", "--preview", "small.tif", *EXACT, *TILES)
    with rasterio.open("small.tif") as small:
        assert small.shape == (67, 90)
        assert small.transform[:6] == (30, 0, 500_000, 0, -30, 5_000_000)


def test_large_images_of_a_batch_switch_to_tiles(cli, geotiff, bands, monkeypatch):
    geotiff(bands, "large.tif"), geotiff(bands[:50], "small.tif")
    arguments = "segment", "large.tif", "small.tif", *EXACT
    assert "tiles" not in cli(*arguments, "-o", "whole", "--stats", "whole.csv")
    monkeypatch.setattr(opening, "_MEMORY_FOR_WHOLE", 4e6)
    monkeypatch.setattr(sizes, "USUAL_SIDE", 100)
    lines = cli(*arguments, "-o", "tiled", "--stats", "tiled.csv").splitlines()
    assert [line.partition(":")[0] for line in lines if "in 6 tiles" in line] == ["large.tif"]
    pd.testing.assert_frame_equal(pd.read_csv("tiled.csv"), pd.read_csv("whole.csv"))


@pytest.mark.parametrize(("count", "tiled"), [(1, False), (2, True), (3, False)])
def test_only_photos_are_expected_to_need_less_memory(cli, monkeypatch, count, tiled):
    np.save("image.npy", np.random.default_rng(0).integers(0, 256, (300, 300, count), np.uint8))
    monkeypatch.setattr(opening, "_MEMORY_FOR_WHOLE", 5e6)
    monkeypatch.setattr(sizes, "USUAL_SIDE", 64)
    assert ("tiles" in cli("segment", "image.npy", "-o", "labels.tif")) == tiled


def test_resuming_makes_the_rest_from_the_labels(cli, geotiff, bands, monkeypatch):
    arguments = "segment", geotiff(bands), *TILES
    cli(*arguments, *everything("first"))
    shutil.copy("first.tif", "again.tif")
    monkeypatch.setattr(in_tiles, "segment_tiles", None)
    monkeypatch.setattr(tiled_tables, "_PIXELS_PER_GROUP", 9000)
    cli(*arguments, *everything("again"), "--resume")
    assert_same_outputs("again", "first")


def test_the_printed_settings_give_the_same_labels(cli, geotiff, bands):
    scene = geotiff(bands)
    words = cli("segment", scene, "-vo", "a.tif", *TILES).partition("with ")[2].split()
    cli("segment", scene, "-o", "b.tif", *words)
    assert "--tile-size" in words
    assert np.array_equal(read_labels("a.tif"), read_labels("b.tif"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--tile-size", 3), "tile_size must be"),
        ((*TILES, "--filter", "color_mean_shift", "--update", "in_place"), "cannot work in tiles"),
        ((*TILES, "--n-segments", 50_000), "lower n_segments"),
    ],
)
def test_refusals(cli, geotiff, bands, arguments, message):
    cli("segment", geotiff(bands), "-o", "a.tif", *arguments, fails=message)
    assert not Path("a.tif").exists()


def test_a_damaged_tile_leaves_nothing(cli, geotiff, bands):
    scene = geotiff(bands[..., :3], tiled=True, blockxsize=64, blockysize=64, compress="deflate")
    with tifffile.TiffFile(scene) as tiff:
        start = tiff.pages.first.dataoffsets[12]
    with scene.open("r+b") as file:
        file.seek(start)
        file.write(bytes(4000))
    cli("segment", scene, *everything("a"), *TILES, fails="damaged")
    assert [path.name for path in Path().iterdir()] == ["scene.tif"]


def test_a_full_disk_is_named(cli, geotiff, bands, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("shiftseg.tiling.spill.Spill.put_all", full)
    cli("segment", geotiff(bands), *TILES, fails="No space left on device")


def test_without_dask_the_extra_is_named(cli, geotiff, bands, monkeypatch):
    monkeypatch.setitem(sys.modules, "dask", None)
    cli("segment", geotiff(bands), *TILES, fails="'dask' extra")


@pytest.mark.parametrize("method", [(), (*EXACT, "--connectivity", 1), EXACT])
def test_resumed_polygons_are_of_the_same_type(cli, geotiff, bands, method):
    arguments = "segment", geotiff(bands), *method, *TILES, "-o", "a.tif", "--polygons"
    cli(*arguments, "at_once.gpkg")
    cli(*arguments, "resumed.gpkg", "--resume")
    cli("measure", "a.tif", "scene.tif", "--polygons", "whole.gpkg")
    layers = (pyogrio.read_info(f"{name}.gpkg") for name in ("at_once", "resumed", "whole"))
    kind = "MultiPolygon" if method == EXACT else "Polygon"
    assert [layer["geometry_type"] for layer in layers] == [kind] * 3


def test_corrected_labels_are_counted_and_may_be_in_pieces(cli, geotiff, bands):
    arguments = "segment", geotiff(bands), *TILES, "-o", "a.tif"
    cli(*arguments)
    with rasterio.open("a.tif", "r+", IGNORE_COG_LAYOUT_BREAK="YES") as file:
        labels = np.full(file.shape, 9, np.int32)
        labels[:, 100:110] = 4
        file.write(labels, 1)
    assert ": 2 segments" in cli(*arguments, "--polygons", "a.gpkg", "--resume")
    assert shapely.get_num_geometries(shapes_in("a.gpkg")).tolist() == [1, 2]
