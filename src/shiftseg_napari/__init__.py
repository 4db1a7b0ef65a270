"""The napari plugin. It arranges layers and threads, and leaves all segmenting to shiftseg."""
