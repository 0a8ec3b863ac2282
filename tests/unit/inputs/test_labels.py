"""Label tables in the layouts of common viewers and atlases, with seeded names and indices."""

import numpy as np
import pytest

from lesionflow import InputError
from lesionflow.inputs.atlases.builder import read_atlas
from lesionflow.inputs.atlases.labels import read_labels
from lesionflow.inputs.cohort.image_settings import LabelFile

NAME_STYLES = [
    "Gyrus_{letter}_L",
    "Brodmann area {number}",
    "Area {number}",
    "middle gyrus {letter}",
    "7Networks_LH_Vis_{number}",
]
# The header, and a row.
LAYOUTS = {
    "plain": ("", "{index} {name}"),
    "mricron": ("", "{index} {name} {code}"),
    "freesurfer": ("# No. Name R G B A\n", "{index}  {name}   {red} 20 30 0"),
    "fsleyes": ("", "{index} 0.25 0.5 1.0 {name}"),
    "itk-snap": ("# IDX -R- -G- -B- -A- VIS MSH LABEL\n", '  {index} {red} 0 0  1 1 1  "{name}"'),
    "workbench": ("", "{name}\n{index} {red} 20 30 255"),
    "niistat": ("", "{index}|{name}|a description|1"),
    "niistat code first": ("", "{index}|{code}|{name}"),
    "spm": ("", "A{index}\t{name}\t{index}"),
    "bids": ("index\tname\tcolor\n", "{index}\t{name}\t#ff0000"),
    "colour first": ("color,name,index\n", "#ff0000,{name},{index}"),
    "hemisphere column": ("id,hemisphere,structure\n", "{index},L,{name}"),
    "headerless hemisphere column": ("", "{index},L,{name}"),
    "label is the index": ("Label;Region name\n", "{index};{name}"),
    "row numbers from R": ('"","ROI.Name","ROI.Label"\n', '"{row}","{name}",{index}'),
    "write.table in R": ('"name" "index"\n', '"{row}" "{name}" {index}'),
    "row numbers and intensity": ("No\tName\tIntensity\n", "{row}\t{name}\t{index}"),
    "commented header": ("#index\tlobe\tname\n", "{index}\tlobe{row}\t{name}"),
    "three colours": ("", "{index} {name} 20 30 {row}"),
    "title": ("Atlas version 2\n", "{index}\t{name}"),
    "quoted": ("", '{index} "{name}"'),
    "name first": ("", "{name} {index}"),
}  # fmt: skip


def read_names(path, indices, **settings):
    labels = read_labels(LabelFile(file=path, **settings), indices)
    return {index: label.name for index, label in labels.items()}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("seed", range(len(NAME_STYLES)))
def test_layouts_give_the_expected_names(tmp_path, layout, seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(3, 26)
    indices = (
        rng.choice(np.arange(1, 300), count, replace=False)
        if seed % 2
        else rng.permutation(count) + 1
    )
    numbers = rng.choice(np.arange(1, 50), count, replace=False)
    expected = {
        int(index): NAME_STYLES[seed].format(letter=chr(97 + row) * 2, number=numbers[row])
        for row, index in enumerate(indices)
    }
    header, template = LAYOUTS[layout]
    rows = [
        template.format(
            index=index, name=name, code=2000 + index, red=rng.integers(256), row=row + 1
        )
        for row, (index, name) in enumerate(expected.items())
    ]
    (tmp_path / "labels.txt").write_text(header + rng.choice(["\n", "\r\n"]).join(rows))
    assert read_names(tmp_path / "labels.txt", list(expected)) == expected


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("id,lobe,gyrus\n1,frontal,A\n2,parietal,B", {"name_column": "gyrus"}),
        ("A,2,1\nB,1,2", {"index_column": "3", "name_column": "1"}),
    ],
)
def test_an_ambiguous_layout_needs_explicit_columns(tmp_path, text, settings):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(InputError, match=r"labels\.csv: .* is unclear.*name_column"):
        read_names(tmp_path / "labels.csv", [1, 2])
    assert read_names(tmp_path / "labels.csv", [1, 2], **settings) == {1: "A", 2: "B"}


def test_mismatched_label_table_raises_input_error(mricron):
    aal, jhu = mricron / "aal.nii", mricron / "JHU-WhiteMatter-labels-2mm.nii"
    with pytest.raises(InputError, match="no row for 68 of the image's 116"):
        read_atlas(aal.with_suffix(".nii.gz"), LabelFile(file=f"{jhu}.txt"))
    with pytest.raises(InputError, match="names 116 labels, and the image has 48"):
        read_atlas(jhu.with_suffix(".nii.gz"), LabelFile(file=f"{aal}.txt"))
    assert len(read_names(f"{jhu}.txt", range(1, 117), partial=True)) == 49


def test_mricron_atlases_are_read(mricron):
    assert read_names(mricron / "AICHAmc.nii.txt", range(1, 193))[192] == "N_Thalamus-9"
    assert read_names(mricron / "aal.nii.txt", range(1, 117))[116] == "Vermis_10"
    assert len(read_atlas(mricron / "jhu189.nii.gz", None).names) == 189
