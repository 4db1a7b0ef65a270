"""Microscopes' and scanners' files, each against its maker's library or a second reader."""

import pickle

import liffile
import mrcfile
import nd2
import nrrd
import numpy as np
import pytest
import SimpleITK
import tifffile
from pylibCZIrw import czi

from shiftseg import read_image, read_labels, write_labels
from shiftseg.errors import ImageError, OptionError

SAMPLES = {
    "s_1_t_1_c_1_z_1.czi": ("yx", (325, 475), ("Bright",), (1.08333, 1.08333)),
    "cluster.nd2": ("tzyx", (3, 10, 31, 38), ("5-FAM/pH 9.0", "FM 4-64/2% CHAPS"), (0.167809,) * 2),
    "xz-example.lif": ("tyx", (20, 128, 128), ("Green", "Red"), (0.140279, 0.140280)),
    "CT_small.dcm": ("yx", (128, 128), ("b1",), (661.468, 661.468)),
    "BallBinary30x30x30.nrrd": ("zyx", (30, 30, 30), ("b1",), None),
    "EMD-3197.map": ("zyx", (20, 20, 20), ("b1",), (11.4e-4, 11.4e-4)),
    "FEI-Helios-Ebeam-8bits.tif": ("yx", (471, 512), ("b1",), (3.3724, 3.3724)),
    "olympus_SIS.tif": ("yx", (101, 112), ("b1",), (2.39279e-5, 2.39279e-5)),
}


@pytest.fixture
def folder(data):
    return data / "formats/instruments"


def second_opinion(path):
    match path.suffix:
        case ".czi":
            with czi.open_czi(str(path)) as file:
                return file.read()
        case ".nd2":
            return np.moveaxis(nd2.imread(path), 2, -1)
        case ".lif":
            return np.moveaxis(liffile.imread(path), 1, -1)
        case ".tif":
            return tifffile.imread(path, key=-1)
    return SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path, imageIO=io_of(path)))


def io_of(path):
    return {".map": "MRCImageIO", ".dcm": "GDCMImageIO", ".nrrd": "NrrdImageIO"}[path.suffix]


def windows_agree(image):
    """A window, read in another process, is that part of the whole."""
    window = tuple(slice(length // 3, length - length // 4) for length in image.header.shape)
    sent = pickle.loads(pickle.dumps(image.source))
    return np.array_equal(sent.read(window).samples, image.samples[window])


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_has_its_pixels_axes_and_scale(folder, name):
    axes, shape, bands, size = SAMPLES[name]
    image = read_image(folder / name, at="i=0")
    assert (image.header.axes, image.header.shape, image.band_names) == (axes, shape, bands)
    assert image.header.pixel_size == (size and pytest.approx(size, rel=1e-5))
    assert np.array_equal(image.pixels, second_opinion(folder / name).squeeze())
    assert image.samples.dtype == image.header.dtype
    assert windows_agree(image)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_goes_to_labels(cli, folder, name):
    at = ["--at", "i=0,t=1"] * name.endswith(".lif")
    cli("segment", folder / name, "-o", "labels.tif", *at, "--grouping", "components")
    assert read_labels("labels.tif").shape == SAMPLES[name][1][bool(at) :]


@pytest.mark.parametrize("kept", [0.02, 0.5, 0.9, 0.99])
@pytest.mark.parametrize("name", SAMPLES)
def test_a_cut_sample_is_refused(tmp_path, folder, name, kept):
    content = (folder / name).read_bytes()
    if "olympus" in name:  # No tag that tifffile knows leads to the rest of this file.
        content = content[:40_800]
    (tmp_path / name).write_bytes(content[: int(kept * len(content))])
    with pytest.raises(ImageError, match=r"truncated|cut short"):
        read_image(tmp_path / name, at="i=0")


def test_steps_in_depth_and_time(folder):
    header = read_image(folder / "cluster.nd2").header
    with nd2.ND2File(folder / "cluster.nd2") as file:
        times = [each["Time [s]"] for each in file.events() if each.get("Z Index") == 0]
    assert (header.slice_size, header.frame_interval) == pytest.approx((0.5, np.diff(times).mean()))
    assert read_image(folder / "xz-example.lif", at="i=0").header.frame_interval == pytest.approx(
        0.53
    )


def test_scenes_that_differ_are_listed_and_picked(folder):
    with pytest.raises(OptionError, match=r"3 images .*i=1 'xzy' \(128, 23, 128\).*--at i=0"):
        read_image(folder / "xz-example.lif")
    image = read_image(folder / "xz-example.lif", at="i=1")
    stored = liffile.imread(folder / "xz-example.lif", 1)
    assert np.array_equal(image.pixels, stored.transpose(2, 0, 3, 1))
    assert image.header.spacing == pytest.approx((0.140279, 0.229062, 0.140280), rel=1e-5)
    assert read_image(folder / "xz-example.lif", at="i=0", axes="zcyx").header.axes == "zyx"


@pytest.mark.parametrize(
    "compression", ["uncompressed:", "zstd0:", "zstd1:", "zstd1:PreProcess=HiLoByteUnpack"]
)
def test_a_czi_of_scenes_in_tiles(tmp_path, rng, compression):
    stack = rng.integers(0, 2**16, (2, 2, 3, 10, 24, 2), np.uint16)
    with czi.create_czi(str(tmp_path / "a.czi"), compression_options=compression) as file:
        for scene, t, z, c, left in np.ndindex(2, 2, 3, 2, 2):
            tile = stack[scene, t, z, :, 10 * left : 14 + 10 * left, c, None].copy()
            file.write(tile, (100 * scene + 10 * left, -7), {"T": t, "Z": z, "C": c}, scene=scene)
        scale = {"scale_x": 2e-7, "scale_y": 3e-7, "scale_z": 1e-6}
        file.write_metadata(channel_names={0: "DAPI", 1: "GFP"}, **scale)
    image = read_image(tmp_path / "a.czi")
    assert np.array_equal(image.pixels, stack)
    assert (image.header.axes, image.band_names) == ("itzyx", ("DAPI", "GFP"))
    assert image.header.spacing == pytest.approx((1, 0.3, 0.2))
    assert windows_agree(image)


@pytest.mark.parametrize("compression", ["uncompressed:", "zstd1:"])
def test_a_czi_in_colour(tmp_path, rgb, compression):
    with czi.create_czi(str(tmp_path / "a.czi"), compression_options=compression) as file:
        file.write(rgb[..., ::-1].copy())
    image = read_image(tmp_path / "a.czi")
    assert np.array_equal(image.pixels, rgb)
    assert image.band_names == ("red", "green", "blue")


@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr"])
@pytest.mark.parametrize("bands", [1, 2])
def test_labels_lie_on_an_nrrd_volume_in_itk(tmp_path, rng, name, bands):
    voxels = rng.integers(0, 99, (4, 5, 6, bands), np.int16).squeeze()
    volume = SimpleITK.GetImageFromArray(voxels, isVector=bands > 1)
    volume.SetSpacing((0.25, 0.5, 2))
    volume.SetOrigin((3, -4, 5))
    volume.SetDirection((0, 1, 0, -1, 0, 0, 0, 0, 1))
    SimpleITK.WriteImage(volume, tmp_path / name, useCompression=True)
    image = read_image(tmp_path / name)
    assert np.array_equal(image.pixels, voxels)
    assert (image.header.spacing, image.header.pixel_size) == ((2, 0.5, 0.25), None)
    assert set(image.source.files) == set(tmp_path.iterdir())
    write_labels(tmp_path / "b.nii", image.samples[..., 0], image)
    assert SimpleITK.ReadImage(tmp_path / "b.nii").IsSameImageGeometryAs(volume)


def test_an_nrrd_series_with_units(tmp_path):
    about = {
        "kinds": ["space", "space", "time"],
        "spacings": [2, 3, 4],
        "units": ["nm", "nm", "ms"],
    }
    nrrd.write(str(tmp_path / "a.nrrd"), np.ones((6, 5, 4), np.uint8), about)
    header = read_image(tmp_path / "a.nrrd").header
    assert (header.axes, header.shape, header.frame_interval) == ("tyx", (4, 5, 6), 0.004)
    assert header.pixel_size == pytest.approx((0.003, 0.002))


@pytest.mark.parametrize("axes", ["zyx", "iyx"])
def test_an_mrc_volume_or_stack(tmp_path, rng, axes):
    with mrcfile.new(tmp_path / "a.mrc", voxels := rng.random((4, 5, 6), np.float32)) as file:
        file.voxel_size = 10, 20, 30
        if axes == "iyx":
            file.set_image_stack()
    image = read_image(tmp_path / "a.mrc")
    assert np.array_equal(image.pixels, voxels)
    assert (image.header.axes, image.header.pixel_size) == (axes, pytest.approx((0.002, 0.001)))


def test_a_zeiss_electron_micrograph_with_a_thumbnail(tmp_path, rgb):
    tag = 34118, "s", 0, "AP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 2.5 nm\r\n", False
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(rgb[..., 0], extratags=[tag], metadata=None)
        file.write(rgb[::4, ::4], metadata=None)
    image = read_image(tmp_path / "a.tif")
    assert np.array_equal(image.pixels, rgb[..., 0])
    assert image.header.pixel_size == pytest.approx((0.0025, 0.0025))
