"""Which of a folder's files are images, and whether they are the slices of one."""

import logging
import os
import re
from pathlib import Path

from shiftseg.disk.paths import entries_of, explaining, is_folder, stem_of, suffix_of
from shiftseg.disk.short_names import some_of
from shiftseg.errors import FileError
from shiftseg.files.rasters.formats import DICOM, LESSER_SUFFIXES, SUFFIXES, format_of
from shiftseg.files.reading.stored_records import read_record

_OUTPUT_ENDINGS = (".labels", ".preview", ".smoothed")


def images_in(folder: Path) -> list[Path]:
    """The images directly in a folder, without the outputs that an earlier run wrote there."""
    images, left_out = _listed(folder)
    for what in left_out:
        logging.getLogger("shiftseg").info(f"Leaving out {what} in {folder}.")
    if not images:
        raise FileError(f"{folder} holds no images: name the folders that do, as in {folder}/*/")
    return images


def slices_in(path: Path) -> list[Path]:
    """A folder's DICOM files if they are one volume, so that the folder counts as one image."""
    images = _listed(path)[0] if is_folder(path) else []
    if len(images) > 1 and all(map(is_dicom, images)):
        from shiftseg.files.rasters.instruments.dicoms import is_one_volume

        return images if is_one_volume(images) else []
    return []


def is_batch(path: Path) -> bool:
    """Whether it is a folder of separate images."""
    return is_folder(path) and not slices_in(path)


def is_dicom(path: Path) -> bool:
    with explaining(path):
        return os.access(path, os.R_OK) and format_of(path) is DICOM


def _listed(folder: Path) -> tuple[list[Path], list[str]]:
    """The images, and a phrase for each group of files that look like images but are left out."""
    entries = entries_of(folder)
    found = {path for path in entries if suffix_of(path) in SUFFIXES or _is_bare_dicom(path)}
    names = {name for path in found for name in (stem_of(path), path.name)}

    def is_ours(path: Path) -> bool:
        # A .npy output may have no record. It counts as ours if it is named after an image here.
        named_after = path.suffix.lower() == ".npy" and Path(path.stem).stem in names
        return stem_of(path).endswith(_OUTPUT_ENDINGS) and (named_after or bool(read_record(path)))

    ours = set(filter(is_ours, found))
    # A file with a lesser suffix counts as an image only if no other image has its name.
    lesser = {path for path in entries if suffix_of(path) in LESSER_SUFFIXES}
    twins = {path for path in lesser if path.stem in names}
    left_out = []
    if ours:
        left_out.append(f"{len(ours)} of shiftseg's outputs")
    if twins:
        some = some_of([path.name for path in sorted(twins)], 2)
        left_out.append(f"{some}, for the images of the same name")
    return sorted((found - ours) | (lesser - twins)), left_out


def _is_bare_dicom(path: Path) -> bool:
    """Scanners give their files no suffix, or end their names with a number."""
    is_bare = re.fullmatch(r"(\.[0-9]+)?", path.suffix) and path.name != "DICOMDIR"
    return bool(is_bare) and path.is_file() and is_dicom(path)
