"""Finding lesion masks in a BIDS derivatives directory."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from lesionflow.exceptions import InputError, format_examples
from lesionflow.inputs.tables.ids import IMAGE_SUFFIX

_MASK_SUFFIXES = {"mask", "msk", "roi", "dseg", "probseg"}
_LESION_PATTERN = re.compile(
    r"(t1w?|t2w?|flair|dwi|ct|stroke|acute|chronic)?lesions?(-?(mask|msk|roi))?"
)
_NATIVE_SPACES = {
    *("t1", "t1w", "t2", "t2w", "flair", "dwi", "adc", "trace", "ct", "anat", "acpc"),
    *("orig", "native", "fsnative", "individual", "subject", "scanner"),
}
_ENTITIES_HINT = "`entities`, as in {space: MNI152NLin2009cAsym, ses: 1}"
AMBIGUITY_REMEDY = f"Choose with {_ENTITIES_HINT}."


def find_lesion_masks(directory: Path, entities: Mapping[str, str]) -> list[tuple[str, Path]]:
    """Return (participant id, path) for each lesion mask whose name has all `entities`."""
    required_parts = {f"{key}-{value}" for key, value in entities.items()}
    matches = [
        (path.name.split("_")[0], path)
        for path in directory.glob("sub-*/**/sub-*.*")
        if _is_lesion_mask(path) and required_parts <= set(_split_name(path))
    ]
    if not matches:
        raise InputError(
            f"{directory}: no lesion mask found. Names should be like "
            "sub-01/anat/sub-01_label-lesion_mask.nii.gz, and match `entities`."
        )
    return matches


def check_single_space(paths: Iterable[Path]) -> None:
    """Raise `InputError` if the file names state different spaces, or a scanner space."""
    paths_by_space = {_get_entities(path).get("space"): path for path in paths}
    if len(paths_by_space) > 1:
        names = format_examples(path.name for path in paths_by_space.values())
        raise InputError(
            f"the masks' names state different spaces: {names}. Choose one with the pattern, or "
            f"with {_ENTITIES_HINT}."
        )
    for space in _NATIVE_SPACES.intersection(paths_by_space):
        raise InputError(
            f"{paths_by_space[space]}: its name states a scanner space. Choose masks in standard "
            "space, or give the scans under `lesions.normalise`."
        )


def _split_name(path: Path) -> list[str]:
    return IMAGE_SUFFIX.sub("", path.name).split("_")


def _get_entities(path: Path) -> dict[str, str]:
    pairs = (part.casefold().partition("-") for part in _split_name(path))
    return {key: value for key, _, value in pairs}


def _is_lesion_mask(path: Path) -> bool:
    """Classify by the `label` entity if it is present, and otherwise by `desc` or the suffix."""
    parts, entities = [part.casefold() for part in _split_name(path)], _get_entities(path)
    has_lesion_suffix = bool(_LESION_PATTERN.fullmatch(parts[-1]))
    if not IMAGE_SUFFIX.search(path.name) or not (has_lesion_suffix or parts[-1] in _MASK_SUFFIXES):
        return False
    if "label" in entities:
        return entities["label"] == "l" or bool(_LESION_PATTERN.fullmatch(entities["label"]))
    return any(map(_LESION_PATTERN.fullmatch, [entities.get("desc", ""), *parts]))
