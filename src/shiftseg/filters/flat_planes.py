"""How the filters hold an image: flat planes with a margin, so that windows need no border test.

A volume's slices follow one another in each plane, with a margin of rows between them. There is no
margin of slices, which would take several times the memory of a thin volume.
"""

from shiftseg.arrays import Array
from shiftseg.filters.window import Geometry
from shiftseg.lattice.windows import Shape
from shiftseg.runtime.lanes import WIDTH


class Layout:
    def __init__(self, channels: int, shape: Shape, radii: Shape) -> None:
        """`radii` is how many pixels the window reaches each way, along each axis."""
        depth, height, width = (1, *shape)[-3:]
        clipped = (min(radius, side - 1) for radius, side in zip(radii, shape, strict=True))
        slices, rows, columns = (0, *clipped)[-3:]
        # One row's right margin is the next row's left margin. It is wide enough for the window,
        # and for the lanes of the row's last vector that reach past the row's end.
        stride = width + max(columns, -width % WIDTH)
        size = (depth * (height + rows) + rows + 1) * stride + 2 * WIDTH
        # A plane is an odd number of cache lines, of 16 floats, so planes do not evict each other.
        plane = (size // 16 + 1 | 1) * 16
        self.channels, self.shape, self.plane, self.stride = channels, shape, plane, stride
        self.geometry: Geometry = plane, stride, slices, rows, columns, depth, height, width
        self.constants = {"NDIM": len(shape), "CHANNELS": channels}
        self.window_cost = (2 * slices + 1) * (2 * rows + 1) * (columns + 4) * (channels + 2)
        """The rough cost of one window, for `threads.row_bands`."""

    def image(self, flat: Array) -> Array:
        """A (planes, H, W) or (planes, Z, H, W) view of a flat array, without its margins."""
        plane, stride, _, rows, columns, depth, height, width = self.geometry
        inside = flat.reshape(-1, plane)[:, rows * stride + columns :]
        inside = inside[:, : depth * (height + rows) * stride]
        return inside.reshape(-1, *self.shape[:-2], height + rows, stride)[..., :height, :width]
