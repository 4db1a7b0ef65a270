"""Cuts that a user steers with strokes, clicks or a box. `steering.py` is the place to start."""
