"""`shiftseg sweep`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from shiftseg.cli import value_lists
from shiftseg.cli.flags import PATH, argument, option, shared, taken, takes
from shiftseg.cli.messages import say
from shiftseg.cli.scores import HEADINGS, MEASURES, say_scores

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


@takes(
    argument("dataset"),
    option(
        "-o --output DIR",
        "The folder for the tables and the plot. Run again to resume.",
        PATH,
        required=True,
    ),
    *shared("split", "truth"),
    option(
        "--parameter OPTION",
        "The option that varies along a curve. Default: the one with the most numbers.",
        lambda name: name.replace("-", "_"),
    ),
    MEASURES,
    *shared("ignore_label", "overwrite", "scheduler"),
    *value_lists.LISTS,
    epilog=value_lists.HELP,
)
def command(
    dataset: Path, output: Path, split: str | None, truth: Path | None, **values: Any
) -> None:
    """Score methods and settings over a data set.

    DATASET is BSDS500, Weizmann's single-object set, or a folder with 'images' and 'labels' in it.
    Every combination of the options is tried on every image; an option is dropped where the method
    would ignore it. With no options, this sweeps the default method's level.
    """
    from shiftseg.evaluation.datasets import load_dataset
    from shiftseg.evaluation.sweeping import sweep
    from shiftseg.files.reading.readers import split_reading

    arguments = taken(values, "parameter", "measures", "ignore_label", "overwrite", "scheduler")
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
