"""`shiftseg classify`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from shiftseg.cli import options
from shiftseg.cli.messages import complain, say, say_table
from shiftseg.cli.table_options import simplify_option
from shiftseg.errors import OptionError

if TYPE_CHECKING:
    from shiftseg.batch.classifying.running import Classifying

_OF_THE_CUT = ("level", "n_segments", "min_size", "object_size", "model")
_OF_THE_ARRAY = ("axes", "spacing", "channel_axis", "alpha", "partial", "threads")


def _file(name: str, metavar: str, text: str) -> options.Decorator:
    return click.option(name, type=options.PATH, metavar=metavar, help=text)


@click.command()
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True, type=options.PATH)
@_file(
    "--samples", "FILE", "Points, lines or polygons in any CRS, or an image that is 0 elsewhere."
)
@click.option("--class-field", metavar="NAME", help="The attribute that holds the shapes' class.")
@_file("--classifier", "NPZ", "In place of samples: what --save-classifier wrote.")
@click.option(
    "-o", "--output", metavar="CLASSES", default=".", help="The map: .tif, .png and others."
)
@click.option("--polygons", metavar="FILE", help="A polygon for each patch of one class.")
@simplify_option
@click.option("--confidence", metavar="TIF", help="An image of how sure each pixel's class is.")
@click.option("--stats", metavar="CSV", help="The area of each class.")
@_file("--check", "FILE", "Other samples, on which the accuracy and the confusion are reported.")
@_file("--confusion", "CSV", "The confusion matrix of --check.")
@_file("--save-classifier", "NPZ", "The classifier, for other images with the same bands.")
@options.stack_option
@options.overwrite_option
@options.tile_size_option
@options.reading_options
@click.option("--within", metavar="FILE", help="Zones, such as parcels, that no segment crosses.")
@options.method_options(*_OF_THE_CUT, *_OF_THE_ARRAY)
def command(
    images: Sequence[Path],
    output: str,
    simplify: float | None,
    confusion: Path | None,
    save_classifier: Path | None,
    overwrite: bool,
    **values: Any,
) -> None:
    """Map classes, from a few samples of each.

    IMAGE is a file, or a folder of them. Samples on a map may lie on any of the images, and one
    classifier is learnt for all. Without -o, NAME.classes.tif is written to the current folder.
    With --level, --n-segments or --min-size, each segment of that cut gets one class.
    """
    from shiftseg.batch.classifying.running import Classifying, Teaching
    from shiftseg.batch.targets import Jobs
    from shiftseg.disk.output import check_suffix
    from shiftseg.measure.segment_tables import Wanted

    teaching = Teaching(*(values.pop(name) for name in Teaching._fields))
    targets = {kind: values.pop(kind) for kind in ("polygons", "confidence", "stats")}
    if bool(teaching.samples) == bool(teaching.classifier):
        raise click.UsageError("Name either --samples or --classifier.")
    for name, value, other, is_there in (
        ("--simplify", simplify, "--polygons", targets["polygons"]),
        ("--confusion", confusion, "--check", teaching.check),
        ("--class-field", teaching.class_field, "--samples", teaching.samples or teaching.check),
        ("--save-classifier", save_classifier, "--samples", teaching.samples),
    ):
        if value is not None and not is_there:
            raise click.UsageError(f"{name} would be ignored: name {other} too.")
    others = {path: kind for path, kind in ((confusion, ".csv"), (save_classifier, ".npz")) if path}
    for path, suffix in others.items():
        check_suffix(path, [suffix], "this")
    given = options.checked_flags(values)
    wanted = Wanted(simplify=simplify or 0)
    jobs = Jobs(images, {"classes": output} | targets, given, overwrite=overwrite, wanted=wanted)
    run = Classifying(jobs, teaching, [*others])
    if save_classifier:
        run.classifier.save(save_classifier, overwrite=overwrite)
    has_failed = _report_images(run)
    if teaching.check:
        _report_accuracy(run, confusion, overwrite)
    for path in filter(None, (jobs.table, *others)):
        say(f"wrote {path}")
    if has_failed:
        raise click.exceptions.Exit(1)


def _report_images(run: "Classifying") -> bool:
    has_failed = False
    for job, areas, error in run.run():
        if not areas:
            complain(error, job.path)
            has_failed = True
            continue
        size = [name for name in areas if name.startswith(("pixels", "area", "volume"))][-1]
        say(f"{job.path}:")
        columns = (areas[name] for name in ("class", "value", size, "share"))
        rows = [
            (name, value, f"{n:,.0f}", f"{s:.1%}")
            for name, value, n, s in zip(*columns, strict=True)
        ]
        say_table([("class", "value", size, "share"), *rows], "  ")
        say("  wrote " + ", ".join(map(str, job.outputs.values())))
    return has_failed


def _report_accuracy(run: "Classifying", path: Path | None, overwrite: bool) -> None:
    from shiftseg.disk.output import replacing
    from shiftseg.files.vectors.tables import append_csv

    matrix, names = run.confusion, run.classifier.legend.names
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
    if path:
        found = {f"found_{name}": column for name, column in zip(names, matrix.T, strict=True)}
        with replacing(path, overwrite=overwrite) as draft:
            append_csv(draft, {"class": names} | found)
