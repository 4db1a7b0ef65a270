"""`shiftseg evaluate`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from shiftseg.cli.flags import PATH, argument, option, shared, takes
from shiftseg.cli.messages import say
from shiftseg.cli.scores import HEADINGS, MEASURES, say_scores

if TYPE_CHECKING:
    from shiftseg.evaluation.evaluating import Evaluation


@takes(
    argument("predicted"),
    argument("truth", nargs=-1),
    option("-o --output FILE", "Save the scores: .csv or .json.", PATH),
    option(
        "--format style",
        "How to print the scores. Default: table.",
        click.Choice(["table", "csv", "json"]),
        default="table",
    ),
    MEASURES,
    *shared("ignore_label", "overwrite", "threads"),
    option("--partial skip_unpaired", "Score the files that have a partner, and name the others."),
)
def command(
    predicted: Path,
    truth: tuple[Path, ...],
    output: Path | None,
    style: str,
    measures: list[str] | None,
    ignore_label: int | None,
    skip_unpaired: bool,
    overwrite: bool,
) -> None:
    """Score label images against ground truth.

    PREDICTED is a label file, or a folder of them. TRUTH is a folder in which each one's truth is
    found by name; for one file, it may also be one or more label files.
    """
    from shiftseg.disk.output import check_outputs, check_suffix, replacing
    from shiftseg.evaluation.evaluating import find_samples, score_samples
    from shiftseg.evaluation.scoring import as_columns
    from shiftseg.files.vectors.tables import append_csv, write_rows

    samples = find_samples(predicted, list(truth), skip_unpaired)
    if output:
        suffix = check_suffix(output, (".csv", ".json"), "scores")
        inputs = [path for sample in samples for path in (sample.image, *sample.truths)]
        check_outputs([output], inputs=inputs, overwrite=overwrite)
    result = score_samples(samples, measures, ignore_label)

    columns, document = as_columns(result.rows()), json.dumps(result.as_json(), indent=1)
    if output:
        with replacing(output, overwrite=overwrite) as draft:
            if suffix == ".csv":
                append_csv(draft, columns)
            else:
                draft.write_text(document + "\n")
    if style == "json":
        click.echo(document)
    elif style == "csv":
        write_rows(sys.stdout, columns, columns, header=True, line_end="\n")
    else:
        _say_tables(result)


def _say_tables(result: "Evaluation") -> None:
    rows = result.rows()
    if len(result.images) > 1:
        rows += [{"image": f"all {len(result.images)}"} | row for row in result.pooled()]
    columns = ("image", "level", "segments", *HEADINGS)
    shown = [name for name in columns if all(name in row for row in rows)]
    if any(row["share_scored"] < 1 for row in rows):
        shown.append("share_scored")
    say_scores([{name: row[name] for name in shown} for row in rows])
    if optima := result.optima():
        say("")
        say_scores(optima)
