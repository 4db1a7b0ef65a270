"""Fixtures for the folders whose tests segment the example photo. Their conftest imports these."""

import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def photo(example):
    """The example photo at a third of its size, read-only."""
    return np.asarray(Image.open(example).convert("RGB").reduce(3))


@pytest.fixture(scope="session")
def large_photo(example):
    """The example photo, large enough to be reduced before it is merged."""
    return np.asarray(Image.open(example).convert("RGB"))


@pytest.fixture(params=["colour", "grey", "bands", "colour scene", "reduced"])
def any_image(request, photo, large_photo):
    """An image and its options, for each path through merge."""
    return {
        "colour": (photo, {}),
        "grey": (photo[..., 1], {}),
        "bands": (np.dstack([photo, photo[..., :2] // 2]), {}),
        "colour scene": (photo, {"content": "scene"}),
        "reduced": (large_photo, {}),
    }[request.param]


@pytest.fixture
def command(cli):
    """Like `cli`, but returns only what the command printed."""
    return lambda *arguments, **options: cli(*arguments, **options).out
