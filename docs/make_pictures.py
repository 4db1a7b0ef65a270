"""Draw the pictures of the README, methods.md and choosing.md: python docs/make_pictures.py"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import shiftseg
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
    return {f"{title}: {labels.max()} segments": shiftseg.preview(labels, PHOTO)}


sheet("before-after", {"examples/coffee.png": PHOTO} | segmented("no options"), 2)
sheet("filters", {name: shiftseg.smooth(PHOTO, name)[130:370, 240:600] for name in FILTERS}, 3)
groupings = {}
for grouping in ("components", "joint_components", "adaptive", "merge"):
    groupings |= segmented(grouping, filter="mode_finding", grouping=grouping)
sheet("groupings", groupings, 2)
details = {}
for count in (5, 40, 300):
    details |= segmented(f"n_segments={count}", n_segments=count)
sheet("detail", details, 3)
