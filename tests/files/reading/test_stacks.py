"""Volumes, series and stacks in files: what is read, and what other programs make of our output."""

import json
import pickle

import nibabel
import numpy as np
import pytest
import tifffile
import xarray
import zarr

from shiftseg import (
    outlines,
    preview,
    read_image,
    read_labels,
    region_means,
    segment,
    write_image,
    write_labels,
)
from shiftseg.errors import ImageError, LimitError, OptionError
from shiftseg.files.reading.readers import open_image
from shiftseg.files.reading.stored_records import read_record

STACK = np.arange(2 * 5 * 2 * 20 * 24, dtype=np.uint16).reshape(2, 5, 2, 20, 24)  # tzcyx
SAMPLES = np.moveaxis(STACK, 2, -1)
LABELS = (STACK[:, :, 0] // 7).astype(np.int32) + 70_000
SPACING = (2.0, 0.5, 0.25)
AFFINE = np.array([[0, -0.5, 0, 10], [0.25, 0, 0, -20], [0, 0, 2, 30], [0, 0, 0, 1]])


def imagej(path, **options):
    metadata = {"axes": "TZCYX", "unit": "um", "spacing": 2, "finterval": 30}
    tifffile.imwrite(path, STACK, imagej=True, resolution=(4, 2), metadata=metadata, **options)


def ome_tiff(path):
    sizes = {"PhysicalSizeZ": 2000, "PhysicalSizeZUnit": "nm", "PhysicalSizeY": 0.5}
    metadata = {"axes": "CZTYX", "PhysicalSizeX": 0.25, "TimeIncrement": 30, **sizes}
    planes = STACK.transpose(2, 1, 0, 3, 4)
    tifffile.imwrite(path, planes, ome=True, metadata=metadata, tile=(16, 16), compression="zlib")


def ome_zarr(path, planes=STACK):
    axes = [{"name": "t", "type": "time", "unit": "second"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "nanometer"} for name in "zyx"]
    steps = [
        {"type": "scale", "scale": [30, 1, 2000, 500, 250]},
        {"type": "translation", "translation": [0, 0, 7, 8, 9]},
    ]
    pyramid = {"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": steps}]}
    group = zarr.create_group(path, attributes={"ome": {"multiscales": [pyramid]}})
    group.create_array("0", data=planes.swapaxes(1, 2), chunks=(1, 1, 2, 16, 16))


def nifti(path):
    file = nibabel.Nifti1Image(SAMPLES.transpose(3, 2, 1, 0, 4), AFFINE)
    file.header.set_xyzt_units("micron", "sec")
    file.header["pixdim"][4] = 30
    nibabel.save(file, path)


SAVERS = {
    "raw.tif": imagej,
    "packed.tif": lambda path: imagej(path, compression="zlib", rowsperstrip=8),
    "a.ome.tif": ome_tiff,
    "a.zarr": ome_zarr,
    "a.nii": nifti,
    "a.nii.gz": nifti,
}


@pytest.fixture
def saved(tmp_path):
    def save(name):
        SAVERS[name](tmp_path / name)
        return tmp_path / name

    return save


@pytest.mark.parametrize("name", SAVERS)
def test_a_file_brings_its_axes_and_spacing(saved, name):
    image = read_image(path := saved(name))
    assert np.array_equal(image.pixels, SAMPLES)
    assert (image.options["axes"], image.options["spacing"]) == ("tzyxc", pytest.approx(SPACING))
    assert (image.header.slice_size, *image.header.pixel_size) == pytest.approx(SPACING)
    window = np.s_[1:2, 1:4, 3:19, 17:22]
    assert np.array_equal(image.source.read(window).samples, SAMPLES[window])
    sent = pickle.loads(pickle.dumps(image.source))
    assert np.array_equal(sent.read(window).samples, SAMPLES[window])

    plane = read_image(path, at="z=3,t=1", bands="2")
    assert np.array_equal(plane.pixels, STACK[1, 3, 1])
    assert not {"axes", "spacing"} & plane.options.keys()
    assert read_image(path, at={"z": 4}).options["axes"] == "tyxc"


@pytest.mark.parametrize("name", ["b.tif", "b.ome.tif", "b.zarr", "b.nii.gz"])
def test_a_stack_comes_back_as_it_was_written(tmp_path, saved, name):
    image, path = read_image(saved("raw.tif")), tmp_path / name
    write_image(path, image.pixels, image)
    again = read_image(path)
    assert np.array_equal(again.pixels, SAMPLES)
    assert again.options == image.options
    assert again.header.axis("t").step == 30
    write_labels(path, LABELS, image, settings={"k": "a=b"}, overwrite=True)
    assert np.array_equal(read_labels(path), LABELS)
    assert np.array_equal(read_labels(path, at="t=1"), LABELS[1])
    assert read_record(path)["settings"] == {"k": "a=b"}


def test_labels_are_an_imagej_hyperstack_at_the_images_scale(tmp_path, saved):
    write_labels(tmp_path / "b.tif", LABELS, read_image(saved("a.ome.tif")))
    with tifffile.TiffFile(tmp_path / "b.tif") as file:
        about, page = file.imagej_metadata, file.pages.first
        assert (file.series[0].axes, page.resolution, page.is_tiled) == ("TZYX", (4, 2), False)
        assert np.array_equal(file.asarray(), LABELS)
    assert [about[key] for key in ("images", "unit", "spacing", "finterval")] == [
        10,
        "micron",
        2,
        30,
    ]


def test_labels_are_ome_zarr_on_top_of_their_image(tmp_path):
    from ome_zarr.io import parse_url
    from ome_zarr.reader import Label, Reader
    from ome_zarr_models.v04.image_label import ImageLabel

    ome_zarr(tmp_path / "a.zarr", STACK[:, :1])
    write_labels(path := tmp_path / "b.zarr", LABELS[:, 0], read_image(tmp_path / "a.zarr"))
    ImageLabel.from_zarr(zarr.open_group(path, mode="r"))
    (node,) = Reader(parse_url(path))()
    assert node.load(Label)
    assert np.array_equal(node.data[0].compute(), LABELS[:, :1])
    assert [axis["unit"] for axis in node.metadata["axes"]] == ["second", *["nanometer"] * 3]
    assert xarray.open_zarr(path, consolidated=False)["0"].dims == tuple("tzyx")
    scale, shift = node.metadata["coordinateTransformations"][0]
    assert (scale["scale"], shift["translation"]) == ([30, 2000, 500, 250], [0, 7, 8, 9])


def test_a_store_to_which_a_user_added_is_not_replaced(tmp_path):
    write_labels(path := tmp_path / "b.zarr", LABELS, axes="tzyx")
    zarr.open_group(path).create_array("mine", data=np.ones(3))
    with pytest.raises(OSError, match="is a folder"):
        write_labels(path, LABELS, axes="tzyx", overwrite=True)


def test_nifti_labels_keep_the_affine(tmp_path, saved):
    path = saved("a.nii")
    write_labels(tmp_path / "b.nii.gz", LABELS, read_image(path))
    file = nibabel.load(tmp_path / "b.nii.gz")
    assert np.array_equal(file.dataobj, LABELS.T)
    assert np.array_equal(file.affine, AFFINE)
    assert file.header.get_zooms() == (0.25, 0.5, 2, 30)
    assert json.loads(file.header.extensions[0].get_content())["software"] == "shiftseg"
    write_labels(tmp_path / "c.nii", LABELS[0, 3], read_image(path, at="t=0,z=3"))
    assert np.array_equal(nibabel.load(tmp_path / "c.nii").affine[:3, 3], [10, -20, 36])


def test_a_nifti_mask_must_have_the_images_affine(tmp_path, saved):
    path, mask = saved("a.nii"), (LABELS[0] % 2).astype(np.uint8)
    for name, affine in (("same.nii", AFFINE), ("flipped.nii", AFFINE * [-1, 1, 1, 1])):
        nibabel.save(nibabel.Nifti1Image(mask.T, affine), tmp_path / name)
    assert np.array_equal(read_image(path, mask=tmp_path / "same.nii").valid[1], mask)
    with pytest.raises(ImageError, match="another affine"):
        read_image(path, mask=tmp_path / "flipped.nii")


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "packed.tif"])
def test_a_cut_stack_is_refused(saved, name):
    path = saved(name)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ImageError, match="truncated"):
        read_image(path)


@pytest.mark.parametrize("name", ["a.tif", "a.npy", "a.zarr"])
def test_axes_that_a_file_does_not_name_are_asked_for(tmp_path, name):
    path, volume = tmp_path / name, STACK[0, :, 0]
    {".tif": tifffile.imwrite, ".npy": np.save, ".zarr": zarr.save}[path.suffix](path, volume)
    with pytest.raises(ImageError, match="--axes"):
        read_image(path)
    assert np.array_equal(read_labels(path), volume)
    assert np.array_equal(read_image(path, axes="zyx").pixels, volume)
    turned = read_image(path, axes="yxz")
    assert np.array_equal(
        turned.source.read(np.s_[2:9, 1:3, 4:8]).pixels, turned.pixels[2:9, 1:3, 4:8]
    )
    write_labels(tmp_path / "b.npy", turned.pixels, turned)
    assert np.array_equal(np.load(tmp_path / "b.npy"), volume)
    with pytest.raises(OptionError, match="names 4 axes"):
        read_image(path, axes="tzyx")


@pytest.mark.parametrize("name", ["a.tif", "a.zarr"])
def test_unrelated_planes_stay_so(tmp_path, name):
    write_labels(tmp_path / name, LABELS, axes="izyx")
    image = read_image(tmp_path / name)
    assert image.options["axes"] == "izyx"
    assert np.array_equal(image.pixels, LABELS)


def test_options_override_the_file(saved):
    path = saved("raw.tif")
    assert read_image(path, axes="itcyx").options["axes"] == "ityxc"
    assert np.array_equal(read_image(path, axes="ztyx").pixels, SAMPLES.swapaxes(0, 1))
    corrected = read_image(path, spacing=(3, 0.5, 0.25)).header
    assert (corrected.slice_size, corrected.spacing) == (3, (3, 0.5, 0.25))
    ratios = read_image(path, spacing=(12, 2, 1)).header  # These are no microns.
    assert (ratios.slice_size, ratios.pixel_size, ratios.spacing) == (None, None, (12, 2, 1))


@pytest.mark.parametrize(
    ("at", "cause"),
    [
        ("z=5", "from 0 to 4"),
        ("i=1", "no axis i"),
        ("c=1", "--bands"),
        ("z", "z=12"),
        ({"z": -1}, "from 0"),
    ],
)
def test_a_plane_that_is_not_there(saved, at, cause):
    with pytest.raises(OptionError, match=cause):
        read_image(saved("raw.tif"), at=at)


def test_a_photo_is_no_stack(example):
    with pytest.raises(OptionError, match="one plane"):
        read_image(example, axes="zyx")


@pytest.mark.parametrize("axes", [2, 3, 4])
def test_a_mask_of_the_last_axes_serves_for_all(tmp_path, saved, axes):
    mask = LABELS[(0,) * (4 - axes)] % 2 == 0
    np.save(tmp_path / "mask.npy", mask)
    everywhere, path = np.broadcast_to(mask, LABELS.shape), saved("raw.tif")
    assert np.array_equal(read_image(path, mask=tmp_path / "mask.npy").valid, everywhere)
    assert np.array_equal(
        read_image(path, mask=tmp_path / "mask.npy", at="z=2").valid, everywhere[:, 2]
    )


def test_a_stack_past_the_limit_is_refused_from_its_header(tmp_path):
    zarr.create_array(
        tmp_path / "a.zarr", shape=(600, 1024, 1024), dtype="u1", dimension_names=list("zyx")
    )
    with pytest.raises(LimitError, match="--at"):
        read_image(tmp_path / "a.zarr")
    assert open_image(tmp_path / "a.zarr", at="z=599").header.shape == (1024, 1024)


def test_a_picture_cannot_hold_a_stack(tmp_path):
    with pytest.raises(ImageError, match="cannot hold this stack"):
        write_labels(tmp_path / "a.png", LABELS % 9, axes="tzyx")


def test_sizes_in_microns(saved):
    path = saved("raw.tif")
    assert read_image(path)._with_options({"min_size": "5um3"})["min_size"] == 20
    assert read_image(path, at="z=0")._with_options({"min_size": "1.1 µm²"})["min_size"] == 9
    with pytest.raises(OptionError, match="a volume"):
        read_image(path)._with_options({"min_size": "5um2"})


def test_a_volumes_preview_has_three_slices_in_proportion():
    volume = np.zeros((5, 20, 24, 3), np.uint8)
    volume[0], volume[2, :, :, 1] = 200, 100
    picture = preview(np.ones((5, 20, 24), int), volume, axes="zyxc", spacing=(4, 1, 1))
    assert picture.shape == (20 + 4 + 20, 24 + 4 + 20, 3)
    down, across = picture[24:, 5], picture[5, 28:]
    assert down[[0, 2, 4, 8, 11, 12], 1].tolist() == [200, 200, 0, 100, 100, 0]
    assert np.array_equal(across[1:], down[1:])
    assert picture[5, 5].tolist() == [0, 100, 0]


def test_a_series_preview_is_a_strip_from_first_to_last():
    frames = np.broadcast_to(np.arange(11, dtype=np.uint8)[:, None, None, None], (11, 8, 10, 3))
    picture = preview(np.ones((11, 8, 10), int), frames, axes="tyxc")
    assert picture[1, 1::14, 0].tolist() == [0, 2, 4, 6, 8, 10]


def test_means_and_outlines_of_a_volume():
    labels = np.array([[[1, 1]], [[1, 2]]])
    volume = np.array([[[3, 6]], [[9, 7]]])
    assert region_means(labels, volume, axes="zyx").tolist() == [[[6, 6]], [[6, 7]]]
    assert outlines(labels).tolist() == [[[False, True]], [[True, False]]]


@pytest.mark.parametrize("axes", ["iyxc", "tyxc", "zyxc"])
def test_a_saved_stack_has_the_alpha_that_it_has_in_memory(cli, rng, axes):
    stack = rng.integers(0, 255, (2, 20, 20, 4), np.uint8)
    np.save("bands.npy", stack)
    assert read_image("bands.npy", axes=axes).band_names == ("b1", "b2", "b3", "b4")
    stack[..., 3] = 255 * (np.arange(20) > 4)
    np.save("clip.npy", stack)
    cli("segment", "clip.npy", "--axes", axes, "-o", "labels.npy")
    assert np.array_equal(np.load("labels.npy"), segment(stack, axes=axes))
