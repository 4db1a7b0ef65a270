"""`shiftseg fit`."""

import shlex
from pathlib import Path
from typing import Any

import click

from shiftseg.cli.messages import say
from shiftseg.cli.options import PATH, given, method_options, overwrite_option, reading_options
from shiftseg.runtime import threads


@click.command()
@click.argument("dataset", type=PATH)
@click.option("-o", "--output", type=PATH, metavar="MODEL", required=True, help="The model: .npz.")
@click.option("--split", metavar="NAME", help="The part of the data set to use, such as train.")
@click.option(
    "--truth", type=PATH, metavar="DIR", help="The label images, if DATASET holds only the images."
)
@click.option("--ignore-label", type=int, metavar="N", help="The value of unlabelled pixels.")
@click.option(
    "--steps",
    type=int,
    metavar="N",
    help="How long to train. Default: 200 for each image, from 3000 to 40000.",
)
@click.option("--seed", type=int, default=0, metavar="N", help="Of the random draws. Default: 0.")
@overwrite_option
@reading_options
@method_options(("content", "color_space", "value_range", "channel_axis", "alpha", "threads"))
def command(
    dataset: Path, output: Path, split: str | None, truth: Path | None, **values: Any
) -> None:
    """Learn the merge rule from labelled images.

    DATASET is BSDS500, or a folder with 'images' and 'labels' in it. The images must all be colour
    or grey pictures, or all have the same bands. Use the result with --model.
    """
    from shiftseg.evaluation.datasets import load_dataset
    from shiftseg.files.reading import READING_OPTIONS
    from shiftseg.training.fit import fit

    own = {name: values.pop(name) for name in ("steps", "seed", "ignore_label", "overwrite")}
    reading = {name: values.pop(name) for name in READING_OPTIONS}
    options = given(values)
    samples = load_dataset(dataset, split=split, truth=truth)
    with threads.limit(options.pop("threads", None)):
        steps = fit(samples, output, reading=reading, options=options, **own)
    images = f"{len(samples)} image{'s' * (len(samples) != 1)}"
    say(f"wrote {output}, fitted to {images} in {steps} steps")
    say(f"  use it with --model {shlex.quote(str(output))}")
