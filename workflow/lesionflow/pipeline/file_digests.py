"""SHA-256 of files, cached by their metadata so that an unchanged rerun reads none of them."""

import json
import time
from contextlib import suppress
from pathlib import Path

from lesionflow.exceptions import InputError
from lesionflow.storage.files import write_json
from lesionflow.utils.filenames import list_file_parts
from lesionflow.utils.hashing import compute_file_digest

# A file can change again without a new timestamp for this long, on the coarsest file systems.
TIMESTAMP_RESOLUTION_NS = 2 * 10**9


class FileDigests:
    """The signature includes the inode and ctime, which `tar`, `mv` and `touch` cannot preserve."""

    def __init__(self, cache_path: Path) -> None:
        self._cache_path = cache_path
        self._stored: dict[str, list[str]] = {}
        self._used: dict[str, list[str]] = {}
        with suppress(OSError, ValueError, KeyError):
            self._stored = json.loads(cache_path.read_bytes())["files"]

    def get_digest(self, path: Path) -> str:
        status = path.stat()
        signature = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
        entry = self._used.get(str(path)) or self._stored.get(str(path))
        if entry and entry[0] == signature:
            self._used[str(path)] = entry
            return entry[1]
        is_settled = time.time_ns() - status.st_ctime_ns > TIMESTAMP_RESOLUTION_NS
        sha256 = compute_file_digest(path)
        if is_settled:
            self._used[str(path)] = [signature, sha256]
        return sha256

    def describe_input(self, path: Path) -> list[str]:
        """Return what determines how an input is read: its extension and the content of its parts."""
        try:
            return [path.suffix.lower(), *map(self.get_digest, list_file_parts(path))]
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}. Check the path.") from None

    def save(self) -> None:
        if self._used != self._stored:
            write_json(self._cache_path, {"files": self._used})
