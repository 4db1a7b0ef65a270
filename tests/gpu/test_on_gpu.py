import numpy as np
import pytest
from filter_cases import GPU_METHODS, PHOTO, agreement, crop, holes, stack

import shiftseg
from shiftseg.runtime import devices


@pytest.fixture(scope="module")
def cupy():
    try:
        return devices.cuda().xp
    except shiftseg.ShiftsegError as error:
        pytest.skip(f"no GPU: {error}")


@pytest.mark.parametrize("channels", [1, 3, 7])
@pytest.mark.parametrize(("name", "kernel"), GPU_METHODS)
def test_agrees_with_slow_version(cupy, name, kernel, channels):
    case = crop(channels, (14, 19)), holes((14, 19)), 2.6, 11.3 * channels**0.5
    assert agreement(name, kernel, *case, send=cupy.asarray, to_host=cupy.asnumpy) >= 0.98


@pytest.mark.parametrize(("name", "kernel"), GPU_METHODS)
def test_volumes_agree_with_slow_version(cupy, name, kernel):
    case = stack(1, (4, 5, 9)), holes((4, 5, 9)), 2.6, 11.3, cupy.asnumpy, cupy.asarray
    assert agreement(name, kernel, *case, spacing=(4, 2, 3)) >= 0.98


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("bands", [np.s_[:], 0])
def test_results_are_where_the_image_is(cupy, dtype, bands):
    image = PHOTO[:100, :150, bands].astype(dtype)
    there, here = shiftseg.smooth(cupy.asarray(image)), shiftseg.smooth(image, device="cuda")
    assert isinstance(there, cupy.ndarray)
    np.testing.assert_array_equal(there.get(), here)
    assert (abs(here.astype(float) - shiftseg.smooth(image)) <= 1).mean() > 0.99


def test_labels_of_a_cupy_array_are_a_cupy_array(cupy):
    expected = shiftseg.segment(PHOTO, grouping="adaptive", device="cuda")
    image = cupy.asarray(PHOTO)
    np.testing.assert_array_equal(shiftseg.segment(image, grouping="adaptive").get(), expected)
    np.testing.assert_array_equal(
        shiftseg.group(shiftseg.find_modes(image), "adaptive").get(), expected
    )
