"""The references of limits, commands and options say what the program does."""

import runpy
from pathlib import Path

import pytest

import shiftseg
from shiftseg import limits
from shiftseg.options import OPTIONS, described

DOCS = Path(__file__).parents[2] / "docs"


def test_the_stated_limits_are_the_real_ones():
    text = (DOCS / "files.md").read_text(encoding="utf-8")
    for name in ("MAX_PIXELS", "MAX_VALUES", "MAX_BANDS", "MAX_SPATIAL_BANDWIDTH"):
        assert f"| {getattr(limits, name):,} " in text


def test_the_reference_of_commands_is_current():
    current = runpy.run_path(DOCS / "make_commands.py")["reference"]()
    written = (DOCS / "commands.md").read_text(encoding="utf-8")
    assert written == current, "run python docs/make_commands.py"


@pytest.mark.parametrize(
    ("name", "listed", "unlisted"),
    [
        ("segment", OPTIONS, ()),
        ("smooth", ("filter", "mask", "kernel", "rounds"), ("k", "level")),
        ("find_modes", ("filter", "mask", "kernel", "rounds"), ("k", "level")),
        ("group", ("grouping", "k", "level", "threads"), ("mask", "kernel")),
        ("hierarchy", ("filter", "kernel", "model", "min_size"), ("k", "level", "n_segments")),
    ],
)
def test_help_lists_the_options_that_a_function_takes(name, listed, unlisted):
    text = " ".join(getattr(shiftseg, name).__doc__.split())
    assert all(f" {option}: {described(option)}" in text for option in listed)
    assert not any(f" {option}: " in text for option in unlisted)
