"""One image from several that are alike: its frames, its slices, or the scenes of a file."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from shiftseg.disk.paths import explaining
from shiftseg.disk.short_names import some_of
from shiftseg.errors import ImageError, OptionError
from shiftseg.files.metadata.header import Decoded, Header
from shiftseg.files.metadata.stored_axes import Naming
from shiftseg.lattice.windows import Window

Part = tuple[Path, Header]

_MOST_LISTED = 8


def _likeness(header: Header) -> str:
    """In words, all that the parts of one image must share."""
    words = (
        f"{'×'.join(map(str, header.shape))} ({header.axes}), {header.count} {header.dtype.name}"
    )
    words += " bands" if header.count > 1 else " band"
    if header.pixel_size:
        words += ", pixels of {:.4g}×{:.4g} µm".format(*header.pixel_size)
    if header.slice_size:
        words += f", slices of {header.slice_size:.4g} µm"
    if header.band_nodata or header.nodata is not None:
        words += f", nodata {header.band_nodata or header.nodata}"
    return words + "".join(f", {name}" for name in header.band_names if name)


def joined(parts: Sequence[Part], letter: str) -> Header:
    """The parts along a new axis. Each is decoded only when a window reaches it."""
    path, first = parts[0]
    for other, header in parts:
        if _likeness(header) != _likeness(first):
            raise ImageError(
                f"{other} is {_likeness(header)}, and {path} is {_likeness(first)}: "
                "the parts of a stack must be alike"
            )
    if len(parts) == 1:
        return first
    axis = sum("itz".index(each) < "itz".index(letter) for each in first.stack_axes)
    headers = [header for _, header in parts]
    return replace(
        first,
        decode=partial(_decode, parts, axis),
        stack_axes=first.stack_axes[:axis] + letter + first.stack_axes[axis:],
        stack_shape=(*first.stack_shape[:axis], len(parts), *first.stack_shape[axis:]),
        file_axes="",
        windowed=True,
        block=(*first.block_shape[:axis], 1, *first.block_shape[axis:]),
        stores_mask=any(each.stores_mask for each in headers),
        files=tuple(dict.fromkeys(file for each in headers for file in each.files)),
        reads_server=any(each.reads_server for each in headers),
    )


def of_scenes(
    path: Path, scenes: Sequence[tuple[str, Callable[[Naming], Header]]], naming: Naming
) -> Header:
    """Join a file's scenes along the axis `i`. Each is a name, and a function for its header."""
    plain = [describe(Naming()) for _, describe in scenes]
    if not plain:
        raise ImageError(f"{path} holds no image that can be read: export it as OME-TIFF")
    if len(set(map(_likeness, plain))) > 1:
        if naming.scene not in range(len(scenes)):
            listed = [f"i={n} '{name}' {plain[n].shape}" for n, (name, _) in enumerate(scenes)]
            raise OptionError(
                f"{path} holds {len(scenes)} images that differ "
                f"({some_of(listed, _MOST_LISTED)}): pick one, as in --at i=0"
            )
        # The picked scene stands in for all, so that `--at` finds it at its own index.
        scenes = [scenes[naming.scene or 0]] * len(scenes)
    return joined([(path, describe(naming)) for _, describe in scenes], "i")


def _decode(parts: Sequence[Part], axis: int, window: Window) -> Decoded:
    decoded = []
    for path, header in parts[window[axis]]:
        with explaining(path):
            decoded.append(header.decode(window[:axis] + window[axis + 1 :]))
    samples = np.stack([samples for samples, _ in decoded], axis)
    if all(valid is None for _, valid in decoded):
        return samples, None
    everywhere = np.ones(decoded[0][0].shape[:-1], bool)
    return samples, np.stack([everywhere if valid is None else valid for _, valid in decoded], axis)
