"""`shiftseg segment`."""

from typing import Any

import click

from shiftseg.cli.flags import BATCH, READING, option, shared, taken, takes
from shiftseg.cli.table_options import MEASURING, take_wanted
from shiftseg.options import OPTIONS, described

_DECLARED_HERE = ("within", "markers", "n_segments", "level")


def _levels_option(usage: str, name: str, kind: type[float]) -> click.Option:
    def numbers(text: str) -> float | tuple[float, ...]:
        distinct = tuple(dict.fromkeys(map(kind, text.split(","))))
        return distinct[0] if len(distinct) == 1 else distinct

    text = f"{described(name)} Several give nested levels, and each segment's parent."
    return option(usage, text, numbers)


@takes(
    option("-o --output LABELS", "The labels: .tif, .zarr, .png, .npy or .nii.gz."),
    option("--preview PNG", "A picture of the outlines on the image."),
    option("--mean-colors", "In the preview, paint each segment in its mean."),
    option("--save-tree NPZ", "The hierarchy, for select and load_hierarchy."),
    option(
        "--within FILE",
        "Zones that no segment crosses: an image of numbers, where 0 is no data, or polygons.",
    ),
    option(
        "--markers FILE",
        "Strokes or seeds that grow into segments: an image that is 0 or transparent elsewhere.",
    ),
    option(
        "--nuclei BAND",
        "Find nuclei in this band, and grow a cell from each in the others. --level, "
        "--object-size, --min-size and --model are then for the nuclei.",
    ),
    _levels_option("--n-segments N[,N...]", "n_segments", int),
    _levels_option("--level X[,X...]", "level", float),
    *MEASURING,
    *shared(*BATCH, *READING, *(name for name in OPTIONS if name not in _DECLARED_HERE)),
)
def command(
    output: str | None, preview: str | None, mean_colors: bool, save_tree: str | None, **values: Any
) -> int:
    """Cut images into segments.

    IMAGE is a file, or a folder of them. Without -o, NAME.labels.tif and NAME.preview.png are
    written to the current folder. Each output is a file, a folder, or a pattern such as
    'out/{name}.png'. So is each of --mask, --within and --markers.
    """
    from shiftseg.cli.file_jobs import run_files

    wanted = take_wanted(values)
    if output is None:
        output, preview = ".", preview or "."
    if mean_colors and preview is None:
        raise click.UsageError("--mean-colors would be ignored: name a --preview too")
    if values["nuclei"] is not None:
        if values["markers"] or values["background"] is False:
            raise click.UsageError("--nuclei takes neither --markers nor --no-background.")
        if save_tree or isinstance(values["level"], tuple):
            raise click.UsageError("--nuclei takes one --level, and no --save-tree.")
        values["background"] = True
    targets = {"labels": output, "preview": preview}
    targets |= taken(values, "polygons", "stats", "adjacency") | {"tree": save_tree}
    return run_files(targets, values, mean_colors=mean_colors, wanted=wanted)
