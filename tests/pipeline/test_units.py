"""Options whose sizes may have a unit."""

import numpy as np
import pytest
import tifffile

import shiftseg
from shiftseg.errors import OptionError


def calibrated(path, shape, **about):
    """A file whose pixels are 0.5 µm wide."""
    metadata = {"unit": "um", "axes": "ZYX"[-len(shape) :], **about}
    tifffile.imwrite(path, np.zeros(shape, "u1"), imagej=True, resolution=(2, 2), metadata=metadata)
    return shiftseg.read_image(path)


@pytest.mark.parametrize("name", ["object_size", "reach"])
@pytest.mark.parametrize(("text", "pixels"), [("12um", 24), ("1.2e-2 mm", 24), ("300nm", 0.6)])
def test_a_length_becomes_pixels(tmp_path, name, text, pixels):
    image = calibrated(tmp_path / "a.tif", (20, 20))
    assert image._with_options({name: text})[name] == pytest.approx(pixels)


@pytest.mark.parametrize(("slices", "pixels"), [(2, 24), (0.25, 48)])
def test_a_volume_counts_pixels_of_its_finest_axis(tmp_path, slices, pixels):
    image = calibrated(tmp_path / "a.tif", (5, 20, 20), spacing=slices)
    assert image._with_options({"reach": "12um"})["reach"] == pytest.approx(pixels)


@pytest.mark.parametrize("bad", ["12um2", "1ha", "12 parsnips", "0um", "1.2.3um", "1e999m", 0, "x"])
def test_what_is_no_length_is_refused(tmp_path, bad):
    with pytest.raises(OptionError, match=r"object_size must be .* a length"):
        shiftseg.segment(calibrated(tmp_path / "a.tif", (20, 20)), object_size=bad)


def test_a_length_is_no_area(tmp_path):
    with pytest.raises(OptionError, match="min_size must be"):
        shiftseg.segment(calibrated(tmp_path / "a.tif", (20, 20)), min_size="3um")


def test_an_array_has_no_units():
    with pytest.raises(OptionError, match="object_size 3um needs the size of a pixel"):
        shiftseg.segment(np.zeros((20, 20)), object_size="3um")
