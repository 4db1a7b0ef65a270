"""Tables and polygons of segments."""
