"""The table of statistics, against scikit-image's with the same columns, and the release's."""

from functools import partial

import release
import tifffile
from skimage.measure import regionprops_table

import shiftseg

PROPERTIES = (
    *("label", "area", "centroid", "bbox"),
    *("intensity_mean", "intensity_std", "intensity_min", "intensity_max"),
    *("perimeter_crofton", "axis_major_length", "axis_minor_length", "equivalent_diameter_area"),
    *("extent", "eccentricity", "orientation", "solidity", "feret_diameter_max"),
)


def cases(bench):
    """Labels with their image, by name."""
    photo, mosaic = bench.photos[0], bench.mosaic(1)
    return {
        "a photo": (shiftseg.segment(photo), photo),
        "1 MP, 3,000 segments": (
            shiftseg.segment(mosaic, content="scene", n_segments=3000),
            mosaic,
        ),
    }


def run(bench):
    bench.section("Statistics")
    for name, (labels, image) in cases(bench).items():
        ours = partial(shiftseg.region_statistics, image=image, features=["shape"])
        peer = partial(regionprops_table, intensity_image=image, properties=PROPERTIES)
        seconds, theirs = bench.seconds(ours, [labels]), bench.seconds(peer, [labels], 1)
        bench.ratio(f"statistics with shape: {name}", seconds, "regionprops_table", theirs, 10)
    options = {"labels": labels, "image": image, "simplify": 1.5, "overwrite": True}
    paths = [bench.scratch / "simple.gpkg"]
    release.compare(bench, "simplified polygons of those", "write_polygons", paths, 0.9, **options)
    labels, volume = (
        tifffile.imread(bench.data / "labelled/neurons3d" / kind / "volume.tif")
        for kind in ("labels", "images")
    )
    job, options = "statistics of 1 Mvoxel", {"image": volume, "axes": "zyx"}
    release.compare(bench, job, "region_statistics", [labels], 0.9, **options)
