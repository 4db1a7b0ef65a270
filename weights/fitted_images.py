"""The real, openly licensed images that the bundled weights are fitted on. None is scored."""

from pathlib import Path

import shiftseg
from shiftseg.evaluation.datasets import Sample

# Of each set, every n-th image from the first on is kept for scoring, and is not fitted on. The
# licences are in docs/scenes.md.
SCORED_EVERY = {"nuclei": 4} | dict.fromkeys(
    ["alloy", "fibroblasts", "axons", "powder", "red_cells", "mars_rocks", "coco"], 2
)
UNKNOWN = 65535  # the label of unlabelled pixels in these sets


def fitted_samples(data: Path) -> dict[str, list[Sample]]:
    """The samples to fit on, by the name of their set."""
    return {
        name: [
            sample
            for index, sample in enumerate(shiftseg.load_dataset(data / "labelled" / name))
            if index % every
        ]
        for name, every in SCORED_EVERY.items()
    }
