"""DICOM files and folders of slices, against ITK."""

import gzip
import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK
from pydicom.uid import generate_uid

from shiftseg import read_image, write_labels
from shiftseg.errors import ImageError

EXAMPLES = Path(pydicom.__file__).parent / "data/test_files"
SECRETS = {"PatientName": "Quixote^Zebedee", "PatientID": "ZX81736", "PatientBirthDate": "19470923"}


@pytest.fixture
def scan(tmp_path, rng):
    """Six oblique slices whose names and numbers are in another order than their places."""
    (folder := tmp_path / "Quixote").mkdir()
    for place, number in enumerate(rng.permutation(6)):
        about = pydicom.dcmread(EXAMPLES / "CT_small.dcm")
        pixels = about.pixel_array[place : place + 20, 40:64].copy()
        about.set_pixel_data(pixels, "MONOCHROME2", 16, generate_instance_uid=False)
        about.SOPInstanceUID = generate_uid(entropy_srcs=[str(number)])
        about.update(SECRETS | {"InstanceNumber": int(number), "PixelSpacing": [0.5, 0.25]})
        about.ImageOrientationPatient = [1, 0, 0, 0, 0.8, 0.6]
        about.ImagePositionPatient = [7, round(8 - 1.2 * place, 3), round(9 + 1.6 * place, 3)]
        about.RescaleSlope = 1 + place
        about.save_as(folder / f"Zebedee.{number}")
    return folder


def test_a_folder_of_slices_is_the_volume_that_itk_reads(tmp_path, scan):
    names = SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(scan))
    theirs = SimpleITK.ReadImage(names, SimpleITK.sitkFloat32)
    for image in (read_image(scan), read_image(sorted(scan.iterdir()), axes="zyx")):
        assert np.array_equal(image.pixels, SimpleITK.GetArrayFromImage(theirs))
        assert image.header.spacing == pytest.approx((2000, 500, 250))
    write_labels(tmp_path / "a.nii", np.ones(image.pixels.shape, int), image)
    assert SimpleITK.ReadImage(tmp_path / "a.nii").IsSameImageGeometryAs(theirs, 1e-4, 1e-4)


@pytest.mark.parametrize("options", [[], ["--stack"], ["--stack", "--axes", "zyx"]])
@pytest.mark.parametrize("name", ["a.nii.gz", "a.tif"])
def test_nothing_about_the_patient_reaches_an_output(cli, scan, name, options):
    given = sorted(scan.iterdir()) if len(options) == 3 else [scan]
    line = [
        "segment",
        *given,
        *options,
        "-o",
        name,
        "--preview",
        "a.png",
        "--grouping",
        "components",
    ]
    cli(*line)
    assert read_image(name).header.shape == (6, 20, 24)
    about = pydicom.dcmread(scan / "Zebedee.0")
    secrets = "Quixote", "Zebedee", about.PatientID, about.PatientBirthDate, about.SeriesInstanceUID
    for path in map(Path, (name, "a.png")):
        content = (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes())
        assert b'"software": "shiftseg"' in content
        assert not [each for each in secrets if each.encode() in content]
    assert "done before" in cli(*line, "--resume").out


def test_a_missing_slice_is_noticed(scan):
    by_place = sorted(scan.iterdir(), key=lambda path: pydicom.dcmread(path).RescaleSlope)
    by_place[2].unlink()
    with pytest.raises(ImageError, match="unevenly"):
        read_image(scan)


def test_a_cut_slice_is_named(scan):
    (scan / "Zebedee.3").write_bytes((scan / "Zebedee.3").read_bytes()[:-300])
    with pytest.raises(ImageError, match=r"Zebedee\.3 is truncated"):
        read_image(scan)


def test_images_of_several_series_are_a_batch(cli):
    Path("in").mkdir()
    for name in ("CT_small.dcm", "MR_small.dcm"):
        shutil.copy(EXAMPLES / name, "in")
    cli("segment", "in", "--stack", "-o", "a.tif", fails="several series")
    Path("in/cut.dcm").write_bytes(Path("in/CT_small.dcm").read_bytes()[:300])
    line = "segment", "in", "-o", "out", "--grouping", "components"
    assert "2 done" in cli(*line, fails="cut.dcm").out


@pytest.mark.parametrize(
    "name",
    [
        *("MR_small_RLE", "MR_small_bigendian", "MR_small_jp2klossless", "image_dfl"),
        *("MR_small_jpeg_ls_lossless", "SC_rgb_jpeg_gdcm", "examples_rgb_color"),
    ],
)
def test_each_encoding_is_decoded_and_refused_when_cut(tmp_path, name):
    path = EXAMPLES / f"{name}.dcm"
    theirs = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))[0]
    assert np.array_equal(read_image(path).pixels, theirs)
    (tmp_path / "cut.dcm").write_bytes(path.read_bytes()[:-400])
    with pytest.raises(ImageError, match="truncated"):
        read_image(tmp_path / "cut.dcm")


def test_a_cine_loop_is_a_series_and_a_palette_gives_colours():
    image = read_image(EXAMPLES / "examples_ybr_color.dcm")
    assert np.array_equal(image.pixels, pydicom.pixels.pixel_array(image.source.path))
    assert (image.header.axes, image.header.frame_interval) == ("tyx", pytest.approx(0.033333))
    assert read_image(EXAMPLES / "examples_palette.dcm").band_names == ("red", "green", "blue")


def test_the_frames_of_an_enhanced_file_have_their_own_places(tmp_path, rng):
    about = pydicom.dcmread(EXAMPLES / "liver_1frame.dcm")
    voxels = rng.integers(0, 99, (3, 8, 10), np.uint8)
    about.set_pixel_data(voxels, "MONOCHROME2", 8)
    for group, z in zip(about.PerFrameFunctionalGroupsSequence, (6, 3, 0), strict=True):
        group.PlanePositionSequence[0].ImagePositionPatient = [0, 0, z]
    about.save_as(tmp_path / "a.dcm")
    image = read_image(tmp_path / "a.dcm")
    assert np.array_equal(image.pixels, voxels[::-1])
    assert image.header.spacing == pytest.approx((3000, 810.547, 810.547))


def test_labels_keep_a_pixel_size_that_is_coarser_than_print(tmp_path):
    image = read_image(EXAMPLES / "CT_small.dcm")
    write_labels(tmp_path / "a.tif", image.pixels > 0, image)
    assert read_image(tmp_path / "a.tif").header.pixel_size == pytest.approx((661.468, 661.468))
