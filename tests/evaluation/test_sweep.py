import csv
import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import shiftseg
from shiftseg import metrics
from shiftseg.errors import FileError, ImageError, LimitError, OptionError
from shiftseg.evaluation import variants
from shiftseg.evaluation.combinations import methods_in
from shiftseg.filters import modes

pytest.importorskip("matplotlib")

GRID = {"grouping": ["components", "adaptive"], "range_bandwidth": [2, 8]}


@pytest.fixture
def filterings(monkeypatch):
    """Grows by one for each image that is filtered."""
    calls, original = [], modes._filter

    def counted(*arguments, **options):
        calls.append(1)
        return original(*arguments, **options)

    monkeypatch.setattr(modes, "_filter", counted)
    return calls


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def assert_as_one_by_one(curves, dataset):
    for index, sample in enumerate(shiftseg.load_dataset(dataset)):
        image, truths = sample.read_image(), sample.read_truths()
        for curve in curves:
            for value, scores in zip(curve.values, curve.table[index], strict=True):
                point = {curve.parameter: value} if curve.parameter else {}
                labels = shiftseg.segment(image, **curve.options, **point)
                expected = metrics.region_scores(labels, truths)
                assert {name: scores[name] for name in expected} == expected
                assert scores["segments"] == labels.max()


def test_scores_are_those_of_segment(dataset):
    grid = GRID | {"filter": [None, "mode_finding"], "k": [None, 50], "min_size": 1}
    assert_as_one_by_one(shiftseg.sweep(dataset, grid), dataset)


def test_segments_are_dropped_as_by_segment(cli, dataset):
    grid = {
        "grouping": ["merge", "adaptive"],
        "max_size": [500, 900],
        "clear_border": [False, True],
    }
    curves = shiftseg.sweep(dataset, grid)
    for curve in curves:
        for sample, row in zip(shiftseg.load_dataset(dataset), curve.table, strict=True):
            for options, scores in zip(curve.settings(), row, strict=True):
                labels = shiftseg.segment(sample.read_image(), **options)
                assert scores["covering"] == metrics.covering(labels, sample.read_truths())
    assert [curve.values for curve in curves] == [[500, 900]] * 4
    cli("sweep", dataset, "-o", "out", "--max-size", "500,900", "--clear-border", "no")
    assert [row["segments"] for row in read(Path("out/scores.csv"))] == [*"212", *"222"]


@pytest.mark.parametrize("cuts", [{"level": [0, 0.3, 0.9]}, {"n_segments": [1, 2, 30]}])
def test_merge_is_cut_from_one_tree(dataset, monkeypatch, cuts):
    trees, build = [], variants.build_hierarchy
    monkeypatch.setattr(variants, "build_hierarchy", lambda *a: trees.append(1) or build(*a))
    curves = shiftseg.sweep(
        dataset, cuts | {"grouping": ["merge", "adaptive"], "min_size": [5, 20]}
    )
    assert [curve.parameter for curve in curves] == [*cuts, *cuts, "min_size"]
    assert len(trees) == 3 * 2
    assert_as_one_by_one(curves, dataset)


def test_with_no_options_the_default_methods_level_is_swept(cli, dataset, tmp_path):
    cli("sweep", dataset, "-o", tmp_path / "out")
    best = read(tmp_path / "out" / "summary.csv")[0]
    assert (best["method"], best["parameter"], best["measure"]) == ("merge", "level", "covering")
    assert float(best["ods"]) > 0.95


def test_an_image_is_filtered_once_for_all_groupings(dataset, filterings):
    shiftseg.sweep(dataset, GRID | {"min_size": [1, 20]})
    assert len(filterings) == 3 * 2


def test_axes_that_do_not_apply_are_dropped(caplog):
    grid = {
        "filter": [None, "bilateral", "max_likelihood"],
        "grouping": "adaptive",
        "kernel": ["gaussian", "epanechnikov"],
        "range_bandwidth": [8, 2, 4],
        "threshold": [1, 2],
    }
    assert [(method.name, method.values) for method in methods_in([grid], None)] == [
        ("no filter + adaptive", [None]),
        ("bilateral + adaptive, gaussian", [2, 4, 8]),
        ("bilateral + adaptive, epanechnikov", [2, 4, 8]),
        ("max_likelihood + adaptive", [2, 4, 8]),
    ]
    assert "threshold is left out" in caplog.text


def test_the_default_filter_is_not_no_filter(cli, dataset, tmp_path):
    printed = cli("sweep", dataset, "-o", tmp_path / "out", "--filter", "default,none").out
    assert [line.split("  ")[0] for line in printed.splitlines()[1:3]] == [
        "merge",
        "no filter + merge",
    ]


def test_the_parameter_can_be_chosen():
    grid = {"grouping": "adaptive", "range_bandwidth": [2, 4, 8], "k": [100, 200]}
    assert [method.name for method in methods_in([grid], None)] == [
        "adaptive, k=100",
        "adaptive, k=200",
    ]
    assert [method.values for method in methods_in([grid], "k")] == [[100, 200]] * 3


@pytest.mark.parametrize(
    ("grid", "error", "message"),
    [
        ({"kernel": ["gaussian", "box"]}, OptionError, "kernel must be"),
        ({"bandwidth": [1]}, OptionError, "unknown option"),
        ({"k": []}, OptionError, "empty"),
        ({"markers": np.ones((30, 40), int)}, OptionError, "markers cannot be swept"),
        ({"threads": 2}, OptionError, "not in a grid"),
        ({"k": range(1000), "sigma": range(100), "min_size": [1, 2]}, LimitError, "200,000"),
    ],
)
def test_bad_grids_are_refused_before_any_work(dataset, tmp_path, grid, error, message):
    with pytest.raises(error, match=message):
        shiftseg.sweep(dataset, grid, output=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_command_writes_tables_and_a_plot(cli, dataset, tmp_path):
    out = tmp_path / "out"
    options = ["--grouping", "components,adaptive", "--range-bandwidth", "0.6:1.5:0.3"]
    printed = cli("sweep", dataset, "-o", out, *options, "--range-bandwidth", "9").out
    assert [line.split()[0] for line in printed.splitlines()[1:3]] == ["components", "adaptive"]
    scores, curves = read(out / "scores.csv"), read(out / "curves.csv")
    assert len(scores) == 3 * len(curves) == 3 * 2 * 5
    assert [row["range_bandwidth"] for row in curves[:5]] == ["0.6", "0.9", "1.2", "1.5", "9.0"]
    rand = sorted(float(row["rand_index"]) for row in scores[:3])
    assert float(curves[0]["median_rand_index"]) == rand[1]
    assert float(curves[0]["rand_index"]) == pytest.approx(sum(rand) / 3)
    summary = {(row["method"], row["measure"]): row for row in read(out / "summary.csv")}
    best = max(curves[:5], key=lambda row: float(row["covering"]))
    assert summary["components", "covering"]["ods"] == best["covering"]
    assert summary["components", "covering"]["best_value"] == best["range_bandwidth"]
    assert (out / "curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("text", ["1:2", "5:1:1", "1:2:0", "a", "1:1e9:1", "nan:1:1", "1,,2"])
def test_bad_ranges_are_one_line(cli, dataset, tmp_path, text):
    cli("sweep", dataset, "-o", tmp_path / "out", "--k", text, fails="--k")


def test_a_killed_sweep_resumes(dataset, tmp_path, filterings):
    script = f"""
import os, sys, shiftseg
from shiftseg.evaluation.sweep_store import Store
add = Store.add
Store.add = lambda *arguments: (add(*arguments), os.kill(os.getpid(), {int(signal.SIGTERM)}))
shiftseg.sweep(sys.argv[1], {GRID}, output=sys.argv[2], threads=1)
"""
    killed = subprocess.run([sys.executable, "-c", script, dataset, tmp_path / "out"], check=False)
    assert abs(killed.returncode) == signal.SIGTERM
    assert not (tmp_path / "out" / "scores.csv").exists()
    resumed = shiftseg.sweep(dataset, GRID, output=tmp_path / "out")
    assert len(filterings) == 2 * 2
    assert resumed == shiftseg.sweep(dataset, GRID)


def test_other_settings_are_never_mixed_in(dataset, tmp_path, save, filterings, monkeypatch):
    out = tmp_path / "out"
    monkeypatch.setattr(
        "shiftseg.evaluation.sweep_report.plot_curves", lambda _, path: path.touch()
    )

    def work_for(grid, **options):
        filterings.clear()
        curves = shiftseg.sweep(dataset, grid, output=out, overwrite=True, **options)
        count = len(filterings)
        assert curves == shiftseg.sweep(dataset, grid, **options)
        assert len(read(out / "scores.csv")) == 3 * sum(len(curve.values) for curve in curves)
        return count

    assert work_for(GRID) == 6
    assert work_for(GRID) == 0
    assert work_for(GRID | {"range_bandwidth": [8, 9, 10]}) == 6
    assert work_for(GRID | {"max_iter": 1}) == 6
    assert work_for(GRID, ignore_label=0) == 6
    assert work_for(GRID, reading={"bands": "1"}) == 6
    save("set/labels/a.png", [[1] * 40] * 30)
    assert work_for(GRID) == 2
    save("set/images/b.png", [[(9, 9, 9)] * 40] * 30)
    assert work_for(GRID) == 2
    monkeypatch.setattr(shiftseg, "__version__", "99")
    assert work_for(GRID) == 6


def test_another_sweeps_tables_are_kept(dataset, tmp_path):
    out = tmp_path / "out"
    shiftseg.sweep(dataset, GRID, output=out)
    (out / "summary.csv").write_text("my notes")
    (out / "curves.csv").unlink()
    with pytest.raises(FileError, match="--overwrite"):
        shiftseg.sweep(dataset, GRID | {"max_iter": 1}, output=out)
    shiftseg.sweep(dataset, GRID, output=out)
    assert (out / "summary.csv").read_text() == "my notes"
    assert len(read(out / "curves.csv")) == 4


def test_a_plot_replaces_a_file_only_when_asked(dataset, tmp_path):
    curves, path = shiftseg.sweep(dataset, GRID), tmp_path / "a.svg"
    path.write_text("mine")
    with pytest.raises(FileError, match="overwrite"):
        shiftseg.plot_curves(curves, path)
    assert path.read_text() == "mine"
    shiftseg.plot_curves(curves, path, overwrite=True)
    assert "<svg" in path.read_text()


def test_two_sweeps_at_once_do_not_share_a_folder(dataset, tmp_path, monkeypatch):
    out, filter_raster = tmp_path / "out", modes._filter

    def after_another_sweep(*arguments):
        monkeypatch.setattr(modes, "_filter", filter_raster)
        shiftseg.sweep(dataset, {"grouping": "components"}, output=out)
        return filter_raster(*arguments)

    monkeypatch.setattr(modes, "_filter", after_another_sweep)
    with pytest.raises(FileError, match="other settings"):
        shiftseg.sweep(dataset, GRID, output=out, threads=1)
    assert len(read(out / "scores.csv")) == 3


def test_the_papers_groupings_keep_the_scores_of_the_first_release(tmp_path, filterings):
    released = Path(__file__).parents[1] / "released" / "0.1.0"
    out = shutil.copytree(released / "sweep", tmp_path / "out")
    grid = {"grouping": "adaptive", "k": [100, 300]}
    stored = shiftseg.sweep(released / "colour", grid, output=out)
    assert not filterings
    for kept, fresh in zip(
        stored[0].table, shiftseg.sweep(released / "colour", grid)[0].table, strict=True
    ):
        assert kept == [pytest.approx(scores) for scores in fresh]


def test_scores_of_files_that_may_be_read_otherwise_are_made_again(
    dataset, tmp_path, filterings, monkeypatch
):
    Image.open(dataset / "images/a.png").save(dataset / "images/a.tif")
    (dataset / "images/a.png").unlink()
    for version, expected in (("0.1.0", 6), ("0.2.0", 2), ("0.2.0", 0)):
        monkeypatch.setattr(shiftseg, "__version__", version)
        filterings.clear()
        shiftseg.sweep(dataset, GRID, output=tmp_path / "out")
        assert len(filterings) == expected


@pytest.mark.parametrize("has_changed", [False, True])
def test_an_older_sweep_of_merge_is_checked(dataset, tmp_path, monkeypatch, has_changed):
    out, grid, take = tmp_path / "out", {"n_segments": [2, 9]}, variants.take_in
    with monkeypatch.context() as older:
        older.setattr(shiftseg, "__version__", "0.1.0")
        if has_changed:
            older.setattr(variants, "take_in", lambda image, o: take(image.pixels[:, ::-1], o))
        shiftseg.sweep(dataset, grid, output=out)
    pd.read_csv(out / "scores.csv").assign(note="mine").to_csv(out / "scores.csv", index=False)
    (out / "curves.csv").unlink()
    before, fresh = (out / "scores.csv").read_bytes(), shiftseg.sweep(dataset, grid)
    if has_changed:
        with pytest.raises(FileError, match=r"shiftseg 0\.1\.0.*--overwrite"):
            shiftseg.sweep(dataset, grid, output=out)
    else:
        assert shiftseg.sweep(dataset, grid, output=out) == fresh
    assert (out / "scores.csv").read_bytes() == before
    assert (out / "curves.csv").exists() != has_changed
    monkeypatch.setattr(variants, "build_hierarchy", None)
    assert shiftseg.sweep(dataset, grid, output=out, overwrite=has_changed) == fresh
    assert json.loads((out / "sweep.json").read_text())["shiftseg"] == shiftseg.__version__


def test_a_users_image_that_is_called_a_preview_is_scored(dataset):
    for part in ("images", "labels"):
        shutil.copy(dataset / part / "a.png", dataset / part / "a.preview.png")
    assert "a.preview" in shiftseg.sweep(dataset, GRID)[0].images


def test_unusable_progress_is_explained(dataset, tmp_path):
    with closing(sqlite3.connect(tmp_path / "progress.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(FileError, match="newer shiftseg"):
        shiftseg.sweep(dataset, GRID, output=tmp_path)
    (tmp_path / "progress.sqlite").write_text("not a database, by any means")
    with pytest.raises(FileError, match=r"progress\.sqlite"):
        shiftseg.sweep(dataset, GRID, output=tmp_path)


def test_a_bad_sample_is_named(dataset, save):
    save("set/labels/b.png", [[1, 2]])
    with pytest.raises(ImageError, match=r"b\.png.*differ in shape"):
        shiftseg.sweep(dataset, GRID)


def test_pixels_without_data_are_not_scored(save, tmp_path):
    row = [(200, 0, 0, 255)] * 8 + [(0, 0, 0, 0)] * 4 + [(0, 0, 200, 255)] * 8
    save("images/a.png", [row] * 10)
    save("labels/a.png", [[1] * 10 + [2] * 10] * 10)
    (curve,) = shiftseg.sweep(tmp_path, {"grouping": "components"})
    scores = curve.table[0][0]
    assert (scores["covering"], scores["segments"], scores["mean_segment_size"]) == (1, 2, 80)


def test_a_cluster_gives_the_same_scores(dataset):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp://", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        remote = shiftseg.sweep(dataset, GRID, scheduler=cluster.scheduler_address)
    assert remote == shiftseg.sweep(dataset, GRID)


def test_every_method_reads_a_grey_images_bandwidth(dataset):
    grid = {"filter": None, "grouping": "adaptive", "range_bandwidth": [1, 80]}
    (curve,) = shiftseg.sweep(dataset, grid, reading={"bands": "1"})
    assert curve.values == [1, 80]
    assert curve.medians("segments")[0] > curve.medians("segments")[1]


@pytest.mark.parametrize("folder", ["images", "labels", "labels/results"])
def test_results_stay_out_of_the_data_set(dataset, folder):
    with pytest.raises(FileError, match="inside the data set"):
        shiftseg.sweep(dataset, GRID, output=dataset / folder)


def test_a_sweep_of_objects_alone_writes_its_tables_and_plot(cli, dataset, tmp_path):
    out = tmp_path / "out"
    cli("sweep", dataset, "-o", out, "--measures", "objects", "--level", "0.3,0.6")
    assert "object_f1" in (out / "summary.csv").read_text()
    assert (out / "curves.png").stat().st_size


def test_objects_alone_are_scored_as_evaluate_scores_them(dataset, tmp_path):
    image, truth = dataset / "images/a.png", np.zeros((30, 40), int)
    truth[5:9, 2:6] = 1
    shiftseg.write_labels(tmp_path / "truth.tif", truth)  # It declares 0 as nodata.
    labels = shiftseg.segment(shiftseg.read_image(image), n_segments=2)
    shiftseg.write_labels(tmp_path / "found.tif", labels)
    samples = shiftseg.load_dataset(image, truth=tmp_path / "truth.tif")
    (curve,) = shiftseg.sweep(samples, {"n_segments": 2}, measures="objects")
    scored = shiftseg.evaluate(tmp_path / "found.tif", tmp_path / "truth.tif", measures="objects")
    assert curve.table[0][0]["segments"] == 2
    assert curve.table[0][0] | {"share_scored": 1} == scored.table[0][0]


def test_each_number_of_superpixels_is_made(dataset):
    curves = shiftseg.sweep(dataset, {"grouping": "superpixels", "n_segments": [4, 30]})
    assert_as_one_by_one(curves, dataset)


def test_variants_that_take_the_image_in_differently_do_not_share_it():
    image = np.random.default_rng(0).normal(size=(20, 24, 3))
    image[:9, :, 0] = np.nan
    options = {flag: {"grouping": "adaptive", "partial": flag} for flag in (False, True)}
    for flag, labels in variants.segment_each(image, options):
        np.testing.assert_array_equal(labels, shiftseg.segment(image, **options[flag]))


def test_a_spacing_is_one_value():
    (method,) = methods_in([{"spacing": (3, 1, 1)}], None)
    assert method.settings() == [{"spacing": (3, 1, 1)}]
    (method,) = methods_in([{"spacing": [(3, 1, 1), (2, 1, 1)]}], None)
    assert len(method.values) == 2


def test_polygons_can_be_the_truth(dataset, tmp_path):
    geopandas, shapely = pytest.importorskip("geopandas"), pytest.importorskip("shapely")
    outlines = geopandas.GeoSeries([shapely.box(0, 0, 12, 30), shapely.box(12, 0, 30, 30)])
    (tmp_path / "truth.geojson").write_text(outlines.to_json())
    samples = shiftseg.load_dataset(dataset / "images/a.png", truth=tmp_path / "truth.geojson")
    (curve,) = shiftseg.sweep(samples, {"n_segments": 2})
    assert curve.table[0][0]["truth_pixels"] == 30 * 30


def test_curves_of_the_same_name_are_all_plotted(dataset, tmp_path):
    (curve,) = shiftseg.sweep(dataset, {"n_segments": [2, 5]})
    shiftseg.plot_curves([curve, curve], tmp_path / "a.svg")
    assert (tmp_path / "a.svg").read_text().count("<!-- merge -->") == 2
