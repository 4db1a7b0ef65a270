"""Paths, and outputs that appear whole or not at all. Nothing here knows what is in a file."""
