from dataclasses import replace

import numpy as np
import pandas as pd

from lesionflow.core.cohort import Cohort
from lesionflow.core.spatial import Atlas, Grid


def test_all_that_maps_and_models_store_changes_the_fingerprint():
    atlas = Atlas(Grid((2, 1, 1), (0, 0, 0), (1, 1, 1)), np.array([1, 2]), ["A", "B"])
    cohort = Cohort(pd.DataFrame({"A": [0.5], "B": [0.0]}), pd.DataFrame(index=[0]), atlas=atlas)
    variants = [
        cohort,
        replace(cohort, atlas=replace(atlas, names=["B", "A"])),
        replace(cohort, recode={"B": {"999": "0"}}),
        replace(cohort, mask_settings={"threshold": 0.2}),
    ]
    assert len({variant.compute_fingerprint([]) for variant in variants}) == len(variants)
