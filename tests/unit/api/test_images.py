"""nibabel images as arguments and results."""

import nibabel as nib
import numpy as np
import pytest
from nilearn.plotting import plot_stat_map

import lesionflow
from support.assertions import assert_tables_equal
from support.datasets import AFFINE, FMA, create_mask_study, create_quadrant_atlas


def load_into_memory(path):
    image = nib.load(path)
    return nib.Nifti1Image(np.asarray(image.dataobj), image.affine)


@pytest.fixture
def study(tmp_path):
    table, paths, _ = create_mask_study(tmp_path, 40)
    masks = {
        participant_id: load_into_memory(tmp_path / f"masks/{participant_id}.nii.gz")
        for participant_id in table["participant_id"]
    }
    return table, paths, {"masks": masks, "atlas": load_into_memory(paths["atlas"])}


def test_in_memory_images_give_a_map_that_nilearn_plots(study):
    table, paths, images = study
    result, expected = (
        lesionflow.vlsm(table, scores={"score": FMA}, permutations=200, **inputs)
        for inputs in (images, paths)
    )
    assert_tables_equal(result.regions, expected.regions)
    image = result.get_image("stat", score="score")
    np.testing.assert_array_equal(image.affine, AFFINE)
    np.testing.assert_array_equal(image.dataobj, expected.get_image("stat").dataobj)
    assert image.get_fdata().any()
    plot_stat_map(image).close()
    with pytest.raises(lesionflow.InputError, match="no map 'stats'"):
        result.get_image("stats")


def test_damage_table_equals_the_mean_of_each_mask_in_each_region(study):
    *_, images = study
    atlas = create_quadrant_atlas()
    expected = [
        [mask.get_fdata()[atlas == label].mean() for label in range(1, 5)]
        for mask in images["masks"].values()
    ]
    damage = lesionflow.compute_damage_table(**images).set_index("participant_id")
    np.testing.assert_allclose(damage.loc[list(images["masks"])], expected)
