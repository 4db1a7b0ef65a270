"""Saving a hierarchy, and its other forms: nested cuts and a linkage."""

import numpy as np
import pytest
from scipy.cluster import hierarchy as clustering

import shiftseg
from shiftseg import metrics
from shiftseg.errors import FileError
from shiftseg.hierarchies.hierarchy import load_hierarchy


@pytest.fixture
def saved(photo, tmp_path):
    shiftseg.hierarchy(photo[:40, :50]).save(tmp_path / "tree.npz")
    return tmp_path / "tree.npz"


def test_a_loaded_hierarchy_cuts_and_selects_as_before(any_image, tmp_path):
    image, options = any_image
    valid = np.indices(image.shape[:2])[1] != 70
    tree = shiftseg.hierarchy(image, mask=valid, **options)
    tree.save(tmp_path / "tree")
    load_hierarchy(tmp_path / "tree").save(tmp_path / "again")
    loaded = load_hierarchy(tmp_path / "again")
    markers = np.zeros(valid.shape, int)
    markers[10, 5:60], markers[11, 20:], markers[100, 100] = 1, 2, 3
    cuts = [{}, {"level": 0.1}, {"n_segments": tree._tree.leaves + 9}, {"markers": markers}]
    for cut in cuts + [{"background": True}] * tree._plan.finds_objects:
        assert np.array_equal(loaded.cut(**cut), tree.cut(**cut))
    for clicks in ({"inside": [(60, 100)], "outside": [(60, 101)]}, {"box": (9, 80, 90, 150)}):
        assert np.array_equal(loaded.select(**clicks), tree.select(**clicks))
    assert np.array_equal(loaded.contours(), tree.contours())
    assert (loaded.settings, repr(loaded)) == (tree.settings, repr(tree))
    assert (tmp_path / "tree").stat().st_size < tree.leaves.nbytes


def test_an_image_without_data_can_be_saved(tmp_path):
    shiftseg.hierarchy(np.full((5, 6), np.nan)).save(tmp_path / "tree.npz")
    assert np.array_equal(load_hierarchy(tmp_path / "tree.npz").cut(), np.zeros((5, 6)))


def test_the_file_holds_numbers_and_no_path(photo, tmp_path):
    model = f"{shiftseg.__path__[0]}/rules/photos.npz"
    shiftseg.hierarchy(photo[:40, :50], model=model).save(tmp_path / "tree.npz")
    with np.load(tmp_path / "tree.npz", allow_pickle=False) as stored:
        assert all(array.dtype.kind in "iuf" for array in stored.values())
        assert not any(b"photos.npz" in array.tobytes() for array in stored.values())


def test_a_file_is_replaced_only_on_request(photo, saved):
    before, tree = saved.read_bytes(), shiftseg.hierarchy(photo[:30, :30])
    with pytest.raises(FileError, match="overwrite"):
        tree.save(saved)
    assert saved.read_bytes() == before
    tree.save(saved, overwrite=True)
    assert load_hierarchy(saved).leaves.shape == (30, 30)
    with pytest.raises(FileError, match="does not exist"):
        tree.save(saved.parent / "missing" / "tree.npz")
    assert list(saved.parent.iterdir()) == [saved]


def test_damage_is_noticed_wherever_it_is(saved):
    whole, expected = saved.read_bytes(), load_hierarchy(saved).cut(n_segments=60)
    refused = 0
    for place in range(0, len(whole), 41):
        saved.write_bytes(whole[:place])
        with pytest.raises(FileError, match="damaged"):
            load_hierarchy(saved)
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x15]) + whole[place + 1 :])
        try:  # Some bytes of a zip file, such as its dates, mean nothing.
            assert np.array_equal(load_hierarchy(saved).cut(n_segments=60), expected)
        except FileError:
            refused += 1
    assert refused > 0.8 * len(whole) / 41


@pytest.mark.parametrize(
    ("name", "change", "named"),
    [
        ("shiftseg_hierarchy", lambda version: version + 1, "upgrade shiftseg"),
        ("merges", lambda merges: merges.astype(int) + 1000, "damaged"),
        ("merges", lambda merges: merges[[0] * len(merges)], "damaged"),
        ("pairs", lambda pairs: -pairs.astype(int), "damaged"),
        ("levels", np.flip, "damaged"),
        ("run_lengths", lambda lengths: lengths[1:], "damaged"),
        ("pixels", lambda pixels: pixels[0], "damaged"),
        ("about", lambda text: text[:9], "damaged"),
    ],
)
def test_arrays_that_do_not_fit_together_are_refused(saved, name, change, named):
    with np.load(saved) as stored:
        arrays = dict(stored)
    np.savez(saved, **arrays | {name: change(arrays[name])})
    with pytest.raises(FileError, match=named):
        load_hierarchy(saved)


def test_scipy_cuts_the_linkage_alike(photo):
    tree = shiftseg.hierarchy(photo, mask=np.indices(photo.shape[:2])[0] % 50 != 9)
    linkage = tree.linkage()
    assert clustering.is_valid_linkage(linkage, throw=True)
    assert clustering.to_tree(linkage).count == tree.leaves.max()
    for level in (0.1, 0.5, 1):
        clusters = np.insert(clustering.fcluster(linkage, level, "distance"), 0, 0)
        assert metrics.rand_index(clusters[tree.leaves], tree.cut(level=level)) == 1


@pytest.mark.parametrize(
    ("name", "values", "finest_first"),
    [("level", [0.5, 0.1, 0.3], [0.1, 0.3, 0.5]), ("n_segments", (9, 600), [600, 9])],
)
def test_nested_cuts_name_their_parents(photo, name, values, finest_first):
    tree = shiftseg.hierarchy(photo)
    cuts = tree.nested_cuts(**{name: values})
    coarser = [*(cut.labels for cut in cuts[1:]), 0 * tree.leaves]
    for (labels, parents), value, above in zip(cuts, finest_first, coarser, strict=True):
        assert np.array_equal(labels, tree.cut(**{name: value}))
        assert np.array_equal(parents[labels], above)
    with pytest.raises(ValueError, match="list of"):
        tree.nested_cuts()
    with pytest.raises(ValueError, match=f"{name} must be"):
        tree.nested_cuts(**{name: [1, None]})
