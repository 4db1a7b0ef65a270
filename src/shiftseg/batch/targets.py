"""From the inputs and outputs that a user names to a job for each image."""

import os
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from shiftseg.batch.companions import with_companions
from shiftseg.batch.job import NAME, Job
from shiftseg.disk.gdal_names import parse
from shiftseg.disk.output import LONGEST_NAME, check_outputs, check_suffix, make_folder, name_length
from shiftseg.disk.paths import is_folder, stem_of, suffix_of
from shiftseg.disk.short_names import output_names, short_names
from shiftseg.errors import OptionError
from shiftseg.files.rasters import formats
from shiftseg.files.reading.band_files import common_name
from shiftseg.files.reading.folders import images_in, is_batch
from shiftseg.files.reading.stacking import counts_files
from shiftseg.files.vectors.drivers import POLYGON_DRIVERS
from shiftseg.options import Settings

_LABEL_ENDINGS = (".ome", ".labels")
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


class Batch:
    """A job for each image that `paths` stand for, with a place for each of its outputs.

    `targets` has a file, a folder or a path with `{name}` in it for each kind of output, or None.
    The main one comes first. `fields` are further fields of `Job`, which all the jobs share.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        targets: Mapping[str, str | None],
        options: Settings,
        **fields: Any,
    ) -> None:
        if not next(iter(targets.values())):
            raise OptionError("-o is empty: name a file or a folder")
        images = _find_images(paths)
        first, *others = images
        if options.get("stack") and (others or not is_folder(first)):  # DICOM needs no --stack.
            is_whole = len(paths) == 1 and is_folder(paths[0]) and counts_files(options.get("axes"))
            names = stems = {first: paths[0].resolve().name if is_whole else common_name([*images])}
            fields["band_files"], many = tuple(images), False
        else:
            names, stems = short_names(images), output_names(images)
            many = bool(others) or any(is_folder(path) and path not in images for path in paths)
        self.table: Path | None = None
        """The one CSV file for all images, if there is one."""
        self._folders: set[Path] = set()
        outputs: dict[Path, dict[str, Path]] = {path: {} for path in names}
        for kind, target in targets.items():
            for path, output in self._place(kind, target, stems, many):
                outputs[path][kind] = output
        fields["returns_table"] = bool(self.table)
        jobs = (Job(path, names[path], each, options, **fields) for path, each in outputs.items())
        self.jobs = with_companions([*map(_with_coarser_outputs, jobs)], stems)

    def checked_outputs(
        self, *, overwrite: bool, inputs: Iterable[Path] = (), others: Iterable[Path] = ()
    ) -> list[Path]:
        """Make the outputs' folders. Check and return all outputs, with `others` among them.

        `inputs` are further files that are read, and so may not be replaced.
        """
        for folder in self._folders:
            make_folder(folder)
        written = [path for job in self.jobs for path in job.outputs.values()]
        written += filter(None, [self.table, *others])
        read = {*inputs, *self.jobs[0].wanted.files, *(p for job in self.jobs for p in job.inputs)}
        check_outputs(written, inputs=[parse(path).file for path in read], overwrite=overwrite)
        return written

    def _place(
        self, kind: str, target: str | None, stems: Mapping[Path, str], many: bool
    ) -> Iterator[tuple[Path, Path]]:
        """Yield each image with its output of this kind.

        With `many`, each image needs a file of its own. Only statistics may share one: `table`.
        """
        if not target:
            return
        what, ending, suffixes = KINDS[kind]
        path = Path(target)
        is_file = path.suffix and target[-1] not in "/\\" and not is_folder(path)
        is_named = is_file or NAME in target
        path = path if is_named else path / (NAME + ending)
        check_suffix(path, suffixes, what)
        if many and NAME not in str(path):
            if kind != "stats":
                raise OptionError(
                    f"{target} can hold {what} of one image only: name a folder, or a pattern "
                    f"such as '{path.with_stem(NAME)}'"
                )
            self.table = path
            return
        for image, stem in stems.items():
            # Only another NIfTI file can hold the affine of one.
            is_nifti = suffix_of(image) in formats.NIFTI_SUFFIXES and path.suffix == ".tif"
            own = _filled(path.with_suffix(".nii.gz") if is_nifti and not is_named else path, stem)
            if NAME in str(path):
                self._folders.add(own.parent)
            yield image, own


def _with_coarser_outputs(job: Job) -> Job:
    """Add the labels of each level but the finest: out.level-0.5.tif beside out.tif."""
    if not job.levels or not (path := job.outputs.get("labels")):
        return job
    stem = reduce(str.removesuffix, _LABEL_ENDINGS, stem_of(path))
    rest = path.name[len(stem) :]
    coarser = {kind: path.with_name(f"{stem}.{kind}{rest}") for kind in job.label_kinds[1:]}
    return replace(job, outputs=job.outputs | coarser)


def _find_images(paths: Sequence[Path]) -> dict[Path, int]:
    """The files among `paths`, and the images directly in the folders among them, each once.

    The values count the last parts of each path that the user named. Only those parts may be shown.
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
