"""Draw one participant's normalised scan and lesion. A change of style repeats no registration."""

from pathlib import Path
from typing import Any

from lesionflow.inputs.images.formats import read_image
from lesionflow.inputs.images.resampling import resample_to_dense
from lesionflow.report.plotting.brain_maps import load_volume, plot_registration
from lesionflow.report.plotting.style import save_figure
from lesionflow.storage.nifti import TEMPLATE


def run(settings: dict[str, Any], mask: Path, scan: Path, output: Path) -> None:
    (grid, lesion), (_, scan_volume) = load_volume(mask), load_volume(scan)
    template = read_image(Path(settings["template"] or TEMPLATE))
    template_volume = grid.reshape_to_volume(resample_to_dense(template, template.values, grid))
    save_figure(plot_registration(grid, template_volume, scan_volume, lesion > 0), output)
