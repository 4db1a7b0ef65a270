import csv
import io
import json
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image

from shiftseg.errors import FileError, ImageError
from shiftseg.evaluation.evaluating import evaluate
from shiftseg.files.writing.writers import write_labels

pytest.importorskip("scipy")


@pytest.fixture
def folders(save, tmp_path):
    save("out/a.labels.tif", [[1, 1, 2, 2]])
    save("out/a.preview.png", [[9, 9, 9, 9]])
    save("truth/a.png", [[0, 0, 0, 5]])
    save("out/=b.labels.tif", [[1, 1, 2, 2]])
    save("truth/=b.png", [[3, 3, 4, 4]])
    return tmp_path / "out", tmp_path / "truth"


def test_table(cli, folders):
    out = cli("evaluate", *folders).out
    header, *rows = (line.replace("all 2", "all").split() for line in out.splitlines())
    rand = {row[0]: row[header.index("Rand")] for row in rows}
    assert rand == {"=b": "1.0000", "a": "0.5000", "all": "0.7500"}


def test_csv_and_json_hold_the_same_scores(cli, folders, tmp_path):
    document = json.loads(
        cli("evaluate", *folders, "--format", "json", "-o", tmp_path / "s.csv").out
    )
    printed = cli("evaluate", *folders, "--format", "csv", "-o", tmp_path / "s.json").out
    assert json.loads((tmp_path / "s.json").read_text()) == document
    assert printed == (tmp_path / "s.csv").read_text()
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert [row["image"] for row in rows] == ["'=b", "a"]  # text, not a formula
    assert [float(row["covering"]) for row in rows] == [r["covering"] for r in document["images"]]
    assert document["pooled"][0]["rand_index"] == 0.75


def test_an_existing_output_is_kept(cli, folders, tmp_path):
    (tmp_path / "s.csv").write_text("mine")
    cli("evaluate", *folders, "-o", tmp_path / "s.csv", fails="--overwrite")
    assert (tmp_path / "s.csv").read_text() == "mine"


def test_one_file_against_several_truths(folders):
    out, truth = folders
    assert evaluate(out / "a.labels.tif", truth).rows()[0]["rand_index"] == 0.5
    both = [truth / "a.png", truth / "=b.png"]
    assert evaluate(out / "a.labels.tif", both).rows()[0]["rand_index"] == 0.75


def test_labels_may_lie_beside_their_images(save, tmp_path):
    save("out/face_mask.jpg", [[0, 0]])
    save("out/face_mask.labels.tif", [[1, 2]])
    save("truth/face_mask.png", [[3, 4]])
    assert evaluate(tmp_path / "out", tmp_path / "truth").pooled()[0]["covering"] == 1
    assert evaluate(tmp_path / "truth", tmp_path / "truth").pooled()[0]["covering"] == 1


def test_a_missing_partner_is_named(folders, save, caplog):
    save("out/extra.png", [[1]])
    save("truth/lost.png", [[1]])
    with pytest.raises(FileError, match=r"extra\.png.*lost\.png"):
        evaluate(*folders)
    assert evaluate(*folders, partial=True).images == ["=b", "a"]
    assert "extra.png" in caplog.text
    assert "lost.png" in caplog.text


def test_a_different_shape_is_named(cli, folders, save):
    save("truth/a.png", [[1], [1], [2], [2]])
    said = cli("evaluate", *folders, fails="(1, 4) against (4, 1)")
    assert "a.labels.tif" in said.err
    assert not said.out


def test_declared_nodata_is_left_out_but_a_plain_zero_is_not(save, tmp_path):
    truth = save("truth.png", [[1, 1, 2, 2]])
    write_labels(tmp_path / "declared.tif", [[1, 0, 0, 2]])
    (row,) = evaluate(truth, tmp_path / "declared.tif").rows()
    assert (row["truth_pixels"], row["share_scored"]) == (2, 0.5)
    plain = save("plain.png", [[1, 0, 0, 2]])
    assert evaluate(plain, truth).rows()[0]["truth_pixels"] == 4
    assert evaluate(truth, plain, ignore_label=0).rows()[0]["truth_pixels"] == 2


def test_a_background_declared_as_nodata_is_named_and_can_be_scored(save, tmp_path, caplog):
    predicted, truth = save("a.png", [[1, 1, 1, 1]]), [[0, 0, 0, 2]]
    for name in ("truth.png", "truth.tif"):
        write_labels(tmp_path / name, truth, declare_nodata=False)
        (row,) = evaluate(predicted, tmp_path / name).rows()
        assert (row["covering"], row["share_scored"]) == (pytest.approx(10 / 16), 1)
    assert not caplog.text
    write_labels(tmp_path / "declared.tif", truth)
    evaluate(predicted, tmp_path / "declared.tif")
    assert "declared.tif declares 75% of its pixels as nodata" in caplog.text


def test_unfit_label_files_are_refused(save, tmp_path):
    labels = save("a.png", [[1]])
    with pytest.raises(ImageError, match="JPEG"):
        evaluate(labels, save("a.jpg", [[1]]))
    (tmp_path / "a.mat").write_text("not MATLAB")
    with pytest.raises(FileError, match="MATLAB"):
        evaluate(labels, tmp_path / "a.mat")
    pytest.importorskip("scipy.io").savemat(tmp_path / "a.mat", {"other": np.ones((1, 1))})
    with pytest.raises(FileError, match="groundTruth"):
        evaluate(labels, tmp_path / "a.mat")


def test_painted_objects_get_the_weizmann_scores(save, tmp_path):
    save("out/cat.png", [[1] * 6 + [2] * 2])
    for person in "ab":
        save(f"1obj/cat/human_seg/{person}.png", [[(255, 0, 0)] * 4 + [(9, 9, 9)] * 4])
    (row,) = evaluate(tmp_path / "out", tmp_path / "1obj").rows()
    assert (row["object_f"], row["fragmentation"]) == (0.8, 1)


def test_measures_need_no_scipy(folders):
    script = "import sys; sys.modules['scipy'] = None; from shiftseg.cli import main; main()"
    command = [sys.executable, "-c", script, "evaluate", *folders, "--measures", "all"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "0.7500" in done.stdout


def test_the_official_benchmark_from_its_own_files(cli, data):
    bench = data / "bsds-bench"
    out = cli("evaluate", bench / "segs", bench / "groundTruth", "--format", "json").out
    best = json.loads(out)["optima"][0]
    official = np.loadtxt(bench / "expected" / "eval_cover.txt")[:3]
    assert [best["level"], best["ods"], best["ois"]] == pytest.approx(official, rel=5e-6)


def test_what_a_prediction_leaves_out_is_reported(cli, save, tmp_path):
    write_labels(tmp_path / "hiding.tif", [[1, 0, 0, 2]])
    (row,) = evaluate(tmp_path / "hiding.tif", save("truth.png", [[1, 1, 2, 2]])).rows()
    assert (row["covering"], row["share_scored"]) == (1, 0.5)
    assert "share_scored" in cli("evaluate", tmp_path / "hiding.tif", tmp_path / "truth.png").out
    assert "share_scored" in cli("evaluate", tmp_path / "truth.png", tmp_path / "hiding.tif").out


@pytest.mark.parametrize("color", [(0, 0, 0), (255, 0, 0), (255, 255, 255)])
def test_a_transparent_background_is_a_region(save, color):
    truth = save("truth.png", [[(*color, 0), (*color, 255), (9, 9, 9, 0), (0, 0, 0, 0)]])
    (row,) = evaluate(save("right.png", [[1, 2, 1, 1]]), truth).rows()
    assert (row["covering"], row["truth_pixels"]) == (1, 4)


@pytest.mark.parametrize(
    "options",
    [
        {"format": "JPEG"},
        {"format": "WEBP"},
        {"format": "WEBP", "xmp": b"<x/>"},
        {"format": "TIFF", "compression": "jpeg"},
    ],
)
def test_lossy_labels_are_known_by_their_content(save, tmp_path, options):
    labels, picture = save("a.png", np.eye(16)), Image.fromarray(np.eye(16, dtype=np.uint8))
    picture.save(tmp_path / "exact.webp", lossless=True)
    assert evaluate(labels, tmp_path / "exact.webp").rows()[0]["covering"] == 1
    picture.save(tmp_path / "lossy.png", **options)
    with pytest.raises(ImageError, match="blurs labels"):
        evaluate(labels, tmp_path / "lossy.png")


def test_maps_of_different_places_are_refused(tmp_path):
    rasterio = pytest.importorskip("rasterio")
    for name, west in [("a", 0), ("same", 0), ("far", 1e6)]:
        grid = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, west, 0, -10, 5e6)}
        with rasterio.open(
            tmp_path / f"{name}.tif", "w", "GTiff", 4, 4, 1, dtype="uint8", **grid
        ) as file:
            file.write(np.eye(4, dtype=np.uint8), 1)
    assert evaluate(tmp_path / "a.tif", tmp_path / "same.tif").rows()[0]["covering"] == 1
    with pytest.raises(ImageError, match="elsewhere on the map"):
        evaluate(tmp_path / "a.tif", tmp_path / "far.tif")


def test_a_zarr_store_is_a_label_file(save, tmp_path):
    zarr = pytest.importorskip("zarr")
    zarr.save_array(tmp_path / "out" / "a.zarr", np.array([[1, 1, 2, 2]], np.int32))
    truth = save("truth/a.png", [[1, 1, 1, 2]])
    for pair in [(tmp_path / "out" / "a.zarr", truth), (tmp_path / "out", truth.parent)]:
        assert evaluate(*pair).rows()[0]["rand_index"] == 0.5


def test_planes_and_volumes_are_pooled_by_the_measures_that_both_have(cli, tmp_path):
    write_labels(tmp_path / "a.tif", np.ones((6, 6), int))
    write_labels(tmp_path / "b.tif", np.ones((5, 6, 6), int), axes="zyx")
    (pooled,) = evaluate(tmp_path, tmp_path).pooled()
    assert pooled["covering"] == 1
    assert "boundary_error" not in pooled
    cli("evaluate", tmp_path, tmp_path)


def test_compressed_nifti_files_are_paired_by_name(tmp_path):
    pytest.importorskip("nibabel")
    for name in ("found/a.nii.gz", "found/a.labels.nii.gz", "truth/a_gt.nii.gz"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write_labels(tmp_path / name, np.ones((5, 6, 6), int), axes="zyx")
    (row,) = evaluate(tmp_path / "found", tmp_path / "truth").rows()
    assert (row["image"], row["covering"]) == ("a", 1)


@pytest.mark.parametrize("gap", [np.nan, np.inf, -9999])
@pytest.mark.parametrize("measures", [["objects"], ["regions", "objects"]])
def test_gaps_in_a_float_truth_are_no_background(save, tmp_path, gap, measures):
    nodata = 42113, "s", 0, "-9999", True  # GDAL's tag
    truth = np.float32([[0, 0, 1, 1, gap, gap]])
    tifffile.imwrite(tmp_path / "truth.tif", truth, extratags=[nodata])
    found = save("found.png", [[0, 0, 1, 1, 1, 1]])
    (row,) = evaluate(found, tmp_path / "truth.tif", measures=measures).rows()
    assert (row["object_covering"], row["object_f1"], row["share_scored"]) == (1, 1, 4 / 6)
