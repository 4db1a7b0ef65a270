"""Compiling on spare cores, so that a command's first run ends sooner.

Numba compiles one kernel at a time, when it is first called. So `usual_kernels` lists, in order,
the kernels of the usual jobs. When such a job has to compile, other processes work through its list
backwards, and the job finds those kernels in the cache when it gets there.

Each line of a list is a *recipe*: a kernel's module, name, constants and argument types, as JSON.
`benchmarks/list_kernels.py` writes the lists. A list that is out of date costs only time.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import NamedTuple

from shiftseg.runtime import threads
from shiftseg.runtime.thread_state import setting

LISTS = Path(__file__).with_name("usual_kernels")
_WORKER = "shiftseg.runtime.compile_ahead"
_MOST_PROCESSES = 3  # Each must load the compiler first, so more would hardly end sooner.


class _Permit(NamedTuple):
    spare_cores: int
    started: set[str]
    """The recipes of every list that has been started on."""
    processes: ExitStack


_permit: ContextVar[_Permit | None] = ContextVar("permit", default=None)


@contextmanager
def allowed() -> Iterator[None]:
    """Let processes compile ahead within the block, on the cores that `threads.count` grants.

    This is for the command line: in another program, `sys.executable` need not be a Python.
    """
    spare_cores = min(threads.count() - 1, _MOST_PROCESSES)
    with ExitStack() as processes, setting(_permit, _Permit(spare_cores, set(), processes)):
        yield


@cache
def _lists() -> list[list[str]]:
    return [path.read_text("utf-8").splitlines() for path in sorted(LISTS.glob("*.jsonl"))]


def compiling(recipe: str, cache_folder: Path) -> None:
    """Note that a kernel is about to be compiled, and start processes on those that will follow.

    The job is taken to be the one in whose list the kernel comes earliest.
    """
    permit = _permit.get()
    if not permit or recipe in permit.started:
        return
    if not (lists := [recipes for recipes in _lists() if recipe in recipes]):
        return
    recipes = min(lists, key=lambda each: each.index(recipe))
    later = [each for each in recipes[: recipes.index(recipe) : -1] if each not in permit.started]
    permit.started.update(recipes)
    with suppress(OSError):  # The job then compiles everything itself.
        cache_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for share in range(permit.spare_cores if os.access(cache_folder, os.W_OK) else 0):
            # With -P, no module is imported from the folder that holds the user's files.
            command = sys.executable, "-P", "-m", _WORKER, *later[share :: permit.spare_cores]
            quiet = subprocess.DEVNULL
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)
            permit.processes.enter_context(process)  # Leaving closes its input, which ends it.
