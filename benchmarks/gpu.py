"""Check every GPU filter against the float64 reference, then time it: python benchmarks/gpu.py

It needs only NumPy, Numba, CuPy and Pillow, and runs from a clone without installing.
"""

import statistics
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT / "src"), str(ROOT / "tests")]

import numpy as np  # noqa: E402
from filter_cases import GPU_METHODS, PHOTO, agreement, crop, holes, stack  # noqa: E402

import shiftseg  # noqa: E402
from shiftseg.runtime import devices  # noqa: E402


def check(gpu: devices.Device) -> list[str]:
    """Print each filter's agreement with the reference, and return those that fail."""
    failures = []
    for name, kernel in GPU_METHODS:
        shares = []
        for channels, hs in [(1, 2.6), (3, 5), (7, 2.6)]:
            hs *= 0.4 if name == "max_likelihood" else 1
            case = crop(channels), holes((21, 27)), hs, 11.3 * channels**0.5
            moves = {"send": gpu.take, "to_host": devices.CPU.take}
            shares.append(agreement(name, kernel, *case, **moves, device="cuda"))
        print(f"{name:22} {kernel or '':13}", *(f"{share:7.1%}" for share in shares), flush=True)
        failures += [f"{name} {kernel}"] * int(min(shares) < 0.98)
    case = "color_mean_shift", "gaussian", stack(1, (4, 5, 9)), holes((4, 5, 9)), 2.6, 11.3
    share = agreement(*case, **moves, spacing=(4, 2, 3), device="cuda")
    print(f"color_mean_shift on a volume: {share:.1%}")
    failures += ["volume"] * int(share < 0.98)
    for space in ("luv", "lab", "rgb"):
        on_gpu = shiftseg.smooth(gpu.take(PHOTO), "bilateral", color_space=space, device="cuda")
        on_cpu = shiftseg.smooth(PHOTO, "bilateral", color_space=space)
        error = abs(devices.CPU.take(on_gpu).astype(int) - on_cpu).max()
        print(f"smooth in {space}: at most {error} level(s) from the CPU's")
        failures += [space] * int(error > 1 or not isinstance(on_gpu, gpu.xp.ndarray))
    return failures


def milliseconds(wait, image, name, kernel, device) -> float:
    times = []
    for _ in range(6):
        start = time.perf_counter()
        shiftseg.smooth(image, name, kernel=kernel, device=device)
        wait()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[1:])


def time_filters(gpu: devices.Device, wait, height: int = 1080, width: int = 1920) -> None:
    # Tiled, not enlarged: an enlarged photo is smooth, and settles in fewer steps.
    image = np.tile(PHOTO, (3, 4, 1))[:height, :width].copy()
    print(f"\nsmooth, {width}×{height}, in ms:        on device  host to host       CPU")
    for method in GPU_METHODS:
        runs = (gpu.take(image), "cuda"), (image, "cuda"), (image, "cpu")
        times = [milliseconds(wait, each, *method, device) for each, device in runs]
        print(f"{method[0]:22} {method[1] or '':13}", *(f"{t:10.2f}" for t in times), flush=True)


def main() -> None:
    try:
        gpu = devices.cuda()
    except shiftseg.ShiftsegError as error:
        sys.exit(str(error))
    cuda = gpu.xp.cuda
    card = cuda.runtime.getDeviceProperties(cuda.Device().id)["name"].decode()
    print(f"{card}, CuPy {gpu.xp.__version__}\n\nPixels that agree, with 1, 3 and 7 channels:")
    if failures := check(gpu):
        sys.exit("FAILED: " + ", ".join(failures))
    time_filters(gpu, cuda.Device().synchronize)


if __name__ == "__main__":
    main()
