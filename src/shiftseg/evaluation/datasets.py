"""Data sets of images with ground truth, found in a folder that the user names."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from shiftseg.arrays import Array
from shiftseg.disk.output import StrPath
from shiftseg.errors import FileError, OptionError
from shiftseg.evaluation.file_pairs import (
    PAINTED_FOLDER,
    files_in,
    folders_in,
    name_of,
    pair_folders,
)
from shiftseg.evaluation.truth_files import read_painted_object, read_segmentations
from shiftseg.files.metadata.header import Header
from shiftseg.files.reading.handed_in import HandedImage, samples_with_header
from shiftseg.files.reading.overlays import check_same_place
from shiftseg.files.reading.readers import open_image, open_labels, read_image
from shiftseg.files.reading.source import Image
from shiftseg.files.vectors.vector_masks import burnt, may_be_vectors, read_features
from shiftseg.image.axes import axes_of

TRUTH_FOLDERS = ("labels", "masks", "truth", "groundTruth", "ground_truth", "annotations")
# The public archives put their data at these places, below the folder that they unpack to.
_ROOTS = (".", "data", "BSDS500/data", "BSR/BSDS500/data", "1obj")


@dataclass(frozen=True)
class Sample:
    """One image and its ground truth. It holds only paths, so it is cheap to keep and to send."""

    name: str
    image: Path
    truths: tuple[Path, ...]

    @property
    def painted(self) -> bool:
        """Whether the truth is one object, painted red as in the Weizmann data set."""
        return self.truths[0].parent.name == PAINTED_FOLDER

    def read_image(self, **options: Any) -> Image:
        """Read the image, with any options of `read_image`."""
        return read_image(self.image, **options)

    def read_truths(self, *, warn: bool = True) -> list[Array]:
        """Return one (H, W) label image for each person; for a painted object, its one mask.

        With `warn`, log any truth that is mostly no data, which may be meant as a background.
        """
        if self.painted:
            return [read_painted_object(self.truths)]
        if may_be_vectors(path := self.truths[0]):
            image = open_image(self.image).header
            if (features := read_features(path, image, str(path))) is not None:
                return [_burnt(features, image)]
        if self.image.suffix.lower() not in (".mat", ".npy"):  # These have no georeference.
            for path in self.truths:
                self._check_same_place(path)
        truths = [(path, labels) for path in self.truths for labels in read_segmentations(path)]
        for path, labels in truths:
            if warn and (left_out := np.ma.getmaskarray(labels).sum()) > labels.size / 2:
                logging.getLogger("shiftseg").warning(
                    f"{path} declares {100 * left_out // labels.size}% of its pixels as nodata, so "
                    "they are not scored. If they are a background, save the truth as a PNG, or "
                    "with write_labels(..., declare_nodata=False)"
                )
        return [labels for _, labels in truths]

    def _check_same_place(self, path: Path) -> None:
        """Refuse a truth that lies elsewhere on the map than the image."""
        if path.suffix.lower() != ".mat" and (truth := open_labels(path).header).georeference:
            check_same_place(f"the truth {path}", truth, open_image(self.image).header)


def outlines_on(features: Any, image: Any, axes: str | None, channel_axis: int | None) -> Array:
    """A GeoDataFrame's polygons as labels of an image, masked where there is none."""
    if isinstance(image, np.ndarray):  # `HandedImage` needs labels to tell an array's axes.
        axes = axes_of(image.shape, axes, channel_axis)
        return _burnt(features, samples_with_header(image, axes)[1])
    handed = HandedImage.of(image, None, axes=axes, spacing=None, channel_axis=channel_axis)
    return _burnt(features, handed.source.header)


def _burnt(features: Any, image: Header) -> Array:
    plane = burnt(features.geometry, image, "the layer of outlines")
    return np.ma.masked_equal(plane.decode(plane.whole)[0][..., 0], 0)


def load_dataset(
    folder: StrPath, *, split: str | None = None, truth: StrPath | None = None
) -> list[Sample]:
    """Return a data set's samples, in order of name. No image is read yet.

    Args:
        folder: BSDS500 or Weizmann's single-object set as unpacked, or a folder that holds `images`
            and `labels` (or `masks`, or `truth`) with files of the same names.
        split: The subfolder of both to use, such as "train". Needed where there are several.
        truth: The folder of label images, where it lies elsewhere. `folder` then holds the images.
            Or the labels or polygons of the one image that `folder` names.

    Example:
        >>> load_dataset("photos")[0].name
        'a'
    """
    folder = Path(folder).absolute()
    if truth is not None and folder.is_file() and split is None:
        return [Sample(name_of(folder), folder, (Path(truth).absolute(),))]
    if truth is not None:
        return _paired(folder, Path(truth).absolute(), split)
    for root in (folder / below for below in _ROOTS):
        if (root / "images").is_dir():
            return _paired(root / "images", _truth_folder(root), split)
        if any(root.glob(f"*/{PAINTED_FOLDER}")):
            if split is not None:
                raise OptionError("the Weizmann data set has no splits: leave split out")
            return [_weizmann_sample(subfolder) for subfolder in folders_in(root)]
    if not folder.is_dir():
        raise FileError(f"there is no folder {folder}")
    raise FileError(
        f"{folder} is not a data set: it needs the subfolders 'images' and 'labels', or the layout "
        "of BSDS500 or Weizmann; or name the folder of label images with --truth"
    )


def _truth_folder(root: Path) -> Path:
    found = [path for path in folders_in(root) if path.name in TRUTH_FOLDERS]
    if len(found) != 1:
        raise FileError(
            f"{root} needs exactly one of the subfolders {', '.join(TRUTH_FOLDERS)}, and has "
            f"{len(found)}: or name {root / 'images'}, and the label images with --truth"
        )
    return found[0]


def _paired(images: Path, truth: Path, split: str | None) -> list[Sample]:
    if images.resolve() == truth.resolve():
        raise FileError(f"the truth must be in a folder of its own, not in {images} too")
    splits = [path.name for path in folders_in(images) if files_in(path)]
    if split is None and splits and not files_in(images):
        if len(splits) > 1:
            raise OptionError(f"{images} has several splits: set split to {' or '.join(splits)}")
        split = splits[0]
    if split is not None:
        if split not in splits:
            advice = f"use {' or '.join(splits)}" if splits else "leave split out"
            raise OptionError(f"{images} has no split '{split}': {advice}")
        images, truth = images / split, truth / split
    pairs = pair_folders(images, truth)
    return [Sample(name_of(image), image, tuple(truths)) for image, truths in pairs.items()]


def _weizmann_sample(folder: Path) -> Sample:
    images, truths = files_in(folder / "src_color"), files_in(folder / PAINTED_FOLDER)
    if len(images) != 1 or len(truths) < 2:
        raise FileError(f"{folder} needs one image in src_color and at least two in human_seg")
    return Sample(folder.name, images[0], tuple(truths))
