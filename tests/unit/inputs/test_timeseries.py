"""Reading and aligning time series in common file layouts."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from lesionflow import InputError
from lesionflow.inputs.timeseries.alignment import align_series
from lesionflow.inputs.timeseries.extraction import BASE_CONFOUNDS
from lesionflow.inputs.timeseries.readers import SeriesMatrix, convert_to_matrix, read_matrix
from support.commands import run_command, run_workflow, write_config
from support.datasets import AFFINE, create_quadrant_atlas, save_image

NAMES = [f"Area {letter}" for letter in "ABCDEF"]


def create_random_walk(volume_count=50, seed=0):
    return np.random.default_rng(seed).normal(size=(volume_count, 6)).cumsum(axis=0).round(4)


def align_matrices(*sources, atlas_names=None, region_count=None):
    ids = [f"p{i}" for i in range(len(sources))]
    matrices = [
        source if isinstance(source, SeriesMatrix) else convert_to_matrix(participant_id, source)
        for participant_id, source in zip(ids, sources, strict=True)
    ]
    return align_series(ids, matrices, atlas_names, region_count)


WRITERS = {
    "xcpd.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "index.csv": lambda frame, path: frame.to_csv(path),
    "nilearn.tsv": lambda frame, path: pd.DataFrame(frame.to_numpy()).to_csv(
        path, sep="\t", index=False
    ),
    "counted.csv": lambda frame, path: pd.DataFrame(frame.to_numpy()).to_csv(path),
    "timed.csv": lambda frame, path: frame.to_csv(path, index_label="Time"),
    "r.txt": lambda frame, path: frame.to_csv(path, sep=" ", index_label=False),
    "clock.csv": lambda frame, path: np.savetxt(
        path, np.column_stack([0.8 * frame.index, frame]), delimiter=","
    ),
    "lower.tsv": lambda frame, path: frame.rename(columns=str.lower).to_csv(
        path, sep="\t", index=False
    ),
    "roistats.1D": lambda frame, path: pd.DataFrame(
        {"File": "a.nii", "Sub-brick": "0[?]", **frame}
    ).to_csv(path, sep="\t", index=False),
    "plain.csv": lambda frame, path: np.savetxt(path, frame, delimiter=","),
    "german.csv": lambda frame, path: frame.to_csv(
        path, sep=";", decimal=",", index=False, encoding="utf-8-sig", lineterminator="\r\n"
    ),
    "wide.txt": lambda frame, path: frame.to_csv(path, sep="\t", index=False, encoding="utf-16"),
    "rows.tsv": lambda frame, path: frame.T.to_csv(path, sep="\t"),
    "reordered.csv": lambda frame, path: frame.iloc[:, ::-1].to_csv(path, index=False),
    "afni.1D": lambda frame, path: np.savetxt(path, frame, "%12.4f", header="3dmaskave"),
    "array.npy": lambda frame, path: np.save(path, frame),
    "transposed.npy": lambda frame, path: np.save(path, frame.T),
    "one.mat": lambda frame, path: savemat(path, {"tc": frame.to_numpy(), "TR": 2}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_layout_gives_the_same_series(tmp_path, name):
    frame = pd.DataFrame(create_random_walk(), columns=NAMES)
    WRITERS[name](frame, tmp_path / name)
    series = align_matrices(frame, read_matrix(tmp_path / name))
    assert series.regions == NAMES and np.allclose(
        series.values[1], (frame - frame.mean()).T, atol=1e-5
    )


def test_regions_in_rows_require_an_unambiguous_region_count():
    first = create_random_walk()
    second = create_random_walk(seed=1)
    expected = align_matrices(create_random_walk(), create_random_walk(seed=1)).values
    with pytest.raises(InputError, match="Set the number of regions"):
        align_matrices(first.T, second.T)
    for options in ({"region_count": 6}, {"atlas_names": NAMES}):
        assert np.array_equal(align_matrices(first.T, second.T, **options).values, expected)
    assert np.array_equal(
        align_matrices(first.T, create_random_walk(55, seed=1).T).values, expected
    )


def test_unequal_lengths_and_missing_regions():
    assert align_matrices(
        create_random_walk(50), create_random_walk(46), create_random_walk(50)
    ).lengths == [50, 46, 50]
    with pytest.raises(InputError, match="'p1' have as few as 25"):
        align_matrices(create_random_walk(50), create_random_walk(25), create_random_walk(50))
    with pytest.raises(InputError, match="p2: it has 50 by 5 values"):
        align_matrices(
            create_random_walk(), create_random_walk(), create_random_walk()[:, :5], region_count=6
        )
    frame = pd.DataFrame(create_random_walk(), columns=NAMES)
    assert align_matrices(
        frame, frame.drop(columns="Area B"), frame.assign(**{"Area F": 3})
    ).list_unusable_regions() == {
        "p1": "Area B",
        "p2": "Area F",
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "contains no series"),
        ("a,b\n1,2\n3,x\n", "column 2: 'x' is not"),
        ("a,b\n#VALUE!,2\n3,4\n", "column 1"),
        ("a,b,c\n1,2,3\n4,5", "last line is truncated"),
    ],
)
def test_invalid_files_raise_input_error(tmp_path, text, message):
    (tmp_path / "x.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_matrix(tmp_path / "x.csv")


@pytest.mark.slow
def test_extracted_series_match_nilearn(tmp_path):
    from nilearn.maskers import NiftiLabelsMasker

    rng = np.random.default_rng(0)
    labels = create_quadrant_atlas() + 4 * (create_quadrant_atlas() > 0) * (np.arange(40) >= 20)
    atlas = save_image(tmp_path / "atlas.nii.gz", labels.astype(np.int16))
    affine = AFFINE @ np.diag([2, 2, 2, 1])
    for i in range(6):
        signals = rng.normal(size=(9, 100))
        image = nib.Nifti1Image((500 + signals[labels[::2, ::2, ::2]]).astype(np.float32), affine)
        image.header.set_xyzt_units("mm", "sec")
        image.header["pixdim"][4] = 2
        nib.save(image.slicer[::-1] if i == 5 else image, tmp_path / f"p{i}.nii")
        table = pd.DataFrame(rng.normal(size=(100, 9)), columns=BASE_CONFOUNDS).assign(
            framewise_displacement=[np.nan, 0.9, *[0.1] * 98]
        )
        table.to_csv(tmp_path / f"p{i}_confounds.tsv", sep="\t", index=False, na_rep="n/a")
    pd.DataFrame({"participant_id": [f"p{i}" for i in range(6)], "g": list("cccccx")}).to_csv(
        tmp_path / "t.csv", index=False
    )
    cohort = {"participants": "t.csv", "atlas": "a", "timeseries": {"files": "{id}.nii"}}
    analysis = {"method": "anomaly", "cohort": "c", "group": "g", "controls": "c"}
    config = {
        "atlases": {"a": {"image": "atlas.nii.gz"}},
        "cohorts": {"c": cohort},
        "analyses": {"a": analysis},
    }
    assert "needs `confounds`" in run_command("check", write_config(tmp_path, config)).output
    cohort["timeseries"]["confounds"] = "{id}_confounds.tsv"
    assert run_workflow(write_config(tmp_path, config))["extract_timeseries"] == 6
    terms = np.hstack([table[BASE_CONFOUNDS], table[BASE_CONFOUNDS].diff().fillna(0)])
    masker = NiftiLabelsMasker(
        atlas, detrend=True, standardize=None, t_r=2, high_pass=0.01, low_pass=0.08
    )
    expected = masker.fit_transform(
        image, confounds=np.hstack([terms, terms**2, np.eye(100)[:, [1]]])
    )
    assert np.allclose(
        pd.read_parquet(tmp_path / "results/cohorts/c/series/p5.parquet"), expected, atol=1e-3
    )
    assert run_command("publish", tmp_path / "config.yaml").returncode == 0
    assert not list((tmp_path / "bundle").rglob("individual*"))


def test_inconsistent_or_symmetric_matrices_raise_input_error():
    noise = np.random.default_rng(0).normal(size=(4, 50, 8))
    with pytest.raises(InputError, match="p3: it has 50 by 7"):
        align_matrices(*noise[:3], noise[3, :, :7])
    with pytest.raises(InputError, match="'p3' are standardised"):
        align_matrices(*noise[:3], noise[3] / noise[3].std(axis=0))
    with pytest.raises(InputError, match="symmetric"):
        align_matrices(np.corrcoef(noise[0]))
