"""Paper B's Tables 2 and 3 on peppers and mandrill, and its filter on BSDS500."""

import bisect
from functools import cache

import numpy as np
from common import PROGRESS, arguments, at_best, difference, edge_strength, print_table

import shiftseg
from shiftseg import metrics

RANGE = 32
BANDWIDTHS = {"spatial_bandwidth": 2, "range_bandwidth": RANGE, "color_space": "rgb"}
# Like ML, CMS works on colours that it has already filtered: it is the control for that.
METHODS = {
    "ML": {"filter": "max_likelihood"},
    "CMMS, Gaussian": {"filter": "mode_finding", "kernel": "gaussian"},
    "CMMS, Epanechnikov": {"filter": "mode_finding", "kernel": "epanechnikov"},
    "CMS, Gaussian": {"filter": "color_mean_shift", "kernel": "gaussian"},
    "CMS, Epanechnikov": {"filter": "color_mean_shift", "kernel": "epanechnikov"},
}
# Each image's U in Table 2, and its threshold T in Table 3.
IMAGES = {"peppers": (0.982, 5), "mandrill": (0.973, 10)}


def tables(image, method, target, threshold):
    """One method's row of each table. The paper fixes T, which leaves M to be tuned."""
    modes = shiftseg.find_modes(image, **BANDWIDTHS, **METHODS[method])

    def segments(t, m):
        return shiftseg.group(modes, "components", threshold=t / RANGE, min_size=m)

    @cache
    def uniformity(m):
        return metrics.uniformity(segments(40, m), image)

    m = min([*range(1, 50), *range(50, 501, 5)], key=lambda m: abs(uniformity(m) - target))
    labels = segments(40, m)
    equal_uniformity = {
        "M": m,
        "segments": labels.max(),
        "U": uniformity(m),
        "E filtered": metrics.evaluation_function(labels, image, modes.values) / 1e6,
    }
    sizes = range(1, image.size // 3)
    m = sizes[bisect.bisect_left(sizes, True, key=lambda m: segments(threshold, m).max() <= 50)]
    labels = segments(threshold, m)
    fifty_segments = {
        "M": m,
        "segments": labels.max(),
        "U": metrics.uniformity(labels, image),
        "E filtered": metrics.evaluation_function(labels, image, modes.values) / 1e6,
        "E segmented": metrics.evaluation_function(labels, image) / 1e6,
    }
    smoothness = {
        "segments at M = 20": segments(threshold, 20).max(),
        "gradient entropy": metrics.gradient_entropy(modes.values),
    }
    return equal_uniformity, fifty_segments, smoothness


def classic_images(folder):
    """Each image at its own size and at half: the paper does not state the size."""
    for name, settings in IMAGES.items():
        (path,) = folder.glob(f"{name}*")
        whole = shiftseg.read_image(path).pixels
        blocks = whole.reshape(len(whole) // 2, 2, -1, 2, 3)
        for image in (whole, np.rint(blocks.mean(axis=(1, 3))).astype(np.uint8)):
            yield f"{name} {len(image)}", image, settings


def bsds_rows(samples, output):
    thresholds = [t / RANGE for t in (0.5, 1, 1.5, 2, 3, 4, 5, 7, 10, 14, 20, 40)]
    grids = [
        BANDWIDTHS | method | {"grouping": "components", "threshold": thresholds}
        for method in METHODS.values()
    ]
    curves = shiftseg.sweep(samples, *grids, output=output, overwrite=True, progress=PROGRESS)
    named = dict(zip(METHODS, curves, strict=True))
    title = "Paper B's filter and bandwidths on BSDS500, T from 0.5 to 40"
    shiftseg.plot_curves(named, output.parent / "paper-b-bsds.png", title=title)
    for name, curve in named.items():
        row, optima = {"method": name}, curve.optima()
        for measure in ("rand_index", "covering", "variation_of_information"):
            row[measure] = optima[measure].ods
            row[f"ML's {measure} minus this"] = difference(
                at_best(named["ML"], measure), at_best(curve, measure)
            )
        row["best T"] = RANGE * curve.values[optima["rand_index"].setting]
        yield row | {"segments at T = 5": curve.medians("segments")[thresholds.index(5 / RANGE)]}


def edge_rows(samples):
    found = {name: [] for name in METHODS}
    for sample in samples:
        image, truths = sample.read_image().pixels, sample.read_truths()
        for name, method in METHODS.items():
            flat = shiftseg.smooth(image, **BANDWIDTHS, **method)
            found[name].append(edge_strength(flat, truths) / edge_strength(image, truths))
    for name, ratios in found.items():
        gap = difference(found["ML"], ratios)
        yield {"method": name, "over the original's": np.mean(ratios), "ML's minus this": gap}


def main():
    given = arguments(__doc__)
    rows = [
        [{"image": name, "method": method} | row for row in tables(image, method, *settings)]
        for name, image, settings in classic_images(given.data / "classic")
        for method in METHODS
    ]
    titles = ["Table 2: equal uniformity", "Table 3: 50 segments", "Over-segmentation"]
    for title, table in zip(titles, zip(*rows, strict=True), strict=True):
        print_table(f"{title} (E in millions)", table)
    samples = shiftseg.load_dataset(given.data / "BSDS500", split="train")
    print_table("Edge strength, every tenth image", list(edge_rows(samples[::10])))
    print_table("BSDS500 train, ODS", list(bsds_rows(samples, given.output / "paper-b")))


if __name__ == "__main__":
    main()
