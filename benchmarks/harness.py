"""Timing jobs side by side. Each file in this folder has a `run(bench)` that uses a `Bench`."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

SHIFTSEG = (sys.executable, "-m", "shiftseg")
EXAMPLE = Path(__file__).parents[1] / "examples" / "coffee.png"


class Bench:
    def __init__(self, data: Path, scratch: Path, full: bool) -> None:
        self.data, self.scratch = data, scratch
        self.full = full
        """Whether to include the jobs that take minutes."""
        self.misses: list[str] = []

    @cached_property
    def photo_paths(self) -> list[Path]:
        """BSDS500's `val` photos, last first: the kernels were tuned on the first few."""
        return sorted((self.data / "BSDS500/data/images/val").glob("*.jpg"), reverse=True)

    @cached_property
    def photos(self) -> list[np.ndarray]:
        return [np.asarray(Image.open(path)) for path in self.photo_paths[:15]]

    def mosaic(self, megapixels: float) -> np.ndarray:
        """Photos side by side: a large image with as much detail per pixel as a small one."""
        tiles = [np.asarray(Image.open(path)) for path in self.photo_paths]
        tiles = [tile if len(tile) == 321 else tile.transpose(1, 0, 2) for tile in tiles]
        height = round((megapixels * 1e6 / 1.5) ** 0.5)
        side = -(-height // 320)
        grid = [[tiles[(row * side + n) % len(tiles)] for n in range(side)] for row in range(side)]
        return np.vstack([np.hstack(row) for row in grid])[:height, : height * 3 // 2].copy()

    def seconds(
        self, job: Callable[[Any], object], inputs: Iterable[Any], repeats: int = 3
    ) -> float:
        """The median over the inputs of each one's median time, after a call to warm up."""
        inputs = list(inputs)
        job(inputs[0])
        return statistics.median(
            statistics.median(once(job, each) for _ in range(repeats)) for each in inputs
        )

    def relative(self, pairs: Iterable[tuple[Callable[[], object], Callable[[], object]]]) -> float:
        """The median ratio of two jobs' times. They take turns, so a slow spell slows both."""
        pairs = list(pairs)
        once(pairs[0][0]), once(pairs[0][1])
        return statistics.median(once(job) / once(base) for job, base in pairs for _ in range(3))

    def command(self, *arguments: object, **environment: str) -> tuple[float, float]:
        """Run a command in the scratch folder: its wall time in seconds and peak bytes."""
        launcher = Path(__file__).with_name("measure_command.py")
        figures = subprocess.check_output(
            [sys.executable, launcher, *map(str, arguments)],
            cwd=self.scratch,
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | environment,  # as when installed
        )
        seconds, peak = map(float, figures.split())
        return seconds, peak

    def section(self, title: str) -> None:
        print(f"\n## {title}\n", flush=True)

    def ratio(
        self, job: str, ours: float, peer_name: str, peer: float, must: float | None = None
    ) -> None:
        """Report how many times as fast as a peer we are."""
        verdict = self._verdict(job, must, must is None or peer / ours >= must, "at least")
        print(
            f"{job:58} {duration(ours):>9} | {peer_name} {duration(peer)} | "
            f"{peer / ours:.3g}×{verdict}",
            flush=True,
        )

    def figure(self, job: str, value: float, unit: str, most: float | None = None) -> None:
        """Report a measurement. The unit "s" is scaled to suit."""
        shown = duration(value) if unit == "s" else f"{value:.3g} {unit}"
        verdict = self._verdict(job, most, most is None or value <= most, "at most")
        print(f"{job:58} {shown:>9}{verdict}", flush=True)

    def skip(self, job: str, reason: str) -> None:
        print(f"{job:58} not run: {reason}", flush=True)

    def _verdict(self, job: str, target: float | None, met: bool, bound: str) -> str:
        if not met:
            self.misses.append(job)
        return "" if target is None else f" ({bound} {target:.3g}: {'met' if met else 'MISSED'})"


def once(job: Callable[..., object], *arguments: Any) -> float:
    start = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - start


def duration(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"
