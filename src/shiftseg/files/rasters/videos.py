"""MP4, MOV, AVI, Matroska and WebM as a series of frames, through OpenCV."""

import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.errors import ImageError, require
from shiftseg.files.metadata.header import Header
from shiftseg.files.metadata.stored_axes import Naming
from shiftseg.files.rasters import cut_short
from shiftseg.files.rasters.instruments.scans import Dimension, scan_header
from shiftseg.lattice.windows import Window

cv2 = require("cv2", "video")


def read_header(path: Path, naming: Naming) -> Header:
    """Describe the frames, upright. We count them, as a trimmed file declares too many."""
    cut_short.check(path, cut_short.container_length)
    video = _open(path)
    is_read, first = video.read()
    if not is_read:
        raise ImageError(f"{path} holds no video that can be decoded: save it as H.264")
    count, rate = 1 + sum(iter(video.grab, False)), video.get(cv2.CAP_PROP_FPS)
    time = Dimension("t", count, rate and 1 / rate, "second")
    dimensions = [time, *map(Dimension, "yxc", first.shape)]
    read = _Frames(path.absolute())
    header = scan_header(path, naming, dimensions, np.uint8, read, is_color=True)
    return replace(header, scene=False, microscopy=False, block=header.shape[-2:])


def _open(path: Path) -> Any:
    return cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)


class _Frames:
    """Reads frames in order, and starts over to go back, as a seek may land on a wrong frame."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._video: Any = None
        self._at = -1

    def __reduce__(self) -> tuple[Any, ...]:
        return _Frames, (self._path,)

    def __call__(self, selection: Window) -> Array:
        wanted = range(selection[0].start, selection[0].stop)
        with self._lock:
            return np.stack([self._frame(index)[selection[1:]] for index in wanted])

    def _frame(self, index: int) -> Any:
        if self._video is None or index < self._at:
            self._video, self._at = _open(self._path), -1
        while self._at < index:
            if not self._video.grab():
                raise EOFError("frames are missing")
            self._at += 1
        return self._video.retrieve()[1][..., ::-1]  # OpenCV gives blue first.
