"""Each image's own mask, zones and markers, where a batch names a folder or a pattern for them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from shiftseg.batch.job import NAME, Job
from shiftseg.disk import gdal_names
from shiftseg.disk.paths import entries_of, is_folder, stem_of, suffix_of
from shiftseg.disk.short_names import some_of
from shiftseg.errors import FileError, OptionError
from shiftseg.evaluation.file_pairs import name_of
from shiftseg.files.rasters import formats
from shiftseg.files.reading.readers import ROLES
from shiftseg.files.vectors import vector_masks


def with_companions(jobs: Sequence[Job], names: Mapping[Path, str]) -> list[Job]:
    """The jobs, each with files of its own. `names` are what `{name}` stands for in each."""
    for option in (name for name in ROLES if name in jobs[0].options):
        given = str(jobs[0].options[option])
        if not given:  # As a path, this would be the current folder.
            raise OptionError(f"--{option} is empty: name a file or a folder")
        if NAME not in given and not is_folder(Path(given)):
            continue
        found = _files_for(given, names)
        if lacking := [job.name for job in jobs if not found[job.path]]:
            raise FileError(
                f"{given} has no file for {some_of(lacking, 3)}: name each like its image"
            )
        for image, files in found.items():
            if len(files) > 1:
                raise FileError(
                    f"both {files[0]} and {files[1]} could be {ROLES[option]} of {image}: "
                    f"give a pattern such as '{Path(given) / NAME}{suffix_of(files[0])}'"
                )
        jobs = [
            replace(job, options=job.options | {option: str(found[job.path][0])}) for job in jobs
        ]
    return list(jobs)


def _files_for(given: str, names: Mapping[Path, str]) -> dict[Path, list[Path]]:
    """The files that may belong to each image. In a folder, `cat_mask.png` belongs to `cat`."""
    files, images = defaultdict(list), {path.resolve() for path in names}
    if NAME in given:
        for name in names.values():
            if gdal_names.parse(path := Path(given.replace(NAME, name))).file.exists():
                files[name] = [path]
    else:
        for path in entries_of(Path(given)):
            is_known = suffix_of(path) in formats.SUFFIXES or vector_masks.may_be_vectors(path)
            if is_known and path.resolve() not in images:
                for name in {stem_of(path), name_of(path)}:
                    files[name].append(path)
    return {image: files[name] for image, name in names.items()}
