"""Paper A's Table 1 (entropies), Table 2 (how the filters compare) and Figure 4 (a ramp)."""

import itertools
from collections import defaultdict

import numpy as np
from common import SHORT, arguments, difference, edge_strength, print_table
from matplotlib.figure import Figure
from paper_a_grids import FOUR, TOO_SLOW

import shiftseg
from shiftseg import metrics

SETUPS = list(itertools.product(["epanechnikov", "gaussian"], ["rgb", "luv"]))
FILTERS = FOUR + TOO_SLOW


def measure(samples):
    """Each image's figures, by (what, setup, filter or pair of filters)."""
    found = defaultdict(list)
    for sample in samples:
        image, truths = sample.read_image().pixels, sample.read_truths()
        original_edges = edge_strength(image, truths)
        found["unfiltered"].append([metrics.color_entropy(image), metrics.gradient_entropy(image)])
        for setup in SETUPS:
            options = {"kernel": setup[0], "color_space": setup[1], "range_bandwidth": 5}
            flat = {name: shiftseg.smooth(image, name, **options) for name in FILTERS}
            for name, result in flat.items():
                found["color", setup, name].append(metrics.color_entropy(result))
                found["gradient", setup, name].append(metrics.gradient_entropy(result))
                found["edges", setup, name].append(edge_strength(result, truths) / original_edges)
            for pair in itertools.combinations(FOUR, 2):
                apart = np.linalg.norm(flat[pair[0]].astype(np.float32) - flat[pair[1]], axis=2)
                found["apart", setup, pair].append(float(apart.mean()))
    return found


def print_tables(found):
    def table(title, columns, cell):
        rows = [
            {"setup": ", ".join(setup)} | {name: cell(setup, key) for name, key in columns.items()}
            for setup in SETUPS
        ]
        print_table(title, rows)

    filters = {SHORT[name]: name for name in FILTERS}
    pairs = {f"{SHORT[a]}, {SHORT[b]}": (a, b) for a, b in itertools.combinations(FOUR, 2)}
    print("Unfiltered entropies: {:.2f}, {:.2f}".format(*np.mean(found["unfiltered"], axis=0)))
    table(
        "Table 1: entropy of colours, of gradients",
        filters,
        lambda *key: f"{np.mean(found['color', *key]):.2f}, {np.mean(found['gradient', *key]):.2f}",
    )
    for what in ("color", "gradient"):
        table(
            f"Images on which a filter has the lowest {what} entropy of the four",
            {SHORT[name]: FOUR.index(name) for name in FOUR},
            lambda setup, index, what=what: int(
                (np.argmin([found[what, setup, name] for name in FOUR], axis=0) == index).sum()
            ),
        )
    table("Edge strength over the original's", filters, lambda *key: np.mean(found["edges", *key]))
    table(
        "Edge strength, first minus second",
        pairs,
        lambda setup, pair: difference(*(found["edges", setup, name] for name in pair)),
    )
    table("Mean RGB distance between results", pairs, lambda *key: np.mean(found["apart", *key]))


def plot_ramp(path):
    """Figure 4. The paper does not define its image: this one rises one grey level a pixel."""
    ramp = np.tile(np.arange(256, dtype=np.float32), (16, 1))
    figure = Figure(figsize=(12.5, 4.6), layout="constrained")
    rows = []
    for panel, name in zip(figure.subplots(2, 3, sharex=True).flat, FILTERS, strict=True):
        # A point that does not move stops for good, as all inner ones do unless tol is 0.
        for tol, steps in [(0.1, 20), (0, 100)]:
            label = f"tol={tol}, max_iter={steps}"
            options = {
                "spatial_bandwidth": 21,
                "range_bandwidth": 10,
                "tol": tol,
                "max_iter": steps,
            }
            row = shiftseg.smooth(ramp, name, **options)[8]
            panel.plot(row, label=label, linewidth=1.2)
            inner = np.s_[64:192]
            rows.append(
                {
                    "filter": SHORT[name],
                    "stopping": label,
                    "largest change, middle half": float(np.abs(row - ramp[0])[inner].max()),
                    "share that is flat": float((np.abs(np.diff(row)) < 0.1).mean()),
                    "jumps over hr": int((np.abs(np.diff(row)) > 10).sum()),
                }
            )
        panel.set_title(name, fontsize=10)
    figure.supxlabel("column", fontsize=10)
    figure.supylabel("grey level after filtering", fontsize=10)
    figure.axes[0].legend(frameon=False, fontsize=9)
    figure.savefig(path, dpi=100)
    print_table("Figure 4", rows)


def main():
    given = arguments(__doc__, every=(10, "use every Nth training image"))
    plot_ramp(given.output / "figure-4.png")
    print_tables(
        measure(shiftseg.load_dataset(given.data / "BSDS500", split="train")[:: given.every])
    )


if __name__ == "__main__":
    main()
