"""What the metadata of an OME-Zarr image says of its array."""

import numpy as np
import pytest
import zarr

from shiftseg import read_image

VOLUME = np.arange(3 * 8 * 10, dtype=np.uint16).reshape(3, 8, 10) % 7


@pytest.fixture
def store(tmp_path):
    def save(names="zyx", first="space"):
        kinds = [(first, "micrometer" if first == "space" else "millisecond")]
        kinds += [("space", "micrometer")] * 2
        axes = [{"name": n, "type": k, "unit": u} for n, (k, u) in zip(names, kinds, strict=True)]
        levels = [
            {"path": f"s{n}", "coordinateTransformations": [{"type": "scale", "scale": [4, n, n]}]}
            for n in (1, 2)
        ]
        about = {"multiscales": [{"axes": axes, "datasets": levels}]}
        group = zarr.create_group(tmp_path / "a.zarr", zarr_format=2, attributes=about)
        for n in (1, 2):
            dimensions = {"_ARRAY_DIMENSIONS": list(names)}
            group.create_array(f"s{n}", data=VOLUME[:, ::n, ::n], attributes=dimensions)
        return tmp_path / "a.zarr"

    return save


def test_zeros_are_data(store):
    assert read_image(store()).valid is None


@pytest.mark.parametrize("names", [("slice", "y", "x"), ("plane", "v", "u")])
def test_an_axis_is_known_by_its_type(store, names):
    header = read_image(store(names)).header
    assert (header.axes, header.shape, header.spacing) == ("zyx", VOLUME.shape, (4, 1, 1))


def test_frames_are_known_by_their_type(store):
    header = read_image(store(("frame", "y", "x"), "time")).header
    assert (header.axes, header.frame_interval) == ("tyx", 0.004)


def test_a_level_that_is_named_has_its_own_scale(store):
    image = read_image(store() / "s2")
    assert np.array_equal(image.pixels, VOLUME[:, ::2, ::2])
    assert (image.header.spacing, image.valid) == ((4, 2, 2), None)
