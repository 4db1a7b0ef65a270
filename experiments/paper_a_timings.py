"""Paper A's Figures 11 to 13: filtering time on one thread. Nothing else should run meanwhile."""

import statistics
import timeit

import numpy as np
from common import SHORT, arguments, print_table
from matplotlib.figure import Figure
from paper_a_grids import FOUR, TOO_SLOW

import shiftseg

CAPTIONS = {
    "kernel": "epanechnikov",
    "color_space": "rgb",
    "spatial_bandwidth": 5,
    "range_bandwidth": 15,
    "max_iter": 20,
    "tol": 0.001,
    "threads": 1,
}


def milliseconds(image, name, **changes):
    options = CAPTIONS | changes
    shiftseg.find_modes(image[:16, :16], name, **options)  # compiles
    times = timeit.repeat(lambda: shiftseg.find_modes(image, name, **options), number=1, repeat=3)
    return 1000 * statistics.median(times)


def main():
    given = arguments(__doc__)
    # The paper does not say which training image "workers" is, so this is the first.
    image = shiftseg.load_dataset(given.data / "BSDS500", split="train")[0].read_image().pixels
    sizes = [image[: len(image) // 2], image, np.vstack([image, image[::-1]] * 2)]
    pixels = [each.size // 3 for each in sizes]
    reaches, tolerances = [2, 3, 5, 8], [0.001, 0.01, 0.1, 0.3, 1]

    figure = Figure(figsize=(12.5, 4), layout="constrained")
    by_size, by_reach, by_tolerance = figure.subplots(1, 3)
    rows = []
    for index, name in enumerate(FOUR):
        style = {"color": f"C{index}", "marker": "o", "markersize": 3, "linewidth": 1.2}
        size = [milliseconds(each, name) for each in sizes]
        reach = [milliseconds(image, name, spatial_bandwidth=hs) for hs in reaches]
        tolerance = [milliseconds(image, name, tol=tol, max_iter=50) for tol in tolerances]
        by_size.loglog(pixels, size, label=SHORT[name], **style)
        by_reach.loglog(reaches, reach, **style)
        by_tolerance.loglog(tolerances, tolerance, **style)
        gaussian = [
            milliseconds(image, name, spatial_bandwidth=hs, kernel="gaussian") for hs in reaches
        ]
        by_reach.loglog(reaches, gaussian, linestyle=":", **style)
        rows.append(
            {
                "filter": SHORT[name],
                "ms": round(size[1]),
                "ms, Gaussian": round(gaussian[reaches.index(5)]),
                "power of pixels": np.polyfit(np.log(pixels), np.log(size), 1)[0],
                "power of hs": np.polyfit(np.log(reaches), np.log(reach), 1)[0],
                "ms by tol": ", ".join(f"{each:.0f}" for each in tolerance),
            }
        )
    by_size.set(title="Figure 11", xlabel="pixels", ylabel="milliseconds")
    by_reach.set(title="Figure 12 (dotted: Gaussian)", xlabel="spatial_bandwidth")
    by_tolerance.set(title="Figure 13", xlabel="tol")
    for panel, ticks in [(by_size, pixels), (by_reach, reaches), (by_tolerance, tolerances)]:
        panel.set_xticks(ticks, [f"{tick:,g}" for tick in ticks])
        panel.set_xticks([], minor=True)
        panel.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(given.output / "figures-11-13.png", dpi=100)
    print_table("Timings", rows)
    slow = [{"filter": SHORT[name], "ms": round(milliseconds(image, name))} for name in TOO_SLOW]
    print_table("The two that the paper left out", slow)


if __name__ == "__main__":
    main()
