"""Importing shiftseg leaves the user's process as it was, and calls reuse their memory."""

import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest

import shiftseg

pytestmark = pytest.mark.slow

IMPORT_EVERYTHING = """
import gc, importlib, logging, os, pkgutil, signal, sys, threading, tracemalloc, warnings
import numpy

def load(name):
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        assert error.name in ("cupy", "cupyx"), error

def state():
    return {
        "warnings": (list(warnings.filters), warnings.showwarning),
        "logging": (list(logging.root.handlers), logging.root.level),
        "signals": [signal.getsignal(each) for each in signal.valid_signals()],
        "environment": dict(os.environ),
        "numpy": (numpy.geterr(), numpy.get_printoptions()),
        "interpreter": (gc.get_threshold(), sys.getrecursionlimit(), threading.active_count()),
    }

for library in sys.argv[1:]:  # What libraries do at their own import is not ours.
    load(library)
libraries = {name.partition(".")[0] for name in sys.argv[1:]} - sys.stdlib_module_names
owners = [each for name, each in sys.modules.items() if name.partition(".")[0] in libraries]
owners += [each for module in owners for each in vars(module).values() if type(each) is type]
members = [(owner, dict(vars(owner))) for owner in owners]
before = state()

tracemalloc.start()
import shiftseg
for module in pkgutil.walk_packages(shiftseg.__path__, "shiftseg."):
    if module.name != "shiftseg.__main__":
        tracemalloc.reset_peak()
        load(module.name)
        kept, peak = tracemalloc.get_traced_memory()
        assert peak - kept < 8e6, f"{module.name} frees a block that would retune the allocator"

assert state() == before, [name for name, value in state().items() if value != before[name]]
patched = [(it, name) for it, old in members for name in old if vars(it)[name] is not old[name]]
assert not patched, patched
"""


def test_importing_every_module_changes_nothing_else():
    sources = "".join(p.read_text("utf-8") for p in Path(shiftseg.__file__).parent.rglob("*.py"))
    opening = r'^from (?=\S+ import )|^import (?=\S+(?: as \w+)?$)|^[\w, ]+ = require\("'
    libraries = re.findall(rf"(?:{opening})(?!shiftseg)([a-z][\w.]*)", sources, re.M)
    assert "numba" in libraries
    subprocess.run([sys.executable, "-c", IMPORT_EVERYTHING, *sorted(set(libraries))], check=True)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="counts on glibc's allocator")
@pytest.mark.parametrize(
    "call", ["smooth(photo, 'bilateral')", "segment(photo, filter=None, grouping='adaptive')"]
)
def test_a_series_of_photos_reuses_its_memory(example, call):
    script = f"""
import resource, shiftseg
photo = shiftseg.read_image({str(example)!r}).pixels
for _ in range(9):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    shiftseg.{call[:-1]}, threads=1)
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""
    faults = sorted(map(int, subprocess.check_output([sys.executable, "-c", script]).split()))
    assert faults[4] < 200  # Fresh memory for each call would take thousands.
