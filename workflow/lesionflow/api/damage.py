"""The damage table of a set of masks."""

import pandas as pd

from lesionflow.api.arguments import check_keywords, load_atlas, resolve_core_count
from lesionflow.api.types import ImageLike, Labels, MaskCollection
from lesionflow.core.cohort import ID
from lesionflow.inputs.cohort.from_python import (
    IN_MEMORY_PATTERN,
    load_cohort_from_arguments,
    resolve_masks,
)
from lesionflow.inputs.cohort.loader import CohortRequest
from lesionflow.inputs.cohort.settings import CohortSettings
from lesionflow.inputs.images.quality import EXCLUSION_REASONS
from lesionflow.inputs.tables.reader import convert_frame_to_table


@check_keywords
def compute_damage_table(
    masks: MaskCollection,
    atlas: ImageLike,
    labels: Labels | None = None,
    *,
    mask_threshold: float | None = None,
    cores: int | None = None,
) -> pd.DataFrame:
    """Compute the damaged fraction of each atlas region for each mask.

    Parameters
    ----------
    masks
        Lesion masks in standard space: a path pattern with ``{id}``, a mapping from id to image, or
        a list, whose images get the ids 0, 1 and so on. An image is a path or a nibabel image.
    atlas
        A label image in the same space.
    labels
        A label table's path, or a mapping from voxel value to name. By default regions are named
        by number.
    mask_threshold
        The lowest value of a graded mask that counts as lesion. By default half of its scale.
    cores
        The number of threads. None or -1 uses all cores.

    Returns
    -------
    DataFrame
        The column ``participant_id``, and a column of fractions per region. Every mask has a row,
        also an empty one.

    Raises
    ------
    InputError
        If an argument or an image is invalid.

    Examples
    --------
    >>> damage = lesionflow.compute_damage_table("masks/{id}.nii.gz", "atlas.nii.gz", "atlas.tsv")
    """
    ids = list(dict(resolve_masks(masks, None)))
    lesions = {
        "masks": IN_MEMORY_PATTERN,
        "threshold": mask_threshold,
        "admit": list(EXCLUSION_REASONS),
    }
    settings = CohortSettings.parse({"participants": IN_MEMORY_PATTERN, "lesions": lesions})
    cohort = load_cohort_from_arguments(
        CohortRequest(settings=settings),
        convert_frame_to_table(pd.DataFrame({ID: ids}), None),
        masks,
        load_atlas(atlas, labels),
        resolve_core_count(cores),
    )
    return cohort.damage.reset_index()
