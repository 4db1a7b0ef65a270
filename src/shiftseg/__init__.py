"""Fast image segmentation: an edge-preserving filter, then a grouping of pixels."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

# Each name loads on first use, so that `shiftseg --help` needs no Numba.
_HOMES = {
    "api": ["segment", "smooth", "find_modes", "group", "hierarchy"],
    "base.errors": ["ShiftsegError"],
    "files.measuring": ["region_statistics"],
    "files.reading": ["read_image", "read_labels"],
    "files.source": ["Image"],
    "files.vectors": ["write_polygons"],
    "files.writing": ["write_image", "write_labels"],
    "jobs.compare": ["compare"],
    "jobs.curves": ["plot_curves"],
    "jobs.datasets": ["load_dataset"],
    "jobs.evaluate": ["evaluate"],
    "jobs.fit": ["fit"],
    "jobs.sweep": ["sweep"],
    "pipeline.hierarchy": ["Hierarchy"],
    "pipeline.modes": ["Modes"],
    "pipeline.pictures": ["outlines", "preview", "region_means"],
}
__all__ = ["metrics"]
__all__ += [name for names in _HOMES.values() for name in names]

if TYPE_CHECKING:
    from shiftseg import metrics as metrics
    from shiftseg.api import find_modes as find_modes
    from shiftseg.api import group as group
    from shiftseg.api import hierarchy as hierarchy
    from shiftseg.api import segment as segment
    from shiftseg.api import smooth as smooth
    from shiftseg.base.errors import ShiftsegError as ShiftsegError
    from shiftseg.files.measuring import region_statistics as region_statistics
    from shiftseg.files.reading import read_image as read_image
    from shiftseg.files.reading import read_labels as read_labels
    from shiftseg.files.source import Image as Image
    from shiftseg.files.vectors import write_polygons as write_polygons
    from shiftseg.files.writing import write_image as write_image
    from shiftseg.files.writing import write_labels as write_labels
    from shiftseg.jobs.compare import compare as compare
    from shiftseg.jobs.curves import plot_curves as plot_curves
    from shiftseg.jobs.datasets import load_dataset as load_dataset
    from shiftseg.jobs.evaluate import evaluate as evaluate
    from shiftseg.jobs.fit import fit as fit
    from shiftseg.jobs.sweep import sweep as sweep
    from shiftseg.pipeline.hierarchy import Hierarchy as Hierarchy
    from shiftseg.pipeline.modes import Modes as Modes
    from shiftseg.pipeline.pictures import outlines as outlines
    from shiftseg.pipeline.pictures import preview as preview
    from shiftseg.pipeline.pictures import region_means as region_means
else:

    def __getattr__(name: str) -> Any:
        if name == "metrics":
            return importlib.import_module("shiftseg.metrics")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"shiftseg.{home}"), name)
        raise AttributeError(f"module 'shiftseg' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
