"""The real, openly licensed images that the bundled weights are fitted on. None is scored."""

from pathlib import Path

import shiftseg
from shiftseg.evaluation.datasets import Sample

# Every fourth image of `nuclei` and every second of `alloy` is kept for scoring.
SCORED_EVERY = {"nuclei": 4, "alloy": 2}


def fitted_samples(data: Path) -> dict[str, list[Sample]]:
    """By the name of their set."""
    return {
        name: [
            sample
            for index, sample in enumerate(shiftseg.load_dataset(data / "labelled" / name))
            if index % every
        ]
        for name, every in SCORED_EVERY.items()
    }
