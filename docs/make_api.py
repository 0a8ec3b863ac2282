"""Print docs/reference/api.md from `lesionflow.__all__`. `make docs` runs this script."""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable
from typing import Any

import lesionflow
from lesionflow.api import types

INTRODUCTION = """\
# Python API

<!-- fmt:off -->

`make docs` generates this page from the signatures and docstrings of everything that `lesionflow`
exports. The [Python guide](../guide/python.md) has worked examples, and [Results](results.md)
defines the columns of every table. Import these names from `lesionflow` itself."""
LIST_SECTIONS = ("Parameters", "Attributes", "Returns", "Raises")


def format_code(code: str) -> str:
    return f"```python\n{code}\n```"


def format_signature(function: Callable[..., Any]) -> str:
    """Read the signature from the source, because `inspect` would expand the type aliases."""
    [node] = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    assert isinstance(node, ast.FunctionDef)
    annotations = {
        argument.arg: f": {ast.unparse(argument.annotation)}"
        for argument in ast.walk(node.args)
        if isinstance(argument, ast.arg) and argument.annotation
    }
    entries = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in entries:
            entries.append("*")
        prefix = "**" if parameter.kind is parameter.VAR_KEYWORD else ""
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        entries.append(f"{prefix}{name}{annotations.get(name, '')}{default}")
    parameters = "".join(f"    {entry},\n" for entry in entries).replace("'", '"')
    return format_code(f"def {node.name}(\n{parameters}) -> {ast.unparse(node.returns)}: ...")


def format_list_item(entry: str) -> str:
    """Convert a numpydoc entry. Its default is omitted, because the signature shows it."""
    header, _, description = entry.partition("\n")
    return f"- `{header.partition(' : ')[0]}`: {' '.join(description.split())}"


def format_docstring(value: Any) -> str:
    """Convert the numpydoc docstring of `value` to Markdown."""
    docstring = inspect.getdoc(value)
    assert docstring, f"{value!r} has no docstring"
    summary, *sections = re.split(r"^(.+)\n-{3,}\n", docstring.replace("``", "`"), flags=re.M)
    blocks = [summary.strip()]
    for title, body in zip(sections[::2], map(str.strip, sections[1::2]), strict=True):
        if title in LIST_SECTIONS:
            body = "\n".join(map(format_list_item, re.split(r"\n+(?=\S)", body)))
        elif title == "Examples":
            body = f"```pycon\n{body}\n```"
        blocks += [f"**{title}**", body]
    return "\n\n".join(blocks)


def format_class(cls: type) -> str:
    bases = ", ".join(base.__name__ for base in cls.__bases__ if base is not object)
    declaration = f"class {cls.__name__}({bases}): ...".replace("()", "")
    blocks = [format_code(declaration), format_docstring(cls)]
    members = {name: value for name, value in vars(cls).items() if not name.startswith("_")}
    rows = [
        f"| `{name}` | {' '.join(format_docstring(value).split())} |"
        for name, value in members.items()
        if isinstance(value, property)
    ]
    if rows:
        blocks.append("\n".join(["| Property | Content |", "| --- | --- |", *rows]))
    for name, value in members.items():
        if inspect.isfunction(value):
            heading = f"#### {cls.__name__}.{name}"
            blocks += [heading, format_signature(value), format_docstring(value)]
    return "\n\n".join(blocks)


def format_type_aliases() -> str:
    source = inspect.getsource(types)
    definitions = [
        ast.get_source_segment(source, node) or ""
        for node in ast.parse(source).body
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.ClassDef)
    ]
    return format_code("\n\n\n".join(definitions))


def render_page() -> str:
    functions, classes = [], []
    for name in lesionflow.__all__:
        value = getattr(lesionflow, name)
        if inspect.isclass(value):
            classes += [f"### {name}", format_class(value)]
        else:
            functions += [f"### {name}", format_signature(value), format_docstring(value)]
    index = ", ".join(f"[`{name}`](#{name.lower()})" for name in lesionflow.__all__)
    aliases = ["The signatures use these type aliases.", format_type_aliases()]
    blocks = [INTRODUCTION, index, "## Functions", *functions, "## Classes", *classes]
    return "\n\n".join([*blocks, "## Argument types", *aliases])


if __name__ == "__main__":
    print(render_page())
