"""Downloading atlases through nilearn's fetchers, which cache them in `NILEARN_DATA`."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lesionflow.exceptions import InputError, format_suggestion
from lesionflow.storage.files import write_text
from lesionflow.storage.staging import write_atomically

# Every argument that chooses among an atlas's variants, because nilearn's defaults change.
PINNED_OPTIONS: dict[str, dict[str, Any]] = {
    "aal": {"version": "SPM12"},
    "basc_multiscale_2015": {"resolution": 7, "version": "sym"},
    "destrieux_2009": {"lateralized": True},
    "harvard_oxford": {"symmetric_split": False},
    "juelich": {"symmetric_split": False},
    "pauli_2017": {"atlas_type": "deterministic"},
    "schaefer_2018": {"n_rois": 400, "yeo_networks": 7, "resolution_mm": 1},
    "yeo_2011": {"n_networks": 7, "thickness": "thick"},
}


def fetch_atlas(name: str, options: Mapping[str, Any], image: Path, labels: Path) -> None:
    """Download the atlas `name`, and write its label image to `image` and table to `labels`."""
    from nilearn import datasets
    from nilearn.image import load_img

    available_names = [
        function_name.removeprefix("fetch_atlas_")
        for function_name in datasets.__all__
        if "fetch_atlas_" in function_name
    ]
    if name not in available_names:
        raise InputError(
            f"nilearn has no atlas {name!r}. {format_suggestion(name, available_names)}"
        )
    fetcher = getattr(datasets, f"fetch_atlas_{name}")
    options = {**PINNED_OPTIONS.get(name, {}), **options}
    try:
        inspect.signature(fetcher).bind(**options)
        atlas = fetcher(**options, verbose=0)
    except (TypeError, ValueError) as error:
        raise InputError(f"nilearn's fetch_atlas_{name}: {error}. Check `options`.") from None
    except OSError as error:
        raise InputError(
            f"the atlas {name!r} could not be downloaded ({type(error).__name__}). Run this once on "
            "a machine with internet access, or give its `image` and `labels`."
        ) from None
    if atlas.get("atlas_type") != "deterministic" or "maps" not in atlas:
        raise InputError(f"nilearn's {name!r} is not a label image. Choose a deterministic atlas.")
    with write_atomically(image) as temporary_path:
        load_img(atlas.maps).to_filename(temporary_path)
    write_text(labels, atlas.lut[["index", "name"]].to_csv(sep="\t", index=False))
