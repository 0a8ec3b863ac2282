"""Ids, categories, `select`, `recode` and joins mean the same in every interface."""

import numpy as np
import pandas as pd
import pytest

import lesionflow
from lesionflow import InputError
from lesionflow.core.cohort import NO_ROW
from lesionflow.pipeline.preflight.checks import run_preflight
from support.assertions import assert_tables_equal
from support.commands import write_config
from support.datasets import FMA, create_damage_table, create_mask_project, create_table_config

TABLE = create_damage_table()
DAMAGE = {"regions": list("ABCDEF"), "unit": "percent"}


def load_cohort(directory, table, covariates=(), **cohort_settings):
    table.to_csv(directory / "table.csv", index=False)
    config = create_table_config(predictor="sparse", covariates=list(covariates))
    config["cohorts"]["c"] |= cohort_settings
    return run_preflight(write_config(directory, config)).cohorts["c"]


@pytest.mark.parametrize(
    ("cells", "expected_levels"),
    [
        (["none", "thrombolysis", "thrombectomy"], {"none", "thrombolysis", "thrombectomy"}),
        (["+", "-"], {"+", "-"}),
        (["-", "++", "n/a"], {"-", "++"}),
        (["F", "M", "-", "NA", "f"], {"F", "M"}),
    ],
)
def test_category_levels_exclude_missing_markers(tmp_path, cells, expected_levels):
    cohort = load_cohort(tmp_path, TABLE.assign(group=np.resize(cells, 30)), ["group"])
    assert set(cohort.participants["group"].dropna()) == expected_levels


@pytest.mark.parametrize("column", ["participant_id", "record"])
def test_select_matches_codes_as_text(tmp_path, column):
    codes = ["007", "7", "1e3", "1000", "90071992547409931", "90071992547409932", *range(10, 34)]
    table = TABLE.assign(**{column: list(map(str, codes))})
    values = table[column][[0, 2, 4, *range(6, 30)]].tolist()
    cohort = load_cohort(tmp_path, table, select={column: values})
    assert set(cohort.excluded) == set(table["participant_id"][[1, 3, 5]])


def test_ids_that_resemble_summary_rows(tmp_path):
    ids = ["Max", *TABLE["participant_id"][1:-2], "min", "SD"]
    assert set(load_cohort(tmp_path, TABLE.assign(participant_id=ids)).damage.index) == set(ids)
    footer = TABLE.iloc[:, 1:].std().round(1).to_frame().T.assign(participant_id="SD")
    with pytest.raises(InputError, match="line 32: 'SD' is a summary row"):
        load_cohort(tmp_path, pd.concat([TABLE, footer]))


def test_select_chooses_one_visit_of_a_longitudinal_table(tmp_path):
    visits = pd.concat([TABLE.assign(visit=2, score="not tested"), TABLE[1:].assign(visit=1)])
    cohort = load_cohort(tmp_path, visits, select={"visit": 1})
    assert cohort.participants["score"].tolist() == TABLE["score"][1:].tolist()
    assert cohort.excluded == {"p00": "visit not selected"}
    with pytest.raises(InputError, match="'p01' is repeated"):
        load_cohort(tmp_path, visits, select={"visit": [1, 2]})


@pytest.mark.parametrize("code", [999, -99, 9999, -9])
def test_missing_value_codes_in_a_covariate(tmp_path, code):
    table = TABLE.assign(age=[code, *range(40, 69)])
    with pytest.raises(InputError, match=f"line 2, column 'age': '{code}' looks like a missing"):
        load_cohort(tmp_path, table, ["age"])
    confirmed = load_cohort(tmp_path, table, ["age"], recode={"age": {code: code}})
    assert confirmed.participants["age"]["p00"] == code


def test_plausible_values_are_not_missing_value_codes(tmp_path):
    table = TABLE.assign(age=[99, *np.resize(range(51, 62), 29)], days=[999, *range(5, 875, 30)])
    assert load_cohort(tmp_path, table, ["age", "days"]).participants.notna().all(axis=None)


def test_python_applies_the_same_criteria(tmp_path):
    table = TABLE.assign(site=np.resize(["a", "b", "c"], 30)).astype({"score": object})
    table.loc[[0, 3], "score"] = ["60+", "withdrew"]
    criteria = {
        "recode": {"score": {"60+": 60}},
        "select": {"site": ["a", "b"]},
        "exclude": ["p03"],
    }
    cohort = load_cohort(tmp_path, table, **criteria)
    result = lesionflow.msa(table, scores={"score": FMA}, depth=1, **DAMAGE, **criteria)
    assert result.predictions["observed"].tolist() == cohort.participants["score"].tolist()
    assert dict(result.left_out[["participant_id", "reason"]].to_numpy()) == cohort.excluded


def test_recoding_the_id_and_mask_columns(tmp_path):
    config = create_mask_project(tmp_path)
    expected = run_preflight(write_config(tmp_path, config)).cohorts["c"].damage
    table = pd.read_csv(tmp_path / "table.csv")
    table["mask"] = "masks/" + table["participant_id"] + ".nii.gz"
    table.loc[1, "participant_id"], table.loc[2, "mask"] = "typo", "old.nii.gz"
    table.to_csv(tmp_path / "table.csv", index=False)
    recode = {"participant_id": {"typo": "p1"}, "mask": {"old.nii.gz": "masks/p2.nii.gz"}}
    for lesions in ({"column": "mask"}, {"masks": "masks/{id}.nii.gz"}):
        config["cohorts"]["c"] |= {"recode": recode, "lesions": lesions}
        assert_tables_equal(
            run_preflight(write_config(tmp_path, config)).cohorts["c"].damage, expected
        )


def test_only_masks_of_selected_rows_are_read(tmp_path):
    config = create_mask_project(tmp_path, exclude=["p1"], select={"age": {"min": 0}})
    table = pd.read_csv(tmp_path / "table.csv")
    table.assign(age=table["age"].mask(table.index == 2))[1:].to_csv(tmp_path / "table.csv")
    for participant_id in ("p0", "p1", "p2"):
        (tmp_path / f"masks/{participant_id}.nii.gz").write_text("invalid")
    cohort = run_preflight(write_config(tmp_path, config)).cohorts["c"]
    assert cohort.excluded == {"p0": NO_ROW, "p1": "excluded by id", "p2": "age not selected"}
    assert len(cohort.quality) == len(cohort.lesions.ids) == 9


@pytest.mark.parametrize("header", ["", "score\n"])
def test_joining_a_score_file_by_row_order(tmp_path, header):
    config = create_mask_project(tmp_path)
    cohort_settings = config["cohorts"]["c"]
    (tmp_path / "table.csv").write_text(header + "".join(f"{i},5\n" for i in range(12)))
    for changes, message in (({}, "join: row_order"), ({"join": "row_order"}, "`file_order`")):
        cohort_settings |= changes
        with pytest.raises(InputError, match=message):
            run_preflight(write_config(tmp_path, config))
    for file_order, expected in (("natural", 2.5), ("alphabetical", 4.5)):
        cohort_settings["file_order"] = file_order
        result = run_preflight(write_config(tmp_path, config))
        assert result.cohorts["c"].participants["score"]["p2"] == expected
    assert "(4,5) is paired with p2\n" in "\n".join(result.format_summary())
    (tmp_path / "masks/p3.nii.gz").unlink()
    with pytest.raises(InputError, match="12 rows and lesion data for 11"):
        run_preflight(write_config(tmp_path, config))


def test_joining_two_tables_without_ids(tmp_path):
    TABLE[list("ABCDEF")].to_csv(tmp_path / "damage.csv", index=False)
    damage = {"table": "damage.csv", "unit": "percent"}
    cohort = load_cohort(tmp_path, TABLE[["score"]], join="row_order", damage=damage)
    np.testing.assert_array_equal(cohort.participants["score"], TABLE["score"])
    np.testing.assert_array_equal(cohort.damage, TABLE[list("ABCDEF")] / 100)


@pytest.mark.parametrize(
    ("better", "bounded_scale"), [("higher", FMA), ("lower", {"best": 0, "worst": 66})]
)
def test_a_direction_gives_the_results_of_a_range(better, bounded_scale):
    for method, settings in (
        ("vlsm", {"min_patients": 3}),
        ("decoding", {"cutoff": 50, "permutations": 20, "repeats": 1, "features": "regions"}),
    ):
        actual, expected = (
            lesionflow.analyse(method, TABLE, scores={"score": scale}, **DAMAGE, **settings).regions
            for scale in ({"better": better}, bounded_scale)
        )
        assert_tables_equal(actual, expected)
    options = {"scores": {"score": {"better": better}}, **DAMAGE}
    model = lesionflow.prognosis(
        TABLE, predictors="regional_damage", permutations=0, repeats=1, **options
    )
    assert np.isfinite(lesionflow.predict(model, TABLE, unit="percent")["predicted"]).all()
    with pytest.raises(InputError, match="needs the range of 'score'"):
        lesionflow.msa(TABLE, **options)


@pytest.mark.parametrize(
    "argument",
    [{"roi": "a.nii"}, {"mask_threshold": 0.2}, {"extraction": {}}, {"labels": "a.txt"}, {"masks": "{id}.nii"}],
)  # fmt: skip
def test_inapplicable_arguments_raise_input_error(argument):
    with pytest.raises(InputError, match=f"`{next(iter(argument))}`"):
        lesionflow.vlsm(TABLE, scores={"score": FMA}, **DAMAGE, **argument)
