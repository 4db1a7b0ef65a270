import numpy as np
import pytest


@pytest.fixture(scope="session")
def landscape():
    """Draws three bands and their classes: 3 is dark, and 5 and 9 differ only in texture."""

    def draw(seed):
        rng = np.random.default_rng(seed)
        places = np.moveaxis(np.indices((120, 150)), 0, -1)[..., None, :]
        nearest = np.linalg.norm(places - rng.random((12, 2)) * (120, 150), axis=-1).argmin(-1)
        truth = np.array([3, 5, 9], np.uint8)[nearest % 3]
        colours = np.where(truth[..., None] == 3, (400, 500, 300), (900, 1100, 1500))
        noise = rng.normal(size=colours.shape) * np.where(truth == 9, 150, 25)[..., None]
        return (colours + noise).astype(np.uint16), truth

    return draw


@pytest.fixture(scope="session")
def points():
    """Picks some pixels of each class."""

    def pick(truth, count=10, seed=0):
        rng, samples = np.random.default_rng(seed), np.zeros_like(truth)
        for value in np.unique(truth):
            samples.flat[rng.choice(np.flatnonzero(truth == value), count, replace=False)] = value
        return samples

    return pick
