import numpy as np
import pytest

import shiftseg
from shiftseg.errors import LimitError, OptionError
from shiftseg.pictures import contact_sheet

KERNELS = ["epanechnikov", "gaussian"]


@pytest.fixture
def image(example):
    return shiftseg.read_image(example).pixels[100:148, 100:164]


@pytest.fixture
def layout(monkeypatch):
    """Make `compare` return its rows of panels and its title."""
    monkeypatch.setattr(contact_sheet, "lay_out", lambda rows, title: (rows, title))


@pytest.mark.usefixtures("layout")
def test_each_caption_stands_over_its_own_result(image):
    rows, title = shiftseg.compare(
        image, size=64, filter="mode_finding", range_bandwidth=[3, 9, 20], kernel=KERNELS
    )
    assert title == "mode_finding"
    for (original, *panels), kernel in zip(rows, KERNELS, strict=True):
        np.testing.assert_array_equal(original.picture, image)
        for panel, hr in zip(panels, [3, 9, 20], strict=True):
            assert panel.caption == [f"range_bandwidth={hr}", kernel]
            expected = shiftseg.smooth(image, range_bandwidth=hr, kernel=kernel)
            np.testing.assert_array_equal(panel.picture, expected)


@pytest.mark.usefixtures("layout")
def test_figure_16_shows_segments(image):
    ((_, *panels),), _ = shiftseg.compare(image, figure=16, size=64, range_bandwidth=30)
    settings = {"kernel": "epanechnikov", "color_space": "rgb", "range_bandwidth": 30}
    modes = shiftseg.find_modes(image, "color_mean_shift", **settings)
    fine, coarse = (
        shiftseg.group(modes, "components", min_size=1),
        shiftseg.group(modes, "adaptive"),
    )
    assert panels[0].caption == ["components", f"{fine.max():,} segments"]
    np.testing.assert_array_equal(panels[2].picture, shiftseg.preview(coarse, image, means=True))


@pytest.mark.usefixtures("layout")
def test_bands_share_one_stretch_and_no_data_is_black(image):
    bands = np.moveaxis(np.dstack([image, image]) * 1e-4 - 3, 2, 0)
    bands[:, :8] = np.nan
    ((original, same),), _ = shiftseg.compare(bands, size=64, filter=None, channel_axis=0)
    assert not original.picture[:8].any()
    assert np.ptp(original.picture) == 255
    np.testing.assert_allclose(same.picture, original.picture, atol=1)


def test_the_command_writes_the_sheet(command, image):
    shiftseg.write_image("in.png", image)
    options = ["--grouping", "adaptive", "--k", "50,500", "--size", "128"]
    command("compare", "in.png", "-o", "sheet.png", *options)
    pixels = shiftseg.read_image("sheet.png").pixels
    expected = shiftseg.compare(image, size=128, grouping="adaptive", k=[50, 500])
    np.testing.assert_array_equal(pixels, expected)
    np.testing.assert_array_equal(pixels[-106:-10:2, 10:138:2], image)
    command("compare", "in.png", "-o", "in.png", "--overwrite", fails="is an input")


def test_a_crop_is_compared_alone(command, example, image):
    cropping = ["compare", example, "-o", "sheet.png", "--filter", "bilateral", "--crop"]
    command(*cropping, 100, 100, 9999, 48, fails="must lie within")
    command(*cropping, 100, 100, 64, 48)
    pixels = shiftseg.read_image("sheet.png").pixels
    np.testing.assert_array_equal(pixels, shiftseg.compare(image, filter="bilateral"))


@pytest.mark.parametrize(
    ("options", "error"),
    [({"figure": 5}, OptionError), ({"size": 0}, OptionError), ({"k": range(101)}, LimitError)],
)
def test_bad_requests_are_refused(image, options, error):
    with pytest.raises(error):
        shiftseg.compare(image, **options)


def test_axes_can_name_the_bands(image):
    options = {"size": 64, "filter": "bilateral"}
    sheet = shiftseg.compare(np.moveaxis(image, 2, 0), axes="cyx", **options)
    np.testing.assert_array_equal(sheet, shiftseg.compare(image, **options))
