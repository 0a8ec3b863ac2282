"""Where the workflow's own files are, in a clone or in an installed package."""

from importlib.resources import files
from pathlib import Path

PACKAGE_DIRECTORY = Path(str(files("lesionflow"))).resolve()
_INSTALLED_ROOT = PACKAGE_DIRECTORY / "_workflow"
ROOT = _INSTALLED_ROOT if _INSTALLED_ROOT.is_dir() else PACKAGE_DIRECTORY.parents[1]
