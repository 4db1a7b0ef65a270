"""napari: from a move of the slider, or a stroke, until the layer has the new labels to draw.

The window stays hidden, so the time includes napari's colouring of the labels but no graphics card.
It needs a display all the same: without one, run it under xvfb-run.
"""

import itertools
import os
import sys
import time
from importlib.util import find_spec

import numpy as np
from harness import Bench

MOST_SECONDS = 0.1


def run(bench: Bench) -> None:
    bench.section("napari")
    if not find_spec("napari") or (sys.platform == "linux" and not os.environ.get("DISPLAY")):
        bench.skip("the slider and a stroke", "it needs the napari extra, and a display")
        return
    image = bench.mosaic(4)
    for content in ("photo", "scene"):
        time_panel(bench, image, content)


def time_panel(bench: Bench, image: np.ndarray, content: str) -> None:
    import napari
    from qtpy.QtWidgets import QApplication

    from shiftseg_napari.panel import Panel

    viewer = napari.Viewer(show=False)
    viewer.add_image(image)
    panel = Panel(viewer)
    tab = panel.segment

    def until_shown(action, *arguments):
        before = tab.session and tab.session.result.data
        action(*arguments)
        while panel.jobs.busy:
            time.sleep(0.0005)
            QApplication.processEvents()
        assert tab.session.result.data is not before

    tab.content.setCurrentText(content)
    until_shown(tab.run.click)
    positions = iter(range(700, 0, -20))
    moved = bench.seconds(lambda _: until_shown(tab.level.setValue, next(positions)), [None], 15)
    bench.figure(f"{content}, 4 Mpx: a move of the slider", moved, "s", MOST_SECONDS)

    # With one segment, every stroke has the tree divide the whole image anew: the slowest case.
    until_shown(tab.level.setValue, 1000)
    tab.stroke.click()
    strokes, rng = viewer.layers.selection.active, np.random.default_rng(0)
    values = itertools.cycle([2, 3])

    def stroke():
        top, left = rng.integers(0, np.subtract(image.shape[:2], 300))
        bar = np.mgrid[top : top + 20, left : left + 300].reshape(2, -1)
        strokes.data_setitem(tuple(bar), next(values))

    until_shown(stroke)
    painted = bench.seconds(lambda _: until_shown(stroke), [None], 15)
    bench.figure(f"{content}, 4 Mpx: a new stroke", painted, "s", MOST_SECONDS)
    viewer.close()
