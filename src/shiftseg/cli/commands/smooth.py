"""`shiftseg smooth`."""

from typing import Any

import click

from shiftseg.cli.file_jobs import run_files
from shiftseg.cli.options import batch_options, method_options, reading_options
from shiftseg.options import FilterOptions, names_in


@click.command()
@click.option(
    "-o",
    "--output",
    metavar="OUT",
    required=True,
    help="The filtered image: .tif, .zarr, .png, .jpg, .webp, .npy or .nii.gz.",
)
@batch_options
@reading_options
@method_options("filter", *names_in(FilterOptions))
def command(output: str, **values: Any) -> None:
    """Flatten texture and noise, and keep edges.

    IMAGE is a file, or a folder of them. The result has the same type and units. OUT is a file, a
    folder, or a pattern such as 'out/{name}.png'.
    """
    run_files({"smoothed": output}, **values)
