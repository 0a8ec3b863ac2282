"""Reading, combining and grouping atlases. Hemispheres are determined from coordinates."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import yaml

from lesionflow.core.cohort import ID
from lesionflow.core.spatial import Atlas, classify_hemisphere
from lesionflow.exceptions import ErrorCollector, InputError, format_suggestion
from lesionflow.inputs.atlases.hemispheres import (
    parse_hemisphere,
    strip_hemisphere,
    swap_hemisphere,
)
from lesionflow.inputs.atlases.labels import Label, convert_labels, read_labels
from lesionflow.inputs.cohort.image_settings import AtlasSettings, LabelFile
from lesionflow.inputs.images.formats import read_image
from lesionflow.inputs.images.resampling import (
    compute_bounding_grid,
    get_ras_grid,
    resample_nearest,
    resample_to_dense,
)
from lesionflow.inputs.images.volume import ImageSource
from lesionflow.utils.package_paths import ROOT

MAX_LABELS = 5000
# Of a region's voxels. Up to 20% of a medial AAL region lies across the midline.
MIN_HEMISPHERE_FRACTION = 0.7


def build_atlas(name: str, atlases: Mapping[str, AtlasSettings]) -> Atlas:
    """Build `atlases[name]`. A fetched atlas must already have its `image` and `labels` set."""
    settings = atlases[name]
    if settings.combine:
        atlas = _combine_atlases([build_atlas(part, atlases) for part in settings.combine])
    else:
        assert settings.image
        atlas = read_atlas(settings.image, settings.labels)
    if settings.hemisphere:
        atlas = _restrict_to_hemisphere(atlas, settings.hemisphere)
    errors = ErrorCollector()
    with errors.collect(f"atlases.{name}: "):
        atlas = _group_regions(atlas, settings)
    errors.raise_if_any()
    return atlas


def read_atlas(image_path: ImageSource, labels: LabelFile | Mapping[int, str] | None) -> Atlas:
    """Read a label image. Without `labels`, each region is named by its label index."""
    image = read_image(image_path)
    rounded_values = np.round(image.values)
    if (
        not len(rounded_values)
        or np.abs(image.values - rounded_values).max() > 1e-3
        or not 0 <= rounded_values.min() <= rounded_values.max() < 1e7
    ):
        raise InputError(
            f"{image_path}: the voxel values are not non-negative integer labels. Give the atlas's "
            "label image, and resample labels only by nearest neighbour."
        )
    voxel_labels = rounded_values.astype(int)
    is_used = np.bincount(voxel_labels) > 0
    is_used[0] = False
    indices = np.flatnonzero(is_used).tolist()
    if len(indices) > MAX_LABELS:
        raise InputError(
            f"{image_path}: the image has {len(indices):,} labels, and the limit is "
            f"{MAX_LABELS:,}. Give an atlas, not a scan."
        )
    grid = get_ras_grid(image.header)
    codes_by_label = is_used.cumsum(dtype=np.int16)
    codes = resample_to_dense(image, codes_by_label[voxel_labels], grid)
    atlas = Atlas(grid, codes, list(map(str, indices)))
    return _assign_region_names(atlas, indices, labels) if labels else atlas


def _assign_region_names(
    atlas: Atlas, indices: list[int], source: LabelFile | Mapping[int, str]
) -> Atlas:
    """Name the regions, and correct each name whose hemisphere contradicts the coordinates."""
    labels = (
        read_labels(source, indices)
        if isinstance(source, LabelFile)
        else convert_labels(source, indices)
    )
    names, corrections = [], []
    actual_sides = [
        classify_hemisphere(fraction, MIN_HEMISPHERE_FRACTION)
        for fraction in atlas.compute_left_shares()
    ]
    for index, side in zip(indices, actual_sides, strict=True):
        name, stated_side = labels.get(index, Label("", None))
        names.append(name or str(index))
        if stated_side and side not in (stated_side, "bilateral"):
            names[-1] = swap_hemisphere(name) if parse_hemisphere(name) else f"{name}_{side}"
            corrections.append((name, names[-1], side))
    suffixes = [
        f"{index}_{side}".removesuffix("_bilateral")
        for index, side in zip(indices, actual_sides, strict=True)
    ]
    return replace(atlas, names=_deduplicate_names(names, suffixes), corrections=corrections)


def _deduplicate_names(names: list[str], suffixes: Sequence[object]) -> list[str]:
    """Append its suffix to each repeated name, and then its position if it is still repeated."""
    counts = Counter([*names, ID])
    suffixed_names = [
        f"{name}_{suffix}" if counts[name] > 1 else name
        for name, suffix in zip(names, suffixes, strict=True)
    ]
    if suffixed_names == names:
        return names
    return _deduplicate_names(suffixed_names, range(1, len(names) + 1))


def _combine_atlases(parts: list[Atlas]) -> Atlas:
    """Merge `parts` on the lattice of the first. The earlier part takes precedence in overlaps."""
    grid = compute_bounding_grid([part.grid for part in parts], parts[0].grid)
    codes, names, suffixes = np.zeros(grid.size, np.int16), list[str](), list[int]()
    for part_number, part in enumerate(parts, start=1):
        voxels, values = resample_nearest(part.grid, part.grid.reshape_to_volume(part.codes), grid)
        is_unassigned = codes[voxels] == 0
        codes[voxels[is_unassigned]] = values[is_unassigned] + len(names)
        names, suffixes = names + part.names, suffixes + [part_number] * len(part.names)
    corrections = [row for part in parts for row in part.corrections]
    atlas = Atlas(grid, codes, _deduplicate_names(names, suffixes), corrections)
    return _drop_empty_regions(atlas)


def _restrict_to_hemisphere(atlas: Atlas, side: str) -> Atlas:
    """Keep or drop each unilateral region entirely, and split bilateral regions at the midline."""
    region_sides = np.array(
        [
            classify_hemisphere(left_fraction, 0.5 if parse_hemisphere(name) else 0.9)
            for left_fraction, name in zip(atlas.compute_left_shares(), atlas.names, strict=True)
        ]
    )
    voxels = np.flatnonzero(atlas.codes)
    region_indices = atlas.codes[voxels] - 1
    is_region_on_side = (region_sides == side)[region_indices]
    is_region_bilateral = (region_sides == "bilateral")[region_indices]
    is_voxel_on_side = atlas.grid.get_left_weights(voxels) == (side == "left")
    is_kept = is_region_on_side | (is_region_bilateral & is_voxel_on_side)
    codes = atlas.codes.copy()
    codes[voxels[~is_kept]] = 0
    return _drop_empty_regions(replace(atlas, codes=codes))


def _group_regions(atlas: Atlas, settings: AtlasSettings) -> Atlas:
    """Apply the `groups`, `drop` and `rest` settings."""
    groups, drop, rest = settings.groups, settings.drop, settings.rest
    if isinstance(groups, str):
        preset = yaml.safe_load((ROOT / f"resources/{groups}.yaml").read_bytes())
        groups = preset["groups"]
        drop = drop + preset["drop"]
        rest = rest or preset["rest"]
    errors, new_names = ErrorCollector(), dict[str, str]()
    for group, patterns in [*groups.items(), ("", drop)]:
        for pattern in patterns:
            with errors.collect():
                for name in _match_region_names(pattern, atlas.names):
                    if new_names.setdefault(name, group) != group:
                        raise InputError(
                            f"the label {name!r} is listed twice in `groups` and `drop`. Remove "
                            "one entry."
                        )
    ungrouped = {name: rest or name for name in atlas.names if name not in new_names}
    for name in set(ungrouped.values()) & set(groups) - {rest}:
        errors.append(
            f"the group {name!r} has the same name as a label that it does not contain. Rename it."
        )
    errors.raise_if_any()
    grouped = {name: group for name, group in new_names.items() if group}
    return _relabel_regions(atlas, grouped | ungrouped)


def _match_region_names(pattern: str, names: list[str]) -> list[str]:
    """Return the names that match `pattern`, with or without their hemisphere.

    Matching ignores case, and treats spaces and underscores as equal.
    """

    def normalise_name(text: str) -> str:
        return re.sub(r"[\s_]+", "_", text.casefold())

    regex = re.compile(".*".join(map(re.escape, normalise_name(pattern).split("*"))))
    matches = [
        name
        for name in names
        if regex.fullmatch(normalise_name(name))
        or regex.fullmatch(normalise_name(strip_hemisphere(name)))
    ]
    if not matches:
        raise InputError(f"no label matches {pattern!r}. {format_suggestion(pattern, names)}")
    return matches


def _drop_empty_regions(atlas: Atlas) -> Atlas:
    return _relabel_regions(atlas, {name: name for name in atlas.names})


def _relabel_regions(atlas: Atlas, new_names: Mapping[str, str]) -> Atlas:
    """Rename and order regions by `new_names`. Drop those that are unmapped or have no voxels."""
    nonempty_names = {name for name, size in zip(atlas.names, atlas.sizes, strict=True) if size}
    names = list(
        dict.fromkeys(
            new_name for old_name, new_name in new_names.items() if old_name in nonempty_names
        )
    )
    if not names:
        raise InputError("no region of the atlas remains. Check `hemisphere` and `drop`.")
    codes_by_name = {name: code for code, name in enumerate(names, start=1)}
    lookup = np.array(
        [0, *(codes_by_name.get(new_names.get(old_name, ""), 0) for old_name in atlas.names)],
        np.int16,
    )
    return replace(atlas, codes=lookup[atlas.codes], names=names)
