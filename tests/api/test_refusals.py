"""Options that cannot be honoured are refused by name, and those that ask nothing are taken."""

import dask.array as da
import numpy as np
import pytest

import shiftseg

IMAGE = np.repeat([[20] * 12 + [200] * 12], 24, axis=0).astype(np.uint8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"within": "parcels.gpkg"}, "within is a file"),
        ({"mask": "land.tif"}, "mask is a file"),
        ({"markers": IMAGE / 7}, "markers must be whole numbers, and holds"),
        ({"band_weights": 2, "content": "photo"}, "band_weights would be ignored in a photo"),
        ({"band_weights": 2, "value_range": (0, 255)}, "band_weights .* value_range"),
        ({"min_size": "1e2"}, "min_size must be"),
    ],
)
def test_segment_names_the_cause(options, message):
    with pytest.raises(shiftseg.ShiftsegError, match=message):
        shiftseg.segment(IMAGE, **options)


def test_other_functions_name_the_cause():
    with pytest.raises(ValueError, match="spacing has 4 numbers"):
        shiftseg.segment(IMAGE[None], axes="zyx", spacing=(1, 2, 3, 4))
    with pytest.raises(ValueError, match="within would be ignored"):
        shiftseg.smooth(da.from_array(IMAGE), within=IMAGE)
    with pytest.raises(ValueError, match="group takes no markers"):
        shiftseg.group(shiftseg.find_modes(IMAGE), markers=IMAGE)


@pytest.mark.parametrize("options", [{"grouping": "components"}, {"markers": IMAGE * 1.0}])
def test_no_background_suits_every_method(options):
    labels = shiftseg.segment(IMAGE, background=False, **options)
    assert np.array_equal(labels, shiftseg.segment(IMAGE, **options))
    assert len(np.unique(labels)) == 2
