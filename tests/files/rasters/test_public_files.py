"""Every file of the public data, against libvips or a second reader of TIFF."""

import numpy as np
import pytest
import pyvips
import rasterio
import tifffile
from PIL import Image

from shiftseg.errors import ImageError
from shiftseg.files.reading.readers import read_image

REFUSED = {
    "multipage.tiff": "stack of 3",
    "shapes_tiled_multi.tif": "stack of 3",
    "chi.gif": "animation of 31",
    "crowns.csv": "not an image",
    "denmark_parcels.gpkg": "not an image",
    "wales_training.gpkg": "not an image",
    "ndvi_series.npz": "archive",
}
# Mean differences in 8-bit levels, where two libraries round or upsample chroma differently.
LOSSY = {".jpg": 0.1, ".avif": 1.5}


def second_opinion(path):
    if path.parent.name == "geo":
        with tifffile.TiffFile(path) as file:
            samples = file.asarray()
            return np.moveaxis(samples, 0, -1) if file.series[0].axes == "SYX" else samples
    if path.name in ("pal8.bmp", "10ct_32bit_128.tiff"):  # libvips opens neither
        with rasterio.open(path) as file:
            if path.suffix == ".bmp":
                return np.array(list(file.colormap(1).values()))[file.read(1), :3]
            return file.read(1)
    if path.name == "pil_sample_cmyk.jpg":  # no profile, for which libvips would assume a press
        return np.asarray(Image.open(path).convert("RGB"))
    picture = pyvips.Image.new_from_file(path).autorot()
    if path.name in ("xyc_16bit__cell_dna_mts_actin.tif", "multi-channel.ome.tif"):
        return np.dstack([pyvips.Image.new_from_file(path, page=n).numpy() for n in range(3)])
    if path.name in ("xyz_8bit__mitotic_plate_calibrated.tif", "z-series.ome.tif"):
        pages = pyvips.Image.new_from_file(path, n=-1).numpy()
        return pages.reshape(-1, picture.height, picture.width, 1)
    if path.parent.name in ("jpeg_icc", "jpeg_cmyk"):
        picture = picture.icc_transform("srgb", embedded=True, black_point_compensation=True)
    return picture.numpy()


@pytest.mark.parametrize("folder", ["formats", "geo", "bio"])
def test_each_file_is_decoded_rightly_or_refused_by_name(data, folder):
    paths = sorted(path for path in (data / folder).rglob("*") if path.is_file())
    # libvips opens none of these, which have tests of their own.
    paths = [path for path in paths if path.parent.name not in ("instruments", "video")]
    paths = [path for path in paths if path.suffix not in (".heic", ".heif")]
    assert paths
    for path in paths:
        if path.name in REFUSED:
            with pytest.raises(ImageError, match=REFUSED[path.name]):
                read_image(path)
            continue
        image = read_image(path)
        header = image.header
        ours = image.samples if image.alpha is None else np.dstack([image.samples, image.alpha])
        theirs = np.atleast_3d(second_opinion(path))
        assert ours.shape == theirs.shape == (*header.shape, header.count), path
        assert ours.dtype == header.dtype, path
        assert np.abs(ours - theirs.astype(float)).mean() <= LOSSY.get(path.suffix, 0), path


def test_near_infrared_tagged_as_alpha_is_a_band(data):
    image = read_image(data / "geo/m_4709963_se_14_1_20200831.tif")
    assert image.pixels.shape == (723, 934, 4)
    assert image.alpha is None


def test_fluorescence_channels_are_calibrated_and_no_colours(data):
    image = read_image(data / "bio/xyc_16bit__cell_dna_mts_actin.tif")
    assert image.options == {"channel_axis": -1, "color_space": "native", "content": "scene"}
    assert image.header.pixel_size == pytest.approx((0.13249, 0.13249), rel=1e-4)
