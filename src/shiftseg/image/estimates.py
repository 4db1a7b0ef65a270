"""The values that are estimated from the data when the user gives none."""

import numpy as np

from shiftseg.arrays import Array
from shiftseg.image.alpha import WHITES
from shiftseg.image.survey import Survey

_OVERSHOOT = 0.25
"""How far, as a share of white, resampling and sharpening may push a float picture out of range."""
_STRAYS = 0.001  # the share of samples at either end that may lie outside the usual range
_HIGHLIGHTS = 0.02
"""The share of a picture that lamps, reflections and hot pixels may take."""
DARK, DIM = 0.25, 0.6
"""A picture is dark, or dim, if only its highlights are above this share of white."""
_EXPOSED = 0.8
"""In a usual photo, all but the highlights stay under this share of white."""
_NARROW = 1 / 4  # Values that spread over less than this share of white may be measurements.
_STEPS_PER_WHITE = 25.0  # White is never lowered below so many mean steps between neighbours.
_SCENE_SPAN = 30.0
"""A grey photo's usual span from black to white, in its estimated bandwidths."""
_STEPS_PER_BANDWIDTH = 2.0
_FILL_GAP = 2.0
"""A fill value lies farther from all other values than so many times their range."""


def standard_range(survey: Survey) -> tuple[float, float] | None:
    """The values of black and white in a picture, or None if its values fit no usual range."""
    if survey.dtype == np.uint8:
        return 0.0, 255.0
    low, high = survey.low.min(), survey.high.max()
    if survey.values.size:  # A few stray samples must not change the kind of image.
        trimmed = np.quantile(survey.values, (_STRAYS, 1 - _STRAYS), method="nearest")
        low, high = trimmed if trimmed[0] < trimmed[1] else (low, high)
    overshoot = _OVERSHOOT * (survey.dtype.kind == "f")
    # The allowance below 0 is relative to the highest value, and not to white. Otherwise small
    # signed values would pass for a dark picture.
    if low < -overshoot * max(high, 0) or (low < 0 and _is_common(survey.values < -0.02 * high)):
        return None
    for white in WHITES:
        if high <= white or (
            high <= white * (1 + overshoot) and not _is_common(survey.values > 1.02 * white)
        ):
            return 0.0, float(white)
    return None


def _is_common(found: Array) -> bool:
    return bool(found.sum() > 0.05 * found.size)


def exposed_range(
    survey: Survey, white: float, is_scene: bool, dark: float
) -> tuple[float, float] | None:
    """Black and white, with white lowered to brighten a picture that stays under `dark` × white.

    It is None if the values fill only a narrow part of the range, as measurements do.
    """
    values = survey.values
    if not values.size:
        return 0.0, white
    if survey.dtype == np.uint8 and (values > dark * white).mean() > _HIGHLIGHTS:
        return 0.0, white  # This settles most photos without the sort below.
    ordered = np.sort(values)
    skipped = int(_HIGHLIGHTS * ordered.shape[1])
    usual = ordered[:, skipped : ordered.shape[1] - skipped]
    levels = np.count_nonzero(np.diff(usual), axis=1).max() + 1
    dim, bright = usual[:, 0], usual[:, -1]
    spread = (bright - dim).max()
    step = np.minimum(survey.steps, spread).mean(axis=1).max() if survey.steps.size else 0.0
    finer_than_8_bits = levels > max(64, 1.5 * 255 * spread / white)
    if is_scene:  # Haze lifts a satellite's darkest values, and few come near its white.
        narrow = spread < white / 2
    else:  # The values keep away from black, and vary more than noise would explain.
        narrow = dim.min() > spread / 2 and 8 * step < spread < _NARROW * white
    if finer_than_8_bits and narrow:
        return None
    # If few levels are left without the highlights, those are objects on a black background.
    top = bright.max() if levels >= 8 else survey.high.max()
    if not 0 < top < dark * white:
        return 0.0, white
    # White falls gradually as a picture darkens, and never so far that noise would make segments.
    knee = dark * 3 / 4
    lowered = np.interp(top / white, [0, knee, dark], [0, knee / _EXPOSED, 1]) * white
    return 0.0, float(min(white, max(lowered, _STEPS_PER_WHITE * step)))


def stretched_range(survey: Survey, is_scene: bool = False) -> tuple[float, float]:
    """Black and white of an image in any unit: its extremes, unless they are far outliers.

    For a scene, the range is also limited to a multiple of the steps between neighbours, because
    models of format 1 were fitted that way.
    """
    low, high = float(survey.low.min()), float(survey.high.max())
    if survey.values.size:
        ordered = np.sort(_without_fill(survey.values.ravel()))
        dark, bright = ordered[len(ordered) // 500], ordered[-1 - len(ordered) // 500]
        if margin := (bright - dark) / 2:
            usual = ordered[(dark - margin <= ordered) & (ordered <= bright + margin)]
            low = low if low >= dark - margin else float(usual[0])
            high = high if high <= bright + margin else float(usual[-1])
    if is_scene and (span := _SCENE_SPAN * float(range_bandwidths(survey)[0])) < high - low:
        low = float(np.clip(centres(survey)[0] - span / 2, low, high - span))
        high = low + span
    return (low, high) if low < high else (0.0, 1.0)


def centres(survey: Survey) -> Array:
    """A typical value of each band. Taking it away lets float32 hold data such as 1e6 ± 5."""
    if not survey.values.size:
        return np.nan_to_num(survey.low, posinf=0.0)
    bands = map(_without_fill, survey.values)
    return np.array([np.partition(band, len(band) // 2)[len(band) // 2] for band in bands])


def _without_fill(values: Array) -> Array:
    """Leave out a least or greatest value that lies far from all others, however common it is.

    It is an undeclared fill, an empty border or a saturated patch, and says nothing of the rest.
    """
    inner = values[(values.min() < values) & (values < values.max())]
    if not inner.size or not np.ptp(inner):
        return values
    reach = _FILL_GAP * np.ptp(inner)
    return values.compress((inner.min() - reach <= values) & (values <= inner.max() + reach))


def sides(survey: Survey) -> Array:
    """The range of each band's values: the sides of the box around all colours."""
    return (survey.high - survey.low).clip(min=0)


def range_bandwidths(survey: Survey) -> Array:
    """A bandwidth for each band, in proportion to the band's steps between neighbours."""
    scales = np.array(
        [_step_scale(*band) for band in zip(survey.steps, survey.values, strict=True)]
    )
    if not scales.all():  # The sample met no step in some band.
        scales = np.where(scales > 0, scales, sides(survey) / 16)
    # Distances grow with the root of the number of bands that vary.
    bandwidths = scales * np.sqrt(np.count_nonzero(scales) / 3)
    return np.where(bandwidths > 0, bandwidths, 1.0)


def _step_scale(steps: Array, values: Array) -> float:
    """One band's bandwidth, before the number of bands is allowed for. A flat band has 0."""
    changes = np.sort(steps[steps > 0])
    if not changes.size:
        return 0.0
    # Capping the largest tenth makes the mean robust. A median would jump between whole numbers.
    typical = _STEPS_PER_BANDWIDTH * np.minimum(changes, changes[len(changes) * 9 // 10]).mean()
    # Where most neighbours are equal, the steps may be the very edges that are to be kept.
    overall = typical * changes.size / steps.size
    spread = max(np.ptp(values), changes[-1])
    return float(max(overall, min(typical, spread / 16)))
