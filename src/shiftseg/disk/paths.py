"""The names of files, what folders hold, and the errors of reading them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shiftseg.errors import FileError, ImageError, ShiftsegError

_PACKED_NIFTI = ".nii.gz"
_OF_A_SHAPEFILE = (".shx", ".dbf", ".prj", ".cpg", ".columns.csv")
_ADDED_BY_A_GIS = (".qix", ".sbn", ".sbx", ".qpj", ".shp.xml")


def suffix_of(path: str | os.PathLike[str]) -> str:
    """A name's suffix in lower case. That of a compressed NIfTI file has two parts."""
    name = Path(path).name.lower()
    return _PACKED_NIFTI if name.endswith(_PACKED_NIFTI) else Path(name).suffix


def stem_of(path: Path) -> str:
    return path.name[: len(path.name) - len(suffix_of(path))]


def companions(path: Path) -> list[Path]:
    """The other files that a Shapefile at `path` may have. Any other format has none."""
    endings = (*_OF_A_SHAPEFILE, *_ADDED_BY_A_GIS) if path.suffix.lower() == ".shp" else ()
    return [path.with_name(path.stem + ending) for ending in endings]


def entries_of(folder: Path) -> list[Path]:
    """What a folder holds, in order of name and without hidden files."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError as error:
        raise FileError(f"cannot list the folder {folder}: {error.strerror}") from error


def is_folder(path: Path) -> bool:
    """Whether it is a directory other than a Zarr store, which counts as one image."""
    return os.path.isdir(path) and not (path.suffix.lower() == ".zarr" or is_zarr(path))  # noqa: PTH112


def is_zarr(path: Path) -> bool:
    return any(os.path.isfile(path / name) for name in ("zarr.json", ".zarray", ".zgroup"))  # noqa: PTH113


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises into one of our errors, as damage may raise any type."""
    try:
        yield
    except (ShiftsegError, MemoryError, ImportError):
        raise
    except (FileNotFoundError, PermissionError, NotADirectoryError) as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
    except Exception as error:
        raise ImageError(
            f"{path} is truncated, damaged or encoded in a rare way ({error.__cause__ or error}): "
            "copy it again, or save it anew"
        ) from error
