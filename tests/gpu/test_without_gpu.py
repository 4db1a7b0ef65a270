"""The GPU's own source: run at width 1 on the CPU, and compiled for an H100."""

import runpy
import subprocess
import sys
import threading
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from filter_cases import GPU_METHODS, PHOTO, agreement, crop, holes, stack

import shiftseg
from shiftseg.errors import DeviceError, MissingExtraError
from shiftseg.filters.modes import smoothed
from shiftseg.image.intake import as_raster
from shiftseg.pipeline.one_image import planned
from shiftseg.runtime import devices, thread_state, threads
from shiftseg.runtime.compiling import bind
from shiftseg.runtime.thread_lanes import primitives


@cache
def on_one_thread(template, **constants):
    names = primitives(constants.get("CHANNELS", 1)) | constants
    return bind(template, names, numba.njit(boundscheck=True, error_model="numpy"))


@pytest.fixture
def launches(monkeypatch):
    """Let one CPU thread stand in for the GPU, and list what it is asked to run."""
    listed = []

    def launch(template, constants, count, *arguments):
        listed.append((template, constants, arguments))
        on_one_thread(template, **constants)(*arguments)

    monkeypatch.setattr(devices, "cuda", lambda: devices.Device(np, launch))
    return listed


@cache
def compile_for_h100(template, constants, types):
    from cupy._core import core
    from cupy.cuda.compiler import _NVRTCProgram
    from cupyx.jit import _compile, _cuda_types

    from shiftseg.runtime.cuda import cuda_kernel, patched_translator

    function = cuda_kernel(template, **dict(constants))._func
    types = [
        _cuda_types.CArray(t, 1, True, True) if array else _cuda_types.Scalar(t)
        for t, array in types
    ]
    with patched_translator():
        made = _compile.transpile(
            function, ['extern "C"', "__global__"], "cuda", types, _cuda_types.void
        )
    assert _cuda_types.Tuple.__hash__ is None
    header = "".join(f"#include <{name}>\n" for name in core._cupy_header_list)
    options = core.add_cupy_include_dirs(core.add_runtime_include_dirs(made.options))
    options += ("-arch=sm_90", "-ftz=true", "--device-as-default-execution-space")
    return _NVRTCProgram(header + made.code, method="ptx").compile(options)[0]


def assert_compile(launches):
    pytest.importorskip("cupy", reason="compiling CUDA needs the gpu extra")
    assert launches
    for template, constants, arguments in launches:
        types = tuple(
            (np.dtype(np.int32) if type(each) is int else each.dtype, np.ndim(each) > 0)
            for each in arguments
        )
        assembly = compile_for_h100(template, tuple(constants.items()), types)
        assert f".entry {template.__name__}(".encode() in assembly
        assert b".target sm_90" in assembly
        assert b".f64" not in assembly  # many times slower on most GPUs
        assert b".local" not in assembly  # colours stay in registers


@pytest.mark.parametrize("channels", [1, 3, 7])
@pytest.mark.parametrize(("name", "kernel"), GPU_METHODS)
def test_filters(launches, name, kernel, channels):
    image, valid = crop(channels, (14, 19)), holes((14, 19))
    hs = 1.1 if name == "max_likelihood" else 2.6
    assert agreement(name, kernel, image, valid, hs, 11.3 * channels**0.5, device="cuda") >= 0.98
    assert_compile(launches)


def test_a_volume(launches):
    case = stack(1, (4, 5, 9)), holes((4, 5, 9)), 2.6, 11
    assert (
        agreement("color_mean_shift", "gaussian", *case, spacing=(4, 2, 3), device="cuda") >= 0.98
    )
    assert_compile(launches)


@pytest.mark.parametrize("space", ["luv", "lab"])
def test_colour_conversion(launches, space):
    image = PHOTO[80:110, 160:200].astype(np.float32)
    smoothed = shiftseg.smooth(image, "bilateral", color_space=space, device="cuda")
    assert len(launches) == 3
    np.testing.assert_allclose(
        smoothed, shiftseg.smooth(image, "bilateral", color_space=space), atol=0.01
    )
    assert_compile(launches)


def test_many_bands_compile(monkeypatch):
    listed = []
    recorder = devices.Device(
        np, lambda kernel, fixed, _, *given: listed.append((kernel, fixed, given))
    )
    monkeypatch.setattr(devices, "cuda", lambda: recorder)
    shiftseg.find_modes(crop(103, (4, 4)), channel_axis=2, device="cuda")
    assert_compile(listed)


def test_segment_filters_there_and_groups_here(launches):
    image = PHOTO[60:120, 140:220]
    labels = shiftseg.segment(image, grouping="adaptive", device="cuda")
    assert launches
    assert shiftseg.metrics.rand_index(labels, shiftseg.segment(image, grouping="adaptive")) > 0.99


@pytest.mark.parametrize(
    "options",
    [
        {"filter": "spatial_mean_shift"},
        {"filter": "blurring_mean_shift"},
        {"filter": "color_mean_shift", "update": "in_place"},
    ],
)
def test_serial_and_sorting_filters_are_refused(options):
    with pytest.raises(DeviceError, match="only on device cpu"):
        shiftseg.smooth(PHOTO, device="cuda", **options)


@pytest.mark.parametrize("job", ["smooth", "find_modes", "segment", "hierarchy"])
def test_no_silent_fallback(job):
    try:
        devices.cuda()
    except (DeviceError, MissingExtraError):
        with pytest.raises(shiftseg.ShiftsegError, match=r"no usable NVIDIA GPU|'gpu' extra"):
            getattr(shiftseg, job)(PHOTO, device="cuda")
    else:
        pytest.skip("there is a GPU")


class Current(threading.local):
    """What CUDA keeps for each thread."""

    device, stream = 0, "default"


class Selection:
    """Stands in for CuPy's devices and streams, which are current within a `with` block."""

    def __init__(self, current, name):
        self.current, self.name, self.value = current, name, getattr(current, name)

    def __enter__(self):
        self.before = getattr(self.current, self.name)
        setattr(self.current, self.name, self.value)

    def __exit__(self, *_):
        setattr(self.current, self.name, self.before)


def test_pool_threads_keep_the_callers_device_and_stream(monkeypatch):
    current, opened, seen = Current(), [], []
    cuda = SimpleNamespace(
        Device=lambda: Selection(current, "device"),
        get_current_stream=lambda: Selection(current, "stream"),
    )

    def launch(template, constants, count, *arguments):
        seen.append((threading.current_thread(), current.device, current.stream))
        two_tiles.wait(30)

    def open_gpu():
        opened[:] = [cuda]
        return devices.Device(np, launch)

    monkeypatch.setattr(thread_state, "opened", opened)
    monkeypatch.setattr(devices, "cuda", open_gpu)
    current.device, current.stream, two_tiles = 1, "own", threading.Barrier(2)
    options = {"filter": "bilateral", "color_space": "rgb", "device": "cuda"}
    modes = planned(as_raster(PHOTO[:4, :4]), options, None)
    with threads.limit(2):
        threads.run_all(lambda _: smoothed(modes._raster, modes.plan), range(2))
    assert len({thread for thread, *_ in seen}) == 2
    assert {tuple(where) for _, *where in seen} == {(1, "own")}
    assert threads.interruptible(lambda: (current.device, current.stream)) == (1, "own")


def test_a_gpu_array_needs_no_get_method(monkeypatch):
    tensor = SimpleNamespace(__cuda_array_interface__={}, values=[1, 2])
    cupy = SimpleNamespace(asnumpy=lambda array: np.array(array.values))
    monkeypatch.setattr(devices, "cuda", lambda: devices.Device(cupy))
    assert devices.CPU.take(tensor).tolist() == [1, 2]


class GpuArray:
    """Like CuPy's arrays, it refuses to become NumPy's unless it is copied on purpose."""

    __cuda_array_interface__ = None

    def __init__(self, values):
        self.values, self.shape, self.ndim, self.dtype = (
            values,
            values.shape,
            values.ndim,
            values.dtype,
        )

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")


@pytest.mark.parametrize(
    "name",
    [
        *(
            "region_statistics",
            "preview",
            "region_means",
            "outlines",
            "write_labels",
            "write_image",
        ),
        *("covering", "object_scores", "boundary_scores", "uniformity", "count_segments"),
    ],
)
def test_results_on_a_gpu_are_taken_everywhere(monkeypatch, tmp_path, name):
    monkeypatch.setattr(
        devices, "cuda", lambda: devices.Device(SimpleNamespace(asnumpy=lambda a: a.values))
    )
    image = PHOTO[:20, :30]
    labels = (1 + np.indices(image.shape[:2])[1] // 7).astype(np.int32)

    def call(labels, image):
        if name.startswith("write"):
            path, first = tmp_path / "a.tif", labels if name == "write_labels" else image
            getattr(shiftseg, name)(path, first, image, overwrite=True)
            return path.read_bytes()
        function = getattr(shiftseg, name, None) or getattr(shiftseg.metrics, name)
        if name in ("outlines", "count_segments"):
            return function(labels)
        return function(labels, labels if name.endswith(("covering", "scores")) else image)

    np.testing.assert_equal(call(GpuArray(labels), GpuArray(image)), call(labels, image))


def test_the_gpu_script_checks_and_times(launches, capsys):
    script = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "gpu.py"))
    assert script["check"](devices.cuda()) == []
    script["time_filters"](devices.cuda(), lambda: None, 8, 9)
    assert capsys.readouterr().out.count("max_likelihood") == 2


def test_filters_need_only_numpy_and_numba():
    absent = ["click", "tqdm", "tifffile", "imagecodecs", "scipy", "dask", "rasterio"]
    script = f"import sys; sys.modules.update(dict.fromkeys({absent})); import shiftseg, numpy\n"
    script += "print(shiftseg.smooth(numpy.ones((4, 4, 3), 'u1')).sum())"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"48"
