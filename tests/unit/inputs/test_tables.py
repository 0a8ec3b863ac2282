"""Table variants give the reference result, or an `InputError` that names the cause."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from scipy.io import savemat

from lesionflow import InputError
from lesionflow.inputs.cohort.settings import TableFile
from lesionflow.inputs.tables import formats
from lesionflow.inputs.tables.reader import read_table
from lesionflow.pipeline.preflight.checks import run_preflight
from support.commands import write_config
from support.datasets import FMA, create_damage_table, create_table_config

TABLE = create_damage_table().rename(columns={"C": "Précunéus"})
CSV = TABLE.to_csv(index=False)


def load_cohort(directory, content=CSV, name="table.csv", config=None):
    if callable(content):
        content(directory / name)
    else:
        (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return run_preflight(write_config(directory, config or create_table_config(name))).cohorts["c"]


def get_error_message(*args, **options):
    with pytest.raises(InputError) as error_info:
        load_cohort(*args, **options)
    return str(error_info.value)


def create_csv_with_cell(row, column, value):
    table = TABLE.astype(object)
    table.loc[row, column] = value
    return table.to_csv(index=False)


def prepare_separate_tables(directory, participants, damage):
    damage.drop(columns="score").to_csv(directory / "damage.csv", index=False)
    config = create_table_config()
    config["cohorts"]["c"]["damage"] = {"table": "damage.csv", "unit": "percent"}
    return (
        directory,
        participants[["participant_id", "score"]].to_csv(index=False),
        "table.csv",
        config,
    )


EQUIVALENT_TABLES = {
    "tsv": ("t.tsv", TABLE.to_csv(index=False, sep="\t")),
    "xlsx": ("t.xlsx", lambda path: TABLE.to_excel(path, index=False)),
    "xlsx below a gap": ("t.xlsx", lambda path: TABLE.to_excel(path, index=False, startrow=3, startcol=1)),
    "parquet": ("t.parquet", TABLE.to_parquet),
    "semicolons and decimal commas": ("t.csv", TABLE.to_csv(index=False, sep=";", decimal=",")),
    "quoted decimal commas": ("t.csv", TABLE.to_csv(index=False, decimal=",")),
    "byte-order mark": ("t.csv", CSV.encode("utf-8-sig")),
    "windows": ("t.csv", CSV.replace("\n", "\r\n").encode("cp1252")),
    "utf-16": ("t.txt", TABLE.to_csv(index=False, sep="\t").encode("utf-16")),
    "title": ("t.csv", "Stroke study, wave 2\n\n" + CSV),
    "empty rows": ("t.csv", CSV.replace("\np05", "\n\n,,,,,,,\np05") + "\n\n"),
    "header spaces and case": ("t.csv", CSV.replace("participant_id,score", " Participant_ID , SCORE ")),
    "another order": ("t.csv", TABLE[::-1].to_csv(index=False)),
    "spss": ("t.sav", lambda path: pyreadstat.write_sav(TABLE, path)),
    "compressed spss": ("t.zsav", lambda path: pyreadstat.write_sav(TABLE, path, compress=True)),
    "omitted trailing separators": ("t.csv", CSV.replace(",F\n", ",F,notes,site\n")),
    "unused text": ("t.csv", TABLE.assign(age="89+").to_csv(index=False)),
}  # fmt: skip


@pytest.mark.parametrize("case", EQUIVALENT_TABLES)
def test_file_variants_give_the_reference_table(tmp_path, case):
    name, content = EQUIVALENT_TABLES[case]
    cohort, expected = load_cohort(tmp_path, content, name), TABLE.set_index("participant_id")
    pd.testing.assert_frame_equal(cohort.damage, expected.drop(columns="score") / 100)
    pd.testing.assert_frame_equal(cohort.participants, expected[["score"]])


INVALID_TABLES = {
    "repeated id": (
        create_csv_with_cell(3, "participant_id", "p01"),
        "lines 3 and 5: the id 'p01' is repeated",
    ),
    "empty id": (create_csv_with_cell(3, "participant_id", ""), "line 5: the id is empty"),
    "text": (
        create_csv_with_cell(3, "score", "60+"),
        "line 5, column 'score': '60+' is not a number",
    ),
    "code": (
        create_csv_with_cell(3, "score", 999),
        "line 5, column 'score': '999' is outside the scale",
    ),
    "damage above": (
        create_csv_with_cell(3, "B", 140),
        "line 5, column 'B': '140' is outside 0 to 100",
    ),
    "damage below": (create_csv_with_cell(3, "B", -1), "outside 0 to 100"),
    "gap in damage": (create_csv_with_cell(3, "B", ""), "could mean no damage or unknown"),
    "constant score": (
        TABLE.assign(score=7).to_csv(index=False),
        "all participants have the same 'score'",
    ),
    "fractions": ((TABLE.set_index(["participant_id", "score"]) / 100).to_csv(), "unit: fraction"),
    "short row": (CSV + "p99,3\n", "line 32: 2 values under 8 column names"),
    "no such score": (CSV.replace("score", "scores"), "Did you mean 'scores'?"),
    "no id column": (CSV.replace("participant_id", "who"), "Set its name with `id:`"),
    "empty": ("", "contains no table"),
}


@pytest.mark.parametrize("case", INVALID_TABLES)
def test_invalid_table_error_names_location_and_cause(tmp_path, case):
    content, message = INVALID_TABLES[case]
    assert message in get_error_message(tmp_path, content)


def test_toolbox_matrix_is_read(tmp_path):
    names = np.array(list("ABCDEF"), dtype=object)
    matrix = np.column_stack([TABLE.iloc[:, 2:], TABLE["score"]])
    cohort = load_cohort(
        tmp_path, lambda path: savemat(path, {"xy": matrix, "RegionNames": names}), "t.mat"
    )
    assert list(cohort.damage.index) == [str(i) for i in range(1, 31)]
    np.testing.assert_array_equal(
        np.column_stack([cohort.damage, cohort.participants]), matrix / [*[100] * 6, 1]
    )


def test_mricron_design_files_are_read(data):
    for path in (data / "mricron").glob("*.val"):
        table = read_table(TableFile(file=path))
        assert sorted(table.ids, key=int) == [str(i) for i in range(1, 25)]
        assert table.parse_numeric_series(1, "").notna().all()


def test_niistat_sheet_is_detected(tmp_path):
    sheet = TABLE.rename(columns={"participant_id": "Name"})

    def save_workbook(path):
        with pd.ExcelWriter(path) as workbook:
            pd.DataFrame({"note": ["hello"]}).to_excel(workbook, sheet_name="Notes", index=False)
            sheet.to_excel(workbook, sheet_name="NiiStat", index=False)

    assert list(load_cohort(tmp_path, save_workbook, "t.xlsx").damage.index) == list(
        TABLE["participant_id"]
    )


def test_ids_are_text(tmp_path):
    ids = ["007", "7", "NA", "1e3", *TABLE["participant_id"][4:]]
    cohort = load_cohort(tmp_path, TABLE.assign(participant_id=ids).to_csv(index=False))
    assert cohort.participants["score"][ids].tolist() == TABLE["score"].tolist()


def test_spreadsheet_decimals_in_ids_join(tmp_path):
    participants, damage = (
        TABLE.assign(participant_id=np.arange(30, dtype=dtype)) for dtype in (float, int)
    )
    assert (
        len(
            load_cohort(
                *prepare_separate_tables(tmp_path, participants, damage)
            ).get_complete_case_ids(["score"])
        )
        == 30
    )


def test_ids_differing_in_leading_zeros_raise_input_error(tmp_path):
    participants = TABLE.assign(participant_id=range(90, 120))
    damage = TABLE.assign(participant_id=[f"{i:03}" for i in range(90, 120)])
    assert "'090'" in get_error_message(*prepare_separate_tables(tmp_path, participants, damage))


def test_join_by_id_reports_exclusion_reasons(tmp_path):
    participants = TABLE.astype(object).drop(index=0)
    participants.loc[[1, 2], "score"] = ["n/a", ""]
    cohort = load_cohort(
        *prepare_separate_tables(tmp_path, participants, TABLE.drop(index=3)[::-1])
    )
    assert cohort.get_exclusion_reasons(["score"]) == {
        "p00": "no row in the participants table",
        "p01": "no value for score",
        "p02": "no value for score",
        "p03": "no lesion data",
    }
    assert cohort.damage.loc["p07", "B"] == TABLE["B"][7] / 100


def test_disjoint_ids_raise_input_error(tmp_path):
    message = get_error_message(
        *prepare_separate_tables(tmp_path, TABLE, TABLE.assign(participant_id=range(30)))
    )
    assert "no id matches" in message and "'p00'" in message and "'0'" in message


def test_recode_replaces_cell_values(tmp_path):
    config = create_table_config()
    config["cohorts"]["c"]["recode"] = {"score": {"60+": 61, 999: "n/a"}}
    table = TABLE.astype(object)
    table.loc[[0, 1], "score"] = ["60+", 999]
    scores = load_cohort(tmp_path, table.to_csv(index=False), config=config).participants["score"]
    assert scores["p00"] == 61 and np.isnan(scores["p01"])


def test_a_table_with_scores_needs_its_regions_named(tmp_path):
    config = create_table_config()
    del config["cohorts"]["c"]["damage"]["regions"]
    assert "contains both scores and damage" in get_error_message(tmp_path, config=config)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"depht": 3}, "analyses.a.depht: unknown setting. Did you mean 'depth'?"),
        ({"inference": "publised"}, "Did you mean 'published'?"),
        ({"method": "mas"}, "Did you mean 'msa'?"),
        ({"cohort": "cc"}, "Did you mean 'c'?"),
        ({"depth": 7}, "depth 7 is above the cohort's 6 regions"),
        ({"covariates": ["age"]}, "takes no covariates"),
    ],
)
def test_invalid_settings_raise_input_error(tmp_path, setting, message):
    assert message in get_error_message(tmp_path, config=create_table_config(**setting))


def test_all_errors_are_reported_together(tmp_path):
    config = create_table_config(depht=3)
    config["analyses"]["b"] = {"method": "msa", "cohort": "c", "score": "score"}
    config["scores"]["other"] = FMA | {"worst": 66}
    assert "3 problems" in get_error_message(
        tmp_path, create_csv_with_cell(3, "score", 999), config=config
    )


def test_resource_limit_error_suggests_feasible_settings(tmp_path):
    wide = pd.DataFrame(np.random.default_rng(0).uniform(0, 100, (30, 98)))
    table = pd.concat([TABLE.iloc[:, :3], wide, TABLE["F"]], axis=1)
    message = get_error_message(
        tmp_path, table.to_csv(index=False), config=create_table_config(depth=12)
    )
    assert "depth 12 of 100 regions" in message and "years" in message and "would fit" in message


@pytest.mark.parametrize(
    ("encoding", "text"), [("gbk", "左侧"), ("cp932", "脳梗塞"), ("cp1251", "левое")]
)
def test_other_code_pages_are_decoded(tmp_path, encoding, text):
    table = create_damage_table()
    content = table.assign(notes=text).to_csv(index=False).encode(encoding)
    assert load_cohort(tmp_path, content).participants["score"].tolist() == table["score"].tolist()
    config = create_table_config({"file": "table.csv", "encoding": encoding})
    content = table.rename(columns={"B": text}).to_csv(index=False).encode(encoding)
    assert load_cohort(tmp_path, content, config=config).damage.columns[1] == text


def test_spss_user_missing_values_are_missing(tmp_path):
    table = TABLE.assign(score=TABLE["score"].mask(TABLE.index == 2, 999))
    cohort = load_cohort(
        tmp_path,
        lambda path: pyreadstat.write_sav(table, path, missing_ranges={"score": [999]}),
        "t.sav",
    )
    assert cohort.get_exclusion_reasons(["score"]) == {"p02": "no value for score"}


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize(
    ("shape", "message"), [((50_001, 2), "50,001 rows"), ((3, 6000), "6,000 columns")]
)
def test_size_limits_are_checked_before_cell_conversion(
    tmp_path, monkeypatch, suffix, shape, message
):
    table = pd.DataFrame(np.ones(shape, int)).rename(columns=str)
    write_table = table.to_csv if suffix == ".csv" else table.to_parquet
    monkeypatch.delattr(formats, "format_cell")
    assert message in get_error_message(
        tmp_path, lambda path: write_table(path, index=False), f"t{suffix}"
    )
