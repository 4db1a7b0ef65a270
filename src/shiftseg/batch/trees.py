"""A saved tree that knows its image, so that `select` cannot take the tree of another."""

import json
import zipfile
import zlib
from pathlib import Path

import numpy as np

from shiftseg.disk.paths import explaining
from shiftseg.errors import ImageError
from shiftseg.files.reading.source import Image
from shiftseg.hierarchies.hierarchy import Hierarchy, load_hierarchy


def save_tree(tree: Hierarchy, image: Image, path: Path) -> None:
    """Write the tree, with a checksum of each of the image's bands as the archive's comment."""
    tree.save(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = json.dumps(sorted(_checksums(image))).encode()


def load_tree(path: Path, image: Image) -> Hierarchy:
    """Read the tree of this image. One that was saved from Python is known only by its shape."""
    tree = load_hierarchy(path)
    with explaining(path), zipfile.ZipFile(path) as archive:
        saved, own = set(json.loads(archive.comment or "[]")), _checksums(image)
    # One band file may stand for a stack of them, and a band may have been taken for alpha.
    if tree.leaves.shape != image.header.shape or not (own <= saved or saved <= own):
        raise ImageError(
            f"{path} is the tree of another image or plane than {image.source.path}: "
            "name the image that it was saved from, with the same --at, or leave out --tree"
        )
    return tree


def _checksums(image: Image) -> set[int]:
    bands = np.moveaxis(image.samples, -1, 0)
    return {zlib.crc32(np.ascontiguousarray(band, np.float32).data) for band in bands}
