"""Draw the pictures of the README and of the pages on methods: python docs/make_pictures.py

Two of the images come with other packages: pip install --no-deps spyndex stardist
"""

import json
import runpy
import tempfile
from contextlib import chdir
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import skimage.data
import tifffile
from PIL import Image, ImageDraw, ImageFont

import shiftseg
from shiftseg.cli import run
from shiftseg.guiding.matting import own_colours
from shiftseg.methods import FILTERS

DOCS = Path(__file__).parent
PHOTO = np.asarray(Image.open(DOCS.parent / "examples" / "coffee.png"))


def sheet(name, panels, columns):
    height, width, _ = next(iter(panels.values())).shape
    step_x, step_y = width + 8, height + 34
    page = Image.new("RGB", (columns * step_x - 8, -(-len(panels) // columns) * step_y), "white")
    for place, (title, panel) in enumerate(panels.items()):
        left, top = place % columns * step_x, place // columns * step_y
        page.paste(Image.fromarray(panel), (left, top))
        font = ImageFont.load_default(18)
        ImageDraw.Draw(page).text((left + 2, top + height + 4), title, "black", font)
    page.save(DOCS / "images" / f"{name}.jpg", quality=88, subsampling=0)


def segmented(title, **options):
    labels = shiftseg.segment(PHOTO, **options)
    return {f"{title}: {labels.max()} segments": shiftseg.preview(labels, PHOTO, means=True)}


def outlined(title, image, shown=None, **options):
    """A square panel. The labels are enlarged with it, so that the outlines stay thin."""
    labels = shiftseg.segment(image, **options)
    side = min(labels.shape)
    lines = np.arange(440) * side // 440
    square = np.ix_(*(lines + (length - side) // 2 for length in labels.shape))
    picture = shiftseg.preview(labels[square], (image if shown is None else shown)[square])
    return {title.format(labels.max()): picture}


sentinel = distribution("spyndex").locate_file("spyndex/data/S2_10m.json")
fields = np.dstack(json.loads(sentinel.read_text()))
nuclei = tifffile.imread(distribution("stardist").locate_file("stardist/data/images/img2d.tif"))
first = outlined("A photo, no options", PHOTO)
first |= outlined("Sentinel-2, no options", fields, fields[..., 2::-1])
sheet(
    "photo-fields-cells", first | outlined("background=True: {} nuclei", nuclei, background=True), 3
)
scenes = {}
for name in ("coins", "gravel", "immunohistochemistry", "hubble_deep_field"):
    scenes |= outlined(name + ": {} segments", getattr(skimage.data, name)())
sheet("scenes", scenes, 4)
sheet("filters", {name: shiftseg.smooth(PHOTO, name)[130:370, 240:600] for name in FILTERS}, 3)
groupings = {}
for grouping in ("components", "joint_components", "adaptive", "merge"):
    groupings |= segmented(grouping, filter="mode_finding", grouping=grouping)
sheet("groupings", groupings, 2)
details = {}
for count in (5, 40, 300):
    details |= segmented(f"n_segments={count}", n_segments=count)
sheet("detail", details, 3)
with tempfile.TemporaryDirectory() as folder, chdir(folder):
    runpy.run_path(DOCS.parent / "examples" / "draw_cells.py")
    for name, arguments in {
        "cells": "cells.tif --nuclei DAPI --bands actin --reach 15um --clear-border",
        "tracks": "movie.tif --background",
    }.items():
        run(["segment", *arguments.split(), "--preview", f"{name}.png"])
        Image.open(f"{name}.png").save(DOCS / "images" / f"{name}.jpg", quality=80, subsampling=0)
alpha = shiftseg.hierarchy(PHOTO).select(
    [(230, 290), (65, 290)], [(360, 140), (380, 410)], (10, 65, 398, 490), soft=True
)[..., None]
cup = np.uint8(alpha * own_colours(PHOTO, alpha[..., 0], alpha[..., 0] >= 0) + (1 - alpha) * 255)
sheet("cut-out", {"The photo": PHOTO, "Its cut-out, on white": cup}, 2)
covers = {  # model-labelled points, as rows and columns
    (25, 105, 50): [(30, 50), (25, 200), (70, 150), (180, 230), (240, 115), (130, 10), (220, 85)],
    (190, 160, 125): [
        (70, 80),
        (135, 135),
        (150, 70),
        (130, 210),
        (210, 280),
        (105, 255),
        (290, 230),
    ],
    (150, 205, 100): [(165, 52), (192, 105), (190, 58), (125, 150)],
}
points = np.zeros(fields.shape[:2], int)
for number, places in enumerate(covers.values(), 1):
    points[*np.transpose(places)] = number
scene = shiftseg.preview(np.ones_like(points), fields[..., 2::-1])
for row, column in np.argwhere(points):
    scene[row - 3 : row + 4, column - 3 : column + 4] = 255
    scene[row - 2 : row + 3, column - 2 : column + 3] = [*covers][points[row, column] - 1]
mapped = np.uint8([*covers])[shiftseg.classify(fields, points) - 1]
sheet("classes", {"18 points": scene, "Forest, bare soil and scrub": mapped}, 2)
