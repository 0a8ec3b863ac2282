"""The versions of what computed the results."""

import platform
import re
from contextlib import suppress
from functools import cache
from importlib import metadata


@cache
def get_software_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    needed = [
        requirement_text
        for requirement_text in metadata.requires("lesionflow") or []
        if "extra" not in requirement_text or "ants" in requirement_text
    ]
    for name in ["lesionflow", *(re.split(r"[^\w-]", requirement)[0] for requirement in needed)]:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
