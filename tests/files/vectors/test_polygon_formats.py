"""GeoParquet and Shapefiles, as GeoPandas opens them."""

import json

import geopandas
import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
import shapely

from shiftseg import polygons, read_image, write_polygons
from shiftseg.errors import FileError, ImageError
from shiftseg.files.reading.stored_records import read_record
from shiftseg.files.writing.comparing import is_whole
from shiftseg.regions.features import FEATURES


@pytest.fixture
def scene(geotiff, rng, rgb):
    def name_bands(file):
        file.descriptions = "reflectance 665", "reflectance 842", "ближний:ик"

    labels = rng.integers(0, 5, (6, 8)).repeat(4, axis=0).repeat(4, axis=1)
    return labels, read_image(geotiff(np.uint16(rgb), edit=name_bands))


def test_geoparquet(tmp_path, scene):
    write_polygons(tmp_path / "a.parquet", *scene, features=FEATURES, settings={"k": 3})
    stored, expected = (
        geopandas.read_parquet(tmp_path / "a.parquet"),
        polygons(*scene, features=FEATURES),
    )
    assert stored.crs.to_epsg() == 32633
    pd.testing.assert_frame_equal(stored, expected)
    assert read_record(tmp_path / "a.parquet")["settings"] == {"k": 3}
    write_polygons(tmp_path / "plain.parquet", [[1]], [[5]])
    assert geopandas.read_parquet(tmp_path / "plain.parquet").crs is None


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("folder", ["plain", "!a;b"])
def test_a_shapefile_keeps_every_column(tmp_path, scene, folder):
    (tmp_path / folder).mkdir()
    columns = {"MEAN_REFLE": ["é", "b", "c", "d"], "large": np.full(4, 1e15 / 7)}
    write_polygons(tmp_path / folder / "a.shp", *scene, features=FEATURES, columns=columns)
    folder = (tmp_path / folder).rename(tmp_path / "read")
    names = pd.read_csv(folder / "a.columns.csv", index_col="field")["column"]
    stored = geopandas.read_file(folder / "a.shp").rename(columns=names)
    expected = polygons(*scene, features=FEATURES).assign(**columns)
    assert stored.crs.to_epsg() == 32633
    assert stored.geom_equals(expected).all()
    pd.testing.assert_frame_equal(*(e.drop(columns="geometry") for e in (stored, expected)))


@pytest.mark.parametrize(
    "columns",
    [{"a": [1e30]}, {"a": [2**62]}, {"a": ["é" * 128]}, {f"c{n}": [1] for n in range(250)}],
)
def test_what_a_shapefile_cannot_hold_is_refused(tmp_path, columns):
    with pytest.raises(ImageError, match="a Shapefile holds"):
        write_polygons(tmp_path / "a.shp", [[1]], [[5]], columns=columns)
    assert not list(tmp_path.iterdir())


def test_a_shapefile_is_replaced_as_a_whole(tmp_path, scene):
    (tmp_path / "a.dbf").write_text("mine")
    with pytest.raises(FileError, match=r"a\.dbf exists"):
        write_polygons(tmp_path / "a.shp", *scene)
    write_polygons(tmp_path / "a.shp", *scene, overwrite=True)
    (tmp_path / "a.qix").touch()
    with pytest.raises(FileError, match="is an input"):
        write_polygons(tmp_path / "a.shp", *scene, classes=tmp_path / "a.shp", overwrite=True)
    write_polygons(tmp_path / "a.shp", [[0]], [[5]], overwrite=True)
    left = {path.suffix for path in tmp_path.glob("a.*")}
    assert left == {".shp", ".shx", ".dbf", ".cpg", ".csv"}
    assert geopandas.read_file(tmp_path / "a.shp").empty


@pytest.mark.parametrize("suffix", [".parquet", ".shp"])
def test_resuming_keeps_a_whole_file_and_notices_a_cut_one(cli, scene, tmp_path, suffix):
    arguments = "segment", "scene.tif", "-o", "a.tif", "--polygons", f"a{suffix}", "--resume"
    arguments += "--filter", "none", "--grouping", "components"
    cli(*arguments)
    assert "wrote" not in cli(*arguments).out
    cut = tmp_path / f"a{suffix}".replace(".shp", ".dbf")
    cut.write_bytes(cut.read_bytes()[:-40])
    assert not is_whole(tmp_path / f"a{suffix}")


def test_geoparquet_declares_the_types_that_it_holds(tmp_path, monkeypatch):
    monkeypatch.setattr("shiftseg.files.vectors.simplifying._CELL_SIDE", 4)
    labels = np.repeat([[1, 2, 2, 2, 2, 2, 1, 3]], 3, axis=0)
    write_polygons(path := tmp_path / "a.parquet", labels, labels, simplify=1.5)
    declared = json.loads(pyarrow.parquet.read_schema(path).metadata[b"geo"])["columns"]["geometry"]
    assert set(geopandas.read_parquet(path).geom_type) == set(declared["geometry_types"])


def test_a_layer_whose_name_differs_only_in_case_is_kept(tmp_path):
    own = geopandas.GeoSeries([shapely.box(0, 0, 5, 5)], crs=32633)
    own.to_file(path := tmp_path / "a.gpkg", layer="Segments")
    with pytest.raises(OSError, match="has a layer 'Segments'"):
        write_polygons(path, [[1]], [[1]], overwrite=True)
    assert geopandas.read_file(path).area.tolist() == [25]


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".parquet"])
def test_gaps_in_a_users_columns_become_nulls(tmp_path, scene, suffix):
    gaps = [False, True, False, False]
    columns = {
        "number": np.ma.masked_array([1, 2, 3, 4], gaps),
        "text": np.ma.masked_array(list("abcd"), gaps),
        "flag": pd.array([True, None, False, True]),
        "word": pd.Series(["a", None, "c", "d"], dtype="string"),
        "kind": pd.Categorical(["a", None, "c", "d"]),
    }
    whole = {"whole": np.ma.masked_array([1, 2, 3, 4])}
    write_polygons(path := tmp_path / f"a{suffix}", *scene, columns=columns | whole)
    stored = (geopandas.read_parquet if suffix == ".parquet" else geopandas.read_file)(path)
    for name in columns:
        assert stored[name].isna().tolist() == gaps, name
    assert stored["whole"].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("name", ["wow!.gpkg", "a;b.shp"])
def test_a_mask_whose_name_pyogrio_would_misread(tmp_path, scene, name):
    labels, image = scene
    write_polygons(tmp_path / name, labels, image)
    assert np.array_equal(read_image(image.source.path, mask=tmp_path / name).valid, labels > 0)


@pytest.mark.parametrize("suffix", [".gpkg", ".parquet"])
def test_columns_of_any_type_keep_their_numbers_and_gaps(tmp_path, suffix):
    columns = {
        "whole": [1, None],
        "name": ["a", np.nan],
        "mixed": ["a", 1],
        "half": np.float16([0.5, 2]),
        "swapped": np.array([3, 4], ">i4"),
        "cell": np.uint64([1, 2**63]),
        "age": np.array([1, 2], "m8[s]"),
    }
    write_polygons(path := tmp_path / f"a{suffix}", [[1, 2]], [[10, 90]], columns=columns)
    stored = geopandas.read_parquet(path) if suffix == ".parquet" else geopandas.read_file(path)
    assert stored.loc[0, list(columns)[:5]].tolist() == [1, "a", "a", 0.5, 3]
    assert stored.loc[1, ["whole", "name"]].isna().all()
    assert int(stored["cell"][1]) == 2**63
