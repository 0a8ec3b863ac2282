"""Choosing the registration template that matches an atlas's space."""

import os
from collections.abc import Collection
from pathlib import Path

from lesionflow.exceptions import InputError, format_examples
from lesionflow.inputs.cohort.image_settings import AtlasSettings

DEFAULT_SPACE = "MNI152NLin2009aSym"  # of the template that nilearn ships
# The `template` that each of nilearn's fetchers declares.
FETCHED_SPACES = {
    "aal": "MNIColin27",
    "basc_multiscale_2015": "MNI152sym",
    "destrieux_2009": "fsaverage",
    "harvard_oxford": "MNI152NLin6Asym",
    "schaefer_2018": "MNI152NLin6Asym",
    "talairach": "Talairach",
    "yeo_2011": "MNI152NLin6Asym",
}
# Brain-only templates that other packages install.
INSTALLED_TEMPLATES = {
    "MNIColin27": "/usr/share/mricron/templates/ch2bet.nii.gz",
    "MNI152NLin6Asym": "$FSLDIR/data/standard/MNI152_T1_1mm_brain.nii.gz",
}


def find_template(atlases: Collection[AtlasSettings]) -> Path | None:
    """Return the template for the last of `atlases`, or None for the default template.

    The preceding entries are its components, whose spaces apply if it states no space.
    """
    stated_spaces = [_get_space(atlas) for atlas in atlases]
    spaces = sorted(set(filter(None, stated_spaces[-1:])) or set(filter(None, stated_spaces)))
    if spaces in ([], [DEFAULT_SPACE]):
        return None
    location = INSTALLED_TEMPLATES.get(spaces[0]) if len(spaces) == 1 else None
    if location and (path := Path(os.path.expandvars(location))).is_file():
        return path
    raise InputError(
        f"the atlas is in the space {format_examples(spaces)}, and the default template in {DEFAULT_SPACE!r}. "
        "Set `lesions.normalise.template` to a brain-only image in the atlas's space"
        + (f", such as {location}." if location else ".")
    )


def _get_space(atlas: AtlasSettings) -> str | None:
    if atlas.space or not atlas.fetch:
        return atlas.space
    return FETCHED_SPACES.get(atlas.fetch, "unknown")
