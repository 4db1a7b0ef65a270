"""From the inputs and outputs that a user names to each file's own outputs."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from shiftseg.base.errors import FileError, OptionError
from shiftseg.files.formats import SUFFIXES
from shiftseg.files.output import check_suffix, is_zarr
from shiftseg.files.vectors import DRIVERS
from shiftseg.files.writing import IMAGE_SUFFIXES, LABEL_SUFFIXES

NAME = "{name}"
"""In an output's path, this stands for the name of each input."""


class Kind(NamedTuple):
    what: str
    ending: str
    """What follows an input's name when the user names only a folder."""
    suffixes: Sequence[str]


KINDS = {
    "labels": Kind("labels", ".labels.tif", LABEL_SUFFIXES),
    "smoothed": Kind("an image", ".smoothed.tif", IMAGE_SUFFIXES),
    "preview": Kind(
        "a preview", ".preview.png", (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff")
    ),
    "polygons": Kind("polygons", ".polygons.gpkg", tuple(DRIVERS)),
    "stats": Kind("statistics", ".stats.csv", (".csv",)),
}


class Plan(NamedTuple):
    outputs: dict[Path, dict[str, Path]]
    """For each input, its outputs by kind."""
    table: Path | None
    """One CSV file for the statistics of all inputs."""
    folders: set[Path]
    """Those that the user named for the outputs of many files; they may have to be made."""


def plan(paths: Sequence[Path], targets: Mapping[str, str]) -> Plan:
    """Place each kind of output. A target is a file, a folder, or a path with `{name}` in it."""
    inputs = find_images(paths)
    many = len(inputs) > 1 or any(map(is_folder, paths))
    names = distinct_names(inputs)
    outputs: dict[Path, dict[str, Path]] = {path: {} for path in inputs}
    table, folders = None, set()
    for kind, target in targets.items():
        what, ending, suffixes = KINDS[kind]
        path = Path(target)
        if NAME not in target and (not path.suffix or target[-1] in "/\\" or is_folder(path)):
            path /= NAME + ending
        check_suffix(path, suffixes, what)
        if many and NAME not in str(path):
            if kind != "stats":
                raise OptionError(
                    f"{target} can hold {what} of one image only: name a folder, or a pattern "
                    f"such as '{path.with_stem(NAME)}'"
                )
            table = path
            continue
        for source, name in names.items():
            outputs[source][kind] = Path(str(path).replace(NAME, name))
            if NAME in str(path):
                folders.add(outputs[source][kind].parent)
    return Plan(outputs, table, folders)


def find_images(paths: Sequence[Path]) -> list[Path]:
    """The files among `paths`, and the images directly in the folders among them, each once."""
    found: dict[str, Path] = {}
    for path in paths:
        for image in _images_in(path) if is_folder(path) else [path]:
            found.setdefault(os.path.abspath(image), image)  # noqa: PTH100
    return list(found.values())


def distinct_names(paths: Sequence[Path]) -> dict[Path, str]:
    """Each file's stem; where two share one, their suffixes and then their folders are added."""
    choices = {path: _names_for(path) for path in paths}
    while True:
        uses = Counter(names[0].casefold() for names in choices.values())
        shared = [n for n in choices.values() if uses[n[0].casefold()] > 1 and len(n) > 1]
        if not shared:
            return {path: names[0] for path, names in choices.items()}
        for names in shared:
            del names[0]


def _names_for(path: Path) -> list[str]:
    parts = Path(os.path.abspath(path)).parts[1:]  # noqa: PTH100
    return [path.stem, *("_".join(parts[-depth:]) for depth in range(1, len(parts) + 1))]


def is_folder(path: Path) -> bool:
    """A Zarr store is one image, though it is a directory."""
    return os.path.isdir(path) and not (path.suffix.lower() == ".zarr" or is_zarr(path))  # noqa: PTH112


def _images_in(folder: Path) -> list[Path]:
    """Without hidden files, and without what an earlier run wrote there."""
    ours = tuple(Path(kind.ending).stem for kind in KINDS.values())
    try:
        images = sorted(
            path
            for path in folder.iterdir()
            if path.suffix.lower() in SUFFIXES
            and not (path.name.startswith(".") or path.stem.endswith(ours))
        )
    except OSError as error:
        raise FileError(f"cannot list the folder {folder}: {error.strerror}") from error
    if not images:
        raise FileError(f"{folder} holds no images: name the folders that do, as in {folder}/*/")
    return images
