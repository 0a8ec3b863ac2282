"""Numba compilation, cached in a way that is safe on a cluster.

Numba's own cache sits beside the source, misses edits to imported functions, and can mix up
its entries when processes add different ones at once. So each combination of code, processor
and argument types gets a directory of its own, in which racing jobs write the same thing.
"""

import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from llvmlite import binding

from lesionflow.utils.hashing import compute_code_digest, compute_digest

F = TypeVar("F", bound=Callable[..., Any])
_INNER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
_OUTER = {"nogil": True, "error_model": "numpy"}
_compile_lock = threading.Lock()


def jit_inline(function: F) -> F:
    """Mark a function that only compiled code calls."""
    return cast(F, numba.njit(function, forceinline=True, **_INNER))


def jit_fastmath(function: F) -> F:
    """The same, for loops whose sums may be taken in any order."""
    return cast(F, numba.njit(function, fastmath={"reassoc", "contract", "nsz", "nnan"}, **_INNER))


def jit_cached(function: F) -> F:
    """Compile a function on its first call. It releases the GIL, so threads run it in parallel."""
    ready: dict[tuple[Any, ...], Callable[..., Any]] = {}

    @wraps(function)
    def call(*args: Any) -> Any:
        kinds = tuple(_get_type_key(arg) for arg in args)
        if kinds not in ready:
            with _compile_lock:
                if kinds not in ready:
                    ready[kinds] = _compile_function(
                        function, tuple(numba.typeof(arg) for arg in args)
                    )
        return ready[kinds](*args)

    return cast(F, call)


def _get_type_key(value: Any) -> Any:
    """What decides a value's Numba type, found much faster than by `numba.typeof`."""
    if isinstance(value, tuple):
        return tuple(_get_type_key(item) for item in value)
    if hasattr(value, "flags"):
        return value.dtype, value.ndim, value.flags.c_contiguous, value.flags.writeable
    return type(value)


def _compile_function(
    function: Callable[..., Any], signature: tuple[Any, ...]
) -> Callable[..., Any]:
    processor = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    key = compute_digest(
        compute_code_digest(function.__module__), processor, str(signature), numba.__version__
    )
    previous = numba.config.CACHE_DIR
    try:
        for directory in _list_cache_directories():
            numba.config.CACHE_DIR = str(directory / key)
            # A full quota shows only when Numba writes, after the directory passed its check.
            with suppress(OSError):
                (directory / key).mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=directory / key).close()
                return numba.njit(signature, cache=True, **_OUTER)(function)
    finally:
        numba.config.CACHE_DIR = previous
    return numba.njit(signature, **_OUTER)(function)


def _list_cache_directories() -> list[Path]:
    """Return the directories for compiled code, by preference. The workflow names the last."""
    candidates = [
        os.environ.get("NUMBA_CACHE_DIR"),
        platformdirs.user_cache_dir("lesionflow"),
        os.environ.get("LESIONFLOW_SPARE_CACHE"),
    ]
    return [Path(candidate) for candidate in candidates if candidate]
