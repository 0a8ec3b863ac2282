import inspect

import nibabel as nib
import numpy as np
import pytest
from nilearn import datasets

from lesionflow import InputError
from lesionflow.config.loader import load_config
from lesionflow.inputs.atlases.builder import build_atlas, read_atlas
from lesionflow.inputs.atlases.fetch import PINNED_OPTIONS, fetch_atlas
from lesionflow.inputs.atlases.templates import FETCHED_SPACES
from lesionflow.inputs.cohort.image_settings import AtlasSettings, LabelFile
from support.commands import write_config
from support.datasets import create_quadrant_atlas, create_spherical_mask, save_image

NAMES = ["Back L", "Back R", "Front L", "Front R"]


def format_label_rows(template, header="", first_index=1):
    return header + "".join(
        template.format(i=i, name=name) for i, name in enumerate(NAMES, start=first_index)
    )


def format_fsl_xml(kind, first_index):
    labels = format_label_rows(
        '<label index="{i}" x="1" y="2" z="3">{name}</label>', first_index=first_index
    )
    return f"<atlas><header><type>{kind}</type></header><data>{labels}</data></atlas>"


LABEL_TABLES = {
    "mricron.txt": format_label_rows("{i} {name} 200{i}\r\n") + "\r\n",
    "tabs.txt": format_label_rows("{i}\t{name}\n", "0\tUnclassified\n"),
    "bars.txt": format_label_rows("{i}|{name}|a longer name|7\n"),
    "freesurfer.txt": format_label_rows(
        "{i}   {name}   10 20 30 0\n", "# No. Label Name R G B A\n"
    ),
    "dseg.tsv": format_label_rows("{i}\t{name}\t#ff0000\n", "index\tname\tcolor\n"),
    "name-first.csv": format_label_rows("{name};{i}\n", "\ufeffName;Index\n"),
    "probabilistic.xml": format_fsl_xml("Probabilistic", 0),
    "label.xml": format_fsl_xml("Label", 1),
}


def build_last_atlas(**atlases):
    parsed = {name: AtlasSettings.parse(settings) for name, settings in atlases.items()}
    return build_atlas(list(parsed)[-1], parsed)


@pytest.fixture
def atlas_files(tmp_path):
    (tmp_path / "labels.txt").write_text(LABEL_TABLES["tabs.txt"])
    return {
        "image": save_image(tmp_path / "atlas.nii", create_quadrant_atlas()),
        "labels": tmp_path / "labels.txt",
    }


@pytest.mark.parametrize("name", LABEL_TABLES)
def test_label_table_formats_give_the_same_atlas(tmp_path, atlas_files, name):
    (tmp_path / name).write_text(LABEL_TABLES[name])
    atlas = read_atlas(atlas_files["image"], LabelFile(file=tmp_path / name))
    assert atlas.names == NAMES and not atlas.corrections
    np.testing.assert_array_equal(
        atlas.grid.reshape_to_volume(atlas.codes), create_quadrant_atlas()
    )


def test_without_a_table_regions_are_numbered(atlas_files):
    assert read_atlas(atlas_files["image"], None).names == ["1", "2", "3", "4"]


def test_zero_based_label_table_raises_input_error(atlas_files):
    atlas_files["labels"].write_text(format_label_rows("{i}\t{name}\n", first_index=0))
    with pytest.raises(InputError, match="counts from 0"):
        build_last_atlas(a=atlas_files)


def test_duplicate_names_get_unique_suffixes(data):
    atlas = read_atlas(
        data / "soop/ArterialAtlas136.nii.gz", LabelFile(file=data / "soop/ArterialAtlas136.txt")
    )
    assert len(set(atlas.names)) == 32
    assert atlas.names[8:10] == ["MCAPL_9_left", "MCAPL_10_right"]


def test_combining_grouping_and_hemispheres(tmp_path, atlas_files):
    core = {
        "image": save_image(tmp_path / "core.nii", 7 * create_spherical_mask((18.5, 22.5, 20), 4))
    }
    combined_settings = {
        "combine": ["core", "plain"],
        "hemisphere": "left",
        "groups": {"G": ["back", 7]},
        "rest": "Rest",
    }
    atlas = build_last_atlas(core=core, plain=atlas_files, both=combined_settings)
    core_mask = create_spherical_mask((18.5, 22.5, 20), 4) > 0
    expected = np.select(
        [core_mask | (create_quadrant_atlas() == 1), create_quadrant_atlas() == 3], [1, 2]
    )
    expected[19:] = 0
    assert atlas.names == ["G", "Rest"]
    np.testing.assert_array_equal(atlas.grid.reshape_to_volume(atlas.codes), expected)
    with pytest.raises(InputError, match="Did you mean 'Back L'"):
        build_last_atlas(a=atlas_files | {"groups": {"G": "Bakc L"}})


@pytest.mark.parametrize("side", ["left", "right"])
def test_preset_regions_lie_in_the_requested_hemisphere(mricron, fma, side):
    files = {"aal": "aal.nii", "jhu": "JHU-WhiteMatter-labels-1mm.nii"}
    parts = {
        key: {"image": mricron / f"{file_name}.gz", "labels": mricron / f"{file_name}.txt"}
        for key, file_name in files.items()
    }
    atlas = build_last_atlas(
        **parts, paper={"combine": ["jhu", "aal"], "hemisphere": side, "groups": "ofir-geva-26"}
    )
    assert atlas.names == list(fma["lhd"].columns[2:])
    assert len(atlas.corrections) == 42
    for code, name in enumerate(atlas.names, start=1):
        x = atlas.grid.get_world_coordinates(np.flatnonzero(atlas.codes == code))[:, 0]
        assert ((x < 0) == (side == "left")).mean() > 0.75, name
    jhu = nib.load(parts["jhu"]["image"])
    assert atlas.sizes[atlas.names.index("EC")] in [(jhu.get_fdata() == i).sum() for i in (33, 34)]


def test_fetching_through_nilearn(tmp_path, monkeypatch, atlas_files):
    """nilearn finds its download in the cache, so no network is needed."""
    monkeypatch.setenv("NILEARN_DATA", str(tmp_path))
    stem = tmp_path / "schaefer_2018/Schaefer2018_100Parcels_7Networks_order"
    save_image(stem.with_name(stem.name + "_FSLMNI152_1mm.nii.gz"), create_quadrant_atlas())
    stem.with_suffix(".txt").write_text(format_label_rows("{i}\t{name}\t1\t2\t3\t0\n"))
    files = tmp_path / "out.nii.gz", tmp_path / "out.tsv"
    fetch_atlas(
        "schaefer_2018",
        AtlasSettings.parse({"fetch": "x", "options": {"n_rois": "100"}}).options,
        *files,
    )
    assert read_atlas(files[0], LabelFile(file=files[1])).names == NAMES
    with pytest.raises(InputError, match="Did you mean 'schaefer_2018'"):
        fetch_atlas("schaefer", {}, *files)


def test_fetchers_are_pinned_and_their_spaces_match_nilearn():
    download_parameters = {"data_dir", "url", "base_url", "resume", "verbose"}
    for name, options in PINNED_OPTIONS.items():
        fetcher = getattr(datasets, f"fetch_atlas_{name}")
        parameters = inspect.signature(fetcher).parameters
        assert {
            key for key, parameter in parameters.items() if parameter.default is not parameter.empty
        } - download_parameters == set(options)
    for name in FETCHED_SPACES.keys() - {"basc_multiscale_2015"}:  # its space follows `version`
        assert f'template="{FETCHED_SPACES[name]}"' in inspect.getsource(
            getattr(datasets, f"fetch_atlas_{name}")
        )


def test_fetching_aal_gives_the_116_region_version(tmp_path, monkeypatch):
    monkeypatch.setenv("NILEARN_DATA", str(tmp_path))
    image = save_image(tmp_path / "aal_SPM12/aal/atlas/AAL.nii", create_quadrant_atlas())
    rows = format_label_rows("<label><index>{i}</index><name>{name}</name></label>")
    image.with_suffix(".xml").write_text(f"<atlas>{rows}</atlas>")
    fetch_atlas("aal", {}, tmp_path / "out.nii.gz", tmp_path / "out.tsv")
    assert read_atlas(tmp_path / "out.nii.gz", LabelFile(file=tmp_path / "out.tsv")).names == NAMES


def test_template_matches_the_atlas_space(tmp_path, monkeypatch, mricron):
    def get_template(atlas, **normalise):
        lesions = {"masks": "{id}.nii", "normalise": {"scans": "t1/{id}.nii", **normalise}}
        cohort = {"participants": "p.csv", "lesions": lesions, "atlas": "a"}
        config = load_config(
            write_config(tmp_path, {"atlases": {"a": atlas}, "cohorts": {"c": cohort}})
        )
        return config.cohorts["c"].lesions.normalise.template

    monkeypatch.setenv("FSLDIR", str(tmp_path))
    assert get_template({"fetch": "aal"}) == mricron / "ch2bet.nii.gz"
    assert get_template({"image": "a.nii"}) is None
    assert get_template({"fetch": "yeo_2011"}, template="t.nii") == tmp_path / "t.nii"
    with pytest.raises(InputError, match=r"MNI152NLin6Asym.*normalise\.template"):
        get_template({"fetch": "schaefer_2018"})
    installed = save_image(
        tmp_path / "data/standard/MNI152_T1_1mm_brain.nii.gz", create_spherical_mask()
    )
    assert get_template({"image": "a.nii", "space": "MNI152NLin6Asym"}) == installed
