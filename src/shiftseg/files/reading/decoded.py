"""Names that have moved."""

from shiftseg.files.reading.sample_values import opaque as opaque
from shiftseg.files.reading.source import Image as Image
