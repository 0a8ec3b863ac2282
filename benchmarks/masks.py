"""From masks to a damage table on one core, against nibabel, nilearn and decompression alone."""

import sys
import zlib
from collections.abc import Callable
from pathlib import Path

import nibabel as nib
import numpy as np
from isal import igzip
from threadpoolctl import threadpool_limits

from lesionflow.inputs.atlases.builder import read_atlas
from lesionflow.inputs.images.masks import read_masks
from measure import get_data_directory, measure_command, measure_seconds, print_table

ATLAS_PATH = get_data_directory() / "soop/ArterialAtlas136.nii.gz"
MASK_PATHS = sorted(get_data_directory().glob("soop/lesions/*.nii.gz"))


def compute_damage_with_lesionflow(paths: list[Path]) -> list[np.ndarray]:
    atlas = read_atlas(ATLAS_PATH, None)
    paths_by_id = {str(index): path for index, path in enumerate(paths)}
    lesions, _ = read_masks(paths_by_id, atlas.grid, None)
    return [atlas.count_voxels(voxels) / atlas.sizes for voxels in lesions.iterate_voxels()]


def compute_damage_with_nibabel(paths: list[Path]) -> list[np.ndarray]:
    """Load each mask and count its voxels per region. Assumes the atlas's grid; checks nothing."""
    # NIfTI data is in Fortran order, so these flat arrays are views, and are scanned sequentially.
    labels = np.asanyarray(nib.load(ATLAS_PATH).dataobj).ravel(order="F")
    sizes = np.bincount(labels)
    regions = np.flatnonzero(sizes[1:]) + 1
    damage = []
    for path in paths:
        mask = np.asanyarray(nib.load(path).dataobj).ravel(order="F")
        counts = np.bincount(labels[mask > 0], minlength=len(sizes))
        damage.append(counts[regions] / sizes[regions])
    return damage


def measure_per_mask(compute_damage: Callable[[list[Path]], object]) -> float:
    return measure_seconds(lambda: compute_damage(MASK_PATHS)) / len(MASK_PATHS)


def measure_nilearn() -> float:
    """Return the seconds per mask, on every 20th mask because nilearn is slow."""
    from nilearn.maskers import NiftiLabelsMasker

    masker, paths = NiftiLabelsMasker(ATLAS_PATH, standardize=None).fit(), MASK_PATHS[::20]
    return measure_seconds(lambda: [masker.transform(path) for path in paths], 1) / len(paths)


def measure_decompression(decompress: Callable[[bytes], bytes]) -> float:
    duration = measure_seconds(
        lambda: [len(decompress(path.read_bytes())) for path in MASK_PATHS], 1
    )
    return duration / len(MASK_PATHS)


def main() -> None:
    with threadpool_limits(1):
        durations = {
            "lesionflow": measure_per_mask(compute_damage_with_lesionflow),
            "nibabel and `np.bincount`": measure_per_mask(compute_damage_with_nibabel),
            "nilearn's `NiftiLabelsMasker`": measure_nilearn(),
            "Decompression alone, zlib": measure_decompression(
                lambda data: zlib.decompress(data, 31)
            ),
            "Decompression alone, ISA-L": measure_decompression(igzip.decompress),
        }
    rows = [
        [name, f"{1000 * duration:.1f} ms", f"{duration / durations['lesionflow']:.1f}×"]
        for name, duration in durations.items()
    ]
    print_table([f"{len(MASK_PATHS)} masks at 1 mm", "Per mask", "Against lesionflow"], rows)
    print_table(
        ["Masks", "Peak memory"],
        (
            [mask_count, f"{measure_command(sys.executable, __file__, mask_count)[1]:.0f} MB"]
            for mask_count in (100, 1000, 5000)
        ),
    )


if __name__ == "__main__":
    if sys.argv[1:]:  # the subprocess whose peak memory `main` measures
        compute_damage_with_lesionflow((MASK_PATHS * 6)[: int(sys.argv[1])])
    else:
        main()
