"""A Pillow image of any mode is the picture that it shows."""

import numpy as np
import pytest
import pyvips
from PIL import Image

import shiftseg
from shiftseg.metrics import color_entropy

HALVES = np.repeat([[1] * 20 + [2] * 20], 40, axis=0)
RED_AND_BLUE = np.uint8([(0, 0, 0), (255, 0, 0), (0, 0, 255)])[HALVES]
COLOUR_MODES = ["P", "PA", "RGBA", "RGBa", "RGBX", "CMYK", "YCbCr", "HSV", "LAB"]


def picture_in(mode):
    if mode in ("P", "PA"):
        picture = Image.fromarray(HALVES.astype(np.uint8)).convert(mode)
        picture.putpalette([0, 0, 0, 255, 0, 0, 0, 0, 255])
        return picture
    return Image.fromarray(RED_AND_BLUE).convert("RGBA" if mode == "RGBa" else "RGB").convert(mode)


@pytest.mark.parametrize("mode", COLOUR_MODES)
def test_every_function_sees_the_colours(tmp_path, mode):
    picture = picture_in(mode)
    assert np.array_equal(shiftseg.segment(picture), HALVES)
    assert np.array_equal(shiftseg.hierarchy(picture).cut(n_segments=2), HALVES)
    shiftseg.write_image(tmp_path / "a.png", picture)
    shiftseg.write_labels(tmp_path / "a.tif", HALVES, picture)
    table = shiftseg.region_statistics(HALVES, picture)
    for seen in (
        shiftseg.smooth(picture),
        shiftseg.region_means(HALVES, picture),
        shiftseg.preview(HALVES, picture),
        shiftseg.read_image(tmp_path / "a.png").pixels,
        np.column_stack([table[f"mean_b{band}"] for band in (1, 2, 3)])[HALVES - 1],
    ):
        # 8-bit Lab holds these colours only roughly.
        assert np.allclose(
            seen[0, [0, -1], :3], RED_AND_BLUE[0, [0, -1]], atol=25 if mode == "LAB" else 3
        )


def test_a_measure_sees_the_colours():
    picture = picture_in("P")
    picture.putpalette([9] * 9)
    assert color_entropy(picture) == 0


@pytest.mark.parametrize("mode", ["1", "L", "I", "I;16", "I;16B", "F"])
def test_grey_keeps_its_values(mode):
    picture = Image.fromarray(np.uint8(255 * (HALVES - 1))).convert("I").convert(mode)
    assert np.array_equal(shiftseg.segment(picture), HALVES)
    assert np.array_equal(shiftseg.region_means(HALVES, picture), picture)


@pytest.mark.parametrize("mode", ["LA", "La", "RGBA", "RGBa"])
def test_alpha_is_beyond_doubt(tmp_path, mode):
    """It is too soft to be taken for alpha by its values."""
    alpha = np.full((40, 40), 128, np.uint8)
    alpha[:5] = 0
    colors = np.dstack([np.uint8(200 * HALVES - 180)] * (len(mode) - 1))
    picture = Image.fromarray(np.dstack([colors, alpha])).convert(mode)
    assert np.array_equal(shiftseg.segment(picture), HALVES * (alpha > 0))
    assert np.ptp(shiftseg.preview(HALVES, picture, means=True), axis=2).max() == 0
    shiftseg.write_image(tmp_path / "a.png", shiftseg.smooth(picture), picture)
    again = shiftseg.read_image(tmp_path / "a.png")
    assert np.array_equal(again.alpha, alpha)
    assert np.allclose(again.samples[5:], colors[5:], atol=2)


@pytest.mark.parametrize(("mode", "key"), [("P", 1), ("RGB", (255, 0, 0)), ("L", 76)])
def test_a_transparent_colour_is_no_data(tmp_path, mode, key):
    picture_in(mode).save(tmp_path / "a.png", transparency=key)
    assert np.array_equal(shiftseg.segment(Image.open(tmp_path / "a.png")), HALVES - 1)


def test_labels_in_a_palette_are_its_indices():
    assert shiftseg.region_statistics(picture_in("P"), RED_AND_BLUE)["label"].tolist() == [1, 2]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("bands", [1, 2, 3, 4])
def test_an_interlaced_png_has_the_bands_that_it_stores(tmp_path, rng, bands, dtype):
    samples = rng.integers(1, np.iinfo(dtype).max, (9, 11, bands), dtype)
    space = [["b-w", "srgb"], ["grey16", "rgb16"]][dtype == np.uint16][bands > 2]
    pyvips.Image.new_from_array(samples, interpretation=space).pngsave(
        tmp_path / "a.png", interlace=True
    )
    image = shiftseg.read_image(tmp_path / "a.png")
    assert (image.header.count, image.header.dtype) == (bands, dtype)
    assert np.array_equal(image.samples, samples[..., : 3 if bands > 2 else 1])
