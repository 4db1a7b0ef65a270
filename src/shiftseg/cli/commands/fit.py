"""`shiftseg fit`."""

import shlex
from pathlib import Path
from typing import Any

from shiftseg.cli.flags import PATH, READING, argument, option, shared, taken, takes
from shiftseg.cli.messages import say
from shiftseg.options import checked


@takes(
    argument("dataset"),
    option("-o --output MODEL", "The model: .npz.", PATH, required=True),
    *shared("split", "truth", "ignore_label"),
    option("--steps N", "How long to train. Default: from 200 to 20000, by the number of labels."),
    option("--seed N", "Of the random draws. Default: 0.", default=0),
    option("--from-scratch", "Start from random weights, not the bundled model."),
    *shared("overwrite", "content", "object_size", "color_space", "value_range", *READING),
)
def command(
    dataset: Path, output: Path, split: str | None, truth: Path | None, **values: Any
) -> None:
    """Fit a model to labelled images.

    DATASET is BSDS500, a folder with 'images' and 'labels' in it, or one image whose labels or
    polygons --truth names. If only some objects are outlined, add --ignore-label 0. Use the
    result with --model.
    """
    from shiftseg.evaluation.datasets import load_dataset
    from shiftseg.files.reading.readers import split_reading
    from shiftseg.training.fitting import fit

    own = taken(values, "steps", "seed", "ignore_label", "from_scratch", "overwrite")
    reading, others = split_reading(values)
    given = checked(others)
    samples = load_dataset(dataset, split=split, truth=truth)
    steps = fit(samples, output, reading=reading, options=given, **own)
    images = f"{len(samples)} image{'s' * (len(samples) != 1)}"
    say(f"wrote {output}, fitted to {images} in {steps} steps")
    if steps.before is not None:
        say(f"  covering of held-out labels: {steps.before:.2f} before, {steps.after:.2f} now")
    say(f"  use it with --model {shlex.quote(str(output))}")
