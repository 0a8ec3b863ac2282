"""Hashes of data and of code, which decide what may be reused."""

import ast
import hashlib
import json
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import NamedTuple

from lesionflow.utils.package_paths import PACKAGE_DIRECTORY

PACKAGE_NAME = "lesionflow"
_BLOCK_FIELDS = ("body", "orelse", "finalbody", "handlers", "cases")


class _ParsedModule(NamedTuple):
    digest: str
    imports: frozenset[str]


def compute_digest(*parts: object) -> str:
    """Return a 64-bit hexadecimal hash of bytes and JSON-serialisable values."""
    total = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        total.update(hashlib.sha256(data).digest())
    return total.hexdigest()[:16]


def compute_file_digest(path: Path) -> str:
    """Return the SHA-256 of a file, as `sha256sum` prints it."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def compute_code_digest(*modules: str) -> str:
    """Hash the syntax of `modules` and of every lesionflow module that they import.

    Comments, docstrings and formatting do not affect the hash. An unknown module raises
    `ModuleNotFoundError`, because a constant hash would mark stale results as current.
    """
    digests: dict[str, str] = {}
    pending = list(modules)
    while pending:
        module = pending.pop()
        if module not in digests:
            parsed = _parse_module(module)
            digests[module] = parsed.digest
            pending += parsed.imports
    return compute_digest(digests)


def list_modules(package: str) -> list[str]:
    """Return every module under `package`, without importing any."""
    directory = PACKAGE_DIRECTORY.joinpath(*package.split(".")[1:])
    paths = (path.relative_to(directory).with_suffix("") for path in directory.rglob("[!._]*.py"))
    return [package, *sorted(".".join([package, *path.parts]) for path in paths)]


@cache
def _find_source(module: str) -> Path | None:
    root, *parts = module.split(".")
    path = PACKAGE_DIRECTORY.joinpath(*parts)
    candidates = [path / "__init__.py", path.with_suffix(".py")] if root == PACKAGE_NAME else []
    # The directory listing is case-sensitive on every file system, so a class matches no file.
    return next((p for p in candidates if p.is_file() and p in p.parent.iterdir()), None)


@cache
def _parse_module(module: str) -> _ParsedModule:
    path = _find_source(module)
    if path is None:
        raise ModuleNotFoundError(f"{module!r} is not a module in {PACKAGE_DIRECTORY}.")
    tree = ast.parse(path.read_bytes())
    parent = module.rpartition(".")[0]
    package = module if path.name == "__init__.py" else parent
    imports = {parent} if parent else set()
    for statement in _prune_and_walk(tree):
        imports.update(_list_imports(statement, package))
    template = path.with_suffix(".html")  # a module's template is part of its code
    template_bytes = template.read_bytes() if template.is_file() else b""
    return _ParsedModule(
        compute_digest(ast.dump(tree).encode(), template_bytes), frozenset(imports)
    )


def _prune_and_walk(node: ast.AST) -> Iterator[ast.AST]:
    """Yield all nested statements, after removing those without effect at run time."""
    for field in _BLOCK_FIELDS:
        block = getattr(node, field, [])
        block[:] = [statement for statement in block if not _is_inert(statement)]
        for statement in block:
            yield statement
            yield from _prune_and_walk(statement)


def _is_inert(statement: ast.AST) -> bool:
    match statement:
        case ast.Expr(ast.Constant(str())) | ast.If(ast.Name("TYPE_CHECKING"), _, []):
            return True
    return False


def _list_imports(statement: ast.AST, package: str) -> list[str]:
    """Return the lesionflow modules that `statement` imports."""
    names = []
    if isinstance(statement, ast.Import):
        names = [alias.name for alias in statement.names]
    elif isinstance(statement, ast.ImportFrom):
        source = resolve_name("." * statement.level + (statement.module or ""), package)
        # In `from a import b`, `b` is either a submodule or an attribute of `a`.
        names = [source, *filter(_find_source, (f"{source}.{a.name}" for a in statement.names))]
    return [name for name in names if name.partition(".")[0] == PACKAGE_NAME]
