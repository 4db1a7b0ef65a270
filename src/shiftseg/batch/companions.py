"""Each image's own mask, zones and markers, where a batch names a folder or a pattern for them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from shiftseg.batch.job import Job
from shiftseg.batch.targets import NAME
from shiftseg.disk import gdal_names
from shiftseg.disk.paths import entries_of, is_folder, stem_of, suffix_of
from shiftseg.disk.short_names import some_of
from shiftseg.errors import FileError
from shiftseg.evaluation.pairing import name_of
from shiftseg.files.rasters import formats
from shiftseg.files.reading.readers import ROLES
from shiftseg.files.vectors import vector_masks


def with_companions(jobs: Sequence[Job], names: Mapping[Path, str]) -> list[Job]:
    """The jobs, each with files of its own. `names` are what `{name}` stands for in each."""
    for option in (name for name in ROLES if name in jobs[0].options):
        given = str(jobs[0].options[option])
        files: Mapping[str, list[Path]]
        if NAME in given:
            files = {name: [Path(given.replace(NAME, name))] for name in names.values()}
        elif is_folder(Path(given)):
            files = _by_name(Path(given), {path.resolve() for path in names})
        else:
            continue
        found = {
            job.name: [
                path for path in files[names[job.path]] if gdal_names.parse(path).file.exists()
            ]
            for job in jobs
        }
        if lacking := [name for name, paths in found.items() if not paths]:
            raise FileError(
                f"{given} has no file for {some_of(lacking, 3)}: name each like its image"
            )
        for name, (one, other, *_) in (each for each in found.items() if len(each[1]) > 1):
            raise FileError(
                f"both {one} and {other} could be {ROLES[option]} of {name}: "
                f"give a pattern such as '{Path(given) / NAME}{suffix_of(one)}'"
            )
        jobs = [
            replace(job, options=job.options | {option: str(found[job.name][0])}) for job in jobs
        ]
    return list(jobs)


def _by_name(folder: Path, images: set[Path]) -> Mapping[str, list[Path]]:
    """A folder's files but the images, with `cat.labels.tif` or `cat_mask.png` under `cat`."""
    files = defaultdict(list)
    for path in entries_of(folder):
        is_known = suffix_of(path) in formats.SUFFIXES or vector_masks.may_be_vectors(path)
        if is_known and path.resolve() not in images:
            stem = stem_of(path)
            for name in {stem, name_of(Path(f"{stem}.tif"))}:
                files[name].append(path)
    return files
