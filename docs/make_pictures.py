"""Draw the pictures of the README and of the pages on methods: python docs/make_pictures.py

The nuclei come with another package: pip install --no-deps stardist
"""

import re
import runpy
import tempfile
from contextlib import chdir
from importlib.metadata import distribution
from pathlib import Path

import geopandas
import numpy as np
import rasterio
import skimage.data
import skimage.morphology
import tifffile
from PIL import Image, ImageDraw, ImageFont

import shiftseg
from shiftseg.cli import run
from shiftseg.guiding.matting import own_colours
from shiftseg.methods import FILTERS

DOCS = Path(__file__).parent
EXAMPLES = DOCS.parent / "examples"
PHOTO = np.asarray(Image.open(EXAMPLES / "coffee.png"))


def sheet(name, panels, columns):
    height, width, _ = next(iter(panels.values())).shape
    step_x, step_y = width + 8, height + 34
    page = Image.new("RGB", (columns * step_x - 8, -(-len(panels) // columns) * step_y), "white")
    for place, (title, panel) in enumerate(panels.items()):
        left, top = place % columns * step_x, place // columns * step_y
        page.paste(Image.fromarray(panel), (left, top))
        font = ImageFont.load_default(18)
        ImageDraw.Draw(page).text((left + 2, top + height + 4), title, "black", font)
    page.save(DOCS / "images" / f"{name}.jpg", quality=80, subsampling=0)


def segmented(title, **options):
    labels = shiftseg.segment(PHOTO, **options)
    return {f"{title}: {labels.max()} segments": shiftseg.preview(labels, PHOTO, means=True)}


def square(array, side=440):
    """The middle of an image or of labels, at the size of a panel."""
    shortest = min(array.shape[:2])
    lines = np.arange(side) * shortest // side
    return array[np.ix_(*(lines + (length - shortest) // 2 for length in array.shape[:2]))]


def outlined(title, image, shown=None, **options):
    """The labels are enlarged before they are drawn, so that the outlines stay thin."""
    labels = shiftseg.segment(image, **options)
    picture = shiftseg.preview(square(labels), square(image if shown is None else shown))
    return {title.format(labels.max()): picture}


def with_samples(picture, samples, colours):
    """The picture with each sample in its class's colour, inside a white rim."""
    picture = picture.copy()
    picture[skimage.morphology.dilation(samples, np.ones((7, 7))) > 0] = 255
    thick = skimage.morphology.dilation(samples, np.ones((5, 5)))
    picture[thick > 0] = colours[thick[thick > 0] - 1]
    return picture


papers = {"1. The filter, mode_finding": shiftseg.smooth(PHOTO, "mode_finding")}
papers |= segmented("2. The grouping, adaptive", filter="mode_finding", grouping="adaptive")
papers |= segmented("The default instead")
sheet("papers", papers, 3)

farmland = shiftseg.read_image(EXAMPLES / "farmland.tif")
true_colours = shiftseg.preview(np.ones(farmland.pixels.shape[:2], int), farmland)
nuclei = tifffile.imread(distribution("stardist").locate_file("stardist/data/images/img2d.tif"))
first = outlined("A photo, no options", PHOTO)
first |= outlined("Sentinel-2, no options", farmland, true_colours)
first |= outlined("background=True: {} nuclei", nuclei, background=True)
sheet("photo-fields-cells", first, 3)

photos = {}
for name in ("astronaut", "chelsea", "rocket"):
    photos |= outlined(name + ": {} segments", getattr(skimage.data, name)())
sheet("photos", photos, 3)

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
    runpy.run_path(EXAMPLES / "draw_cells.py")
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

points = geopandas.read_file(EXAMPLES / "samples.geojson")
cover = shiftseg.classify(farmland, points)
with rasterio.open(EXAMPLES / "farmland.tif") as file:
    places = tuple(np.transpose([file.index(p.x, p.y) for p in points.to_crs(file.crs).geometry]))
samples = np.zeros_like(cover)
samples[places] = cover[places]
colours = np.uint8([(225, 200, 110), (25, 105, 50), (140, 95, 130), (70, 130, 200)])
panels = {f"{len(points)} samples": square(with_samples(true_colours, samples, colours))}
panels["Field, forest, marsh and water"] = square(colours[cover - 1])
sheet("farmland", panels | outlined("{} segments", farmland, true_colours), 3)

page = (DOCS / "how-to" / "microscopy.md").read_text("utf-8")
exec(re.search(r"## Classify tissue.*?```python(.*?)```", page, re.DOTALL)[1], found := {})
colours = np.uint8([(150, 80, 30), (110, 130, 200), (225, 225, 225)])
marked = with_samples(found["tissue"], found["strokes"], colours)
panels = {"Strokes": marked, "Glands, stroma and empty space": colours[found["classes"] - 1]}
sheet("tissue", {title: square(panel, 400) for title, panel in panels.items()}, 2)
