"""Tables and polygons on disk."""
