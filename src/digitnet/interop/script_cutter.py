"""Cutting a module down to a stand-alone script, as text: comments are kept, and nothing is imported."""

import ast
import re
import sys
from collections.abc import Iterator
from importlib import resources
from typing import Any


def read_source(module: str) -> str:
    path = module.removeprefix("digitnet.").replace(".", "/") + ".py"
    return resources.files("digitnet").joinpath(path).read_text(encoding="utf-8")


def with_constants(source: str, constants: dict[str, Any]) -> str:
    """Give the constants these values, and replace each `if` that they decide by the branch that it takes."""
    constants = {name: value for name, value in constants.items() if f"\n{name} = " in source}
    for name, value in constants.items():
        source = re.sub(rf"\n{name} = .*?(?=  #|\n)", f"\n{name} = {literal(value)}", source)
    lines = source.splitlines()
    while node := _decided(ast.parse("\n".join(lines)), constants):
        end_of_body = _last_line(node.body[-1])
        if eval(ast.unparse(node.test), {}, constants):  # our own source, on numbers and checked names
            kept = [line[4:] for line in lines[node.lineno : end_of_body]]
        elif node.orelse and lines[end_of_body].lstrip().startswith("elif"):
            kept = [lines[end_of_body].replace("elif", "if", 1), *lines[end_of_body + 1 : node.end_lineno]]
        else:
            kept = [line[4:] for line in lines[end_of_body + 1 : node.end_lineno]]
        lines[node.lineno - 1 : node.end_lineno] = kept
    return "\n".join(lines)


def stand_alone(source: str) -> str:
    """The module's last statement and all that it needs, with our imports replaced by their definitions."""
    statements = list(_needed(source, _names(ast.parse(source).body[-1])))
    imports = sorted({text for node, text in statements if isinstance(node, ast.Import | ast.ImportFrom)})
    standard = [text for text in imports if text.split()[1].split(".")[0] in sys.stdlib_module_names]
    constants = dict.fromkeys(text for node, text in statements if isinstance(node, ast.Assign))
    definitions = [text for node, text in statements if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    definitions.sort(key=lambda text: text.startswith("def main("))
    groups = [
        sorted(group, key=lambda text: text.startswith("from"))
        for group in (standard, [text for text in imports if text not in standard])
    ]
    head = "\n\n".join("\n".join(group) for group in (*groups, constants))
    return "\n\n\n".join([head, *definitions, _text(source, ast.parse(source).body[-1])]) + "\n"


def literal(value: object) -> str:
    """As a person would type it: 255, 0.1307 or "cosine"."""
    return repr(value).removesuffix(".0").replace("'", '"')


def _decided(tree: ast.AST, constants: dict[str, Any]) -> ast.If | None:
    found = (node for node in ast.walk(tree) if isinstance(node, ast.If))
    return next((node for node in found if _names(node.test) <= constants.keys()), None)


def _needed(source: str, names: set[str]) -> Iterator[tuple[ast.stmt, str]]:
    """The top-level statements that define these names and all that those use: first the module's own."""
    statements: list[ast.stmt] = []
    body = ast.parse(source).body
    while more := [node for node in body if node not in statements and _defined(node) & names]:
        statements += more
        names = names.union(*map(_names, more))
    for node in sorted(statements, key=lambda node: (isinstance(node, ast.ImportFrom), node.lineno)):
        if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith("digitnet."):
            yield from _needed(read_source(node.module), _defined(node) & names)
        else:
            yield node, _text(source, node)


def _defined(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name for alias in node.names}
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    return _names(node.targets[0]) if isinstance(node, ast.Assign) else set()


def _names(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _text(source: str, node: ast.stmt) -> str:
    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
    return "\n".join(source.splitlines()[first - 1 : node.end_lineno])


def _last_line(node: ast.stmt) -> int:
    return node.end_lineno or node.lineno
