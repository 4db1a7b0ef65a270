"""HEIC photos and videos."""

import pickle

import cv2
import numpy as np
import pi_heif
import pytest

from shiftseg import read_image, read_labels
from shiftseg.errors import ImageError
from shiftseg.files.reading.readers import open_image

CODECS = {"a.mp4": "mp4v", "a.avi": "MJPG", "a.mkv": "FFV1", "a.mov": "mp4v"}


@pytest.mark.parametrize("name", ["RGB_8__128x128.heif", "zPug_3.heic"])
def test_a_heic_is_its_primary_picture(cli, data, name):
    path = data / "formats/heic_avif" / name
    file = pi_heif.open_heif(path)
    assert np.array_equal(read_image(path).pixels, np.asarray(file[file.primary_index]))
    cli("segment", path, "-o", "a.png")
    assert read_labels("a.png").shape == file.size[::-1]


@pytest.mark.parametrize("lost", [1, 100, 3000])
@pytest.mark.parametrize("name", ["heic_avif/zPug_3.heic", "video/bikes.mp4"])
def test_a_cut_sample_is_refused(tmp_path, data, name, lost):
    (tmp_path / "cut").write_bytes((data / "formats" / name).read_bytes()[:-lost])
    with pytest.raises(ImageError, match="truncated"):
        open_image(tmp_path / "cut")


def test_the_sample_video(data):
    header = open_image(data / "formats/video/bikes.mp4").header
    assert (header.axes, header.shape, header.frame_interval) == ("tyx", (250, 272, 640), 0.04)


@pytest.fixture(params=CODECS)
def clip(request, tmp_path):
    """Twelve frames, in which red rises by 20 and blue is 200."""
    path = tmp_path / request.param
    video = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*CODECS[path.name]), 10, (32, 16))
    for frame in range(12):
        video.write(np.full((16, 32, 3), (200, 90, 20 * frame), np.uint8))
    video.release()
    return path


def test_a_videos_frames_come_in_any_order(clip):
    image = read_image(clip)
    assert (image.header.axes, image.header.frame_interval) == ("tyx", 0.1)
    assert np.abs(image.pixels[:, 8, 8] - [(20 * n, 90, 200) for n in range(12)]).max() < 8
    source = pickle.loads(pickle.dumps(image.source))
    for frame in (7, 7, 2, 11, 0):
        window = np.s_[frame : frame + 1, 2:9, 4:20]
        assert np.array_equal(source.read(window).pixels, image.pixels[window])


def test_a_video_goes_to_labels_unless_it_is_cut(cli, clip):
    cli("segment", clip, "-o", "a.tif")
    assert read_labels("a.tif").shape == (12, 16, 32)
    clip.write_bytes(clip.read_bytes()[:-30])
    cli("segment", clip, "-o", "b.tif", fails="truncated")
