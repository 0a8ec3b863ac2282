"""Turning users' names into text that is safe in a path, and ordering them."""

import hashlib
import re
from pathlib import Path

MAX_NAME_BYTES = 80  # bytes; leaves room for prefixes and suffixes on any file system


def escape_file_name(name: str) -> str:
    """One path component per name. Anything but letters, digits and `_.-` becomes `+XX`."""
    safe = re.sub(r"[^\w.-]|^[.-]|\.$", lambda m: "+" + m[0].encode().hex("+").upper(), name)
    if len(safe.encode()) <= MAX_NAME_BYTES:
        return safe
    start = safe.encode()[: MAX_NAME_BYTES - 13].decode(errors="ignore")
    return f"{start}+{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def get_natural_sort_key(name: str) -> tuple[list[str], str]:
    """A sort key under which `sub-2` comes before `sub-10`."""
    parts = re.split(r"([0-9]+)", name)
    return [part.zfill(30) if i % 2 else part for i, part in enumerate(parts)], name


def list_file_parts(path: Path) -> list[Path]:
    """Return the `.hdr` and the `.img` of a NIfTI pair, or else just `path`."""
    match = re.fullmatch(r"(.*)\.(hdr|img)(\.gz)?", path.name, re.IGNORECASE)
    if not match:
        return [path]
    extensions = ("HDR", "IMG") if match[2].isupper() else ("hdr", "img")
    return [path.with_name(f"{match[1]}.{end}{match[3] or ''}") for end in extensions]
