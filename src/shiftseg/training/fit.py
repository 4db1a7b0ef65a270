"""Fitting the merge rule to a data set on disk."""

from collections.abc import Mapping, Sequence
from typing import Any

from shiftseg.disk.output import StrPath, check_outputs, check_suffix, replacing
from shiftseg.errors import OptionError
from shiftseg.evaluation.datasets import Sample
from shiftseg.options import Settings
from shiftseg.rules.models import Model, save_model
from shiftseg.runtime import threads
from shiftseg.runtime.progress import track
from shiftseg.training.preparing import fit_model, labelled

# The steps for each image, and the fewest and most in all.
_STEPS = {False: (100, 1_200, 20_000), True: (200, 3_000, 40_000)}


def fit(
    samples: Sequence[Sample],
    output: StrPath,
    *,
    steps: int | None = None,
    seed: int = 0,
    ignore_label: int | None = None,
    from_scratch: bool = False,
    overwrite: bool = False,
    reading: Mapping[str, Any] | None = None,
    options: Settings | None = None,
) -> int:
    """Fit a model, write it to `output`, and return the number of steps taken.

    Args:
        samples: From `load_dataset`. If most are photos, so is the model; else it is for scenes.
            A volume teaches by its slices, and a series by its frames.
        output: An .npz file, to pass as `model`.
        steps: How long to train. The default is 100 for each image, from 1,200 to 20,000, and
            about twice that from scratch.
        seed: The same seed, data and kind of processor give the same model.
        ignore_label: The value that marks a truth's unlabelled pixels.
        from_scratch: Start from random weights, and not from the bundled rule. That needs many
            more images.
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
        each, fewest, most = _STEPS[from_scratch]
        steps = min(max(each * len(samples), fewest), most)
    if steps < 1 or seed < 0:
        raise OptionError("steps must be at least 1, and seed at least 0")

    def job() -> Model:
        images = [
            each
            for sample in track(samples, len(samples), "reading")
            for each in labelled(sample, reading or {}, options or {}, ignore_label)
        ]
        return fit_model(images, steps, seed, from_scratch)

    model = threads.interruptible(job)
    with replacing(output, overwrite=overwrite) as scratch:
        save_model(model, scratch)
    return steps
