import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def save(tmp_path):
    """Write an array as an image file below the test's folder."""

    def save(name, pixels):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.asarray(pixels, np.uint8)).save(path)
        return path

    return save


@pytest.fixture
def dataset(save, tmp_path):
    """Three noisy pictures of two colours each, with their truths."""
    random = np.random.default_rng(0)
    for name, cut in [("a", 12), ("b", 20), ("c", 28)]:
        truth = np.broadcast_to(np.arange(40) >= cut, (30, 40)).astype(int)
        colors = np.array([[200, 60, 50], [40, 90, 180]])[truth]
        save(f"set/images/{name}.png", colors + random.integers(-25, 25, colors.shape))
        save(f"set/labels/{name}.png", truth)
    return tmp_path / "set"
