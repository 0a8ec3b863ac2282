"""The settings of masks, time series and atlases."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from lesionflow.core.settings import LocalPath, Name, OneOrMore, SettingsModel, ZeroOrMore
from lesionflow.exceptions import format_suggestion

GROUPING_PRESETS = ["ofir-geva-26"]  # in resources/


def _validate_id_pattern(path: Path) -> Path:
    if "{id}" not in str(path) or "{id}*" in str(path) or "*{id}" in str(path):
        raise ValueError(
            'a pattern must contain {id}, with no adjacent *, as in "masks/{id}_lesion.nii.gz".'
        )
    return path


PathPattern = Annotated[LocalPath, AfterValidator(_validate_id_pattern)]


class NormalisationSettings(SettingsModel):
    """Registration of masks to standard space. It requires `pip install ".[ants]"`."""

    scans: PathPattern | None = None
    """This path pattern, with `{id}`, locates each participant's anatomical scan, which is
    registered to the template."""
    drawn_on: PathPattern | None = None
    """This path pattern locates the scan that each mask was drawn on, if that is not the anatomical
    scan. The two scans are aligned rigidly."""
    template: LocalPath | None = None
    """The registration target is this brain-only image, which must be in the atlas's space. The
    default is the template of the atlas's `space`, or without one the ICBM152 2009a template that
    nilearn includes."""
    transforms: OneOrMore[PathPattern] | None = None
    """These path patterns locate existing ANTs transforms, in the order that `antsApplyTransforms`
    takes them."""
    min_fit: float = Field(0.4, ge=0, le=1)
    """A registration is flagged if its fit score (the correlation ratio of scan and template, from
    0 to 1) is below this value, or far below the cohort's median."""

    @model_validator(mode="after")
    def _validate_source(self) -> Self:
        if not self.scans and (self.drawn_on or not self.transforms):
            raise ValueError("give `scans`, or `transforms` that apply to the masks themselves.")
        return self


class MaskSettings(SettingsModel):
    """Lesion data as images. Give one of `masks`, `column` and `bids`."""

    masks: PathPattern | None = None
    """This path pattern locates the masks. `{id}` stands for the participant id, and `*` for any
    text."""
    column: Name | None = None
    """This column of the participants table contains the mask paths, relative to that table."""
    bids: LocalPath | None = None
    """This BIDS derivatives directory is searched for lesion masks."""
    entities: dict[Name, Name] = {}
    """A BIDS file name must contain these entities, such as `{space: MNI152NLin2009cAsym}`."""
    threshold: float | None = Field(None, gt=0)
    """Voxels with at least this value count as lesioned. The default is half of each file's full
    scale (1, 100 or 255)."""
    admit: ZeroOrMore[Literal["empty", "outside_brain", "outside_atlas"]] = []
    """Masks with these defects are still analysed: being empty, or lying mostly outside the brain
    or the atlas's extent. By default those participants are excluded and listed."""
    normalise: NormalisationSettings | None = None
    """These settings register masks from scanner space to standard space."""
    roi: LocalPath | None = None
    """This mask in standard space defines a region of interest for a prognosis."""

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {"masks": value}

    @model_validator(mode="after")
    def _validate_source(self) -> Self:
        if sum(map(bool, (self.masks, self.column, self.bids))) != 1:
            raise ValueError("give one of `masks`, `column` and `bids`.")
        if self.entities and not self.bids:
            raise ValueError("`entities` requires `bids`.")
        return self


class TimeSeriesSettings(SettingsModel):
    """Resting-state data. A plain pattern stands for `{files: PATTERN}`."""

    files: PathPattern
    """This path pattern, with `{id}`, locates regional time series (TSV, CSV, `.1D`, `.npy`,
    `.mat`), or preprocessed 4-D images in the atlas's space."""
    regions: int | None = Field(None, ge=5)
    """This is the number of regions, for files that have regions in rows and no region names."""
    confounds: PathPattern | None = None
    """For 4-D images, this path pattern locates a table of confounds with a row per volume, such as
    fMRIPrep's."""
    denoising: Literal["36p", "all", "none"] = "36p"
    """For 4-D images, this selects the confound regressors. `36p` uses six motion parameters and
    three tissue signals from fMRIPrep's columns, their differences, the squares of both, and motion
    spikes; `all` uses every column unchanged."""
    spike_threshold: float = Field(0.5, gt=0)
    """For 4-D images, each volume whose framewise displacement exceeds this value, in mm, gets a
    separate regressor."""
    band: tuple[float, float] | None = (0.01, 0.08)
    """For 4-D images, the band-pass filter keeps this frequency range, in Hz. `null` disables the
    filter."""
    repetition_time: float | None = Field(None, gt=0.05, lt=20)
    """For 4-D images, this is the time per volume, in seconds. By default it is read from the
    header."""

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {"files": value}

    @model_validator(mode="after")
    def _validate_options(self) -> Self:
        if self.band and not 0 < self.band[0] < self.band[1]:
            raise ValueError(
                "`band` must be two positive frequencies in ascending order, as in [0.01, 0.08]."
            )
        if self.files.suffix.lower() in (".tsv", ".csv", ".1d", ".npy", ".mat", ".txt"):
            keys = ["confounds", "denoising", "spike_threshold", "band", "repetition_time"]
            self.check_unused_settings(keys, "to regional series, which are used as they are")
        if self.denoising == "none":
            self.check_unused_settings(["confounds"], "with `denoising: none`")
        return self


class LabelFile(SettingsModel):
    """An atlas's table of region names. A plain path stands for `{file: PATH}`."""

    file: LocalPath
    """This is the path of the label table, as text or in FSL's XML format."""
    index_column: Name | None = None
    """This column contains the voxel values. Give its header, or its position from 1. By default it
    is detected."""
    name_column: Name | None = None
    """This column contains the region names. Give its header, or its position from 1. By default it
    is detected."""
    partial: bool = False
    """If true, the table may cover different labels than the image. Regions without a row are named
    by number."""

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {"file": value}


class AtlasSettings(SettingsModel):
    """One entry under `atlases`. Give one of `image`, `fetch` and `combine`."""

    image: LocalPath | None = None
    """This is the path of a label image in standard space, with one integer value per region."""
    labels: LabelFile | None = None
    """This table gives the name of each label in `image`. Without it, regions are named by
    number."""
    space: Name | None = None
    """The atlas's template space, such as `MNIColin27` or `MNI152NLin6Asym`, determines the
    template that masks are normalised to. The default for a fetched atlas is the space that nilearn
    declares."""
    fetch: Name | None = None
    """The atlas with this name, such as `aal` or `schaefer_2018`, is downloaded by nilearn's
    `fetch_atlas_NAME`."""
    options: dict[Name, Annotated[int | bool | str, Field(union_mode="left_to_right")]] = {}
    """These arguments are passed to nilearn's `fetch_atlas_NAME`."""
    combine: OneOrMore[Name] | None = None
    """These atlases, which must be defined above this one, are merged. Where they overlap, the
    earlier in this list takes precedence."""
    hemisphere: Literal["left", "right"] | None = None
    """Only this hemisphere is kept, as determined from voxel coordinates."""
    groups: Any = {}
    """Labels are merged into these regions, given as `{NAME: [LABEL, ...]}`, or as `ofir-geva-26`
    for the 26 regions of Ofir-Geva et al. A label may omit its hemisphere, or contain the wildcard
    `*`."""
    drop: list[Name] = []
    """These labels are removed from the atlas."""
    rest: Name | None = None
    """All labels that are in no group are merged into one region with this name. By default they
    remain separate."""

    @field_validator("groups")
    @classmethod
    def _validate_groups(cls, groups: Any) -> Any:
        if isinstance(groups, dict) and all(groups) and all(groups.values()):
            labels_by_group = {
                key: labels if isinstance(labels, list) else [labels]
                for key, labels in groups.items()
            }
            return {str(key): list(map(str, labels)) for key, labels in labels_by_group.items()}
        if groups not in GROUPING_PRESETS:
            raise ValueError(
                f"give {{NAME: [LABEL, ...]}}, or a preset grouping. {format_suggestion(groups, GROUPING_PRESETS)}"
            )
        return groups

    @model_validator(mode="after")
    def _validate_source(self) -> Self:
        if sum(map(bool, (self.image, self.fetch, self.combine))) != 1:
            raise ValueError("give one of `image`, `fetch` and `combine`.")
        if (self.labels and not self.image) or (self.options and not self.fetch):
            raise ValueError("`labels` requires `image`, and `options` requires `fetch`.")
        if isinstance(self.groups, str) and not self.hemisphere:
            raise ValueError(f"{self.groups} describes one hemisphere. Add `hemisphere`.")
        if self.rest and not self.groups:
            raise ValueError("`rest` merges the labels that are not in `groups`. Add `groups`.")
        return self
