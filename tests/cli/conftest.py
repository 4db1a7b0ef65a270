from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from shiftseg.cli import run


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


@pytest.fixture
def photo(tmp_path, example):
    """Saves a small piece of the example photo, another for each name."""
    pieces = iter(range(0, 300, 4))

    def save(name="photo.png", **options):
        top = next(pieces)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        pixels = np.asarray(Image.open(example))[top : top + 60, 150:230]
        Image.fromarray(pixels).save(path, **options)
        return path.relative_to(tmp_path)

    return save


@pytest.fixture
def listing(tmp_path):
    """Every file's content by its name, hidden ones too."""
    return lambda: {
        path.relative_to(tmp_path).as_posix(): path.read_bytes()
        for path in tmp_path.rglob("*")
        if path.is_file()
    }
