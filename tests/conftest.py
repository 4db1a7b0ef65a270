import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of public images and ground truth, which is not part of the repository."""
    folder = os.environ.get("SHIFTSEG_DATA")
    if not folder:
        pytest.skip("SHIFTSEG_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def example():
    """The path of the example photo."""
    return Path(__file__).parents[1] / "examples" / "coffee.png"
