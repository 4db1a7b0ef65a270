"""One object of an image file, written as a mask or as a cut-out."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from shiftseg.arrays import Array, Valid
from shiftseg.batch.job import Job
from shiftseg.batch.output_files import Outputs
from shiftseg.batch.trees import load_tree
from shiftseg.disk.output import check_outputs, check_suffix, together
from shiftseg.errors import OptionError
from shiftseg.files.metadata.header import Header
from shiftseg.files.rasters.formats import TIFF_SUFFIXES
from shiftseg.files.reading.readers import split_reading
from shiftseg.files.reading.sample_values import opaque
from shiftseg.files.reading.source import Image
from shiftseg.files.writing import storing
from shiftseg.guiding.matting import own_colours
from shiftseg.hierarchies.hierarchy import Hierarchy
from shiftseg.options import Settings
from shiftseg.pipeline.segmenting import image_hierarchy

_WITH_ALPHA = (".png", ".webp", *TIFF_SUFFIXES)


def select_in_file(job: Job, guides: Settings, tree: Path | None) -> float:
    """Write the outputs "mask" and "cutout", and return the share of the image that is selected.

    `guides` are the arguments of `Hierarchy.select`, and `tree` is the image's, if it was saved.
    """
    reading, given = split_reading(job.options)
    source = job.open_image()
    source.header.check_one("select works on one frame", allowed="z")
    if "cutout" in job.outputs:
        check_suffix(job.outputs["cutout"], _WITH_ALPHA, "a cut-out")
    inputs = [*source.files, *filter(None, (tree, given.get("model")))]
    check_outputs(job.outputs.values(), inputs=inputs, overwrite=job.overwrite)
    image = source.read()
    hierarchy = _saved_tree(tree, image, reading | given) if tree else image_hierarchy(image, given)
    selected = hierarchy.select(**guides)
    with together(overwrite=job.overwrite) as drafts:
        outputs = Outputs(job, drafts, {"command": "select", "given": reading | given | guides})
        if path := job.outputs.get("mask"):
            outputs.write_image("mask", _mask(path, image, selected))
        if "cutout" in job.outputs:
            cutout = _cutout(image, selected, hierarchy.leaves != 0)
            outputs.write_image("cutout", cutout, translucent=True)
    return float(selected.mean())


def _saved_tree(path: Path, image: Image, options: Settings) -> Hierarchy:
    for name in options.keys() & {"content", "model", "mask", "nodata"}:
        raise OptionError(f"{name} would be ignored, as the tree is made already: leave it out")
    hierarchy = load_tree(path, image)
    return replace(hierarchy, _raster=hierarchy._raster.as_arranged())


def _mask(path: Path, image: Image, selected: Array) -> Header:
    header = replace(storing.labels_header(path, image.header), nodata=None)
    return header.holding(np.rint(selected[..., None] * np.float32(255)).astype(np.uint8))


def _cutout(image: Image, selected: Array, valid: Valid) -> Header:
    samples = storing.as_samples(image._picked, None)
    samples = own_colours(samples, selected, valid)
    alpha = selected * np.float64(opaque(samples) if image.alpha is None else image.alpha)
    alpha = (alpha if samples.dtype.kind == "f" else np.rint(alpha)).astype(samples.dtype)
    alpha = alpha[..., None]
    # What is transparent is blanked, so that the file does not hold the rest of the picture.
    samples = np.concatenate([samples * (alpha > 0), alpha], -1)
    header = storing.image_header(image.source)
    bands = header.bands
    return replace(
        header.holding(samples),
        count=bands + 1,
        alpha="yes",
        nodata=None,
        stores_mask=False,
        microscopy=False,
        band_names=(*header.band_names[:bands], None) if header.band_names else (),
        band_scaling=(),
    )
