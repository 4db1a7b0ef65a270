import pickle
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import pyvips
import tifffile
from PIL import Image, ImageOps
from rasterio.enums import ColorInterp
from rasterio.transform import Affine

from shiftseg.errors import FileError, ImageError, LimitError, OptionError
from shiftseg.files.reading.readers import open_image, read_image, read_labels


@pytest.mark.parametrize("kind", ["PNG", "BMP", "TIFF", "WEBP", "PPM"])
@pytest.mark.parametrize("name", ["a.JPG", "снимок 写真 [1].png", "no suffix"])
def test_the_content_decides_not_the_name(tmp_path, rgb, kind, name):
    Image.fromarray(rgb).save(tmp_path / name, kind, lossless=True)
    image = read_image(tmp_path / name)
    assert np.array_equal(image.pixels, rgb)
    assert image.options == {"channel_axis": -1}


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp", ".avif", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(tmp_path, rgb, suffix, orientation):
    path = tmp_path / f"a{suffix}"
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(rgb).save(path, exif=exif, **({"speed": 10} if suffix == ".avif" else {}))
    if suffix == ".tif":
        expected = pyvips.Image.new_from_file(path).autorot().numpy()
    else:
        expected = np.asarray(ImageOps.exif_transpose(Image.open(path)))
    assert expected.shape[:2] == ((32, 24) if orientation > 4 else (24, 32))
    assert np.array_equal(read_image(path).pixels, expected)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".ppm"])
def test_all_16_bits(tmp_path, rng, suffix):
    samples = rng.integers(0, 2**16, (9, 11, 3), np.uint16)
    path = tmp_path / f"a{suffix}"
    if suffix == ".ppm":
        path.write_bytes(b"P6\n11 9\n65535\n" + samples.astype(">u2").tobytes())
    else:
        imagecodecs.imwrite(path, samples)
    assert np.array_equal(read_image(path).pixels, samples)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp"])
def test_a_wide_gamut_profile_is_converted(tmp_path, rgb, suffix):
    wide = pyvips.Image.new_from_array(rgb // 2 + 64, interpretation="srgb").icc_transform("p3")
    path = tmp_path / f"a{suffix}"
    Image.fromarray(wide.numpy()).save(
        path, icc_profile=wide.get("icc-profile-data"), lossless=True
    )
    assert np.abs(wide.numpy() - (rgb // 2 + 64.0)).max() > 10
    assert np.abs(read_image(path).pixels - (rgb // 2 + 64.0)).max() <= 3


@pytest.mark.parametrize("mode", ["P", "CMYK", "1", "L", "YCbCr", "LAB"])
def test_tiff_colour_encodings(tmp_path, rgb, mode):
    picture = Image.fromarray(rgb).convert(mode)
    picture.save(tmp_path / "a.tif")
    expected = np.asarray(picture if mode in "1L" else picture.convert("RGB"))
    assert np.abs(read_image(tmp_path / "a.tif").pixels - expected.astype(int)).max() <= 2


@pytest.mark.parametrize("suffix", [".png", ".webp"])
def test_broken_metadata_spoils_no_picture(tmp_path, rgb, suffix):
    broken = {"exif": b"Exif\0\0nonsense", "icc_profile": bytes(16) + b"RGB " + bytes(200)}
    Image.fromarray(rgb).save(tmp_path / f"a{suffix}", lossless=True, **broken)
    assert np.array_equal(read_image(tmp_path / f"a{suffix}").pixels, rgb)


def test_white_is_zero_is_turned_round(tmp_path, rgb):
    tifffile.imwrite(tmp_path / "a.tif", rgb[..., 0], photometric="miniswhite")
    assert np.array_equal(read_image(tmp_path / "a.tif").pixels, 255 - rgb[..., 0])


def test_an_imagej_lookup_table_is_only_for_display(tmp_path, rng, rgb):
    table = rng.integers(0, 2**16, (3, 256), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", rgb[..., 0], imagej=True, colormap=table)
    assert np.array_equal(read_image(tmp_path / "a.tif").pixels, rgb[..., 0])


def test_ome_names_and_pixel_size(tmp_path, rgb):
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP", "gfp"]}}
    metadata |= {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5}
    path = tmp_path / "a.ome.tif"
    tifffile.imwrite(path, np.moveaxis(rgb, -1, 0), photometric="minisblack", metadata=metadata)
    image = read_image(path, bands="dapi")
    assert image.band_names == ("DAPI", "GFP", "gfp_3")
    assert image.header.pixel_size == (0.5, 0.25)
    assert np.array_equal(image.pixels, rgb[..., 0])


@pytest.mark.parametrize("suffix", [".png", ".webp", ".tif", ".npy"])
def test_transparent_pixels_are_no_data_and_alpha_is_no_colour(tmp_path, rgb, suffix):
    alpha = np.full(rgb.shape[:2], 255, np.uint8)
    alpha[:5] = 0
    path = tmp_path / f"a{suffix}"
    if suffix == ".npy":
        np.save(path, np.dstack([rgb, alpha]))
    else:
        Image.fromarray(np.dstack([rgb, alpha])).save(path, lossless=True)
    image = read_image(path)
    assert np.array_equal(image.pixels[5:], rgb[5:])
    assert np.array_equal(image.options["mask"], alpha > 0)


def test_near_infrared_that_the_writer_tagged_as_alpha_is_a_band(geotiff, rng):
    samples = rng.integers(0, 256, (24, 32, 4), np.uint8)
    path = geotiff(samples)
    assert tifffile.TiffFile(path).pages[0].extrasamples == (tifffile.EXTRASAMPLE.UNASSALPHA,)
    image = read_image(path)
    assert np.array_equal(image.pixels, samples)
    assert image.valid is None


def test_alpha_after_four_bands(geotiff, rng):
    samples = rng.integers(1, 256, (24, 32, 5), np.uint8)
    samples[..., 4] = 255 * (np.arange(32) > 3)

    def tag(file):
        file.colorinterp = [*file.colorinterp[:4], ColorInterp.alpha]

    image = read_image(geotiff(samples, edit=tag, interleave="band"))
    assert image.pixels.shape == (24, 32, 4)
    assert np.array_equal(image.valid, samples[..., 4] > 0)


def test_dark_pixels_with_one_band_at_nodata_are_data(geotiff, rgb):
    rgb[0], rgb[1, :, 2] = 0, 0
    for bands in (None, "3"):
        valid = read_image(geotiff(rgb, nodata=0), bands=bands).valid
        assert not valid[0].any()
        assert valid[1:].all()


def test_a_fill_value_in_one_band_is_never_data(geotiff, rgb):
    samples = rgb.astype(np.int16)
    samples[1, :, 2] = -9999
    path = geotiff(samples, nodata=-9999)
    assert np.array_equal(read_image(path).valid, samples[..., 2] > 0)
    assert read_image(path, bands=[1, 2]).valid is None


def test_masks_add_up(tmp_path, geotiff, rgb):
    rgb[0], rgb[1] = 0, 7
    stored, extra = np.ones((2, 24, 32), bool)
    stored[2] = extra[3] = False
    Image.fromarray(extra).save(tmp_path / "mask.png")
    path = geotiff(rgb, nodata=0, edit=lambda file: file.write_mask(stored))
    image = read_image(path, nodata=7, mask=tmp_path / "mask.png")
    assert image.valid.all(axis=1).tolist() == [False] * 4 + [True] * 20
    more = np.arange(24)[:, None] != np.full(32, 4)
    for mask in (more, np.where(more, 1, np.nan), np.ma.masked_array(np.ones((24, 32)), ~more)):
        assert image._with_options({"mask": mask})["mask"].sum() == 19 * 32


def test_a_mask_must_cover_the_image(geotiff, rgb):
    scene = geotiff(rgb)
    with pytest.raises(ImageError, match="32×23"):
        read_image(scene, mask=geotiff(rgb[1:], "small.tif"))
    with pytest.raises(ImageError, match="elsewhere"):
        read_image(scene, mask=geotiff(rgb, "far.tif", transform=Affine(10, 0, 0, 0, -10, 0)))


def test_a_world_file_places_a_photo(tmp_path, rgb):
    Image.fromarray(rgb).save(tmp_path / "a.png")
    (tmp_path / "a.pgw").write_text("2\n0\n0\n-2\n101\n499\n")
    image = read_image(tmp_path / "a.png")
    assert image.georeference.transform == Affine(2, 0, 100, 0, -2, 500)
    assert image.options["content"] == "scene"


@pytest.mark.parametrize("driver", ["HFA", "ENVI", "COG"])
def test_other_gdal_formats(geotiff, rgb, driver):
    image = read_image(geotiff(rgb.astype(np.uint16), "scene.img", driver=driver))
    assert np.array_equal(image.pixels, rgb)
    assert image.georeference.crs.to_epsg() == 32633


def test_bands(geotiff, rng):
    samples = rng.integers(0, 9999, (8, 9, 6), np.uint16)
    path = geotiff(samples, edit=lambda file: file.set_band_description(6, "NIR"))
    assert np.array_equal(read_image(path, bands="nir, 2-3").pixels, samples[..., [5, 1, 2]])
    assert read_image(path, bands=[4, 3, 2]).options["color_space"] == "native"
    for bad in ("0", "7", "red", "", "1,1"):
        with pytest.raises(OptionError, match="band"):
            read_image(path, bands=bad)


@pytest.mark.parametrize("kind", ["geo", "tiled", "channels", "npy", "png"])
def test_windows_equal_the_whole_in_another_process(tmp_path, geotiff, rgb, kind):
    rgba = np.dstack([rgb, np.where(np.indices((24, 32))[0] < 12, 0, 255).astype(np.uint8)])
    path = tmp_path / f"a.{kind}"
    match kind:
        case "geo":
            path = geotiff(rgba)
        case "tiled":
            tifffile.imwrite(path, rgba, tile=(16, 16), compression="lzw")
        case "channels":
            tifffile.imwrite(path, np.moveaxis(rgba, -1, 0), imagej=True, metadata={"axes": "CYX"})
        case "npy":
            np.save(path, rgba)
        case "png":
            Image.fromarray(rgba).save(path)
    whole = read_image(path)
    window = slice(3, 11), slice(9, 30)  # Nothing in it is opaque, so it alone shows no alpha.
    part = pickle.loads(pickle.dumps(open_image(path).settled())).read(window)
    assert np.array_equal(part.pixels, whole.pixels[window])
    assert (part.valid is None) == (whole.valid is None) == (kind == "channels")


@pytest.mark.parametrize(
    "layout",
    [
        {"byteorder": ">"},
        {"tile": (16, 16)},
        {"tile": (16, 16), "compression": "jpeg"},
        {"rowsperstrip": 5, "compression": "zlib", "predictor": True},
        {"tile": (16, 32), "compression": "lzw", "planarconfig": "separate"},
        {"rowsperstrip": 7, "compression": "zstd", "ome": True, "photometric": "minisblack"},
    ],
)
def test_any_window_of_any_tiff_layout(tmp_path, rng, layout):
    samples = rng.integers(0, 256, (37, 41, 3), np.uint16 if "byteorder" in layout else np.uint8)
    planar = "planarconfig" in layout or "ome" in layout
    stored = np.moveaxis(samples, -1, 0) if planar else samples
    tifffile.imwrite(tmp_path / "a.tif", stored, **{"photometric": "rgb"} | layout)
    source = open_image(tmp_path / "a.tif")
    assert source.header.windowed
    whole = source.read().pixels
    for _ in range(20):
        window = tuple(slice(*sorted(rng.choice(side + 1, 2, replace=False))) for side in (37, 41))
        assert np.array_equal(source.read(window).pixels, whole[window])


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp", ".avif", ".tif"])
def test_animations_and_pages_are_refused(tmp_path, rgb, suffix):
    first, *others = (Image.fromarray(rgb // n) for n in (1, 2, 3))
    first.save(tmp_path / f"a{suffix}", save_all=True, append_images=others)
    with pytest.raises(ImageError, match=r"(animation|stack) of 3"):
        read_image(tmp_path / f"a{suffix}")


def test_the_planes_of_a_stack_can_be_called_channels(tmp_path, rng):
    stack = rng.integers(0, 99, (5, 24, 32), np.uint16)
    tifffile.imwrite(tmp_path / "z.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    tifffile.imwrite(tmp_path / "t.tif", stack, ome=True, metadata={"axes": "TYX"})
    tifffile.imwrite(tmp_path / "plain.tif", stack)
    np.save(tmp_path / "a.npy", stack)
    for name in ("z.tif", "t.tif", "plain.tif", "a.npy"):
        pixels = read_image(tmp_path / name, channel_axis=0).pixels
        assert np.array_equal(pixels, np.moveaxis(stack, 0, -1))


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_plain_jpeg_2000_is_read_as_the_same_png(tmp_path, example, mode):
    for name in ("a.jp2", "a.png"):
        Image.open(example).convert(mode).save(tmp_path / name)
    assert read_image(tmp_path / "a.jp2").options == read_image(tmp_path / "a.png").options


def test_a_pyramid_is_one_scene(tmp_path, rgb):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(rgb, tile=(16, 16), metadata=None)
        file.write(rgb[::2, ::2], tile=(16, 16), subfiletype=1, metadata=None)
    image = read_image(tmp_path / "a.tif")
    assert np.array_equal(image.pixels, rgb)
    assert image.options["content"] == "scene"


def test_a_thumbnail_is_passed_over(tmp_path, rgb):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(rgb[:5, :5], subfiletype=1, metadata=None)
        file.write(rgb, metadata=None)
    assert np.array_equal(read_image(tmp_path / "a.tif").pixels, rgb)


@pytest.mark.parametrize(
    "kind", ["png", "jpg", "webp", "avif", "gif", "bmp", "tif", "npy", "geo", "imagej", "ome"]
)
@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.9])
def test_a_cut_file_is_refused(tmp_path, geotiff, rng, kind, kept):
    samples = rng.integers(0, 256, (64, 64, 3), np.uint8)
    path = tmp_path / f"a.{kind}"
    if kind == "geo":
        path = geotiff(samples)
    elif kind == "npy":
        np.save(path, samples)
    elif kind in ("imagej", "ome"):
        tifffile.imwrite(path, samples.T, metadata={"axes": "CYX"}, **{kind: True})
    else:
        Image.fromarray(samples).save(path)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ImageError, match="truncated" if kept else "empty"):
        read_image(path)


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (b"\0\0\0\x18ftypcrx \0\0\0\0crx isom", "raw file"),
        (b"%PDF-1.7", "document"),
        (b"OLYMPUSRAWFORMAT", "OME-TIFF"),
        (b"<html>Not found</html>", "not an image"),
    ],
)
def test_other_formats_are_named(tmp_path, start, cause):
    (tmp_path / "a.jpg").write_bytes(start)
    with pytest.raises(ImageError, match=cause):
        read_image(tmp_path / "a.jpg")


def test_a_missing_file(tmp_path):
    with pytest.raises(FileError, match="No such file"):
        read_image(tmp_path / "a.png")


def test_georeferencing_is_never_dropped_for_lack_of_the_extra(geotiff, rgb, without_rasterio):
    path = geotiff(rgb)
    without_rasterio()
    with pytest.raises(ImportError, match="'geo' extra"):
        read_image(path)


def test_the_limit_is_judged_from_the_header(tmp_path, rgb):
    encoded = bytearray(imagecodecs.png_encode(rgb))
    encoded[16:24] = struct.pack(">II", 60_000, 60_000)
    encoded[29:33] = struct.pack(">I", zlib.crc32(encoded[12:29]))
    (tmp_path / "a.png").write_bytes(encoded)
    with pytest.raises(LimitError, match="tiles"):
        read_image(tmp_path / "a.png")


def test_too_many_bands_can_be_picked_from(geotiff):
    path = geotiff(np.ones((2, 2, 600), np.uint8))
    with pytest.raises(LimitError, match="--bands"):
        read_image(path)
    assert read_image(path, bands="1-5").pixels.shape == (2, 2, 5)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".bmp"])
def test_a_palette_of_labels_is_read_as_indices(tmp_path, rng, suffix):
    labels = rng.integers(0, 9, (7, 8), np.uint8)
    picture = Image.fromarray(labels)
    picture.putpalette(rng.integers(0, 256, 768).tolist())
    picture.save(tmp_path / f"a{suffix}")
    assert np.array_equal(read_labels(tmp_path / f"a{suffix}"), labels)


def test_labels_as_colours_floats_and_with_nodata(tmp_path, geotiff):
    Image.fromarray(np.uint8([[(1, 0, 0), (0, 1, 0), (1, 0, 0)]])).save(tmp_path / "a.png")
    assert read_labels(tmp_path / "a.png").tolist() == [[65536, 256, 65536]]
    path = geotiff(np.float32([[3, 9, np.nan]]), nodata=9)
    assert read_labels(path, declared_nodata=True).tolist() == [[3, None, None]]
    with pytest.raises(ImageError, match="fractions"):
        read_labels(geotiff(np.float32([[0.5]])))


@pytest.mark.parametrize("read", [read_image, read_labels])
def test_pickled_objects_are_named_and_not_loaded(tmp_path, rgb, read):
    np.save(tmp_path / "a_seg.npy", {"masks": rgb[..., 0]}, allow_pickle=True)
    with pytest.raises(ImageError, match="pickled Python objects"):
        read(tmp_path / "a_seg.npy")
