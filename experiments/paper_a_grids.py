"""The combinations that paper A's Figures 17 to 20 and its summary need, by its section 8.2."""

FOUR = ["mode_finding", "color_mean_shift", "local_mode", "anisotropic_diffusion"]
BEST_TWO = FOUR[:2]
TOO_SLOW = ["spatial_mean_shift", "blurring_mean_shift"]

# The paper's component groupings have no smallest size. Left out, k follows its Eq. 20.
GROUPINGS = {
    "CC3D": {"grouping": "components", "min_size": 1},
    "CC5D": {"grouping": "joint_components", "min_size": 1},
    "GAT": {"grouping": "adaptive"},
    "GAT-500": {"grouping": "adaptive", "k": 500},
}


def bandwidths(every):
    """The values of hr from 0.6 to 20 in steps of 0.3, or one in every few of them."""
    return [tenths / 10 for tenths in range(6, 201, 3 * every)]


def grids(hr, filters, groupings, kernel="gaussian", color_space="luv"):
    """One grid for each filter and grouping. With no filter, GAT runs through Eq. 20's k."""
    found = []
    for name in filters:
        for grouping in groupings:
            grid = {"filter": name, **GROUPINGS[grouping]}
            if name != "none":
                grid["kernel"] = kernel
            if name != "none" or grouping.startswith("CC"):
                grid |= {"color_space": color_space, "range_bandwidth": hr}
            elif grouping == "GAT":
                grid["k"] = [round(45.83 * value + 142.5, 6) for value in hr]
            found.append(grid)
    return found


def bsds_grids(hr):
    return [
        *grids(hr, ["none", *FOUR], GROUPINGS),
        *grids(hr, TOO_SLOW, ["CC5D", "GAT"]),
        *grids(hr, ["none", *FOUR], ["CC5D"], "epanechnikov", "rgb"),
        *grids(hr, BEST_TWO, ["GAT"], "epanechnikov", "rgb"),
        *grids(hr, BEST_TWO, ["CC5D", "GAT"], "epanechnikov", "luv"),
        *grids(hr, BEST_TWO, ["CC5D", "GAT"], "gaussian", "rgb"),
    ]


def weizmann_grids(hr):
    return grids(hr, ["none", *FOUR, *TOO_SLOW], ["CC5D", "GAT"])
