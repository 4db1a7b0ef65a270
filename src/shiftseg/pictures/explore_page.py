"""A web page, complete in one file, for looking at an image's segments at every level of detail."""

import base64
import io
import json
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import resources
from typing import Any

import numpy as np
import PIL.Image

from shiftseg.arrays import Array, Valid
from shiftseg.errors import ImageError, LimitError, OptionError
from shiftseg.files.metadata.header import Header
from shiftseg.files.reading.sample_values import opaque
from shiftseg.files.reading.source import Image
from shiftseg.hierarchies.hierarchy import Hierarchy
from shiftseg.lattice.windows import Shape, Window, shape_of
from shiftseg.options import Settings, detail
from shiftseg.pictures.display import displayed, shown_bands, stretch_of
from shiftseg.pipeline.segmenting import image_hierarchy
from shiftseg.regions.statistics import Runs

_LONGEST_SIDE = 2048
_MOST_WINDOW_PIXELS = 32_000_000  # A browser holds about 20 bytes for each.
_MOST_SAMPLES = 12 * _LONGEST_SIDE**2  # Bands beyond this are left out, to keep the file small.
_SLIDER_REACH = 2000  # Leaves are split until there are this many, so that the slider goes as far.
_JPEG_QUALITY = 90
_SCRIPTS = ("tree.js", "png.js", "picture.js", "view.js", "controls.js")


def checked_window(box: Sequence[int] | None, header: Header) -> Window | None:
    """The window that (top, left, bottom, right) names, in an image that a page can show."""
    header.check_one("a page shows one plane")
    if box is None:
        return None
    top, left, bottom, right = box if len(box) == 4 else (0, 0, 0, 0)
    if not (0 <= top < bottom <= header.height and 0 <= left < right <= header.width):
        raise OptionError(
            "window must be four whole numbers, TOP,LEFT,BOTTOM,RIGHT within the image, "
            f"0,0,{header.height},{header.width}, not {','.join(map(str, box))}"
        )
    if (bottom - top) * (right - left) > _MOST_WINDOW_PIXELS:
        raise LimitError(
            f"a page holds up to {_MOST_WINDOW_PIXELS:,} pixels: name a smaller window"
        )
    return slice(top, bottom), slice(left, right)


def explore_page(
    image: Image,
    options: Settings,
    commands: Callable[[Settings], dict[str, str]],
    window: Window | None = None,
    shown: Sequence[int] = (),
) -> str:
    """Return the page's HTML.

    Args:
        options: Those of `segment`. `n_segments` or `level` sets where the slider starts.
        commands: Takes the settings that were used, and gives the start of each command line that
            the page offers.
        window: The part to show, at full resolution. The whole image is segmented all the same.
        shown: The bands to show first. The default is true colours, or else the first three.
    """
    start = detail(options)
    hierarchy = image_hierarchy(image, {k: v for k, v in options.items() if k not in start})
    has_objects = bool(options.get("background"))
    if has_objects:
        hierarchy.cut(**start)  # This refuses a count of segments.
    count = int(hierarchy.cut(**start, background=False).max())
    rows, columns = part = window or image.header.whole
    valid = hierarchy.leaves[part] != 0
    if not valid.any():
        where = " in the window" * bool(window)
        raise ImageError(
            f"{image.source.path} has no pixel with data{where}, so nothing can be shown"
        )

    scale = 1 if window else min(1, _LONGEST_SIDE / max(valid.shape))
    height, width = (max(1, round(side * scale)) for side in shape_of(part))
    picks, names = image.source.picks, image.band_names
    shown = shown or [picks[band] for band in shown_bands([names[band] for band in picks])]
    by_priority = list(dict.fromkeys([*shown, *picks, *range(len(names))]))
    held = sorted(by_priority[: max(3, _MOST_SAMPLES // (height * width))])
    value_range = hierarchy.settings.get("value_range")
    data = {
        "name": image.source.path.name,
        "stem": image.source.path.stem,
        **commands(hierarchy.settings),
        "shape": hierarchy.leaves.shape,
        "window": (rows.start, columns.start, rows.stop, columns.stop),
        "height": height,
        "width": width,
        "mostWindowPixels": _MOST_WINDOW_PIXELS,
        "start": count,
        "shown": [held.index(band) for band in shown],
        "bands": [
            {"name": names[band], "number": band + 1}
            | _band(image.samples[part][..., band], valid, (height, width), value_range)
            for band in held
        ],
        "opacity": None if image.alpha is None else _opacity(image.alpha[part], (height, width)),
        "objects": _packed(_objects_among_nodes(hierarchy), "u1") if has_objects else None,
        # Objects are cut by level, so they need no leaves but the hierarchy's own.
        **_tree(hierarchy, 0 if has_objects else max(count, _SLIDER_REACH), part),
    }
    # The browser's history restores a user's clicks only on a page with the same id.
    data["id"] = zlib.crc32(json.dumps(data).encode())
    assets = resources.files("shiftseg.pictures") / "explore_assets"
    scripts = "\n".join((assets / name).read_text("utf-8") for name in _SCRIPTS)
    page = (assets / "page.html").read_text("utf-8").replace("{{scripts}}", scripts)
    # With no "<" in it, a file's name cannot end the script element.
    return page.replace("{{data}}", json.dumps(data).replace("<", "\\u003c"))


def _band(
    values: Array, valid: Valid, size: Shape, value_range: tuple[float, float] | None
) -> dict[str, Any]:
    """A band as a grey picture, and the value for which each of its 256 greys stands."""
    values = values[..., None]
    stretch = stretch_of(values, valid, (0, 255) if values.dtype == np.uint8 else value_range)
    # At full resolution nothing is lost, so that a cut-out has the image's own pixels.
    kind = "png" if size == valid.shape else "jpeg"
    greys_at_knots = displayed(stretch[..., None], np.ones(stretch.shape, bool), stretch)[0, :, 0]
    return {
        "picture": _as_url(displayed(values, valid, stretch)[..., 0], size, kind),
        "values": np.interp(np.arange(256), greys_at_knots, stretch[0]).tolist(),
    }


def _opacity(alpha: Array, size: Shape) -> dict[str, str]:
    greys = np.rint(np.nan_to_num(alpha * (255 / opaque(alpha))).clip(0, 255)).astype(np.uint8)
    return {"picture": _as_url(greys, size, "png")}


def _as_url(greys: Array, size: Shape, kind: str) -> str:
    resized = PIL.Image.fromarray(greys).resize((size[1], size[0]), PIL.Image.Resampling.BOX)
    file = io.BytesIO()
    resized.save(file, kind, quality=_JPEG_QUALITY)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def _objects_among_nodes(hierarchy: Hierarchy) -> Array:
    """For each leaf, and then for what each merge makes, whether that is an object."""
    graph, sums = hierarchy._graph, list(hierarchy._graph.regions)
    for one, other in hierarchy.linkage()[: len(hierarchy.merges), :2].astype(int).tolist():
        sums.append(sums[one] + sums[other])
    nodes = replace(graph, regions=np.array(sums))
    unmerged = np.arange(len(sums), dtype=np.int32)
    return np.asarray(nodes.objects_among(unmerged, hierarchy._plan.min_size)[1:] != 0)


def _tree(hierarchy: Hierarchy, reach: int, window: Window) -> dict[str, Any]:
    """The page's tree, which can be cut into up to `reach` segments, and the window's leaves.

    A hierarchy with too few leaves is continued by finer ones, and all their merges are joined.
    """
    coarser, finest = [], hierarchy
    while finest._tree.most_segments < reach:
        finer = finest._fine_enough_for(finest._tree.most_segments + 1)
        if finer is finest:
            break
        coarser.append(finest)
        finest = finer
    merges = [finest.merges + 1]
    for each in reversed(coarser):
        # The merges so far have rebuilt this hierarchy's leaves, so each of those can be named by
        # any of the finest leaves within it.
        stand_ins = np.zeros(each._tree.leaves + 1, np.int32)
        stand_ins[each.leaves] = finest.leaves
        merges.append(stand_ins[each.merges[each.levels > 0] + 1])
    runs = Runs.of(finest.leaves[window].ravel())
    return {
        "leafCount": finest._tree.leaves,
        "most": finest._tree.most_segments,
        "runLeaves": _packed(runs.labels, "<u4"),
        "runLengths": _packed(runs.lengths, "<u4"),
        "merges": _packed(np.concatenate(merges), "<u4"),
        "levels": _packed(hierarchy.levels[hierarchy.levels > 0], "<f4"),
    }


def _packed(array: Array, dtype: str) -> str:
    return base64.b64encode(zlib.compress(array.astype(dtype).tobytes())).decode()
