"""`shiftseg classify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from shiftseg.cli.flags import PATH, READING, checked_flags, needs, option, shared, taken, takes
from shiftseg.cli.messages import say, say_table
from shiftseg.errors import OptionError

if TYPE_CHECKING:
    from shiftseg.arrays import Array
    from shiftseg.batch.job import Outcome


@takes(
    option(
        "--samples FILE",
        "Points, lines or polygons in any CRS, or an image that is 0 elsewhere.",
        PATH,
    ),
    option("--class-field NAME", "The attribute that holds the shapes' class."),
    option("--classifier NPZ", "In place of samples: what --save-classifier wrote.", PATH),
    option("-o --output CLASSES", "The map: .tif, .png and others.", default="."),
    option("--polygons FILE", "A polygon for each patch of one class."),
    option("--confidence TIF", "An image of how sure each pixel's class is."),
    option("--stats CSV", "The area of each class."),
    option(
        "--check FILE", "Other samples, on which the accuracy and the confusion are reported.", PATH
    ),
    option("--confusion CSV", "The confusion matrix of --check.", PATH),
    option("--save-classifier NPZ", "The classifier, for other images with the same bands.", PATH),
    option("--within FILE", "Zones, such as parcels, that no segment crosses."),
    *shared("images", "stack", "overwrite", "tile_size", "simplify", "axes", "spacing", "partial"),
    *shared("level", "n_segments", "min_size", "object_size", "model", *READING),
)
def command(images: tuple[Path, ...], output: str, overwrite: bool, **values: Any) -> int:
    """Map classes, from a few samples of each.

    IMAGE is a file, or a folder of them. Samples on a map may lie on any of the images, and one
    classifier is learnt for all. Without -o, NAME.classes.tif is written to the current folder.
    With --level, --n-segments or --min-size, each segment of that cut gets one class.
    """
    from shiftseg.batch.classifying.classify_jobs import Classifying, Teaching
    from shiftseg.batch.targets import Batch
    from shiftseg.cli.file_jobs import finish
    from shiftseg.disk.output import check_suffix
    from shiftseg.measure.segment_tables import Wanted

    if bool(values["samples"]) == bool(values["classifier"]):
        raise click.UsageError("Name either --samples or --classifier.")
    needs(values, "simplify", "polygons")
    needs(values, "confusion", "check")
    needs(values, "class_field", "samples", "check")
    needs(values, "save_classifier", "samples")
    confusion, saved = values.pop("confusion"), values.pop("save_classifier")
    if confusion:
        check_suffix(confusion, [".csv"], "a confusion matrix")
    if saved:
        check_suffix(saved, [".npz"], "a classifier")
    teaching = Teaching(**taken(values, *Teaching._fields))
    targets = {"classes": output} | taken(values, "polygons", "confidence", "stats")
    wanted = Wanted(simplify=values.pop("simplify") or 0)
    batch = Batch(images, targets, checked_flags(values), overwrite=overwrite, wanted=wanted)
    work = Classifying(batch, teaching, others=filter(None, (confusion, saved)))
    if saved:
        work.classifier.save(saved, overwrite=overwrite)
    status = finish(batch, map(work.run, batch.jobs), _report_areas)
    matrix, names = work.confusion, work.classifier._legend.names
    # If images failed, an empty matrix is no fault of --check.
    if teaching.check and (status == 0 or matrix.any()):
        _report_accuracy(matrix, names)
        if confusion:
            _write_confusion(confusion, matrix, names, overwrite)
    if saved:
        say(f"wrote {saved}")
    return status


def _write_confusion(path: Path, matrix: "Array", names: tuple[str, ...], overwrite: bool) -> None:
    from shiftseg.disk.output import replacing
    from shiftseg.files.vectors.tables import append_csv

    found = {f"found_{name}": column for name, column in zip(names, matrix.T, strict=True)}
    with replacing(path, overwrite=overwrite) as draft:
        append_csv(draft, {"class": names} | found)
    say(f"wrote {path}")


def _report_areas(outcome: "Outcome") -> None:
    areas = outcome.table
    # The last of the sizes is in the image's own units, if it has any.
    size = [name for name in areas if name.startswith(("pixels", "area", "volume"))][-1]
    columns = "class", "value", size, "share"
    numbers = zip(*(areas[name] for name in columns), strict=True)
    rows = [(name, value, f"{n:,.0f}", f"{share:.1%}") for name, value, n, share in numbers]
    say(f"{outcome.job.path}:")
    say_table([columns, *rows], "  ")
    say("  wrote " + ", ".join(map(str, outcome.written.values())))


def _report_accuracy(matrix: "Array", names: tuple[str, ...]) -> None:
    if not (total := matrix.sum()):
        raise OptionError("--check marks no pixel with data but those of --samples: give others")
    say(f"accuracy {matrix.trace() / total:.1%} on {total:,} pixels that were not learnt from")
    right = matrix.diagonal()
    recall, precision = (
        [f"{hits / count:.1%}" if count else "-" for hits, count in zip(right, sums, strict=True)]
        for sums in (matrix.sum(axis=1), matrix.sum(axis=0))
    )
    rows = [(name, *row, share) for name, row, share in zip(names, matrix, recall, strict=True)]
    say_table([("true \\ found", *names, "recall"), *rows, ("precision", *precision, "")], "  ")
