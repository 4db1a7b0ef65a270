"""The how-to on cutting out an object and on LIME does what it says."""

import re
import shutil

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def follow(example, tmp_path, monkeypatch):
    """Runs the page's code that does or does not use LIME."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(example.parent, "examples")
    text = (example.parents[1] / "docs/how-to/cut-out.md").read_text("utf-8")
    first, *middle, lime = re.findall(r"```python\n(.*?)```", text, re.DOTALL)

    def run(with_lime):
        exec("\n".join([first, lime] if with_lime else [first, *middle]), scope := {})
        return scope

    return run


def test_the_cup_is_cut_out(follow, command, example):
    scope = follow(with_lime=False)
    text = (example.parents[1] / "docs/how-to/cut-out.md").read_text("utf-8")
    command(*re.search(r"```sh\nshiftseg(.*?)```", text, re.DOTALL)[1].replace("\\", "").split())
    alpha, labels, saved = scope["alpha"], scope["labels"], np.asarray(Image.open("cup.png"))
    assert saved[..., 3] == pytest.approx(255 * alpha, abs=0.51)
    assert ((alpha > 0.5) == (labels != 4)).mean() > 0.93
    assert labels[(150, 60, 250, 20), (230, 220, 100, 500)].tolist() == [1, 2, 3, 4]


def test_lime_weighs_every_superpixel_and_finds_the_red_ones(follow):
    pytest.importorskip("lime")
    scope = follow(with_lime=True)
    explanation = scope["explanation"]
    assert {label for label, _ in explanation.local_exp[1]} == set(explanation.segments.ravel())
    is_red = explanation.image[..., 0] > 2.5 * explanation.image[..., 1]
    assert is_red[scope["evidence"] > 0].mean() > max(0.7, 1.5 * is_red.mean())
