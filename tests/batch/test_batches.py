import asyncio
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import shiftseg
from shiftseg.batch import many_files as batch
from shiftseg.cli import run
from shiftseg.files.reading.readers import read_labels
from shiftseg.runtime import threads
from shiftseg.runtime.workers import map_tasks


def expected(path):
    return shiftseg.segment(np.asarray(Image.open(path)))


def test_a_bad_file_is_reported_and_the_rest_go_on(cli, photo):
    good = [photo("in/a.png"), photo("in/c.JPG")]
    for name in ("b.png", ".hidden.png", "notes.txt"):
        Path("in", name).touch()
    result = cli("segment", "in", "-o", "out/labels", "--stats", "all.csv", fails="in/b.png")
    assert "2 done, 1 failed" in result.out
    table = pd.read_csv("all.csv")
    assert table["file"].unique().tolist() == list(map(str, good))
    for path in good:
        labels = read_labels(f"out/labels/{path.stem}.labels.tif")
        assert np.array_equal(labels, expected(path))
        sizes = table[table["file"] == str(path)]["pixels"]
        assert sizes.tolist() == np.bincount(labels.ravel())[1:].tolist()


def test_inputs_with_one_stem_get_outputs_of_their_own(cli, photo):
    names = {"x/a.png": "x_a.png", "y/a.png": "y_a.png", "x/A.bmp": "A.bmp", "x/b.png": "b"}
    for path in names:
        photo(path)
    cli("segment", "x", "y", "x/../x/b.png", "-o", "out/{name}.npy")
    assert len(list(Path("out").iterdir())) == 4
    for path, name in names.items():
        assert np.array_equal(np.load(f"out/{name}.npy"), expected(path))


def test_many_images_need_more_than_one_output(cli, photo):
    cli("segment", photo("a.png"), photo("b.png"), "-o", "labels.tif", fails="{name}.tif")


@pytest.mark.parametrize(
    ("options", "cause"), [("--grouping components --k 5", "ignored"), ("--mask m.png", "m.png")]
)
def test_a_mistake_for_all_files_is_reported_once(cli, photo, options, cause):
    cli("segment", photo("a.png"), photo("b.png"), "-o", "out", *options.split(), fails=cause)
    assert not Path("out").exists()


def test_outputs_beside_the_inputs_are_not_taken_for_inputs(cli, photo, listing):
    photo("a.png"), photo("b.png")
    cli("segment", ".")
    before = listing()
    cli("segment", ".", "--overwrite")
    assert listing() == before


@pytest.mark.parametrize("name", ["me.preview.tif", "me.labels.png", "me.smoothed.jpg"])
def test_a_users_own_file_is_an_input_whatever_it_is_called(cli, photo, name):
    photo("in/me.png"), photo(f"in/{name}")
    cli("segment", "in/me.png", "-o", "in/me.labels.npy", "--preview", "in")
    cli("smooth", "in/me.png", "-o", "in/me.smoothed.webp")
    cli("segment", "in", "-o", "out", "--stats", "all.csv")
    assert {Path(file).name for file in pd.read_csv("all.csv")["file"]} == {"me.png", name}


def test_a_users_own_file_is_not_replaced_by_an_output_of_its_name(cli, photo, listing):
    photo("me.png"), photo("me.preview.png")
    before = listing()
    cli("segment", ".", "--overwrite", fails="is an input")
    assert listing() == before


@pytest.mark.parametrize("stem", ["a" * 244, "写" * 83, "a" * 238], ids=len)
def test_the_longest_names_get_outputs_of_their_own(cli, photo, stem):
    paths = [photo(f"in/{name}.png") for name in (f"{stem}1", f"{stem}2", "b")]
    command = "segment", "in", "-o", "out", "--polygons", "out", "--stats", "all.csv"
    cli(*command)
    outputs = [read_labels(path) for path in Path("out").glob("*.labels.tif")]
    assert len(outputs) == len(list(Path("out").glob("*.polygons.gpkg"))) == 3
    for path in paths:
        assert any(np.array_equal(labels, expected(path)) for labels in outputs)
    assert "3 done before" in cli(*command, "--resume").out
    assert "3 done" in cli(*command, "--overwrite").out


def test_a_name_that_no_file_can_have_fails_alone(cli, photo):
    result = cli("segment", "a" * 300 + ".png", photo("b.png"), "-o", "out", fails="too long")
    assert "1 done, 1 failed" in result.out


def test_resuming_does_only_what_is_left(cli, photo, listing):
    for name in "abc":
        photo(f"in/{name}.png")
    command = ["segment", "in", "-o", "out", "--preview", "out", "--stats", "all.csv"]
    cli(*command)
    finished = listing()
    kept = Path("out/a.labels.tif").stat().st_ino
    for name in ("out/b.preview.png", "out/c.preview.png", "out/c.labels.tif", "all.csv"):
        Path(name).unlink()
    cli(*command, fails="--resume")
    result = cli(*command, "--resume")
    assert listing() == finished
    assert Path("out/a.labels.tif").stat().st_ino == kept
    assert "b.labels" not in result.out
    assert "3 done before" in cli(*command, "--resume").out
    assert listing() == finished


def test_resuming_never_mixes_options_or_images(cli, photo):
    photo("in/a.png")
    cli("segment", "in", "-o", "out")
    photo("in/b.png")
    cli("segment", "in", "-o", "out", "--resume", "--min-size", 50, fails="other options")
    photo("in/a.png")
    cli("segment", "in/a.png", "-o", "out", "--resume", fails="another image")
    cli("segment", "in", "-o", "out", "--resume", "--overwrite")
    for name in "ab":
        assert np.array_equal(read_labels(f"out/{name}.labels.tif"), expected(f"in/{name}.png"))


def test_resuming_replaces_no_table_but_its_own(cli, photo):
    Path("all.csv").write_text("precious")
    cli("segment", photo("a.png"), photo("b.png"), "--stats", "all.csv", "--resume", fails="exists")


def test_resuming_loses_no_rows_of_the_common_table(cli, photo, listing):
    photo("in/a.png"), photo("in/b.png"), photo("other/c.png")
    table = "--stats", "all.csv", "--resume"
    cli("segment", "in", "-o", "out", *table)
    before = listing()
    cli("segment", "other", "-o", "out", *table, fails="a.png and 1 more, outside this batch")
    cli("segment", "in", "-o", "fine", "--min-size", 5, *table, fails="gone or elsewhere")
    assert listing() == before
    Path("in/b.png").rename("b.png")
    cli("segment", "in", "-o", "out", *table, fails="b.png, outside this batch")
    Path("in/b.png").touch()
    assert "left all.csv" in cli("segment", "in", "-o", "out", *table, fails="empty").out
    assert Path("all.csv").read_bytes() == before["all.csv"]
    cli("segment", "other", "-o", "out", *table, "--overwrite")
    assert set(pd.read_csv("all.csv")["file"]) == {str(Path("other/c.png"))}


def test_resuming_knows_its_images_however_they_are_typed(cli, photo):
    names = [photo("=a.png"), photo("b, é.png")]
    command = "segment", "-o", "out", "--stats", "all.csv", "--resume"
    cli(*command, *names)
    cli(*command, *(name.absolute() for name in names), photo("c.png"))
    assert pd.read_csv("all.csv")["file"].nunique() == 3


def test_resuming_knows_its_images_from_another_folder_or_through_a_link(cli, photo, monkeypatch):
    photo("work/in/a.png"), photo("work/in/b.png")
    with monkeypatch.context() as inside:
        inside.chdir("work")
        cli("segment", "in", "-o", "out", "--stats", "all.csv")
    Path("link").symlink_to("work/in")
    for folder in ("work/in", "link"):
        said = cli("segment", folder, "-o", "work/out", "--stats", "work/all.csv", "--resume")
        assert "2 done before" in said.out


def test_large_images_wait_for_memory(cli, photo, monkeypatch):
    alone, run_job = threading.Lock(), batch.run_job

    def watched(job, source):
        assert alone.acquire(blocking=False)
        try:
            assert threads.count() == 3
            return run_job(job, source)
        finally:
            alone.release()

    monkeypatch.setattr(batch, "_PIXEL_BUDGET", 60 * 80 + 1)
    monkeypatch.setattr(batch, "run_job", watched)
    cli("segment", *(photo(f"{name}.png") for name in "abcd"), "--threads", 3)


def test_tasks_are_taken_only_as_workers_fall_free():
    items = iter(range(100))
    with threads.limit(3):
        results = map_tasks(abs, items)
        seen = [next(results)]
        skipped = next(items)
        assert skipped <= 6
        assert sorted([*seen, *results, skipped]) == list(range(100))
    with pytest.raises(ZeroDivisionError):
        list(map_tasks(lambda item: 1 / item, [1, 0, 2]))


def test_a_batch_on_a_cluster(cli, photo):
    from distributed import LocalCluster

    paths = [photo("a.png"), photo("b.png")]
    Path("c.png").touch()
    options = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **options) as cluster:
        address = cluster.scheduler_address
        cli("segment", ".", "-o", "out", "--stats", "a.csv", "--scheduler", address, fails="c.png")
        assert sum(each.state.executed_count for each in cluster.workers.values()) == 3
    assert pd.read_csv("a.csv")["file"].unique().tolist() == ["a.png", "b.png"]
    for path in paths:
        assert np.array_equal(read_labels(f"out/{path.stem}.labels.tif"), expected(path))


@pytest.mark.parametrize("tiles", [(), ("--tile-size", 32)])
@pytest.mark.slow
def test_a_cluster_that_loses_its_last_worker_says_so_and_goes_on(cli, photo, caplog, tiles):
    from distributed import LocalCluster, SchedulerPlugin

    def is_announced():
        return "no workers" in caplog.text

    class Outage(SchedulerPlugin):
        """Takes the worker away at the first task, and gives another once the user knows."""

        def update_graph(self, scheduler, **_):
            scheduler.remove_plugin(self.name)
            scheduler.loop.add_callback(self.interrupt, scheduler)

        async def interrupt(self, scheduler):
            cluster.scale(0)
            for _ in range(200):
                await asyncio.sleep(0.05)
                if is_announced():
                    break
            cluster.scale(1)

    paths = [photo(f"{name}.png") for name in "abcdefgh"]
    options = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster:
        outage = Outage()
        outage.name = "outage"
        cluster.scheduler.add_plugin(outage)
        command = ["segment", ".", "-o", "out", *map(str, tiles), "--resume"]
        assert run([*command, "--scheduler", cluster.scheduler_address]) == 0
    assert caplog.text.count("no workers") == 1
    assert len(list(Path("out").glob("*.tif"))) == len(paths)


@pytest.mark.parametrize("command", ["segment", "smooth"])
def test_an_empty_name_for_the_output_is_refused(cli, photo, command):
    cli(command, photo("a.png"), "-o", "", fails="-o is empty")
