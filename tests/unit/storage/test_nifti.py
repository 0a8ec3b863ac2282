from pathlib import Path

from nilearn.datasets import MNI152_FILE_PATH

from lesionflow.storage.nifti import TEMPLATE


def test_template_is_the_one_that_nilearn_exports():
    assert Path(MNI152_FILE_PATH) == TEMPLATE
