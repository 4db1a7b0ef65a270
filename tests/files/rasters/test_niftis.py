"""Labels lie on their NIfTI image in ITK and in nibabel, which place a file by different rules."""

import nibabel
import numpy as np
import pytest
import SimpleITK

from shiftseg import read_image, write_image, write_labels

VOXELS = np.arange(4 * 5 * 6, dtype=np.int16).reshape(4, 5, 6)
SCANNER = np.array([[0, -0.5, 0, 10], [0.25, 0, 0, -20], [0, 0, -2, 30], [0, 0, 0, 1]])
ATLAS = np.array([[0.25, 0, 0, -7], [0, 0.5, 0, 8], [0, 0, 2, 9], [0, 0, 0, 1]])


def saved(path, qform=1, sform=2):
    file = nibabel.Nifti1Image(VOXELS, None)
    file.header.set_qform(SCANNER, qform)
    file.header.set_sform(ATLAS, sform)
    file.header.set_xyzt_units("mm")
    file.to_filename(path)
    return path


def geometry(path):
    image, about = SimpleITK.ReadImage(path), nibabel.load(path).header
    in_itk = image.GetOrigin(), image.GetSpacing(), image.GetDirection()
    return np.hstack([*in_itk, *about.get_best_affine(), about["qform_code"], about["sform_code"]])


@pytest.mark.parametrize("codes", [(1, 2), (1, 4), (0, 0), (1, 0), (0, 1)])
def test_labels_have_the_geometry_of_their_image(tmp_path, codes):
    image = read_image(path := saved(tmp_path / "a.nii", *codes))
    write_labels(tmp_path / "b.nii", image.pixels, image)
    assert np.allclose(geometry(tmp_path / "b.nii"), geometry(path), atol=1e-6)


@pytest.mark.parametrize("spacing", [(3, 0.5, 0.25), (3000, 500, 250), (12, 2, 1)])
def test_another_spacing_leaves_the_labels_on_their_image(tmp_path, spacing):
    image = read_image(path := saved(tmp_path / "a.nii"), spacing=spacing)
    write_labels(tmp_path / "b.nii", image.pixels, image)
    assert np.allclose(geometry(tmp_path / "b.nii"), geometry(path), atol=1e-6)
    assert nibabel.load(tmp_path / "b.nii").header.get_xyzt_units()[0] == "mm"
    assert image.header.slice_size == (None if spacing[0] == 12 else 3000)


def test_axes_in_another_order_leave_each_voxel_in_its_place(tmp_path):
    image = read_image(saved(tmp_path / "a.nii"), axes="zyx")
    write_labels(tmp_path / "b.nii", image.pixels, image)
    files = [nibabel.as_closest_canonical(nibabel.load(tmp_path / n)) for n in ("a.nii", "b.nii")]
    assert np.array_equal(files[0].dataobj, files[1].dataobj)
    assert np.allclose(files[0].affine, files[1].affine)


@pytest.mark.parametrize("shape", [(4, 5), (4, 5, 1)])
def test_labels_of_one_slice_have_the_shape_of_their_image(tmp_path, shape):
    voxels = VOXELS[..., 0].reshape(shape)
    nibabel.Nifti1Image(voxels, SCANNER).to_filename(tmp_path / "a.nii")
    image = read_image(tmp_path / "a.nii")
    write_labels(tmp_path / "b.nii", image.pixels, image)
    assert np.array_equal(nibabel.load(tmp_path / "b.nii").dataobj, voxels)
    assert np.allclose(geometry(tmp_path / "b.nii"), geometry(tmp_path / "a.nii"), atol=1e-6)


@pytest.mark.parametrize("write", [write_image, write_labels])
def test_big_endian_values_are_written_as_they_are_meant(tmp_path, write):
    write(tmp_path / "a.nii", VOXELS.astype(">u4"), axes="xyz")
    assert np.array_equal(nibabel.load(tmp_path / "a.nii").dataobj, VOXELS)
