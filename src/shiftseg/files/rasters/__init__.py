"""The table of image formats, and a module for each."""
