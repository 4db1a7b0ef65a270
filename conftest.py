"""The examples in docstrings run in an empty folder, with a photo and a small data set."""

import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent


@pytest.fixture(autouse=True)
def _files_for_examples(request):
    if isinstance(request.node, pytest.DoctestItem):
        folder = request.getfixturevalue("tmp_path")
        shutil.copy(ROOT / "examples" / "coffee.png", folder)
        shutil.copytree(ROOT / "tests" / "released" / "0.1.0" / "colour", folder / "photos")
        request.getfixturevalue("monkeypatch").chdir(folder)
