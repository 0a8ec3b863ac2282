"""Draw axial slices of a 1 mm lesion overlap map and save an SVG, against nilearn, on one core."""

import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
from matplotlib.figure import Figure
from nilearn.plotting import plot_stat_map
from threadpoolctl import threadpool_limits

from lesionflow.inputs.images.masks import read_masks
from lesionflow.report.plotting.brain_maps import (
    SLICE_COUNT,
    SLICE_ROW_HEIGHT,
    Volume,
    choose_slice_coordinates,
    plot_slices,
)
from lesionflow.report.plotting.style import FIGURE_WIDTH, save_figure
from lesionflow.storage.nifti import TEMPLATE
from measure import get_data_directory, measure_seconds, print_table, read_soop_participants


def compute_overlap(participant_count: int | None = None) -> Volume:
    """Return the lesion overlap of the first `participant_count` SOOP participants, or of all."""
    mask_directory = get_data_directory() / "soop/lesions"
    paths_by_id = {
        str(participant_id): mask_directory / f"bwsr{participant_id}_lesion.nii.gz"
        for participant_id in read_soop_participants()["participant_id"][:participant_count]
    }
    lesions, _ = read_masks(paths_by_id, None, None)
    return lesions.grid, lesions.grid.reshape_to_volume(lesions.count_overlap())


def measure_plotting(overlap: Volume, output_directory: Path) -> dict[str, tuple[float, int]]:
    """Return (seconds, SVG bytes) by library, for the same slices, template and figure size."""
    grid, values = overlap
    image = nib.Nifti1Image(values.astype(np.float32), grid.affine)
    coordinates = choose_slice_coordinates(overlap)
    # In memory for nilearn too, because `plot_slices` caches its template.
    template_file = nib.load(TEMPLATE)
    template = nib.Nifti1Image(np.asanyarray(template_file.dataobj), template_file.affine)

    def plot_with_lesionflow() -> Figure:
        return plot_slices(overlap, "Participants with a lesion")

    def plot_with_nilearn() -> Figure:
        figure = Figure(figsize=(FIGURE_WIDTH, SLICE_ROW_HEIGHT))
        plot_stat_map(
            image,
            template,
            coordinates,
            display_mode="z",
            figure=figure,
            cmap="plasma",
            black_bg=False,
        )
        return figure

    plotters = {"lesionflow": plot_with_lesionflow, "nilearn's `plot_stat_map`": plot_with_nilearn}
    measurements = {}
    for name, plot in plotters.items():
        path = output_directory / f"{plot.__name__}.svg"
        duration = measure_seconds(lambda plot=plot, path=path: save_figure(plot(), path))
        measurements[name] = duration, path.stat().st_size
    return measurements


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary_directory, threadpool_limits(1):
        measurements = measure_plotting(compute_overlap(), Path(temporary_directory))
    lesionflow_seconds, _ = measurements["lesionflow"]
    print_table(
        [f"{SLICE_COUNT} axial slices at 1 mm", "Time", "Against lesionflow", "SVG size"],
        (
            [
                name,
                f"{duration:.2f} s",
                f"{duration / lesionflow_seconds:.1f}×",
                f"{size / 1000:.0f} kB",
            ]
            for name, (duration, size) in measurements.items()
        ),
    )


if __name__ == "__main__":
    main()
