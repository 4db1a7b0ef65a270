"""Fixtures for the folders whose tests segment the example photo. Their conftest imports these."""

import numpy as np
import pytest
from PIL import Image

from shiftseg.cli import run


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
def command(tmp_path, monkeypatch, capfd):
    """Runs a command in an empty folder. It must succeed, or with `fails` say only that."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, fails=None):
        status = run([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        assert (status != 0, len(err.splitlines())) == ((True, 1) if fails else (False, 0)), err
        assert (fails or "") in err
        return out

    return call
