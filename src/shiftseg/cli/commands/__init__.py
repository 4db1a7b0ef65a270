"""One module for each command, named like it, with a click command called `command`.

A module imports the work inside its function, so that `--help` loads no Numba.
"""
