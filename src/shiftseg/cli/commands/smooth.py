"""`shiftseg smooth`."""

from typing import Any

from shiftseg.cli.flags import BATCH, READING, option, shared, takes
from shiftseg.options import FilterOptions, names_in


@takes(
    option(
        "-o --output OUT",
        "The filtered image: .tif, .zarr, .png, .jpg, .webp, .npy or .nii.gz.",
        required=True,
    ),
    *shared(*BATCH, *READING, "filter", *names_in(FilterOptions)),
)
def command(output: str, **values: Any) -> int:
    """Flatten texture and noise, and keep edges.

    IMAGE is a file, or a folder of them. The result has the same type and units. OUT is a file, a
    folder, or a pattern such as 'out/{name}.png'.
    """
    from shiftseg.cli.file_jobs import run_files

    return run_files({"smoothed": output}, values)
