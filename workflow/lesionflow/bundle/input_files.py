"""A config's input files: their checksums, and their paths in a bundle."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lesionflow.config.models import Config
from lesionflow.exceptions import InputError
from lesionflow.inputs.cohort.inventory import SINGLE_FILE, InputFiles
from lesionflow.inputs.cohort.sources import CohortSources, discover_sources
from lesionflow.utils.filenames import escape_file_name, list_file_parts
from lesionflow.utils.hashing import compute_digest, compute_file_digest

PRIME = 2**127 - 1


def discover_cohorts(config: Config) -> dict[str, CohortSources | None]:
    """Return each cohort's selected participants and files, or None for a synthetic cohort."""
    return {
        name: None
        if cohort.synthetic
        else discover_sources(cohort, config.create_cohort_request(name).scales)
        for name, cohort in config.cohorts.items()
    }


def get_bundle_directory(files: InputFiles, participant_id: str) -> Path:
    if participant_id.startswith(".") or "/" in participant_id:
        raise InputError(f"the id {participant_id!r} cannot name a bundle directory. Rename it.")
    return Path("inputs", *(escape_file_name(str(part)) for part in files.key_path), participant_id)


def compute_checksum(files: InputFiles) -> dict[str, Any]:
    """For many files, two sums that can point to a changed one, yet identify nobody's file."""
    digests = {key: _hash_parts(path) for key, path in files.paths.items()}
    if SINGLE_FILE in digests:
        return {"sha256": " ".join(digests[SINGLE_FILE])}
    numbers = [int(compute_digest(key, parts), 16) for key, parts in digests.items()]
    sums = [sum(n * i**power for i, n in enumerate(numbers)) % PRIME for power in (0, 1)]
    return {"files": len(numbers), "digest": compute_digest(numbers), "sums": list(map(str, sums))}


def describe_change(files: InputFiles, published: Mapping[str, Any]) -> str | None:
    """Return how `files` differ from the `published` checksum, or None if they do not."""
    current, paths = compute_checksum(files), list(files.paths.values())
    if current == published:
        return None
    if current.get("files") != published.get("files"):
        return (
            f"there are {current.get('files')} files, and {published.get('files')} were published"
        )
    index = 0
    if "sums" in current:
        unweighted, weighted = (
            int(a) - int(b) for a, b in zip(current["sums"], published["sums"], strict=True)
        )
        index = weighted * pow(unweighted, PRIME - 2, PRIME) % PRIME
    return f"{paths[index]} has changed" if index < len(paths) else "several files have changed"


def _hash_parts(path: Path) -> list[str]:
    if not path.is_file():
        raise InputError(
            f"{path}: no such file. Correct the config that says where the inputs are."
        )
    return list(map(compute_file_digest, list_file_parts(path)))
