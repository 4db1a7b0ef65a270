"""One command from a file of three stains to a row for each cell."""

import shlex

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import ndimage

Y, X = np.ogrid[:100, :150]
DISTANCES = np.array([np.hypot(Y - 50, X - x) for x in (10, 62, 118)])
"""From the centres of three cells, of which the first is cut by the border."""


@pytest.fixture
def stains(cli):
    """A protein is in the nucleus of the second cell, and in the cytoplasm of the third."""
    nuclei, cells = DISTANCES < 8, DISTANCES < 21
    planes = [nuclei.any(0), cells.any(0), nuclei[1] | (cells[2] & ~nuclei[2])]
    blurred = ndimage.gaussian_filter(1000.0 * np.array(planes), (0, 0.7, 0.7))
    pixels = np.random.default_rng(0).normal(blurred + 200, 20).astype(np.uint16)
    about = {"axes": "CYX", "unit": "um", "Labels": ["DAPI", "actin", "GFP"]}
    tifffile.imwrite("cells.tif", pixels, imagej=True, resolution=(2, 2), metadata=about)
    return "segment", "cells.tif", "-o", "labels.tif", "--stats", "cells.csv"


def test_each_cell_has_its_nucleus_and_cytoplasm_in_every_channel(cli, stains):
    said = cli(*stains, "--nuclei", "DAPI", "--clear-border", "--features", "sum").out
    table = pd.read_csv("cells.csv")
    assert "2 objects" in said
    assert table["area_um2"].tolist() == pytest.approx([np.pi * 10.5**2] * 2, rel=0.1)
    assert table["nucleus_area_um2"].tolist() == pytest.approx([np.pi * 4**2] * 2, rel=0.2)
    assert table["nucleus_mean_GFP"].tolist() == pytest.approx([1200, 200], abs=150)
    assert table["cytoplasm_mean_GFP"].tolist() == pytest.approx([200, 1200], abs=150)
    for name in ("pixels", "sum_DAPI", "sum_actin"):
        parts = table[f"nucleus_{name}"] + table[f"cytoplasm_{name}"]
        assert parts.tolist() == pytest.approx(table[name].tolist())


def test_reach_holds_a_cell_near_its_nucleus(cli, stains):
    cli(*stains, "--nuclei", 1, "--bands", "actin", "--reach", "2um")
    labels = tifffile.imread("labels.tif")
    assert 11 < DISTANCES.min(axis=0)[labels > 0].max() < 14


def test_a_cell_that_is_all_nucleus_has_no_cytoplasm(cli, stains):
    np.save("markers.npy", 5 * (DISTANCES[1] < 24))
    cli(*stains, "--markers", "markers.npy", "--background", "--reach", 0.1)
    (row,) = pd.read_csv("cells.csv").to_dict("records")
    assert (row["label"], row["cytoplasm_pixels"], row["cytoplasm_area_um2"]) == (5, 0, 0)
    assert np.isnan(row["cytoplasm_mean_GFP"])


def test_the_printed_flags_and_resuming_give_the_same_table(cli, stains):
    said = cli(*stains, "--nuclei", "DAPI", "--min-size", "10um2", "-v").out
    cli("segment", "cells.tif", "--stats", "again.csv", *shlex.split(said.partition(" with ")[2]))
    cli(*stains[:-1], "later.csv", "--nuclei", "DAPI", "--min-size", "10um2", "--resume")
    for name in ("again.csv", "later.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(name), pd.read_csv("cells.csv"))


def test_an_image_without_nuclei_has_no_cells(cli, stains):
    said = cli(*stains, "--nuclei", "DAPI", "--min-size", 9000).out
    assert "0 objects" in said
    assert pd.read_csv("cells.csv")["nucleus_pixels"].empty


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--nuclei", "Hoechst"], "Hoechst"),
        (["--nuclei", 1, "--markers", "cells.tif"], "--markers"),
        (["--nuclei", 1, "--level", "0.2,0.4"], "one --level"),
        (["--nuclei", 1, "--tile-size", 64], "whole image"),
        (["--reach", 5], "reach"),
    ],
)
def test_refusals(cli, stains, flags, cause):
    cli(*stains, *flags, fails=cause)
