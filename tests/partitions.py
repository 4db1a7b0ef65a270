"""Checks on label images."""

import numpy as np
from skimage.measure import label


def assert_well_formed(labels, valid=None):
    """int32, 4-connected, numbered in raster order, and 0 exactly where there is no data."""
    assert labels.dtype == np.int32
    assert np.array_equal(labels != 0, np.ones(labels.shape, bool) if valid is None else valid)
    assert np.array_equal(labels, label(labels, connectivity=1))


def is_nested(fine, coarse):
    return len(np.unique(fine.astype(np.int64) << 32 | coarse)) == len(np.unique(fine))


def sizes(labels):
    return np.bincount(labels.ravel())[1:]
