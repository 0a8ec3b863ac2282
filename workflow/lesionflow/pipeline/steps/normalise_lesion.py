"""Register one participant's mask and scan to standard space, and score the fit."""

from pathlib import Path
from typing import Any

import numpy as np

from lesionflow.inputs.images.registration import normalise_lesion
from lesionflow.storage.files import write_json
from lesionflow.storage.nifti import TEMPLATE, write_nifti


def run(settings: dict[str, Any], mask: Path, fit: Path, scan: Path) -> None:
    """`scan` receives the normalised scan in 8 bits, or without a scan the template."""
    files = {role: Path(f) if isinstance(f, str) else f for role, f in settings["files"].items()}
    template = Path(settings["template"] or TEMPLATE)
    result = normalise_lesion(files, template, settings["threshold"], settings["seed"])
    write_nifti(mask, result.grid, result.lesion.astype(np.uint8))
    background = (result.template if result.scan is None else result.scan).clip(0)
    write_nifti(scan, result.grid, (255 * background / (background.max() or 1)).astype(np.uint8))
    write_json(
        fit,
        {
            "fit": result.fit,
            "native_volume": result.native_volume_ml,
            "cut_at": result.applied_threshold,
        },
    )
