"""Seeded property tests: the mask reader returns the expected voxels or names the invalid file."""

import gzip

import nibabel as nib
import nrrd
import numpy as np
import pytest
from scipy import ndimage

from lesionflow import InputError
from lesionflow.core.spatial import Grid
from lesionflow.inputs.images.formats import read_header
from lesionflow.inputs.images.masks import read_masks
from lesionflow.pipeline.preflight.checks import run_preflight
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


def create_random_mask(rng):
    centre = rng.integers([9, 14, 16], [13, 30, 24])
    return create_spherical_mask(centre, rng.uniform(3.5, 6)) | create_spherical_mask(
        centre + rng.integers(-3, 4, 3), 3
    )


def read_volume(path):
    return GRID.reshape_to_volume(read_masks({"a": path}, GRID, None)[0].count_overlap())


@pytest.mark.parametrize("seed", range(20))
def test_every_scale_gives_the_same_voxels(tmp_path, seed):
    rng = np.random.default_rng(seed)
    mask = create_random_mask(rng)
    binary = save_image(tmp_path / "binary.nii", mask * 10 ** rng.uniform(-4, 5))
    np.testing.assert_array_equal(read_volume(binary), mask)
    if seed % 2:
        graded = ndimage.gaussian_filter(1.0 * mask, rng.uniform(0.4, 1.5))
    else:
        graded = ndimage.shift(1.0 * mask, rng.uniform(-0.5, 0.5, 3), order=rng.choice([1, 3]))
    for scale in (1, 100, 255):
        values = graded * scale if seed % 3 or scale == 1 else (graded * scale).round()
        actual = read_volume(save_image(tmp_path / "graded.nii", values))
        np.testing.assert_array_equal(actual, values >= scale / 2 * (1 - 1e-6))


@pytest.mark.parametrize("seed", range(40))
def test_mixed_values_never_lose_most_of_a_lesion(tmp_path, seed):
    rng = np.random.default_rng(seed)
    mask = create_random_mask(rng)
    if seed % 4 == 0:
        mask[:, :, np.arange(SHAPE[2]) != mask.sum(axis=(0, 1)).argmax()] = 0  # one slice
    low_value, high_value = sorted(
        rng.choice([0.01, 0.1, 1, 2, 7, 60, 100, 128, 255], 2, replace=False)
    )
    values = low_value * (ndimage.gaussian_filter(1.0 * mask, 0.5) if seed % 4 == 1 else mask)
    values.flat[np.flatnonzero(mask)[: rng.choice([1, 10, int(mask.sum()) // 4])]] = high_value
    try:
        assert read_volume(save_image(tmp_path / "mixed.nii", values)).sum() > mask.sum() / 2
    except InputError as error:
        assert "mixed.nii" in str(error) and "lesions.threshold" in str(error)


@pytest.mark.parametrize("peak", [0.01, 0.52, 20, 135])
def test_ambiguous_mask_scale_raises_input_error(tmp_path, peak):
    graded = ndimage.gaussian_filter(1.0 * create_spherical_mask(radius=3), 2)
    with pytest.raises(InputError, match=r"a\.nii"):
        read_volume(save_image(tmp_path / "a.nii", peak * graded / graded.max()))


@pytest.mark.parametrize("seed", range(12))
def test_every_format_and_orientation_gives_the_same_voxels(tmp_path, seed):
    rng = np.random.default_rng(seed)
    mask = create_random_mask(rng)
    orientation = np.column_stack([rng.permutation(3), rng.choice([-1, 1], 3)])
    image = nib.Nifti1Image(mask, AFFINE).as_reoriented(orientation)
    voxels = np.asarray(image.dataobj)
    nib.save(nib.MGHImage(voxels, image.affine), tmp_path / "a.mgz")
    space, signs = [("left-posterior-superior", [-1, -1, 1]), ("RAS", [1, 1, 1])][seed % 2]
    affine = np.diag([*signs, 1]) @ image.affine
    fields = {"space": space, "space directions": affine[:3, :3].T, "space origin": affine[:3, 3]}
    nrrd.write(str(tmp_path / "a.nrrd"), voxels, fields)
    for name in ("a.mgz", "a.nrrd"):
        np.testing.assert_array_equal(read_volume(tmp_path / name), mask)


def test_nrrd_geometry_agrees_with_itk(tmp_path):
    ants = pytest.importorskip("ants")
    affine = np.array([[0, 0, -4.0, 74], [3, 0, 0, -108], [0, -2, 0, 68], [0, 0, 0, 1]])
    image = ants.image_read(str(save_image(tmp_path / "a.nii", create_spherical_mask(), affine)))
    ants.image_write(image, str(tmp_path / "a.nrrd"))
    np.testing.assert_allclose(read_header(tmp_path / "a.nrrd").affine, affine, atol=1e-6)


def test_missing_orientation_raises_input_error(tmp_path):
    nrrd.write(str(tmp_path / "a.nrrd"), create_spherical_mask(), {"spacings": [4, 4, 4]})
    nib.save(nib.MGHImage(create_spherical_mask(), AFFINE), tmp_path / "a.mgz")
    content = bytearray(gzip.decompress((tmp_path / "a.mgz").read_bytes()))
    content[28:30] = bytes(2)  # goodRASFlag
    (tmp_path / "a.mgz").write_bytes(gzip.compress(content))
    for name in ("a.nrrd", "a.mgz"):
        with pytest.raises(InputError, match=f"{name}: .* which side is left"):
            read_volume(tmp_path / name)


@pytest.mark.parametrize(
    "fields", [{"quatern_b": 2, "qoffset_x": 1}, {"pixdim": 0}, {"quatern_c": 1}]
)
def test_invalid_qform_is_ignored_with_a_valid_sform(tmp_path, fields):
    content = save_image(tmp_path / "a.nii", create_spherical_mask()).read_bytes()
    header = nib.Nifti1Header(content[:348])
    for key, value in {
        "qform_code": 1,
        "qoffset_x": 0,
        "qoffset_y": 0,
        "qoffset_z": 0,
        **fields,
    }.items():
        header[key] = value
    (tmp_path / "a.nii").write_bytes(header.binaryblock + content[348:])
    np.testing.assert_array_equal(read_volume(tmp_path / "a.nii"), create_spherical_mask())


@pytest.mark.parametrize("coarse_id", ["a", "z"])
def test_the_most_common_grid_is_used(tmp_path, coarse_id):
    paths = {key: save_image(tmp_path / f"{key}.nii", create_spherical_mask()) for key in "bc"}
    paths[coarse_id] = save_image(
        tmp_path / "coarse.nii",
        create_spherical_mask()[::2, ::2, ::2],
        AFFINE @ np.diag([2, 2, 2, 1]),
    )
    assert read_masks(dict(sorted(paths.items())), None, None)[0].grid == GRID


def test_inconsistent_affine_raises_input_error(tmp_path):
    paths = {key: save_image(tmp_path / f"{key}.nii", create_spherical_mask()) for key in "abc"}
    paths["d"] = save_image(
        tmp_path / "d.nii", create_spherical_mask(), AFFINE @ np.diag([0.75, 0.75, 0.75, 1])
    )
    with pytest.raises(InputError, match=r"d\.nii: it has the dimensions of the other images"):
        read_masks(paths, None, None)


@pytest.mark.parametrize("admit", [[], ["empty"], ["empty", "outside_brain", "outside_atlas"]])
def test_empty_and_misplaced_masks_are_excluded_unless_admitted(tmp_path, admit):
    config = create_mask_project(tmp_path)
    # A left cortical shell, so that its white matter is unlabelled but within its extent.
    save_image(
        tmp_path / "atlas.nii.gz",
        create_quadrant_atlas()
        * (create_quadrant_atlas() % 2)
        * (1 - create_spherical_mask((12, 22, 20), 4)),
    )
    masks = [create_spherical_mask((8 + i % 3, 14 + 2 * i, 20), 6) for i in range(8)]
    masks += [
        0 * create_spherical_mask(),
        create_spherical_mask((3, 3, 3), 3),
        create_spherical_mask((28, 22, 20), 3),
        create_spherical_mask((12, 22, 20), 3),
    ]
    for index, mask in enumerate(masks):
        save_image(tmp_path / f"masks/p{index}.nii.gz", mask)
    config["cohorts"]["c"]["lesions"]["admit"] = admit
    result = run_preflight(write_config(tmp_path, config))
    reasons = {
        "p8": "empty mask",
        "p9": "mostly outside the brain",
        "p10": "mostly outside the extent of the atlas",
    }
    cohort = result.cohorts["c"]
    assert cohort.get_exclusion_reasons(["score"]) == dict(list(reasons.items())[len(admit) :])
    flags = cohort.quality["flags"]
    assert flags[8:].to_dict() == reasons | {"p11": "mostly outside the atlas"}
    assert f"  {'Look at' if admit else 'Left out'} 1 (empty mask): 'p8'" in list(
        result.format_summary()
    )


def create_bids_config(directory, get_suffixes):
    config = create_mask_project(directory, lesions={"bids": "bids"})
    table = (directory / "table.csv").read_text()
    (directory / "table.csv").write_text(table.replace("\np", "\nsub-p"))
    for index in range(12):
        for suffix in get_suffixes(index):
            path = directory / f"bids/sub-p{index}/anat/sub-p{index}_{suffix}.nii.gz"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(directory / f"masks/p{index}.nii.gz")
    return write_config(directory, config)


@pytest.mark.parametrize(
    "suffix", ["label-L_desc-T1lesion_mask", "desc-lesion_mask", "lesion-msk", "label-lesion_roi"]
)
def test_bids_finds_only_lesion_masks(tmp_path, suffix):
    non_lesion_suffixes = [
        "desc-lesionfilled_label-WM_probseg",
        "desc-lesionfilled_T1w",
        "desc-brain_mask",
        "desc-nolesion_mask",
    ]
    config = create_bids_config(tmp_path, lambda _: [suffix, *non_lesion_suffixes])
    assert len(run_preflight(config).cohorts["c"].damage) == 12


@pytest.mark.parametrize(
    ("spaces", "message"),
    [(["MNI152NLin6Asym", "T1w"], "different spaces"), (["T1w", "T1w"], "scanner space")],
)
def test_bids_masks_must_share_one_standard_space(tmp_path, spaces, message):
    config = create_bids_config(tmp_path, lambda i: [f"space-{spaces[i % 2]}_label-lesion_mask"])
    with pytest.raises(InputError, match=message):
        run_preflight(config)


def test_a_threshold_never_empties_a_binary_mask(tmp_path):
    with pytest.raises(InputError, match=r"a\.nii: its only value is 1, so the threshold of 128"):
        read_masks({"a": save_image(tmp_path / "a.nii", create_spherical_mask())}, GRID, 128)
