from . import metrics as metrics
from .api import find_modes as find_modes
from .api import group as group
from .api import hierarchy as hierarchy
from .api import segment as segment
from .api import smooth as smooth
from .base.errors import ShiftsegError as ShiftsegError
from .files.measuring import region_statistics as region_statistics
from .files.reading import Image as Image
from .files.reading import read_image as read_image
from .files.reading import read_labels as read_labels
from .files.vectors import write_polygons as write_polygons
from .files.writing import write_image as write_image
from .files.writing import write_labels as write_labels
from .jobs.compare import compare as compare
from .jobs.curves import plot_curves as plot_curves
from .jobs.datasets import load_dataset as load_dataset
from .jobs.evaluate import evaluate as evaluate
from .jobs.sweep import sweep as sweep
from .pipeline.modes import Modes as Modes
from .pipeline.pictures import outlines as outlines
from .pipeline.pictures import preview as preview
from .pipeline.pictures import region_means as region_means

__version__: str
