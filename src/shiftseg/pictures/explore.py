"""A web page, complete in one file, for choosing an image's level of detail."""

import base64
import io
import json
from importlib import resources

import numpy as np
import PIL.Image

from shiftseg.arrays import Array
from shiftseg.errors import ImageError
from shiftseg.files.source import Image
from shiftseg.merging.reduction import Reduction
from shiftseg.options import Settings, detail
from shiftseg.pictures.sheet import Painter
from shiftseg.pipeline.segmenting import image_hierarchy
from shiftseg.regions.statistics import Runs

# The longer side of what the page draws. Small images are enlarged, to keep their outlines thin.
_SMALLEST, _LARGEST = 1200, 2048
_JPEG_QUALITY = 90


def explore_page(image: Image, options: Settings, command: str) -> str:
    """Return the page's HTML.

    `options` are those of `segment`; `n_segments` or `level` sets where the slider starts.
    `command` is the command line that the page completes with `--n-segments`.
    """
    start = detail(options)
    rest = {name: value for name, value in options.items() if name not in start}
    hierarchy = image_hierarchy(image, rest)
    count = int(hierarchy.cut(**start).max())
    if not count:
        raise ImageError(f"{image.source.path} has no pixel with data, so there is nothing to show")
    tier = hierarchy.fine_enough_for(count)
    leaves, tree = tier.leaves, tier.tree

    side = min(max(leaves.shape), _LARGEST)
    value_range = hierarchy.settings.get("value_range")
    picture = Painter(hierarchy.raster, side, value_range).original
    scale = max(side, _SMALLEST) / max(leaves.shape)
    height, width = (max(1, round(length * scale)) for length in leaves.shape)
    shown = Reduction(leaves.shape, (height, width)).sample(leaves)
    runs = Runs.of(shown)

    under = Reduction(leaves.shape, picture.shape[:2]).sample(leaves).ravel()
    weights = [None, *picture.reshape(-1, 3).T]
    sums = np.column_stack([np.bincount(under, each, tree.leaves + 1) for each in weights])
    PIL.Image.fromarray(picture).save(jpeg := io.BytesIO(), "JPEG", quality=_JPEG_QUALITY)
    data = {
        "name": image.source.path.name,
        "command": command,
        "picture": "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode(),
        "width": width,
        "height": height,
        "start": count,
        "most": tree.most_segments,
        "leaves": tree.leaves,
        "showsLevel": tier is hierarchy,  # Cuts finer than the first leaves have no level.
        "runLeaves": _packed(runs.labels, "<u4"),
        "runLengths": _packed(runs.lengths, "<u2"),
        "sums": _packed(sums, "<f4"),
        "merges": _packed(tree.merges + 1, "<u4"),
        "levels": _packed(tree.levels, "<f4"),
    }
    template = resources.files("shiftseg.pictures").joinpath("explore.html").read_text("utf-8")
    # With no "<" in it, a file's name cannot end the script element.
    return template.replace("{{data}}", json.dumps(data).replace("<", "\\u003c"))


def _packed(array: Array, dtype: str) -> str:
    return base64.b64encode(array.astype(dtype).tobytes()).decode()
