"""Fitting the merge rule to a data set on disk."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from shiftseg.errors import OptionError
from shiftseg.evaluation.datasets import Sample
from shiftseg.files.output import StrPath, check_outputs, check_suffix, replacing
from shiftseg.files.reading import read_image
from shiftseg.options import Settings
from shiftseg.runtime import threads
from shiftseg.runtime.progress import track
from shiftseg.training import preparing as fitting

_STEPS_PER_IMAGE = 200
_FEWEST_STEPS, _MOST_STEPS = 3_000, 40_000


def fit(
    samples: Sequence[Sample],
    output: StrPath,
    *,
    steps: int | None = None,
    seed: int = 0,
    ignore_label: int | None = None,
    overwrite: bool = False,
    reading: Mapping[str, Any] | None = None,
    options: Settings | None = None,
) -> int:
    """Fit a model, write it to `output`, and return the number of steps taken.

    Args:
        samples: From `load_dataset`. The images must all be pictures, or all have the same bands.
        output: An .npz file, to pass as `model`.
        steps: How long to train. The default is 200 for each image, from 3,000 to 40,000.
        seed: The same seed, data and kind of processor give the same model.
        ignore_label: The value that marks a truth's unlabelled pixels.
        overwrite: Replace `output` if it exists.
        reading: Options of `read_image`.
        options: Options of `segment` that say how to see the images, such as `content`.

    Example:
        >>> from shiftseg import load_dataset
        >>> fit(load_dataset("photos"), "model.npz", steps=2)
        2
    """
    check_suffix(output, (".npz",), "a model")
    inputs = [path for sample in samples for path in (sample.image, *sample.truths)]
    check_outputs([output], inputs=inputs, overwrite=overwrite)
    if steps is None:
        steps = min(max(_STEPS_PER_IMAGE * len(samples), _FEWEST_STEPS), _MOST_STEPS)
    if steps < 1 or seed < 0:
        raise OptionError("steps must be at least 1, and seed at least 0")

    def images() -> Iterator[fitting.Labelled]:
        for sample in track(samples, len(samples), "reading"):
            image = read_image(sample.image, **(reading or {}))
            yield (
                str(sample.image),
                image.pixels,
                image.with_options(options or {}),
                sample.read_truths(),
            )

    model = threads.interruptible(lambda: fitting.fit(images(), ignore_label, steps, seed))
    with replacing(output, overwrite=overwrite) as scratch:
        model.save(scratch)
    return steps
