"""Paper A's Figures 17 to 20 and Table 3 on BSDS500's training images, and its Weizmann scores."""

import numpy as np
from common import PROGRESS, SHORT, arguments, at_best, difference, per_image, print_table
from paper_a_grids import (
    BEST_TWO,
    FOUR,
    GROUPINGS,
    TOO_SLOW,
    bandwidths,
    bsds_grids,
    weizmann_grids,
)

import shiftseg

BEST, WORST = "Gaussian Luv", "Epanechnikov RGB"
SETUPS = [BEST, "Gaussian RGB", "Epanechnikov Luv", WORST]
PLOTTED = ["rand_index", "boundary_error", "symmetric_boundary_error"]


class Results(dict):
    """Curves by (filter, grouping, setup), in the paper's abbreviations."""

    def __init__(self, curves):
        for curve in curves:
            options = curve.options
            groupings = [name for name, own in GROUPINGS.items() if own.items() <= options.items()]
            space = {"luv": "Luv", "rgb": "RGB"}[options.get("color_space", "luv")]
            kernel = options.get("kernel", "gaussian" if space == "Luv" else "epanechnikov")
            self[SHORT[options["filter"]], groupings[-1], f"{kernel.title()} {space}"] = curve


def plot_figures(results, folder):
    def plot(name, title, curves):
        shiftseg.plot_curves(curves, folder / f"{name}.png", title=title)

    def by_filter(grouping, setup):
        return {key[0]: curve for key, curve in results.items() if key[1:] == (grouping, setup)}

    plot("figure-17", f"Figure 17: CC5D, {WORST}", by_filter("CC5D", WORST))
    plot("figure-17-luv", f"CC5D, {BEST}", by_filter("CC5D", BEST))
    plot("figure-18", f"Figure 18: GAT with Eq. 20, {BEST}", by_filter("GAT", BEST))
    plot("figure-18-k500", f"Figure 18: GAT with k = 500, {BEST}", by_filter("GAT-500", BEST))
    for number, grouping in [(19, "CC5D"), (20, "GAT")]:
        keys = [(SHORT[name], grouping, setup) for name in BEST_TWO for setup in SETUPS]
        curves = {f"{key[0]}, {key[2]}": results[key] for key in keys}
        plot(f"figure-{number}", f"Figure {number}: {grouping}", curves)


def overview(results):
    for (name, grouping, setup), curve in results.items():
        optima, rand = curve.optima(), per_image(curve, "rand_index")
        best = optima["rand_index"].setting
        sizes = curve.medians("mean_segment_size")
        shrinks = (np.diff(per_image(curve, "mean_segment_size")) < 0).any(axis=1)
        yield {
            "method": f"{name} + {grouping}, {setup}",
            "Rand ODS": optima["rand_index"].ods,
            "at": curve.values[best],
            "best median Rand": max(curve.medians("rand_index")),
            "covering ODS": optima["covering"].ods,
            "VI ODS": optima["variation_of_information"].ods,
            "symmetric BDE ODS": optima["symmetric_boundary_error"].ods,
            "Rand IQR over images": np.subtract(*np.percentile(rand[:, best], [75, 25])),
            "the same, mean over hr": np.subtract(*np.percentile(rand, [75, 25], axis=0)).mean(),
            "Rand SD over hr": rand.std(axis=1).mean(),
            "sizes": f"{min(sizes):.1f} to {max(sizes):.0f}",
            "not monotonic": f"{shrinks.mean():.0%}",
        }


def at_equal_size(first, second, measure, smallest):
    """The mean gap between two median curves over the segment sizes that both reach."""
    sizes = [np.log(curve.medians("mean_segment_size")) for curve in (first, second)]
    low, high = max(np.log(smallest), *map(min, sizes)), min(map(max, sizes))
    if low >= high:
        return "no common size"
    shared = np.linspace(low, high, 50)
    ours, theirs = (
        np.interp(shared, np.sort(x), np.array(curve.medians(measure))[np.argsort(x)])
        for x, curve in zip(sizes, (first, second), strict=True)
    )
    return f"{(ours - theirs).mean():+.3f}"


def duel(results, first, second, smallest=1):
    a, b = results[first], results[second]
    row = {"first": " ".join(first), "minus second": " ".join(second)}
    for measure in ("rand_index", "symmetric_boundary_error"):
        row[f"best {measure}"] = difference(at_best(a, measure), at_best(b, measure))
    return row | {f"{m} at equal size": at_equal_size(a, b, m, smallest) for m in PLOTTED}


def print_duels(results):
    def table(title, pairs, smallest=1):
        pairs = [(a, b) for a, b in pairs if a != b and a in results and b in results]
        print_table(title, [duel(results, *pair, smallest) for pair in pairs])

    filters = [SHORT[name] for name in FOUR + TOO_SLOW]
    cases = [(grouping, setup) for setup in SETUPS for grouping in GROUPINGS]
    table(
        "Filtering against none",
        [((name, *case), ("no filter", *case)) for case in cases for name in filters],
    )
    table(
        "CMS against the others, with component groupings",
        [(("CMS", *c), (name, *c)) for c in cases if c[0].startswith("CC") for name in filters],
    )
    table(
        "CMMS against the others, with GAT, from 250 pixels",
        [(("CMMS", *c), (name, *c)) for c in cases if c[0] == "GAT" for name in filters],
        smallest=250,
    )
    for first, second in [("CC3D", "CC5D"), ("GAT", "CC5D"), ("GAT", "GAT-500")]:
        table(
            f"{first} against {second}",
            [((name, first, s), (name, second, s)) for s in SETUPS for name in filters],
        )
    steps = [(BEST, other) for other in SETUPS[1:]] + [(SETUPS[1], other) for other in SETUPS[2:]]
    table(
        "Kernels and colour spaces",
        [
            ((name, grouping, first), (name, grouping, second))
            for first, second in steps
            for grouping in ("CC5D", "GAT")
            for name in ("CMMS", "CMS")
        ],
    )


def size_ratios(results):
    """Segment sizes with the paper's favourite setup over those with each other, at equal hr."""
    for (name, grouping, setup), curve in results.items():
        if name in ("CMMS", "CMS") and setup != BEST:
            best = results[name, grouping, BEST].medians("mean_segment_size")
            ratios = np.divide(best, curve.medians("mean_segment_size"))
            yield {
                "method": f"{name} + {grouping}",
                f"{BEST} over": setup,
                "median ratio": np.median(ratios),
                "least": ratios.min(),
            }


def discrimination(results):
    """How often a measure tells two of the paper's methods apart, at the same hr."""
    curves = [results[SHORT[name], grouping, BEST] for name in FOUR for grouping in GROUPINGS]
    for measure in [*PLOTTED, "variation_of_information", "global_consistency_error", "covering"]:
        scores = np.array([per_image(curve, measure) for curve in curves])
        first, second = np.triu_indices(len(curves), 1)
        steps = scores[first] - scores[second]
        margins = 1.96 * steps.std(axis=1, ddof=1) / np.sqrt(steps.shape[1])
        told = np.abs(steps.mean(axis=1)) > margins
        yield {"measure": measure, "pairs told apart": f"{told.mean():.0%}"}


def weizmann_rows(results):
    for (name, grouping, _), curve in results.items():
        best = curve.optima()["object_f"]
        alone = results["no filter", grouping, BEST]
        yield {
            "method": f"{name} + {grouping}",
            "F, ODS": best.ods,
            "over no filter": difference(at_best(curve, "object_f"), at_best(alone, "object_f")),
            "F, OIS": best.ois,
            "fragmentation": f"{curve.pooled()[best.setting]['fragmentation']:.0f}",
        }


def main():
    given = arguments(__doc__, every=(5, "use every Nth value of hr; 1 is the paper's whole grid"))
    hr = bandwidths(given.every)

    def sweep(samples, grids, name):
        output = given.output / name
        return Results(
            shiftseg.sweep(samples, *grids, output=output, overwrite=True, progress=PROGRESS)
        )

    train = shiftseg.load_dataset(given.data / "BSDS500", split="train")
    results = sweep(train, bsds_grids(hr), "bsds")
    plot_figures(results, given.output)
    print_table("Every method", list(overview(results)))
    print_duels(results)
    print_table("Segment sizes", list(size_ratios(results)))
    print_table("Measures", list(discrimination(results)))

    objects = sweep(given.data / "weizmann", weizmann_grids(hr), "weizmann")
    print_table("Weizmann", list(weizmann_rows(objects)))


if __name__ == "__main__":
    main()
