"""Atomic writes. Within `stage_writes`, a job's files stay temporary until all are complete."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

TEMPORARY_PREFIX = ".lesionflow-"
_transactions: list[dict[Path, Path]] = []  # shared by a job's threads


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f"{TEMPORARY_PREFIX}{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield temporary_path
        if _transactions:
            _transactions[-1][path] = temporary_path
        else:
            temporary_path.replace(path)
    except BaseException:
        temporary_path.unlink(missing_ok=True)
        raise


@contextmanager
def stage_writes() -> Iterator[dict[Path, Path]]:
    """Yield the temporary file of each path written so far. Those not renamed are deleted."""
    staged: dict[Path, Path] = {}
    _transactions.append(staged)
    try:
        yield staged
    finally:
        _transactions.pop()
        for temporary_path in staged.values():
            temporary_path.unlink(missing_ok=True)


def copy_file(source: Path, target: Path) -> None:
    with write_atomically(target) as temporary_path:
        shutil.copyfile(source, temporary_path)
