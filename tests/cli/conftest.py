import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def photo(tmp_path, example):
    """Saves a small piece of the example photo, another for each name."""
    pieces = iter(range(0, 300, 4))

    def save(name="photo.png", **options):
        top = next(pieces)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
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
