"""What files add: start-up, a batch, and each output of a large image."""

import sys

import numpy as np
from harness import SHIFTSEG, once
from PIL import Image

import shiftseg

# The command's default job, as a scikit-image user would write it.
SCIKIT_IMAGE = """
import sys
import numpy as np
from skimage import color, io, segmentation

image = io.imread(sys.argv[1])
labels = segmentation.felzenszwalb(image, scale=500, sigma=0.5, min_size=20) + 1
io.imsave("labels.tif", labels.astype(np.int32), check_contrast=False)
means = color.label2rgb(labels, image, kind="avg")
io.imsave("preview.png", (255 * segmentation.mark_boundaries(means, labels)).astype(np.uint8))
"""


def run(bench):
    bench.section("Files")
    start_up = one_photo(bench)
    batch(bench, start_up)
    outputs(bench)
    reading(bench)
    instruments(bench)
    checkerboards(bench)


def one_photo(bench):
    def ours(path):
        return bench.command(*SHIFTSEG, "segment", path, "--overwrite")[0]

    def theirs(path):
        return bench.command(sys.executable, "-c", SCIKIT_IMAGE, path)[0]

    paths = bench.photo_paths[:6]
    our_time, their_time = np.median([(ours(path), theirs(path)) for path in paths][1:], axis=0)
    bench.ratio("`shiftseg segment photo.jpg`", our_time, "scikit-image", their_time, 1 / 1.2)
    Image.open(paths[0]).crop((0, 0, 64, 64)).save(bench.scratch / "tiny.jpg")
    return np.median([ours("tiny.jpg") for _ in range(3)])


def batch(bench, start_up):
    folder = bench.data / "BSDS500/data/images/train"
    photos = [np.asarray(Image.open(path)) for path in sorted(folder.glob("*.jpg"))]
    shiftseg.segment(photos[0])
    in_memory = sum(once(shiftseg.segment, photo) for photo in photos)
    command, _ = bench.command(*SHIFTSEG, "segment", folder, "-o", "batch", "--preview", "batch")
    bench.figure(f"{len(photos)} photos as arrays in memory", in_memory, "s")
    bench.figure("the same in one command, to labels and previews", command, "s")
    ratio = (command - start_up) / in_memory
    bench.figure("the command less one start-up, over the arrays", ratio, "×", most=1.3)


def outputs(bench):
    image = bench.mosaic(4)
    labels = shiftseg.segment(image, filter=None, grouping="adaptive")
    jobs = {
        "labels to TIFF": lambda out: shiftseg.write_labels(out / "a.tif", labels, overwrite=True),
        "preview to PNG": lambda out: shiftseg.write_image(
            out / "a.png", shiftseg.preview(labels, image), overwrite=True
        ),
        "statistics": lambda _: shiftseg.region_statistics(labels, image),
        "polygons with statistics to GeoPackage": lambda out: shiftseg.write_polygons(
            out / "a.gpkg", labels, image, overwrite=True
        ),
    }
    for name, job in jobs.items():
        seconds = bench.seconds(job, [bench.scratch])
        bench.figure(f"4 Mpx, {labels.max()} segments: {name}", seconds, "s")


def reading(bench):
    image = bench.mosaic(4)
    for suffix in ("jpg", "png", "tif"):
        path = bench.scratch / f"mosaic.{suffix}"
        shiftseg.write_image(path, image, overwrite=True)
        bench.figure(f"4 Mpx: reading a .{suffix}", bench.seconds(shiftseg.read_image, [path]), "s")


def instruments(bench):
    """What shiftseg adds to the libraries that read these files."""
    import cv2
    import czifile
    import nd2

    def frames(path):
        video = cv2.VideoCapture(str(path))
        return np.stack([video.retrieve()[1] for _ in iter(video.grab, False)])

    peers = {
        "instruments/s_1_t_1_c_1_z_1.czi": ("czifile", czifile.imread),
        "instruments/cluster.nd2": ("nd2", nd2.imread),
        "video/bikes.mp4": ("OpenCV", frames),
    }
    for name, (peer, read) in peers.items():
        paths = [bench.data / "formats" / name]
        ratio = bench.seconds(shiftseg.read_image, paths) / bench.seconds(read, paths)
        bench.figure(f"reading a {paths[0].suffix}, over {peer} alone", ratio, "×")


def checkerboards(bench):
    """Two segments, each of which is a piece for every other pixel."""

    def write(labels):
        shiftseg.write_polygons(bench.scratch / "board.gpkg", labels, labels, overwrite=True)

    for side in (250, 1000):
        labels = np.indices((side, side)).sum(axis=0) % 2 + 1
        bench.figure(
            f"polygons of a {side}×{side} checkerboard", bench.seconds(write, [labels]), "s"
        )
