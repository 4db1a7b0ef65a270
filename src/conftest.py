collect_ignore = ["shiftseg_napari"]  # Looking for doctests imports each module, and these need Qt.
