import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from shiftseg.cli import run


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


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs a command line in an empty folder. It must succeed, or with `fails` say only that."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, fails=None):
        status = run([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        if fails is None:
            assert (status, err) == (0, "")
        else:
            assert status != 0
            assert len(err.splitlines()) == 1, err
            assert fails in err
        return SimpleNamespace(out=out, err=err)

    return call
