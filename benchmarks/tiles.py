"""Large GeoTIFFs through the whole command: agreement of tiles, growth with size, and memory."""

import math
from pathlib import Path

import dask.array as da
import numpy as np
import rasterio
from harness import SHIFTSEG, Bench

import shiftseg
from shiftseg.methods import FILTERS

SCENES = {
    "Landsat": "RGB.byte.tif",
    "Sentinel-2": "Spain_7370579_S2Hand.tif",
    "NAIP": "m_4709963_se_14_1_20200831.tif",
}
GROUPINGS = {
    "merge": {},
    "adaptive": {"grouping": "adaptive"},
}
ORFEO = "otbcli_LargeScaleMeanShift"
RADIUS, RANGE, MIN_SIZE = 5, 200, 50
ORFEO_SETTINGS = "-spatialr", RADIUS, "-ranger", RANGE, "-minsize", MIN_SIZE
# It stops after 100 steps, or one whose square is under 0.1 in pixels and the image's own units.
OUR_EQUIVALENT = (
    *("--filter", "mode_finding", "--kernel", "epanechnikov", "--color-space", "native"),
    *("--spatial-bandwidth", RADIUS, "--range-bandwidth", RANGE),
    *("--max-iter", 100, "--tol", math.sqrt(0.1) / RANGE),
    *("--grouping", "joint_components", "--threshold", 0.5, "--connectivity", 1),
    *("--min-size", MIN_SIZE),
)
TILES = "--tile-size", 1024


def make_scene(data: Path, path: Path, side: int) -> Path:
    """A 4-band 16-bit GeoTIFF: a Sentinel-2 and a NAIP scene, mirrored, in a chequerboard."""
    with rasterio.open(data / "geo" / SCENES["Sentinel-2"]) as file:
        sentinel = file.read([4, 3, 2, 8])[:, :499, :499].clip(0).astype(np.uint16)
    with rasterio.open(data / "geo" / SCENES["NAIP"]) as file:
        naip = file.read()[:, 20:700, 20:910].astype(np.uint16) * 16

    def mirrored(scene: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        for axis, places in ((1, rows), (2, columns)):
            length = scene.shape[axis]
            scene = scene.take(np.r_[:length, length - 1 : -1 : -1][places % (2 * length)], axis)
        return scene

    profile = {"crs": "EPSG:32630", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 4_300_000)}
    layout = {"tiled": True, "compress": "deflate", "zlevel": 1, "predictor": 2, "bigtiff": "yes"}
    size = {"height": side, "width": side, "count": 4, "dtype": "uint16"}
    with rasterio.open(path, "w", "GTiff", **size, **profile, **layout) as file:
        for _, window in file.block_windows():
            rows, columns = (np.arange(*each) for each in window.toranges())
            odd = (rows[:, None] // 700 + columns // 700) % 2
            parts = (mirrored(scene, rows, columns) for scene in (naip, sentinel))
            file.write(np.where(odd, *parts), window=window)
    return path


def segment(bench: Bench, scene: Path, *options: object) -> tuple[float, float]:
    return bench.command(*SHIFTSEG, "segment", scene, "-o", "labels.tif", "--overwrite", *options)


def run(bench: Bench) -> None:
    bench.section("Tiles against whole images")
    filters_agreement(bench)
    groupings_agreement(bench)
    bench.section("Large images, whole command")
    small = make_scene(bench.data, bench.scratch / "small.tif", 1200)
    segment(bench, small, *TILES, "--polygons", "segments.gpkg")  # compiles
    growth(bench, 20_000 if bench.full else None)


def filters_agreement(bench: Bench) -> None:
    image = shiftseg.read_image(bench.data / "geo" / SCENES["NAIP"])
    pixels, options = image.pixels.astype(np.float32), image.options
    for name in FILTERS:
        whole = shiftseg.smooth(pixels, name, **options)
        tiled = shiftseg.smooth(da.from_array(pixels), name, tile_size=256, **options).compute()
        gap = abs(tiled - whole).max(axis=2)
        bench.figure(f"{name}: pixels that differ", 100 * (gap > 0).mean(), "%")
        if gap.any():
            bench.figure(f"{name}: by over half a level", 100 * (gap > 0.5).mean(), "%")


def groupings_agreement(bench: Bench) -> None:
    """Means over several tile sizes: a few lines of a small scene say little."""
    cases = [
        (name, bench.data / "geo" / file, range(110, 300, 20)) for name, file in SCENES.items()
    ]
    if bench.full:  # large enough to be merged in blocks
        mosaic = make_scene(bench.data, bench.scratch / "scene.tif", 5500)
        cases.append(("30 Mpx mosaic", mosaic, [1024]))
    for name, path, sides in cases:
        image = shiftseg.read_image(path)
        lazy = da.from_array(image.pixels)
        for grouping, chosen in GROUPINGS.items():
            options = image.options | chosen
            whole, scores = shiftseg.segment(image.pixels, **options), []
            for side in sides:
                tiled = shiftseg.segment(lazy, tile_size=side, **options).compute()
                covering = shiftseg.metrics.covering(tiled, whole)
                scores.append((covering, seam_ratio(tiled, side), seam_ratio(whole, side)))
            covering, on_seams, untiled = np.mean(scores, axis=0)
            job, most = f"{name}, {grouping}", 1.2 if grouping == "merge" else None
            bench.figure(f"{job}: covering", covering, "")
            bench.figure(f"{job}: boundaries on seams", on_seams, "×", most)
            bench.figure(f"{job}: on those lines untiled", untiled, "×")


def seam_ratio(labels: np.ndarray, side: int) -> float:
    """How frequent boundaries are on tile borders, over how frequent on other rows and columns."""
    lines = [(np.diff(labels, axis=axis) != 0).mean(axis=1 - axis) for axis in (0, 1)]
    seams = np.s_[side - 1 :: side]
    on = np.concatenate([each[seams] for each in lines])
    return on.mean() / np.concatenate([np.delete(each, seams) for each in lines]).mean()


def growth(bench: Bench, full_side: int | None) -> None:
    """To labels and polygons with the defaults, which at these sizes work in tiles."""
    rates = []
    for side in filter(None, (6325, full_side)):
        scene = make_scene(bench.data, bench.scratch / "scene.tif", side)
        seconds, peak = segment(bench, scene, "--polygons", "segments.gpkg")
        job = f"{side * side / 1e6:.0f} Mpx, 4 bands, to labels and polygons"
        bench.figure(job, seconds, "s")
        bench.figure(f"{job}: peak", peak / 1e9, "GB", most=4)
        rates.append(seconds / side**2)
    for name in ("scene.tif", "labels.tif", "segments.gpkg"):
        (bench.scratch / name).unlink()
    if full_side:
        bench.figure("time per pixel, over that at a tenth", rates[1] / rates[0], "×", most=1.3)
    else:
        bench.skip("400 Mpx", "needs --full")
