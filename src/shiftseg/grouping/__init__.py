"""Groupings of pixels into segments. `base.methods.GROUPINGS` lists them."""
