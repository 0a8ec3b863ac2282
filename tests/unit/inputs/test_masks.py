"""Mask variants give the reference voxels, or an `InputError` that names the cause."""

import gzip
from itertools import permutations, product

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nilearn.image import resample_img
from scipy import ndimage

from lesionflow import InputError
from lesionflow.core.spatial import Grid
from lesionflow.inputs.images import nifti as reader
from lesionflow.inputs.images.masks import read_masks
from lesionflow.inputs.images.resampling import get_ras_grid
from lesionflow.pipeline.preflight.checks import run_preflight
from lesionflow.storage.nifti import create_nifti_image
from support.commands import write_config
from support.datasets import (
    AFFINE,
    SHAPE,
    create_mask_project,
    create_quadrant_atlas,
    create_spherical_mask,
    save_image,
)

GRID = Grid(SHAPE, (-74.0, -108.0, -68.0), (4.0, 4.0, 4.0))
MASK = create_spherical_mask() | create_spherical_mask((13, 28, 25), 3)


def read_mask(path, grid=GRID, threshold=None):
    lesions, quality = read_masks({"a": path}, grid, threshold)
    return lesions.grid.reshape_to_volume(lesions.count_overlap()), quality.iloc[0]


def save_with_header(path, **fields):
    image = nib.Nifti1Image(MASK, AFFINE)
    image.set_qform(AFFINE, 1)
    data = bytearray(image.to_bytes())
    header = nib.Nifti1Header(bytes(data[:348]))
    for key, value in fields.items():
        header[key] = value
    data[:348] = header.binaryblock
    path.write_bytes(gzip.compress(data) if path.suffix != ".nii" else data)


def create_writer(image_class):
    return lambda path: nib.save(image_class(MASK, AFFINE), path)


def save_big_endian(path):
    header = nib.Nifti1Header(endianness=">")
    nib.save(nib.Nifti1Image(MASK, AFFINE, header, dtype=">i2"), path)


EQUIVALENT_MASK_WRITERS = {
    "plain.nii": lambda path: save_image(path, MASK),
    "pair.hdr": create_writer(nib.Nifti1Pair),
    "pair.img": create_writer(nib.Nifti1Pair),
    "two.nii.gz": create_writer(nib.Nifti2Image),
    "big-endian.nii": save_big_endian,
    "scaled.voi": lambda path: save_with_header(path, scl_slope=0.99999998),
    "qform-only.nii": lambda path: save_with_header(path, sform_code=0, srow_x=0),
    "255.nii.gz": lambda path: save_image(path, MASK * 255),
    "int32.nii.gz": lambda path: save_image(path, MASK.astype(np.int32)),
    "nan.nii.gz": lambda path: save_image(path, np.where(MASK, 1, np.nan)),
    "4d.nii.gz": lambda path: save_image(path, MASK[..., None]),
    "rounded.nii.gz": lambda path: save_image(
        path, MASK, AFFINE + 2e-5 * (np.arange(4) < 3)[:, None]
    ),
    "cropped.nii.gz": lambda path: nib.save(
        nib.Nifti1Image(MASK, AFFINE).slicer[3:20, 15:35, 15:], path
    ),
}


@pytest.mark.parametrize("name", EQUIVALENT_MASK_WRITERS)
def test_file_variants_give_the_reference_mask(tmp_path, name):
    EQUIVALENT_MASK_WRITERS[name](tmp_path / name)
    volume, quality = read_mask(tmp_path / name)
    np.testing.assert_array_equal(volume, MASK)
    assert (quality["lesion_volume"], quality["lesion_side"], quality["resampled"]) == (
        MASK.sum() * 0.064,
        "left",
        False,
    )


@pytest.mark.parametrize("spacing", [4, 8, 2.5])
def test_all_48_orientations_agree(tmp_path, spacing):
    target = Grid(
        tuple(int(n * 4 / spacing) for n in SHAPE),
        (-72.0 - 2 * (spacing == 4), -108.0, -68.0),
        (spacing,) * 3,
    )
    irregular_mask = MASK * (np.random.default_rng(0).random(SHAPE) < 0.7)
    image = nib.Nifti1Image(irregular_mask, AFFINE)
    expected, _ = read_mask(save_image(tmp_path / "a.nii", irregular_mask), target)
    assert expected[: len(expected) // 2].sum() == expected.sum() > 0
    for order, flips in product(permutations(range(3)), product((1, -1), repeat=3)):
        reoriented = image.as_reoriented(np.column_stack([order, flips]))
        nib.save(reoriented, tmp_path / "b.nii")
        np.testing.assert_array_equal(read_mask(tmp_path / "b.nii", target)[0], expected)
        written = create_nifti_image(
            get_ras_grid(reader.read_header(tmp_path / "b.nii")), irregular_mask
        )
        np.testing.assert_array_equal(written.dataobj, reoriented.dataobj)
        np.testing.assert_allclose(written.affine, reoriented.affine)


def test_resampling_matches_nilearn_and_is_recorded(tmp_path):
    target = Grid((90, 100, 90), (-75.4, -100.2, -60.6), (1.6, 1.6, 1.6))
    volume, quality = read_mask(save_image(tmp_path / "a.nii", MASK), target)
    expected = resample_img(tmp_path / "a.nii", target.affine, target.shape, "nearest").get_fdata()
    np.testing.assert_array_equal(volume, expected)
    assert quality["resampled"]
    assert quality["volume_change"] == pytest.approx(volume.sum() * 1.6**3 / (MASK.sum() * 64) - 1)


@pytest.mark.parametrize("scale", [1, 255])
def test_graded_masks_are_thresholded_at_half_scale(tmp_path, scale):
    graded = ndimage.gaussian_filter(MASK.astype(float), 1) * scale
    graded = graded.round().astype(np.uint8) if scale == 255 else graded
    volume, quality = read_mask(save_image(tmp_path / "a.nii", graded))
    np.testing.assert_array_equal(volume, graded >= scale / 2)
    assert quality["cut_at"] == scale / 2


def save_truncated(path):
    path.write_bytes(save_image(path, MASK).read_bytes()[:-100])


def create_label_map(first_value, second_value):
    return first_value * create_spherical_mask() + second_value * create_spherical_mask(
        (28, 24, 22)
    )


SCAN = create_quadrant_atlas() * np.random.default_rng(0).uniform(20, 60, SHAPE)
CORNER_AFFINE = np.diag([4.0, 4, 4, 1])
INVALID_MASKS = {
    "analyze.img": (create_writer(nib.AnalyzeImage), "which side is left"),
    "no-codes.nii": (lambda path: save_with_header(path, sform_code=0, qform_code=0), "which side is left"),
    "two-sides.nii": (lambda path: save_with_header(path, srow_x=[-4, 0, 0, 74]), "disagree on left and right"),
    "scan.nii": (lambda path: save_image(path, SCAN), "a scan"),
    "labels.nii": (lambda path: save_image(path, create_label_map(1, 2)), "a label map"),
    "labels-200.nii": (lambda path: save_image(path, create_label_map(90, 200)), "a label map"),
    "short.nii": (save_truncated, "truncated"),
    "short.nii.gz": (save_truncated, "truncated"),
    "text.nii": (lambda path: path.write_text("hello"), "not a NIfTI image"),
    "series.nii": (lambda path: save_image(path, np.stack([MASK, MASK], axis=-1)), "one 3-D volume"),
    "corner.nii": (lambda path: save_image(path, MASK, CORNER_AFFINE), "not centred"),
    "far.nii": (lambda path: save_image(path, MASK[:20, :30, :30], CORNER_AFFINE + np.eye(4, k=3) * 90), "outside"),
    "huge.nii": (lambda path: save_with_header(path, dim=[3, 2000, 2000, 2000, 1, 1, 1, 1]), "above 150,000,000"),
}  # fmt: skip


@pytest.mark.parametrize("name", INVALID_MASKS)
def test_invalid_mask_error_names_file_and_cause(tmp_path, name):
    write, cause = INVALID_MASKS[name]
    write(tmp_path / name)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_mask(tmp_path / name)


def test_explicit_threshold_binarises_a_label_map(tmp_path):
    volume, _ = read_mask(save_image(tmp_path / "a.nii", create_label_map(1, 2)), threshold=2)
    np.testing.assert_array_equal(volume, create_spherical_mask((28, 24, 22)))


def test_real_scans_atlases_and_native_masks_raise_input_error(data, mricron):
    with pytest.raises(InputError, match="scanner space"):
        read_mask(data / "native/lesionT2.nii.gz")
    for name in ("ch2bet", "aal", "JHU-WhiteMatter-labels-1mm", "natbrainlab"):
        with pytest.raises(InputError, match="looks like"):
            read_mask(mricron / f"{name}.nii.gz")


def load_cohort(directory, config):
    return run_preflight(write_config(directory, config)).cohorts["c"]


def test_a_column_or_bids_finds_the_same_masks(tmp_path):
    config = create_mask_project(tmp_path)
    expected = load_cohort(tmp_path, config).damage
    table = pd.read_csv(tmp_path / "table.csv")
    table.assign(file="masks\\" + table["participant_id"] + ".nii.gz")[::-1].to_csv(
        tmp_path / "table.csv"
    )
    config["cohorts"]["c"]["lesions"] = {"column": "file"}
    pd.testing.assert_frame_equal(load_cohort(tmp_path, config).damage, expected)

    for participant_id, name in product(
        expected.index, ["space-MNI_label-lesion", "space-T1w_label-lesion", "space-MNI_desc-brain"]
    ):
        path = tmp_path / f"bids/sub-{participant_id}/anat/sub-{participant_id}_{name}_mask.nii.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(tmp_path / f"masks/{participant_id}.nii.gz")
    table.assign(participant_id="sub-" + table["participant_id"]).to_csv(tmp_path / "table.csv")
    config["cohorts"]["c"]["lesions"] = {"bids": "bids"}
    with pytest.raises(InputError, match="'sub-p0' has two files"):
        load_cohort(tmp_path, config)
    config["cohorts"]["c"]["lesions"]["entities"] = {"space": "MNI"}
    np.testing.assert_array_equal(load_cohort(tmp_path, config).damage, expected)


def test_select_and_exclude_filter_a_mask_cohort(tmp_path):
    config = create_mask_project(tmp_path, 60)
    full_cohort = load_cohort(tmp_path, config)
    table = pd.read_csv(tmp_path / "table.csv", index_col=0)
    config["cohorts"]["c"] |= {
        "select": {"lesion_side": "left", "sex": ["f", "m"], "age": {"min": 50}},
        "exclude": ["p3"],
    }
    is_left = full_cohort.damage[["2", "4"]].sum(axis=1) <= full_cohort.damage.sum(axis=1) / 10
    selected_cohort = load_cohort(tmp_path, config)
    assert set(selected_cohort.damage.index) == set(table.index[is_left & (table["age"] >= 50)]) - {
        "p3"
    }
    assert selected_cohort.lesions.ids == list(selected_cohort.damage.index)
    assert len(selected_cohort.get_exclusion_reasons(["score"])) == 60 - len(selected_cohort.damage)
    config["cohorts"]["c"]["select"] = {"lesion_side": "lfet"}
    with pytest.raises(InputError, match="Did you mean 'left'"):
        load_cohort(tmp_path, config)
