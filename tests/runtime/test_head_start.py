"""Other processes compile ahead for a command's first run."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from shiftseg.runtime import head_start, threads

pytestmark = pytest.mark.slow

JOB = """
import sys, time, numpy
from pathlib import Path
from shiftseg.regions import union_find
from shiftseg.runtime import head_start, threads
head_start.LISTS = cache = Path(sys.argv[1])
parent = union_find.singletons(3)
with threads.limit(2), head_start.allowed():
    union_find.flatten(parent)
    while len(list(cache.glob("*.kernel"))) < 2:
        time.sleep(0.05)
    labels = union_find.to_labels(parent, numpy.ones(3, bool))
print(labels, len(union_find._number.stats.cache_hits), len(union_find.flatten.stats.cache_hits))
"""


PHOTO_LIST = (head_start.LISTS / "photo.jsonl").read_text().splitlines()


def listed(name):
    return next(each for each in PHOTO_LIST if json.loads(each)[1] == name)


def test_a_job_loads_what_another_process_compiled(tmp_path, monkeypatch):
    gone = listed("_number").replace("_number", "renamed")
    (tmp_path / "job.jsonl").write_text("\n".join([listed("flatten"), listed("_number"), gone]))
    (tmp_path / "numba.py").write_text("raise ImportError('a file of the user')")
    monkeypatch.setenv("SHIFTSEG_CACHE", str(tmp_path))
    command = sys.executable, "-P", "-c", JOB, tmp_path
    assert subprocess.check_output(command, cwd=tmp_path, timeout=120).strip() == b"[1 2 3] 1 0"


@pytest.mark.parametrize(("cores", "processes"), [(1, 0), (2, 1), (64, 3)])
def test_processes_share_the_list_and_end_with_the_block(cores, processes, tmp_path, monkeypatch):
    started, popen = [], subprocess.Popen

    def start(command, **options):
        started.append((command[4:], popen([sys.executable, "-Sc", "input()"], **options)))
        return started[-1][1]

    monkeypatch.setattr(subprocess, "Popen", start)
    monkeypatch.setattr(head_start, "_lists", lambda: [list("xyaz"), list("sabcde")])
    head_start.compiling("a", tmp_path)  # Outside the block, nothing starts.
    with threads.limit(cores), head_start.allowed():
        for recipe in "?abs":
            head_start.compiling(recipe, tmp_path)
    assert len(started) == processes
    assert sorted(each for share, _ in started for each in share) == list("bcde") * bool(processes)
    assert all(process.returncode is not None for _, process in started)


def test_the_list_for_a_photo_is_up_to_date(example):
    script = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "list_kernels.py"))
    needed = set(script["recipes"](example).splitlines())
    share = len(needed & set(PHOTO_LIST)) / len(needed)
    assert share > 0.8, "run benchmarks/list_kernels.py"


WORKER = """
import os, sys
from shiftseg.runtime import compile_ahead

class Watch:
    def find_spec(name, *_):
        if name == "numpy":
            print(os.path.samestat(os.fstat(0), os.stat(os.devnull)), flush=True)
            __import__("time").sleep(60)

sys.meta_path.insert(0, Watch)
compile_ahead.main()
"""


def test_nothing_waits_on_the_standard_input_while_numpy_loads():
    """That hangs on Windows. The process must still end with its pipe."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WORKER], **pipes) as process:
        assert process.stdout.readline().strip() == b"True"
        process.stdin.close()
        assert process.wait(30) == 0
