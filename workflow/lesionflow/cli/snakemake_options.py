"""Snakemake's options for `lesionflow run`: the user's, over lesionflow's defaults."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from lesionflow.compute.threads import get_cpu_count
from lesionflow.utils.package_paths import ROOT

CGROUP_ROOT = Path("/sys/fs/cgroup")


def parse_snakemake_options(
    config: Path, tokens: Sequence[str], profiles: Sequence[str], slurm: Mapping[str, str | None]
) -> tuple[Any, Any]:
    """Return Snakemake's parser and parsed options.

    `words` are the user's options for Snakemake, and `slurm` the account and the partition.
    Snakemake replaces a repeated option as a whole, so entries are merged after parsing.
    """
    from snakemake.cli import parse_args

    profiles = [str(ROOT / "profiles/slurm") if name == "slurm" else name for name in profiles]
    # A later word overrides these. Without them, a `profiles/default` would override the user's.
    fixed_words = ["--snakefile", str(ROOT / "Snakefile"), "--workflow-profile", "none"]
    user_options = parse_args([*fixed_words, *_format_profiles(profiles), *tokens])[1]
    is_slurm = user_options.executor == "slurm"
    base_profile = str(ROOT / ("profiles/slurm" if is_slurm else "profiles/default"))
    profiles = list(dict.fromkeys([base_profile, *(user_options.profile or [])]))
    parser, options = parse_args([*fixed_words, *_format_profiles(profiles), *tokens])
    options.configfile = [config.absolute(), *(options.configfile or [])]
    if not is_slurm:
        options.cores = user_options.cores  # not the default profile's
    if options.executor in (None, "local"):
        _limit_local_resources(options)
    _add_slurm_resources(options, slurm)
    return parser, options


def get_memory_limit_mb() -> int:
    """Return the least of the physical memory, a SLURM allocation's and a container's."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20]
    limits.append(_get_integer_variable("SLURM_MEM_PER_NODE"))
    limits.append(_get_integer_variable("SLURM_MEM_PER_CPU") * _get_allocated_cpu_count())
    return min(limit for limit in (*limits, *_read_cgroup_limits_mb()) if limit > 0)


def _format_profiles(profiles: Sequence[str]) -> list[str]:
    return [f"--profile={profile}" for profile in profiles]


def _limit_local_resources(options: Any) -> None:
    from snakemake.resources import Resources

    if options.cores is None and options.jobs is None:
        options.cores = min(get_cpu_count(), _get_allocated_cpu_count() or get_cpu_count())
    resources = Resources.parse([f"mem_mb={get_memory_limit_mb()}"], allow_expressions=False)
    resources.update(options.resources)
    options.resources = resources


def _add_slurm_resources(options: Any, slurm: Mapping[str, str | None]) -> None:
    from snakemake.resources import Resources

    if entries := [f"slurm_{key}={value!r}" for key, value in slurm.items() if value]:
        options.default_resources = options.default_resources or Resources.default("full")
        options.default_resources.update(Resources.parse(entries, allow_expressions=True))


def _get_allocated_cpu_count() -> int:
    return _get_integer_variable("SLURM_CPUS_ON_NODE")


def _get_integer_variable(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0


def _read_cgroup_limits_mb() -> Iterator[int]:
    """Yield `memory.max` of this process's control group (version 2) and of its ancestors."""
    with suppress(OSError):
        group = Path(Path("/proc/self/cgroup").read_text().strip().rpartition("::/")[2])
        for directory in (group, *group.parents):
            with suppress(OSError, ValueError):
                yield int((CGROUP_ROOT / directory / "memory.max").read_text()) // 2**20
