"""Invalid transforms and mismatched scans raise `InputError`, and valid transforms are applied."""

import nibabel as nib
import numpy as np
import pytest

from lesionflow import InputError
from lesionflow.inputs.images.registration import check_registration_inputs, normalise_lesion
from lesionflow.inputs.images.transforms import apply_transforms
from support.datasets import AFFINE, SHAPE, create_spherical_mask, save_image

ants = pytest.importorskip("ants")


def write_transform(path, **options):
    ants.write_transform(ants.create_ants_transform(**options), str(path))


INVALID_TRANSFORMS = {
    "flirt.mat": lambda path: np.savetxt(path, np.eye(4)),
    "flirt.txt": lambda path: np.savetxt(path, np.eye(4)),
    "empty.h5": lambda path: path.touch(),
    "fnirt.nii.gz": lambda path: save_image(path, np.zeros((*SHAPE, 3), np.float32)),
    "flat.mat": lambda path: write_transform(path, dimension=2),
    "mirror.mat": lambda path: write_transform(path, matrix=np.diag([-1.0, 1, 1])),
}


@pytest.mark.parametrize("name", INVALID_TRANSFORMS)
def test_invalid_transforms_raise_input_error(tmp_path, name):
    INVALID_TRANSFORMS[name](tmp_path / name)
    files = {
        "mask": save_image(tmp_path / "mask.nii", create_spherical_mask()),
        "transforms": [tmp_path / name],
    }
    with pytest.raises(InputError, match=name):
        check_registration_inputs(files, None)


def test_a_failure_inside_ants_is_detected_on_equal_grids(tmp_path):
    image = ants.from_numpy(create_spherical_mask().astype(np.float32))
    np.savetxt(tmp_path / "flirt.txt", np.eye(4))
    with pytest.raises(InputError, match=r"could not apply the transforms 'flirt\.txt'"):
        apply_transforms(image, image, [str(tmp_path / "flirt.txt")])


def test_a_warp_and_a_matrix_apply_from_any_directory(tmp_path):
    directory = tmp_path / "study [v2], x"
    template = save_image(directory / "template.nii", create_spherical_mask((18, 22, 20), 17))
    write_transform(tmp_path / "shift.mat", translation=(8, 0, 0))
    warp = nib.Nifti1Image(np.tile(np.float32([0, 0, -4]), (*SHAPE, 1, 1)), AFFINE)
    warp.header.set_intent("vector")
    nib.save(warp, directory / "warp.nii.gz")
    transforms = [directory / "warp.nii.gz", (tmp_path / "shift.mat").rename(directory / "a.mat")]
    files = {
        "mask": save_image(directory / "mask.nii", create_spherical_mask()),
        "transforms": transforms,
    }
    expected = np.roll(create_spherical_mask(), (2, 1), (0, 2))
    np.testing.assert_array_equal(normalise_lesion(files, template, None, 0).lesion, expected)


def test_a_scan_and_its_mask_must_share_their_field_of_view(tmp_path):
    scan = nib.Nifti1Image(np.random.default_rng(0).random(SHAPE), AFFINE)
    files = {
        "mask": save_image(tmp_path / "mask.nii", create_spherical_mask()),
        "scan": tmp_path / "scan.nii",
    }
    nib.save(scan.as_reoriented([[1, -1], [0, 1], [2, 1]]), files["scan"])
    check_registration_inputs(files, None)
    save_image(files["scan"], scan.get_fdata(), AFFINE + 6 * np.eye(4, k=3))
    with pytest.raises(InputError, match=r"mask\.nii: .* affines differ by up to 6 mm"):
        check_registration_inputs(files, None)
