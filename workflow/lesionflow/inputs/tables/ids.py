"""Participant ids. They are compared as text, and similar ids are never merged silently."""

import re
from collections.abc import Collection

from lesionflow.exceptions import InputError, format_examples

_IMAGE_EXTENSIONS = r"nii(\.gz)?|voi|hdr|img(\.gz)?|nrrd|mg[hz]"
IMAGE_SUFFIX = re.compile(rf"\.({_IMAGE_EXTENSIONS})$", re.IGNORECASE)
# NiiStat stores each participant's images in a .mat file, which its sheet names.
FILE_ID_SUFFIX = re.compile(rf"\.({_IMAGE_EXTENSIONS}|mat)$", re.IGNORECASE)
_INTEGER_WITH_DECIMALS = re.compile(r"[0-9]+[.,]0+")


def normalise_ids(cells: list[str]) -> list[str]:
    """Remove a decimal part or a file extension that every id has."""
    if all(
        map(_INTEGER_WITH_DECIMALS.fullmatch, filter(None, cells))
    ):  # a spreadsheet made them decimals
        return [re.split("[.,]", cell)[0] for cell in cells]
    if all(map(FILE_ID_SUFFIX.search, filter(None, cells))):
        return [FILE_ID_SUFFIX.sub("", re.split(r"[/\\]", cell)[-1]) for cell in cells]
    return cells


def check_join(
    first_ids: Collection[str], second_ids: Collection[str], first_source: str, second_source: str
) -> None:
    """Raise `InputError` if two sources share no id, or spell one id in two ways."""
    unmatched_ids = {
        _get_similarity_key(participant_id): participant_id
        for participant_id in set(second_ids) - set(first_ids)
    }
    for participant_id in sorted(set(first_ids) - set(second_ids)):
        key = _get_similarity_key(participant_id)
        if key in unmatched_ids:
            raise InputError(
                f"{first_source} has the id {participant_id!r}, and {second_source} has "
                f"{unmatched_ids[key]!r}. If they are the same participant, use the same spelling "
                "(spreadsheets drop leading zeros unless the column is text). If not, rename one."
            )
    if not set(first_ids) & set(second_ids):
        raise InputError(
            f"no id matches: {first_source} has {format_examples(first_ids)}, and {second_source} "
            f"has {format_examples(second_ids)}. Use the same ids, or set `id:` to another column."
        )


def _get_similarity_key(participant_id: str) -> str:
    """Remove letter case, a `sub-` prefix, a zero decimal part and leading zeros."""
    key = re.sub(r"^sub[-_]|[.,]0+$", "", participant_id.casefold())
    return re.sub(r"(?<![0-9])0+(?=[0-9])", "", key)
