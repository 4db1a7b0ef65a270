"""The process that `head_start` starts. Each of its arguments is the recipe of a kernel."""

import gc
import importlib
import json
import os
import sys
import threading
from contextlib import suppress


def _end_with_parent(pipe: int) -> None:
    """Exit when the parent closes the pipe, because it has finished or has been killed."""
    os.read(pipe, 1)
    os._exit(0)


def main() -> None:
    gc.disable()  # The process is short-lived, and compiling makes millions of objects.
    # On Windows, loading a library waits for any read of the standard input. So the pipe is read
    # through another descriptor, and the standard input becomes the null device.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_end_with_parent, args=[pipe], daemon=True).start()
    from shiftseg.runtime.compiling import bound

    for recipe in sys.argv[1:]:
        with suppress(Exception):  # A kernel may have changed since its recipe was written.
            module, name, constants, signature = json.loads(recipe)
            function = getattr(importlib.import_module(module), name)
            (bound(function, **constants) if constants else function).compile(signature)
    os._exit(0)


if __name__ == "__main__":
    main()
