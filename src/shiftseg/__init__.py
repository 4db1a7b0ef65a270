"""Fast image segmentation: an edge-preserving filter, then a grouping of pixels."""

import lazy_loader

__version__ = "0.1.0"

# The names are in __init__.pyi. Each loads on first use, so that `shiftseg --help` needs no Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
