"""From stored samples to the picture that a viewer shows: colour profiles and orientation."""

from functools import lru_cache

import imagecodecs
import numpy as np

from shiftseg.arrays import Array

_RELATIVE_COLORIMETRIC = 1
_BLACK_POINT_COMPENSATION = 0x2000
_PROFILE_SPACE = slice(16, 20)  # The bytes of an ICC profile that name its colour space.


def swaps_axes(orientation: int) -> bool:
    """Whether an EXIF orientation exchanges height and width."""
    return 5 <= orientation <= 8


def upright(samples: Array, orientation: int) -> Array:
    """Turn (H, W, C) samples as their EXIF orientation says."""
    turned = samples.swapaxes(0, 1) if swaps_axes(orientation) else samples
    row_step = -1 if orientation in (3, 4, 7, 8) else 1
    column_step = -1 if orientation in (2, 3, 6, 7) else 1
    return samples if orientation == 1 else np.ascontiguousarray(turned[::row_step, ::column_step])


def rgb_to_srgb(samples: Array, profile: bytes | None) -> Array:
    """Convert the first three channels from an ICC profile to sRGB, and keep the others."""
    if not profile or profile[_PROFILE_SPACE] != b"RGB " or not _changes_colors(profile):
        return samples
    return _joined(_transform(samples[..., :3], profile, "rgb"), samples[..., 3:])


def cmyk_to_srgb(samples: Array, profile: bytes | None) -> Array:
    """Convert the first four channels from inks to sRGB, and keep the others."""
    if profile and profile[_PROFILE_SPACE] == b"CMYK":
        colors = _transform(samples[..., :4], profile, "cmyk")
    else:
        full = np.iinfo(samples.dtype).max
        paper = (full - samples[..., :4]).astype(np.float32)
        colors = np.rint(paper[..., :3] * (paper[..., 3:] / full)).astype(samples.dtype)
    return _joined(colors, samples[..., 4:])


def lab_to_srgb(samples: Array) -> Array:
    """Convert the first three channels from TIFF's CIELab to sRGB, and keep the others."""
    sign = 1 << (8 * samples.itemsize - 1)  # TIFF's a and b are signed, and ICC's are offset.
    lab = samples[..., :3] ^ np.array([0, sign, sign], samples.dtype)
    return _joined(_transform(lab, imagecodecs.cms_profile("lab4"), "lab"), samples[..., 3:])


@lru_cache(maxsize=16)
def _changes_colors(profile: bytes) -> bool:
    """Whether a profile differs from sRGB. Converting from a copy of sRGB only adds rounding."""
    steps = np.arange(0, 256, 51, dtype=np.uint8)
    probe = np.stack(np.meshgrid(steps, steps, steps), axis=-1).reshape(1, -1, 3)
    try:
        return bool(np.abs(_transform(probe, profile, "rgb").astype(int) - probe).max() > 2)
    except imagecodecs.CmsError:  # Viewers ignore a broken profile too.
        return False


def _transform(samples: Array, profile: bytes, space: str) -> Array:
    return imagecodecs.cms_transform(
        np.ascontiguousarray(samples),
        profile,
        imagecodecs.cms_profile("srgb"),
        colorspace=space,
        outcolorspace="rgb",
        intent=_RELATIVE_COLORIMETRIC,
        flags=_BLACK_POINT_COMPENSATION,
    )


def _joined(colors: Array, others: Array) -> Array:
    return np.dstack([colors, others]) if others.size else colors
