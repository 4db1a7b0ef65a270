"""The cases on which every filter is held to its slow twin, on any device."""

from pathlib import Path

import naive
import numpy as np
from PIL import Image

import shiftseg

PHOTO = np.asarray(Image.open(Path(__file__).parents[1] / "examples" / "coffee.png"))
METHODS = [(name, kernel) for name in naive.PAPER_A for kernel in ("gaussian", "epanechnikov")]
METHODS += [("max_likelihood", None)]
GPU_METHODS = [each for each in METHODS if not naive.PAPER_A.get(each[0], [0, 0])[1]]


def crop(channels, shape=(21, 27), corner=(88, 170)):
    """Part of the cup's rim, with as many bands as asked for."""
    top, left = corner
    views = [PHOTO[top + 2 * n :, left + n :][: shape[0], : shape[1]] for n in range(channels)]
    return np.dstack(views)[..., :channels].astype(float)


def stack(channels, shape=(5, 7, 19)):
    """A volume in which the cup's rim drifts from slice to slice."""
    return np.stack([crop(channels, shape[1:], (88 + z, 170 + 2 * z)) for z in range(shape[0])])


def holes(shape, seed=0):
    valid = np.random.default_rng(seed).random(shape) > 0.1
    valid[..., 3:9, 5:8] = False
    return valid


def agreement(name, kernel, image, valid, hs, hr, to_host=np.asarray, send=np.asarray, **options):
    """The share of pixels at which `find_modes` agrees with the slow version."""
    limits = {
        key: options[key] for key in ("max_iter", "tol", "rounds", "spacing") if key in options
    }
    if name == "max_likelihood":
        volume = np.ptp(image[valid], axis=0).prod()
        expected = naive.max_likelihood(image, valid, hs, hr, volume, **limits)
    else:
        in_place = options.get("update") == "in_place"
        expected = naive.mean_shift(image, valid, name, hs, hr, kernel, **limits, in_place=in_place)
    modes = shiftseg.find_modes(
        send(image),
        name,
        kernel=kernel,
        spatial_bandwidth=hs,
        range_bandwidth=hr,
        color_space="native",
        axes="zyxc"[-image.ndim :],
        mask=valid,
        **options,
    )
    return naive.share_agreeing(to_host(modes.values), to_host(modes.shift), expected, hr)
