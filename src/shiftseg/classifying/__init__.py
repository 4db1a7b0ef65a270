"""Classes for a whole image, from a few samples."""
