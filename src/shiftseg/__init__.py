"""Fast image segmentation: an edge-preserving filter, then a grouping of pixels."""

__version__ = "0.1.0"
