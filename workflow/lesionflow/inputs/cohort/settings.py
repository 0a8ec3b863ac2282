"""The settings that locate and select a cohort's data."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from lesionflow.core.settings import LocalPath, Name, OneOrMore, SettingsModel
from lesionflow.inputs.cohort.image_settings import MaskSettings, TimeSeriesSettings


class TableFile(SettingsModel):
    """A table. A plain path stands for `{file: PATH}`."""

    file: LocalPath
    """This is the path of the table: CSV, TSV, a spreadsheet, Parquet, SPSS `.sav`, an MRIcron
    `.val` or the MSA toolbox's `.mat`."""
    sheet: Name | None = None
    """This sheet of a spreadsheet is read. It is required if several sheets have the id column."""
    variable: Name | None = None
    """This matrix of a `.mat` file is read. It is required if the file contains several."""
    score: Name | None = None
    """This name is given to the last column of a `.mat` matrix, or to a single column without a
    header. The default is the name of the only analysed score."""
    encoding: Name | None = None
    """This is the character encoding of a text or SPSS file, such as `gbk`. By default UTF-8,
    UTF-16 or Windows-1252 is detected."""
    url: str | None = Field(None, pattern="^https?://")
    """If `file` is missing, it is downloaded from this URL. This requires `sha256`."""
    sha256: str | None = Field(None, pattern="^[0-9a-fA-F]{64}$")
    """The SHA-256 checksum of `file` must equal this value."""

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {"file": value}

    @model_validator(mode="after")
    def _validate_checksum(self) -> Self:
        if self.url and not self.sha256:
            raise ValueError("`url` requires `sha256`, so that every run reads the same file.")
        return self


class RegionColumns(SettingsModel):
    """The region columns of a table: `{from: FIRST, to: LAST}`, or a list of names."""

    first: Name | None = Field(None, alias="from")
    """The range of region columns starts at this column."""
    last: Name | None = Field(None, alias="to")
    """The range of region columns ends at this column, inclusive."""
    names: OneOrMore[Name] | None = None
    """These columns are the regions. A plain list stands for this key."""

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {"names": value}

    @model_validator(mode="after")
    def _validate_form(self) -> Self:
        if not bool(self.first) == bool(self.last) != bool(self.names):
            raise ValueError("give either `from` and `to`, or a list of columns.")
        return self


class DamageTable(SettingsModel):
    """Damage per region, with a row per participant."""

    table: TableFile | None = None
    """This table contains the damage values. The default is the participants table."""
    unit: Literal["percent", "fraction"]
    """The unit of damage states whether a completely lesioned region has the value 100 or 1."""
    regions: RegionColumns | None = None
    """These columns contain regional damage. The default is every column of a separate table. The
    setting is required if the table also contains scores."""
    id: Name | None = None
    """This is the damage table's id column, if its name differs from that in the participants
    table."""


class SyntheticSettings(SettingsModel):
    """Generated masks, atlas and scores with a known ground truth, for trying the workflow."""

    patients: int = Field(160, ge=20, le=5000)
    """This is the number of participants to generate."""
    kind: Literal["lesions", "timeseries"] = "lesions"
    """This is the type of data to generate. With `timeseries`, the column `diagnosis` contains
    `healthy`, `left` or `right`."""


class SelectionCriterion(SettingsModel):
    """A condition on one column: a value, a list of values, or a range."""

    values: OneOrMore[Name] | None = None
    """The column must equal one of these values. A plain value or list stands for this key."""
    min: float | None = None
    """The column must be greater than or equal to this value."""
    max: float | None = None
    """The column must be less than or equal to this value."""

    @classmethod
    def expand_shorthand(cls, value: Any) -> Any:
        return {"values": value}

    @model_validator(mode="after")
    def _validate_form(self) -> Self:
        if bool(self.values) == (self.min is not None or self.max is not None):
            raise ValueError("give values, or `min` and `max`.")
        return self


class CohortSettings(SettingsModel):
    """One entry under `cohorts`."""

    participants: TableFile | None = None
    """This table contains the scores and covariates, with a row per participant."""
    id: Name | None = None
    """This column of the participants table contains the ids. The default is `participant_id`, or a
    first column of mask file names."""
    join: Literal["id", "row_order"] = "id"
    """This sets how table rows are matched to lesion data. With `row_order`, a table without ids is
    matched by position, and the pairs are printed."""
    file_order: Literal["natural", "alphabetical"] | None = None
    """With `join: row_order`, files are sorted in this order: `p2` precedes `p10` in natural order,
    and follows it in alphabetical order. It is required only if the two orders differ."""
    recode: dict[Name, dict[str, str | None]] = {}
    """These cell values are replaced, by column, as in `{age: {"89+": 90}, fma: {999: n/a}}`."""
    damage: DamageTable | None = None
    """The lesion data are read from this table of damage per region."""
    lesions: MaskSettings | None = None
    """The lesion data are read from these masks, which add the columns `lesion_volume` (ml) and
    `lesion_side`."""
    timeseries: TimeSeriesSettings | None = None
    """These resting-state fMRI data are read instead of lesion data."""
    atlas: Name | None = None
    """This entry of `atlases` divides images into regions, or locates a damage table's regions in
    brain maps."""
    select: dict[Name, SelectionCriterion] = {}
    """Only participants who meet all these criteria are kept, as in `{lesion_side: left, age: {min:
    18}}`."""
    exclude: list[Name] = []
    """Participants with these ids are excluded."""
    synthetic: SyntheticSettings | None = None
    """The cohort is generated with these settings instead of being read from files."""

    @model_validator(mode="after")
    def _validate_data_source(self) -> Self:
        source_count = sum(map(bool, (self.damage, self.lesions, self.timeseries)))
        if self.synthetic and (self.participants or source_count or self.atlas):
            raise ValueError(
                "a `synthetic` cohort reads no files. Remove `synthetic`, or the input settings."
            )
        if not self.synthetic and not (self.participants and source_count == 1):
            raise ValueError(
                "a cohort needs `participants`, and one of `damage`, `lesions` and `timeseries`."
            )
        if self.join == "id":
            self.check_unused_settings(["file_order"], "without `join: row_order`")
        elif self.lesions and self.lesions.column:
            raise ValueError("`join: row_order` does not apply to `lesions.column`. Remove it.")
        return self

    def get_table_files(self) -> list[TableFile]:
        """Return the participants table and the separate damage table, where they are set."""
        return [file for file in (self.participants, self.damage and self.damage.table) if file]
