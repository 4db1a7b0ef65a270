"""Threads, forks, Ctrl-C and the cache of compiled kernels."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from filter_cases import PHOTO

import shiftseg
from shiftseg.runtime import threads
from shiftseg.runtime.compiling import kernel

pytestmark = pytest.mark.slow

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def test_calls_from_several_threads_at_once():
    jobs = [(PHOTO[n * 9 :], grouping) for n in range(4) for grouping in ("adaptive", "merge")]

    def run(job):
        return shiftseg.segment(job[0], grouping=job[1], threads=2)

    with ThreadPoolExecutor(8) as pool:
        for job, labels in zip(jobs, list(pool.map(run, jobs)), strict=True):
            np.testing.assert_array_equal(labels, run(job))


def segment_large(image):
    return shiftseg.segment(np.tile(image, (2, 3, 1)), filter="bilateral", grouping="components")


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_after_a_fork():
    expected = segment_large(PHOTO)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(segment_large, [PHOTO]).get(120), expected)


def test_a_failure_on_any_thread_reaches_the_caller():
    with threads.limit(4), pytest.raises(ZeroDivisionError):
        threads.run_all(lambda n: 1 / (n - 30), range(60))


@posix_only
def test_ctrl_c_ends_a_job_of_hours():
    script = """
import numpy, shiftseg
image = numpy.random.default_rng(0).random((1500, 1500, 3))
shiftseg.smooth(image[:9, :9])
try:
    print(flush=True)
    shiftseg.smooth(image, spatial_bandwidth=100, tol=0, max_iter=10000)
except KeyboardInterrupt:
    print("stopped")
"""
    with subprocess.Popen(
        [sys.executable, "-c", script],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(1)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0].strip() == b"stopped"
        finally:
            process.kill()


def run_blur(source, cache):
    """Blur with a copy of the package. Return one value, and whether anything was compiled."""
    script = """
import logging, numpy
from shiftseg.image.blur import blur
logging.basicConfig(level="INFO")
print(round(float(blur(numpy.ones((1, 4, 4), "f4"), numpy.ones((4, 4), bool), 1)[0, 0, 0]), 3))
"""
    environment = os.environ | {"PYTHONPATH": str(source), "SHIFTSEG_CACHE": str(cache)}
    done = subprocess.run(
        [sys.executable, "-B", "-c", script],
        env=environment,
        capture_output=True,
        text=True,
        check=True,
    )
    return float(done.stdout), "Compiling" in done.stderr


def test_kernel_cache_is_reused_but_never_stale(tmp_path):
    package = shutil.copytree(Path(shiftseg.__file__).parent, tmp_path / "shiftseg")
    cache = tmp_path / "cache"
    assert run_blur(tmp_path, cache) == (1, True)
    assert run_blur(tmp_path, cache) == (1, False)

    for stored in cache.iterdir():
        stored.write_bytes(stored.read_bytes()[:100])
    assert run_blur(tmp_path, cache) == (1, True)

    helpers = package / "runtime" / "lanes.py"  # not the kernel's own file
    helpers.write_text(helpers.read_text("utf-8").replace("(a, b, c))", "(a, 0, c))"), "utf-8")
    assert run_blur(tmp_path, cache) == (0, True)


def test_a_damaged_kernel_is_compiled_again(tmp_path):
    source = Path(shiftseg.__file__).parents[1]
    run_blur(source, tmp_path)
    for stored in tmp_path.iterdir():
        with stored.open("r+b") as file:
            file.seek(1024)
            file.write(bytes(4096))
    assert run_blur(source, tmp_path) == (1, True)
    assert run_blur(source, tmp_path) == (1, False)


def test_no_damage_to_a_cached_kernel_goes_unseen(tmp_path, monkeypatch):
    def loaded():
        function = kernel(plus_one)
        assert function(1) == 2
        return bool(function.stats.cache_hits)

    monkeypatch.setenv("SHIFTSEG_CACHE", str(tmp_path))
    assert not loaded()
    (path,) = tmp_path.iterdir()
    whole = path.read_bytes()
    assert loaded()
    kernel(plus_one)(1.5)
    (other,) = set(tmp_path.iterdir()) - {path}
    flipped = [
        whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
        for at in range(0, len(whole), len(whole) // 8)
    ]
    for damaged in (whole + b"\0", other.read_bytes(), b"", *flipped):
        path.write_bytes(damaged)
        assert not loaded()


def plus_one(number):
    return number + 1


def test_works_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    assert run_blur(Path(shiftseg.__file__).parents[1], tmp_path / "file" / "cache") == (1, True)
