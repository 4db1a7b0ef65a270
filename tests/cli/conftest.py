import numpy as np
import pytest
import rasterio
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


@pytest.fixture
def scene(tmp_path, example):
    """Saves a small piece of the example photo, from the row `top`, as a GeoTIFF."""

    def save(name="scene.tif", top=0):
        planes = np.moveaxis(np.asarray(Image.open(example))[top : top + 60, 150:230], -1, 0)
        grid = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 5e6)}
        with rasterio.open(tmp_path / name, "w", "GTiff", 80, 60, 3, dtype="uint8", **grid) as file:
            file.write(planes)
        return name

    return save


@pytest.fixture
def meanwhile(monkeypatch):
    """Has something happen once, just before the next call of a module's function."""

    def arrange(module, name, event):
        function = getattr(module, name)

        def after_event(*arguments, **options):
            monkeypatch.setattr(module, name, function)
            event()
            return function(*arguments, **options)

        monkeypatch.setattr(module, name, after_event)

    return arrange
