"""The convex hulls of regions in a plane, as scikit-image defines them.

A hull goes around the middles of the pixels' sides, and the *convex image* holds the pixels whose
centres are in it or on it. Coordinates are doubled here, so that all arithmetic is exact.
"""

import numpy as np

from shiftseg.arrays import Array
from shiftseg.runtime.compiling import inline, kernel


@kernel
def measure_hulls(
    rows: Array, reach: Array, starts: Array, stops: Array, sizes: Array
) -> tuple[Array, Array]:
    """The number of pixels in each region's convex image, and the greatest distance across that.

    A region's rows are `rows[start:stop]`, in rising order. For each row, `reach` holds its last
    column and its negated first one, so the left side can be treated like the right. `sizes` has
    the height and width of each region's pixels.
    """
    areas, diameters = np.zeros(len(starts), np.int64), np.zeros(len(starts))
    height = 0
    for region in range(len(starts)):
        height = max(height, rows[stops[region] - 1] - rows[starts[region]] + 1)
    hull = np.empty((2 * height + 1, 2), np.int64)
    sides, lengths = np.empty((2, 2 * height + 1, 2), np.int64), np.zeros(2, np.int64)
    for region in range(len(starts)):
        top, bottom = rows[starts[region]], rows[stops[region] - 1]
        areas[region] = bottom - top + 1
        for side in range(2):  # right, then left
            count = 0
            for each in range(starts[region], stops[region]):
                count = _add_pixel(hull, count, rows[each], reach[each, side])
            # Find each row's outermost pixel within the hull, and the hull of those pixels.
            edge = count = 0
            for row in range(top, bottom + 1):
                while hull[edge + 1, 0] < 2 * row:
                    edge += 1
                y, x = hull[edge, 0], hull[edge, 1]
                down, across = hull[edge + 1, 0] - y, hull[edge + 1, 1] - x
                column = (x * down + across * (2 * row - y)) // (2 * down)
                areas[region] += column
                count = _add_pixel(sides[side], count, row, column)
            lengths[side] = count
        longest = 0.0
        for right in range(lengths[0]):
            for left in range(lengths[1]):
                dy = (sides[0, right, 0] - sides[1, left, 0]) * sizes[region, 0]
                dx = (sides[0, right, 1] + sides[1, left, 1]) * sizes[region, 1]
                if not dy * dy + dx * dx <= longest:  # Unlike `max`, this passes NaN on.
                    longest = dy * dy + dx * dx
        diameters[region] = np.sqrt(longest) / 2
    return areas, diameters


@inline
def _add_pixel(chain: Array, count: int, row: int, column: int) -> int:
    """Extend one side of a hull down to a row's last pixel (Andrew's monotone chain)."""
    for step in range(-1, 2):
        y, x = 2 * row + step, 2 * column + 1 - abs(step)
        if count and chain[count - 1, 0] == y:
            count -= 1
            x = max(x, chain[count, 1])
        while count > 1:
            y0, x0 = chain[count - 2, 0], chain[count - 2, 1]
            if (chain[count - 1, 1] - x0) * (y - y0) > (x - x0) * (chain[count - 1, 0] - y0):
                break
            count -= 1
        chain[count, 0], chain[count, 1] = y, x
        count += 1
    return count
