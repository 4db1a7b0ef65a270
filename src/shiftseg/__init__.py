"""Fast image segmentation: an edge-preserving filter, then a grouping of pixels."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

# Each name loads on first use, so that `shiftseg --help` needs no Numba.
_HOMES = {
    "api": ["segment", "smooth", "find_modes", "group", "hierarchy"],
    "classifying.images": ["classify", "Classifiable"],
    "classifying.classifier": ["Classifier", "load_classifier"],
    "errors": ["ShiftsegError"],
    "measure.segment_tables": ["region_statistics", "adjacency"],
    "measure.polygons": ["polygons", "write_polygons"],
    "files.reading.readers": ["read_image", "read_labels"],
    "files.reading.source": ["Image"],
    "files.writing.writers": ["write_image", "write_labels"],
    "pictures.contact_sheet": ["compare"],
    "evaluation.curves": ["plot_curves"],
    "evaluation.datasets": ["load_dataset"],
    "evaluation.evaluating": ["evaluate"],
    "training.fitting": ["fit"],
    "evaluation.sweeping": ["sweep"],
    "hierarchies.hierarchy": ["Hierarchy", "load_hierarchy"],
    "filters.modes": ["Modes"],
    "runtime.progress": ["watching"],
    "pictures.segments": ["outlines", "preview", "region_means"],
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
    from shiftseg.classifying.classifier import Classifier as Classifier
    from shiftseg.classifying.classifier import load_classifier as load_classifier
    from shiftseg.classifying.images import Classifiable as Classifiable
    from shiftseg.classifying.images import classify as classify
    from shiftseg.errors import ShiftsegError as ShiftsegError
    from shiftseg.evaluation.curves import plot_curves as plot_curves
    from shiftseg.evaluation.datasets import load_dataset as load_dataset
    from shiftseg.evaluation.evaluating import evaluate as evaluate
    from shiftseg.evaluation.sweeping import sweep as sweep
    from shiftseg.files.reading.readers import read_image as read_image
    from shiftseg.files.reading.readers import read_labels as read_labels
    from shiftseg.files.reading.source import Image as Image
    from shiftseg.files.writing.writers import write_image as write_image
    from shiftseg.files.writing.writers import write_labels as write_labels
    from shiftseg.filters.modes import Modes as Modes
    from shiftseg.hierarchies.hierarchy import Hierarchy as Hierarchy
    from shiftseg.hierarchies.hierarchy import load_hierarchy as load_hierarchy
    from shiftseg.measure.polygons import polygons as polygons
    from shiftseg.measure.polygons import write_polygons as write_polygons
    from shiftseg.measure.segment_tables import adjacency as adjacency
    from shiftseg.measure.segment_tables import region_statistics as region_statistics
    from shiftseg.pictures.contact_sheet import compare as compare
    from shiftseg.pictures.segments import outlines as outlines
    from shiftseg.pictures.segments import preview as preview
    from shiftseg.pictures.segments import region_means as region_means
    from shiftseg.runtime.progress import watching as watching
    from shiftseg.training.fitting import fit as fit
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
