"""Fitting a model to labelled images."""

from collections.abc import Mapping, Sequence
from typing import Any

from shiftseg.disk.output import StrPath, check_outputs, check_suffix
from shiftseg.errors import ImageError, OptionError
from shiftseg.evaluation.datasets import Sample
from shiftseg.options import Settings
from shiftseg.rules.models import Model, save_model
from shiftseg.runtime import threads
from shiftseg.runtime.progress import track
from shiftseg.training.few_labels import Scored, covering, hold_out
from shiftseg.training.preparing import Pair, content_for, fit_model, labelled

_FEWEST_STEPS, _MOST_STEPS = {"scene": 600, "photo": 1_200}, 20_000
_STEPS_PER_OUTLINE = 25  # With more steps, a few outlines are learnt by heart.


class Fitted(int):
    """The number of steps that `fit` took, and the object covering of the labels it held out."""

    before: float | None = None
    """The covering under the bundled model. It is None if no labels could be spared."""
    after: float | None = None


def fit(
    samples: Sequence[Sample | Pair],
    output: StrPath,
    *,
    steps: int | None = None,
    seed: int = 0,
    ignore_label: int | None = None,
    from_scratch: bool = False,
    overwrite: bool = False,
    reading: Mapping[str, Any] | None = None,
    options: Settings | None = None,
) -> Fitted:
    """Fit a model and write it to `output`. Return the steps taken, with `.before` and `.after`.

    Args:
        samples: From `load_dataset`, or pairs of an image and its labels, as an array or as
            polygons. The model is for scenes, unless most are photos and cut better as such.
            A volume teaches by its slices, and a series by its frames.
        output: An .npz file, to pass as `model`.
        steps: How long to train. The default is 100 for each image, from 600 (for photos 1,200)
            to 20,000, or fewer for a few outlines. From scratch it is twice that, from 3,000.
        seed: The same seed, data and kind of processor give the same model.
        ignore_label: The value that marks unlabelled pixels: 0, if only some objects are outlined.
        from_scratch: Start from random weights, and not from the bundled model. That needs many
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
    inputs = [
        path for each in samples if isinstance(each, Sample) for path in (each.image, *each.truths)
    ]
    check_outputs([output], inputs=inputs, overwrite=overwrite)
    if (steps is not None and steps < 1) or seed < 0:
        raise OptionError("steps must be at least 1, and seed at least 0")
    if options and options.get("model"):
        raise OptionError("model would be ignored by fit, which starts from the bundled model")

    def job() -> tuple[Model, list[Scored], int]:
        images = [
            each
            for sample in track(samples, len(samples), "reading")
            for each in labelled(sample, reading or {}, options or {}, ignore_label)
            if each.truths.any()  # A series may be labelled in only a few of its frames.
        ]
        if not any(each.truths.max() > 1 or each.is_sparse for each in images):
            raise ImageError("no label image has two regions, so there is nothing to learn from")
        held, content = hold_out(images), content_for(images)
        usual = min(max(100 * len(samples), _FEWEST_STEPS[content]), _MOST_STEPS)
        if all(each.is_sparse for each in images):
            outlines = sum(int(each.truths.max()) for each in images)
            usual = min(usual, _STEPS_PER_OUTLINE * max(outlines, 8))
        taken = steps or (max(2 * usual, 3_000) if from_scratch else usual)
        return fit_model(images, content, taken, seed, from_scratch), held, taken

    model, held, taken = threads.interruptible(job)
    save_model(model, output, overwrite)
    fitted = Fitted(taken)
    if held:
        fitted.before, fitted.after = covering(held), covering(held, model=output)
    return fitted
