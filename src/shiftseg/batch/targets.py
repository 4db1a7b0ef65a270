"""From the inputs and outputs that a user names to each file's own outputs."""

import os
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from shiftseg.disk.gdal_names import parse
from shiftseg.disk.output import LONGEST_NAME, check_suffix, name_length
from shiftseg.disk.paths import is_folder, suffix_of
from shiftseg.disk.short_names import output_names, short_names
from shiftseg.errors import OptionError
from shiftseg.files.rasters import formats
from shiftseg.files.reading.band_files import common_name
from shiftseg.files.reading.folders import images_in, is_batch
from shiftseg.files.reading.stacking import counts_files
from shiftseg.files.vectors.drivers import POLYGON_DRIVERS
from shiftseg.options import Settings

NAME = "{name}"
"""In an output's path, this stands for the name of each input."""

_ROOM_FOR_SIDECARS = len(".aux.xml")


class OutputKind(NamedTuple):
    what: str
    ending: str
    """What follows an input's name when the user names only a folder."""
    suffixes: Sequence[str]


KINDS = {
    "labels": OutputKind("labels", ".labels.tif", formats.LABEL_SUFFIXES),
    "smoothed": OutputKind("an image", ".smoothed.tif", formats.IMAGE_SUFFIXES),
    "classes": OutputKind("classes", ".classes.tif", formats.LABEL_SUFFIXES),
    "confidence": OutputKind(
        "confidence",
        ".confidence.tif",
        (*formats.TIFF_SUFFIXES, ".zarr", ".npy", *formats.NIFTI_SUFFIXES),
    ),
    "preview": OutputKind(
        "a preview", ".preview.png", (*formats.PICTURE_SUFFIXES, *formats.TIFF_SUFFIXES)
    ),
    "polygons": OutputKind("polygons", ".polygons.gpkg", tuple(POLYGON_DRIVERS)),
    "stats": OutputKind("statistics", ".stats.csv", (".csv",)),
    "adjacency": OutputKind("pairs of neighbours", ".adjacency.csv", (".csv",)),
    "tree": OutputKind("a tree", ".tree.npz", (".npz",)),
}


class Images(NamedTuple):
    """The images that a user's paths stand for, each by its first file."""

    names: dict[Path, str]
    """What tables call them."""
    stems: dict[Path, str]
    """What their outputs are named after."""
    band_files: tuple[Path, ...]
    """With `stack`, the files of the one image."""
    many: bool


def named_images(paths: Sequence[Path], options: Settings) -> Images:
    images = find_images(paths)
    first, *others = images
    if options.get("stack") and (others or not is_folder(first)):  # DICOM slices need no --stack.
        is_whole = len(paths) == 1 and is_folder(paths[0]) and counts_files(options.get("axes"))
        names = {first: paths[0].resolve().name if is_whole else common_name([*images])}
        return Images(names, names, tuple(images), many=False)
    many = len(images) > 1 or any(is_folder(path) and path not in images for path in paths)
    return Images(short_names(images), output_names(images), (), many)


def place_outputs(
    names: Mapping[Path, str], targets: Mapping[str, str], *, many: bool
) -> tuple[dict[Path, dict[str, Path]], Path | None, set[Path]]:
    """Place each kind of output. A target is a file, a folder, or a path with `{name}` in it.

    Return the outputs by kind of each input in `names`, the one CSV file for all inputs if there is
    one, and the folders that may have to be made. `many` says that a target may not be a single
    image's file.
    """
    outputs: dict[Path, dict[str, Path]] = {path: {} for path in names}
    table, folders = None, set()
    for kind, target in targets.items():
        what, ending, suffixes = KINDS[kind]
        path = Path(target)
        is_named = NAME in target or (
            path.suffix and target[-1] not in "/\\" and not is_folder(path)
        )
        path = path if is_named else path / (NAME + ending)
        check_suffix(path, suffixes, what)
        if NAME in str(path) or not many:
            for source, name in names.items():
                # Only another NIfTI file can hold the affine of one.
                is_nifti = (
                    not is_named
                    and path.suffix == ".tif"
                    and suffix_of(source) in formats.NIFTI_SUFFIXES
                )
                outputs[source][kind] = _filled(
                    path.with_suffix(".nii.gz") if is_nifti else path, name
                )
                if NAME in str(path):
                    folders.add(outputs[source][kind].parent)
        elif kind == "stats":
            table = path
        else:
            raise OptionError(
                f"{target} can hold {what} of one image only: name a folder, or a pattern "
                f"such as '{path.with_stem(NAME)}'"
            )
    return outputs, table, folders


def find_images(paths: Sequence[Path]) -> dict[Path, int]:
    """The files among `paths`, and the images directly in the folders among them, each once.

    With each comes how many last parts of its path the user named. Only those may be shown.
    """
    found: dict[str, tuple[Path, int]] = {}
    for path in paths:
        name = parse(path)
        is_many = is_batch(path)
        depth = 1 + (is_many and path.name not in ("", ".."))
        depth += len(name.as_path.parts) - len(name.file.parts)  # These lie inside an archive.
        for image in images_in(path) if is_many else [path]:
            found.setdefault(os.path.abspath(image), (image, depth))  # noqa: PTH100
    return dict(found.values())


def _filled(pattern: Path, name: str) -> Path:
    """The pattern with an input's name in it, which is shortened where it would not fit."""

    def fill(part: str) -> str:
        filled, start = part.replace(NAME, name), name
        while start and name_length(filled) > LONGEST_NAME - _ROOM_FOR_SIDECARS:
            start = start[:-1]
            filled = part.replace(NAME, f"{start}~{zlib.crc32(os.fsencode(name)):08x}")
        return filled

    return Path(*map(fill, pattern.parts))
