"""Matching files with their ground truth by name. A file without a match is always reported."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from shiftseg.disk.paths import entries_of, is_folder, stem_of, suffix_of
from shiftseg.disk.short_names import some_of
from shiftseg.errors import FileError
from shiftseg.files.rasters.formats import SUFFIXES
from shiftseg.files.reading.stored_records import read_record

_log = logging.getLogger("shiftseg")

PAINTED_FOLDER = "human_seg"  # The Weizmann data set keeps an image's truths in this folder.
_SUFFIXES = SUFFIXES | {".mat"}
_LABEL_WORD = re.compile(r"([._-](labels?|masks?|seg|gt|truth))+$", re.IGNORECASE)
_SEPARATOR = re.compile(r"[._-]")


def files_in(folder: Path) -> list[Path]:
    """List a folder's images and label files, without hidden files and shiftseg's previews."""
    files = [p for p in entries_of(folder) if suffix_of(p) in _SUFFIXES and not is_folder(p)]
    stems = {stem_of(path) for path in files}

    def is_our_preview(path: Path) -> bool:
        name = stem_of(path).removesuffix(".preview")
        return name != stem_of(path) and (f"{name}.labels" in stems or bool(read_record(path)))

    return [path for path in files if not is_our_preview(path)]


def folders_in(folder: Path) -> list[Path]:
    return [path for path in entries_of(folder) if is_folder(path)]


def name_of(path: Path) -> str:
    """Return `cat` for `cat.jpg`, and for label files such as `cat.labels.tif` or `cat_gt.png`."""
    return _LABEL_WORD.sub("", stem_of(path))


def find_truths(files: Iterable[Path], folder: Path) -> dict[Path, list[Path]]:
    """Return each file's truths in `folder`, which may hold those of other files too.

    The truth of `cat.jpg` is a file named `cat`; failing that, every file in a folder named `cat`;
    failing that, every file named `cat_something`.
    """
    by_name: dict[str, Path] = {}
    for path in files:
        if (other := by_name.setdefault(name_of(path), path)) != path:
            raise FileError(f"{other} and {path} would share one truth: move or rename one")

    exact: dict[str, list[Path]] = defaultdict(list)
    inside: dict[str, list[Path]] = defaultdict(list)
    longer: dict[str, list[Path]] = defaultdict(list)
    for subfolder in folders_in(folder):
        inside[subfolder.name] = _truths_inside(subfolder)
    for path in files_in(folder):
        stem = name_of(path)
        prefixes = [stem[: match.start()] for match in _SEPARATOR.finditer(stem)]
        if stem in by_name:
            exact[stem].append(path)
        elif known := [prefix for prefix in prefixes if prefix in by_name]:
            longer[known[-1]].append(path)
    return {path: exact[name] or inside[name] or longer[name] for name, path in by_name.items()}


def pair_folders(
    folder: Path, truth_folder: Path, *, labels: bool = False, partial: bool = False
) -> dict[Path, list[Path]]:
    """Return the truths of each file in `folder`.

    A file on either side without a partner is an error, or with `partial` a warning. With
    `labels`, an image such as `cat.jpg` is skipped if `cat.labels.tif` lies beside it.
    """
    files = files_in(folder)
    if labels:
        stems = {stem_of(path) for path in files}
        files = [path for path in files if f"{stem_of(path)}.labels" not in stems]
    if not files:
        raise FileError(f"{folder} holds no images")
    pairs = find_truths(files, truth_folder)
    used = {truth for truths in pairs.values() for truth in truths}
    problems = []
    if alone := [path.name for path, truths in pairs.items() if not truths]:
        problems.append(f"no truth in {truth_folder} for {some_of(alone, 10)}")
    entries = {path.name: [path] for path in files_in(truth_folder)}
    entries |= {f"{path.name}/": _truths_inside(path) for path in folders_in(truth_folder)}
    if spare := [name for name, paths in entries.items() if paths and used.isdisjoint(paths)]:
        problems.append(f"no partner in {folder} for the truth {some_of(spare, 10)}")
    if problems and not (partial and used):
        raise FileError("; ".join(problems) + ": add the missing files, or move these away")
    for problem in problems:
        _log.warning("left out: %s", problem)
    return {path: truths for path, truths in pairs.items() if truths}


def _truths_inside(folder: Path) -> list[Path]:
    painted = folder / PAINTED_FOLDER
    return files_in(painted if painted.is_dir() else folder)
