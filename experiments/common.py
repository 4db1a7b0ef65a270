"""What the experiments share: their command line, their tables and their statistics."""

import argparse
import sys
from pathlib import Path

import numpy as np
from scipy import ndimage

SHORT = {
    "none": "no filter",
    "mode_finding": "CMMS",
    "color_mean_shift": "CMS",
    "local_mode": "LMF",
    "anisotropic_diffusion": "AD",
    "spatial_mean_shift": "SMS",
    "blurring_mean_shift": "MS",
    "max_likelihood": "ML",
}
PROGRESS = sys.stderr.isatty()


def arguments(description, *, every=None):
    """Read the command line. `every` is the default and the help of --every, if there is one."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of BSDS500, weizmann and classic")
    parser.add_argument("output", type=Path, help="the folder for results")
    if every:
        parser.add_argument("--every", type=int, default=every[0], metavar="N", help=every[1])
    parsed = parser.parse_args()
    parsed.output.mkdir(parents=True, exist_ok=True)
    return parsed


def print_table(title, rows):
    """Print rows that share their keys as a Markdown table."""
    print(f"\n### {title}\n")
    for cells in [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]:
        print(
            "| " + " | ".join(f"{c:.3f}" if isinstance(c, float) else str(c) for c in cells) + " |"
        )


def difference(first, second, digits=3):
    """The mean of paired differences, ± half its 95% interval."""
    steps = np.subtract(first, second)
    margin = 1.96 * steps.std(ddof=1) / np.sqrt(steps.size)
    return f"{steps.mean():+.{digits}f} ± {margin:.{digits}f}"


def per_image(curve, measure):
    """A curve's scores as an (images, values) array."""
    return np.array([[scores[measure] for scores in image] for image in curve.table])


def at_best(curve, measure):
    """Each image's score at the one setting that is best for the data set."""
    return per_image(curve, measure)[:, curve.optima()[measure].setting]


def edge_strength(image, truths):
    """The largest colour step within two pixels of a person's boundary, averaged along it."""
    colors = image.astype(np.float32)
    right, down = (np.linalg.norm(np.diff(colors, axis=axis), axis=2) for axis in (1, 0))
    nearby = ndimage.maximum_filter(np.maximum(right[:-1], down[:, :-1]), size=5)
    boundaries = [(t[:-1, :-1] != t[1:, :-1]) | (t[:-1, :-1] != t[:-1, 1:]) for t in truths]
    return float(np.mean([nearby[boundary].mean() for boundary in boundaries]))
