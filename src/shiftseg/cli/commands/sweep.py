"""`shiftseg sweep`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from shiftseg.cli import value_lists
from shiftseg.cli.messages import say
from shiftseg.cli.options import dataset_options, output_option, overwrite_option, scheduler_option
from shiftseg.cli.scores import HEADINGS, say_scores, scoring_options

if TYPE_CHECKING:
    from shiftseg.evaluation.curves import Curve

_SHOWN = (
    "covering",
    "rand_index",
    "variation_of_information",
    "boundary_f",
    "object_f",
    "object_covering",
    "object_f1",
)


@click.command(epilog=value_lists.HELP)
@output_option("DIR", "The folder for the tables and the plot. Run again to resume.")
@dataset_options
@click.option(
    "--parameter",
    metavar="OPTION",
    help="The option that varies along a curve. Default: the one with the most numbers.",
)
@scoring_options
@overwrite_option
@scheduler_option
@value_lists.list_options
def command(
    dataset: Path, output: Path, split: str | None, truth: Path | None, **values: Any
) -> None:
    """Score methods and settings over a data set.

    DATASET is BSDS500, Weizmann's single-object set, or a folder with 'images' and 'labels' in it.
    Every combination of the options is tried on every image; an option is dropped where the method
    would ignore it. With no options, this sweeps the default method's level.
    """
    from shiftseg.evaluation.datasets import load_dataset
    from shiftseg.evaluation.sweep import sweep
    from shiftseg.files.reading.readers import split_reading

    own = ("parameter", "measures", "ignore_label", "overwrite", "scheduler")
    arguments = {name: values.pop(name) for name in own}
    if arguments["parameter"]:
        arguments["parameter"] = arguments["parameter"].replace("-", "_")
    reading, grid = split_reading(values)
    samples = load_dataset(dataset, split=split, truth=truth)
    curves = sweep(samples, *([grid] if grid else []), output=output, reading=reading, **arguments)
    say_scores([_summary(curve) for curve in curves])
    say(f"ODS / OIS over {len(samples)} images; see summary.csv, curves.png and more in {output}")


def _summary(curve: "Curve") -> dict[str, str]:
    optima = curve.optima()
    shown = [name for name in _SHOWN if name in optima] or [n for n in HEADINGS if n in optima]
    scores = {name: f"{optima[name].ods:.3f} / {optima[name].ois:.3f}" for name in shown}
    return {"method": curve.name, **scores}
