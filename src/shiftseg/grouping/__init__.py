"""Groupings of pixels into segments. `methods.GROUPINGS` lists them."""
