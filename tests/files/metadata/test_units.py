"""No format invents a unit, and none loses one."""

import nibabel
import numpy as np
import pytest
import tifffile
import zarr

from shiftseg import read_image, write_image, write_labels

STACK = np.arange(2 * 3 * 8 * 10, dtype=np.uint16).reshape(2, 3, 8, 10)
NAMES = ["b.tif", "b.ome.tif", "b.zarr", "b.nii"]


def copied(source, target):
    image = read_image(source)
    write_labels(target, image.pixels, image)
    return read_image(target).header


@pytest.mark.parametrize("name", NAMES)
def test_an_unknown_step_between_slices_stays_unknown(tmp_path, name):
    metadata = {"axes": "TZYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    tifffile.imwrite(tmp_path / "a.ome.tif", STACK, metadata=metadata)
    header = copied(tmp_path / "a.ome.tif", tmp_path / name)
    assert header.slice_size is None
    assert header.pixel_size == (
        None if name == "b.nii" else (0.5, 0.5)
    )  # It has one unit for all.


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("unit", "seconds"), [("millisecond", 1e-3), ("microsecond", 1e-6), ("minute", 60)]
)
def test_nanometres_and_any_interval_are_kept(tmp_path, name, unit, seconds):
    axes = [{"name": "t", "unit": unit}] + [{"name": n, "unit": "nanometer"} for n in "zyx"]
    level = {"path": "0", "coordinateTransformations": [{"scale": [50, 40, 8, 4]}]}
    about = {"multiscales": [{"axes": axes, "datasets": [level]}]}
    zarr.create_group(tmp_path / "a.zarr", attributes=about).create_array("0", data=STACK)
    header = copied(tmp_path / "a.zarr", tmp_path / name)
    assert (header.slice_size, *header.pixel_size) == pytest.approx((0.04, 0.008, 0.004))
    assert header.frame_interval == pytest.approx(50 * seconds)


@pytest.mark.parametrize(
    ("kind", "metadata"),
    [
        ("ome", {"TimeIncrement": 50, "TimeIncrementUnit": "µs"}),
        ("imagej", {"finterval": 50, "tunit": r"\u00B5s"}),
        ("imagej", {"finterval": 0.05, "tunit": "msec"}),
    ],
)
def test_the_interval_of_a_tiff(tmp_path, kind, metadata):
    tifffile.imwrite(
        tmp_path / "a.tif", STACK, metadata=metadata | {"axes": "TZYX"}, **{kind: True}
    )
    assert read_image(tmp_path / "a.tif").header.frame_interval == pytest.approx(5e-5)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", ["int64", "uint64", "float16"])
def test_a_stack_of_a_rare_type_keeps_its_values_and_its_scale(tmp_path, name, dtype):
    pixels = STACK.astype(dtype) * (0.25 if dtype == "float16" else 2**40)
    write_image(tmp_path / name, pixels, axes="tzyx", spacing=(4, 1, 1))
    image = read_image(tmp_path / name)
    assert np.array_equal(image.pixels, pixels)
    assert image.header.axes == "tzyx"
    assert image.header.spacing == (4, 1, 1)
    assert name != "b.nii" or np.array_equal(nibabel.load(tmp_path / name).dataobj, pixels.T)


@pytest.mark.parametrize("name", ["b.tif", "b.ome.tif", "b.zarr"])
@pytest.mark.parametrize("axes", ["yx", "tyx", "iyx", "zyx", "izyx"])
def test_a_spacing_without_a_unit_comes_back(tmp_path, name, axes):
    spacing = (4, 2, 0.5)[-2 - ("z" in axes) :]
    write_image(tmp_path / name, np.ones((3,) * len(axes), np.uint8), axes=axes, spacing=spacing)
    header = read_image(tmp_path / name).header
    assert (header.spacing, header.pixel_size) == (spacing, None)


@pytest.mark.parametrize("name", ["b.tif", "b.nii"])
def test_a_plane_keeps_its_spacing_with_a_mask_or_as_nifti(tmp_path, name):
    pixels = np.ma.masked_array(np.ones((3, 3), np.uint8), np.eye(3) * (name == "b.tif"))
    write_image(tmp_path / name, pixels, spacing=(2, 0.5))
    assert read_image(tmp_path / name).header.spacing == (2, 0.5)


def test_the_resolution_of_a_picture_from_elsewhere_is_no_spacing(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK[0, 0], resolution=(2, 3), resolutionunit="none")
    assert read_image(tmp_path / "a.tif").header.spacing is None
