"""The .npz files in which models, hierarchies and classifiers are stored, with no pickle."""

import math
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from shiftseg.arrays import Array
from shiftseg.disk.array_files import array_from
from shiftseg.disk.output import StrPath, check_outputs, replacing
from shiftseg.errors import FileError, ShiftsegError

Stored = Mapping[str, Array]
Result = TypeVar("Result")


class Archive(NamedTuple):
    """One kind of file. Its array `shiftseg_<kind>` holds the number of its format, from 1."""

    kind: str
    latest_format: int
    made_by: str
    error: type[ShiftsegError]
    """This is raised for a file that is damaged, or of a later format."""
    most_bytes: float = math.inf
    """A file that would be larger when unpacked counts as damaged."""

    def write(self, path: StrPath, version: int, arrays: dict[str, Any], overwrite: bool) -> None:
        """Write the whole file or nothing."""
        check_outputs([path], overwrite=overwrite)
        with replacing(path, overwrite=overwrite) as draft, draft.open("wb") as file:
            named = {f"shiftseg_{self.kind}": version, **arrays}
            np.savez_compressed(file, allow_pickle=False, **named)

    def read(self, path: StrPath, restore: Callable[[int, Stored], Result]) -> Result:
        """Call `restore` with the format and the arrays. Any error in it counts as damage."""
        try:
            file = Path(path).open("rb")  # noqa: SIM115
        except OSError as error:
            reason = error.strerror or error
            raise FileError(f"cannot read the {self.kind} {path}: {reason}") from None
        try:
            with file, zipfile.ZipFile(file) as packed:
                expect(sum(each.file_size for each in packed.infolist()) <= self.most_bytes)
                # NumPy's own reader may stop before a member's checksum is compared.
                stored = {name[:-4]: array_from(packed.read(name)) for name in packed.namelist()}
            if 1 <= (version := int(stored[f"shiftseg_{self.kind}"])) <= self.latest_format:
                return restore(version, stored)
        except Exception:  # Damage may raise any type.
            raise self.error(
                f"{path} is not a {self.kind}, or is damaged: make one with {self.made_by}"
            ) from None
        raise self.error(
            f"the {self.kind} {path} has format {version}, and this shiftseg reads up to "
            f"{self.latest_format}: upgrade shiftseg"
        )


def expect(holds: object) -> None:
    """Check something that was read. Kernels check no bounds, so they rely on this."""
    if not holds:
        raise ValueError
