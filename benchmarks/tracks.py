"""A series of many cells, and what linking adds to segmenting its frames."""

import time
from functools import partial
from unittest import mock

import numpy as np
from scipy import ndimage

import shiftseg
from shiftseg.pipeline import series


def wandering_cells(frames, across=45, apart=26):
    """Frames with `across` × `across` cells, which wander around the points of a lattice."""
    rng, side = np.random.default_rng(0), across * apart
    homes = apart * (np.indices((across, across)).reshape(2, -1) + 0.5)
    shades, disc = rng.uniform(70, 160, across**2), np.hypot(*np.ogrid[-7:8, -7:8]) < 7.5
    for _ in range(frames):
        image = np.zeros((side, side), np.float32)
        image[*(homes + rng.uniform(-4, 4, homes.shape)).astype(int)] = shades
        image = ndimage.gaussian_filter(ndimage.grey_dilation(image, footprint=disc), 1)
        yield (image + rng.normal(40, 6, image.shape)).astype(np.uint8)


def seconds_in_parts(frames, clock=time.perf_counter):
    """The time that growing the frames' trees takes, and all the rest of their work."""
    spent = {"build_hierarchy": 0, "next_frame": 0}

    def timed(name, function, *arguments):
        start, result = clock(), function(*arguments)
        spent[name] += clock() - start
        return result

    clocks = {name: partial(timed, name, getattr(series, name)) for name in spent}
    with mock.patch.multiple(series, **clocks):
        shiftseg.segment(frames, axes="tyx", background=True)
    return spent["build_hierarchy"], spent["next_frame"] - spent["build_hierarchy"]
