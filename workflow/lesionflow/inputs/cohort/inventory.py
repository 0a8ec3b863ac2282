"""Every input file of a config, by the setting that names it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from lesionflow.inputs.cohort.image_settings import AtlasSettings
from lesionflow.inputs.cohort.sources import CohortSources

KeyPath = tuple[str | int, ...]
SINGLE_FILE = ""  # the id of a file that is not specific to a participant


class InputFiles(NamedTuple):
    """One setting's input: a single file, or a file per participant."""

    key_path: KeyPath  # of the setting in the config
    paths: Mapping[str, Path]  # by id

    @property
    def setting_name(self) -> str:
        return ".".join(map(str, self.key_path))


def list_input_files(
    atlases: Mapping[str, AtlasSettings], cohorts: Mapping[str, CohortSources | None]
) -> Iterator[InputFiles]:
    """Yield the input files of each setting. `cohorts` maps a synthetic cohort to None."""
    for name, atlas in atlases.items():
        if atlas.image:
            yield InputFiles(("atlases", name, "image"), {SINGLE_FILE: atlas.image})
        if atlas.labels:
            yield InputFiles(("atlases", name, "labels"), {SINGLE_FILE: atlas.labels.file})
    for name, sources in cohorts.items():
        for key_path, paths in _list_cohort_files(sources) if sources else ():
            if paths:
                yield InputFiles(("cohorts", name, *key_path), paths)


def _list_cohort_files(sources: CohortSources) -> Iterator[tuple[KeyPath, Mapping[str, Path]]]:
    settings = sources.settings
    if settings.participants:
        yield ("participants", "file"), {SINGLE_FILE: settings.participants.file}
    if settings.damage and settings.damage.table:
        yield ("damage", "table", "file"), {SINGLE_FILE: settings.damage.table.file}
    yield ("timeseries", "files"), sources.get_files("series")
    yield ("timeseries", "confounds"), sources.get_files("confounds")
    yield ("lesions", "masks"), sources.get_files("mask")
    if settings.lesions and settings.lesions.roi:
        yield ("lesions", "roi"), {SINGLE_FILE: settings.lesions.roi}
    if not settings.lesions or not (normalise := settings.lesions.normalise):
        return
    yield ("lesions", "normalise", "scans"), sources.get_files("scan")
    yield ("lesions", "normalise", "drawn_on"), sources.get_files("drawn_on")
    for index in range(len(normalise.transforms or [])):
        paths = {
            participant_id: files[index]
            for participant_id, files in sources.get_files("transforms").items()
        }
        yield ("lesions", "normalise", "transforms", index), paths
    if normalise.template:
        yield ("lesions", "normalise", "template"), {SINGLE_FILE: normalise.template}
