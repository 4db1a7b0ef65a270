"""A first look at an image's views, which tells how large its objects are.

A view is a small sample of the image, taken at every `stride`-th pixel. The bundled pixel network
runs on each view, and its activations are averaged in squares. A small network reads a width from
each square, and how much that square should count. So a view that is too close or too far to show
the objects, or shows only background, has no say.
"""

from collections.abc import Mapping

import numpy as np

from shiftseg.arrays import Floats, Planes, Valid
from shiftseg.image.projection import Projection, overall_contrast
from shiftseg.image.raster import Raster
from shiftseg.networks.layers import MARGIN, aligned
from shiftseg.networks.pair_network import PairNetwork
from shiftseg.rules.models import bundled_layers, bundled_model
from shiftseg.rules.scene import SceneRule
from shiftseg.rules.scene_network import STAGES

USUAL_SIZE = 24.0
"""The estimate for an image that shows no objects."""
CUE_COUNT = sum(stage.channels for stage in STAGES) + 1
LOG_WIDTH, LOG_WEIGHT = range(2)  # the small network's outputs; the width is in pixels of the view
_SQUARE = 8  # a square's side, in blocks of 2 x 2 pixels


def estimate_object_size(views: Mapping[int, Raster], projection: Projection) -> float:
    """A typical object's width in pixels, to two digits."""
    rule = SceneRule(bundled_model("scene"), projection)
    seen = {
        stride: square_cues(rule.planes(view), view.valid)
        for stride, view in views.items()
        if view.valid.any()
    }
    if not seen:
        return USUAL_SIZE
    cues = np.hstack(list(seen.values()))
    strides = np.repeat(list(seen), [each.shape[1] for each in seen.values()])
    padded = np.pad(cues, [(0, 0), (0, aligned(len(strides)) - len(strides))])
    outputs = PairNetwork(bundled_layers("sizes")).activations(padded)[-1][:, : len(strides)]
    return float(f"{np.exp(weighed(outputs, np.log(strides))[0]):.2g}")


def weighed(outputs: Floats, log_strides: Floats) -> tuple[float, Floats]:
    """The weighted mean of the squares' log widths, and each square's share in that mean.

    `USUAL_SIZE` takes part with a weight of 1, so it decides where no square counts.
    """
    weights = np.exp(outputs[LOG_WEIGHT].clip(max=30))
    shares, usual = weights / (weights.sum() + 1), np.log(USUAL_SIZE)
    return float(usual + (shares * (outputs[LOG_WIDTH] + log_strides - usual)).sum()), shares


def square_cues(planes: Planes, valid: Valid) -> Floats:
    """(CUE_COUNT, n): for each square that has data, its mean activations and its share of data."""
    planes = planes / np.float32(overall_contrast(planes, valid))
    pyramid = bundled_model("scene").pixels.activations(planes, valid)[1]
    rows, columns = (-(-side // _SQUARE) for side in pyramid[0].shape)

    def by_square(values: Floats, depth: int) -> Floats:
        height, width = pyramid[depth].shape
        sums, step = values[:, MARGIN : MARGIN + height, :width], _SQUARE / 2**depth
        for axis, count in ((1, rows), (2, columns)):
            sums = np.add.reduceat(sums, (np.arange(count) * step).astype(np.intp), axis)
        return sums.reshape(len(sums), -1)

    blocks = [by_square(at.keep[None], depth) for depth, at in enumerate(pyramid)]
    means = [
        by_square(at.inputs[-1], depth) / np.maximum(blocks[depth], 1)
        for depth, at in enumerate(pyramid)
    ]
    return np.vstack([*means, blocks[0] / _SQUARE**2]).compress(blocks[0][0] > 0, axis=1)
