"""The plain `perimeter` and `surface` are the true ones."""

import numpy as np
import pytest

from shiftseg import region_statistics


@pytest.mark.parametrize("degrees", [0, 3, 10, 22.5, 30, 45])
def test_a_rectangle_has_its_perimeter_at_any_angle(degrees):
    y, x = np.mgrid[-60:60, -60:60] + 0.37
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    bar = (abs(x * cos + y * sin) < 45) & (abs(y * cos - x * sin) < 15)
    assert region_statistics(bar, y)["perimeter"] == pytest.approx([240], rel=0.03)


@pytest.mark.parametrize("spacing", [(1, 1), (1, 0.4)])
def test_a_ring_has_the_length_of_both_circles(spacing):
    y, x = np.mgrid[-40 : 40 : spacing[0], -40 : 40 : spacing[1]] + 0.13
    table = region_statistics(abs(np.hypot(y, x) - 25) < 10, y, spacing=spacing)
    assert table["perimeter_scaled"] == pytest.approx([2 * np.pi * 50], rel=0.01)


@pytest.mark.parametrize("depth", [1, 3])
def test_a_ball_has_its_surface_at_any_spacing(depth):
    ball = np.linalg.norm(np.mgrid[-21:21:depth, -21:21, -21:21] + 0.3, axis=0) < 19
    table = region_statistics(ball, ball, features="shape", axes="zyx", spacing=(depth, 1, 1))
    assert table["surface"] == pytest.approx([4 * np.pi * 19**2], rel=0.02)
    assert table["sphericity"] == pytest.approx([1], rel=0.02)
    assert table["surface_stairs"] == pytest.approx(1.5 * table["surface"], rel=0.02)
