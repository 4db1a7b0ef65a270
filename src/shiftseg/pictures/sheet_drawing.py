"""Drawing a contact sheet: its panels, and their layout under captions."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from shiftseg.arrays import Array
from shiftseg.image.raster import Raster
from shiftseg.merging.reduction import Reduction
from shiftseg.pictures.display import displayed, stretch_of
from shiftseg.pictures.segments import outlines, preview, region_means

_MOST_OUTLINE = 0.25  # If outlines covered more of a panel, they would hide its segments.
_GAP = 10
_FONT_SIZE, _LINE_HEIGHT = 15, 19


class Panel(NamedTuple):
    picture: Array
    caption: list[str]


class Painter:
    """Draws versions of one image at one size, with the same black and white, for comparison."""

    def __init__(self, raster: Raster, size: int, value_range: tuple[float, float] | None) -> None:
        self._valid = raster.valid
        bands = raster.pixels[..., :3]
        if value_range is None and bands.dtype == np.uint8 and raster.bands == 1:
            value_range = (0, 255)
        self._stretch = stretch_of(bands, raster.valid, value_range)
        self._scale = size / max(raster.valid.shape)
        self._height, self._width = (max(1, round(n * self._scale)) for n in raster.valid.shape)
        self.original = Panel(self.picture(bands).picture, ["original"])

    def picture(self, pixels: Array) -> Panel:
        """Draw (H, W, C) pixels: the first three bands as RGB, and no data as black."""
        shown = Image.fromarray(displayed(pixels[..., :3], self._valid, self._stretch))
        # Enlarged pixels stay square, since smoothing them would hide what the filter did.
        method = Image.Resampling.NEAREST if self._scale > 1 else Image.Resampling.BOX
        return Panel(np.array(shown.resize((self._width, self._height), method)), [])

    def segments(self, labels: Array) -> Panel:
        """Draw segments in their mean colours. Labels are scaled first, to keep outlines thin."""
        count = int(labels.max())
        caption = [f"{count:,} segment{'s' * (count != 1)}"]
        scaled = Reduction(labels.shape, (self._height, self._width)).sample(labels)
        if outlines(scaled).mean() > _MOST_OUTLINE:
            return Panel(region_means(scaled, self.original.picture), caption)
        return Panel(preview(scaled, self.original.picture, means=True), caption)


def lay_out(rows: list[list[Panel]], title: str) -> Array:
    """Return the panels in a grid on white, each under its caption, as (H, W, 3) uint8."""
    font = ImageFont.load_default(_FONT_SIZE)
    panels = [panel for row in rows for panel in row]
    height, width = panels[0].picture.shape[:2]
    longest = max(font.getlength(line) for panel in panels for line in panel.caption or [""])
    caption_height = _LINE_HEIGHT * max(len(panel.caption) for panel in panels) + 2
    across, down = max(width, math.ceil(longest)) + _GAP, caption_height + height + _GAP
    top = _GAP + (_LINE_HEIGHT + _GAP if title else 0)
    inner = max(across * len(rows[0]), math.ceil(font.getlength(title)) + _GAP)

    sheet = Image.new("RGB", (_GAP + inner, top + down * len(rows)), "white")
    draw = ImageDraw.Draw(sheet)
    draw.text((_GAP, _GAP), title, fill="dimgray", font=font)
    for row, row_panels in enumerate(rows):
        for column, panel in enumerate(row_panels):
            x, y = _GAP + column * across, top + row * down
            for index, line in enumerate(panel.caption):
                draw.text((x, y + index * _LINE_HEIGHT), line, fill="black", font=font)
            sheet.paste(Image.fromarray(panel.picture), (x, y + caption_height))
    return np.array(sheet)
