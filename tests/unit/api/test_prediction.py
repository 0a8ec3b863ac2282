"""`predict` reads new participants as training read the old ones."""

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

import lesionflow
from lesionflow import InputError
from support.datasets import FMA, SHAPE, create_damage_table, create_mask_study, save_image

QUICK = {"repeats": 1, "permutations": 0, "selection": "full", "log2_c": {"from": 1, "to": 1}}
SCORES = {"score": FMA}


def test_the_model_applies_its_training_threshold(tmp_path):
    table, images, masks = create_mask_study(tmp_path, 30)
    for participant_id, mask in zip(table["participant_id"], masks, strict=True):
        graded = ndimage.gaussian_filter(mask.reshape(SHAPE), 1.5)
        save_image(tmp_path / f"masks/{participant_id}.nii.gz", graded)
        save_image(tmp_path / f"binary/{participant_id}.nii.gz", (graded >= 0.2).astype(np.uint8))
    predictors = ["lesion_volume", "regional_damage"]
    model = lesionflow.prognosis(
        table, scores=SCORES, predictors=predictors, mask_threshold=0.2, **images, **QUICK
    )
    actual = lesionflow.predict(model, table[3:9], masks=images["masks"])
    expected = lesionflow.predict(model, table[3:9], masks=tmp_path / "binary/{id}.nii.gz")
    pd.testing.assert_frame_equal(actual, expected)
    assert actual["participant_id"].tolist() == table["participant_id"][3:9].tolist()


@pytest.fixture(scope="module")
def table_model():
    table = create_damage_table().assign(antibody=np.resize(["+", "-"], 30))
    model = lesionflow.prognosis(
        table,
        scores=SCORES,
        regions=list("ABCDEF"),
        unit="percent",
        predictors=["antibody", "regional_damage"],
        **QUICK,
    )
    return model, table


def test_fractions_given_as_percent_are_refused(table_model):
    model, table = table_model
    fractions = table.assign(**{region: table[region] / 100 for region in "ABCDEF"})
    with pytest.raises(InputError, match="look like fractions"):
        lesionflow.predict(model, fractions, unit="percent")


@pytest.mark.parametrize("unknown_count", [1, 30])
def test_an_unknown_category_affects_only_its_row(table_model, unknown_count):
    model, table = table_model
    expected = lesionflow.predict(model, table, unit="percent")
    edited = table.assign(antibody=table["antibody"].mask(table.index < unknown_count, "unsure"))
    actual = lesionflow.predict(model, edited, unit="percent")
    assert actual["predicted"][:unknown_count].isna().all()
    assert actual["note"][0] == "antibody is 'unsure', and the model knows only '+', '-'"
    np.testing.assert_allclose(*(rows["predicted"][unknown_count:] for rows in (actual, expected)))


def test_a_batch_with_one_level_is_read_with_the_training_levels(table_model):
    model, table = table_model
    expected = lesionflow.predict(model, table, unit="percent")["predicted"][1::2]
    actual = lesionflow.predict(model, table[1::2], unit="percent")["predicted"]
    np.testing.assert_allclose(actual, expected)
