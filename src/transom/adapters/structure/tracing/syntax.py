"""The parsed source of live functions. Each file is read once."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import NamedTuple

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_RESPONDS = re.compile(r"^render|[rR]esponse|^(?:dispatch|redirect)$")


class Source(NamedTuple):
    #: By first line, decorators included, and name.
    definitions: dict[tuple[int, str], Definition]
    #: Module-level names that some function rebinds.
    rebound: frozenset[str]


@cache
def source_of(file: str) -> Source:
    try:
        tree = ast.parse(Path(file).read_bytes())
    except (OSError, SyntaxError, ValueError):
        return Source({}, frozenset())
    definitions: dict[tuple[int, str], Definition] = {}
    rebound: set[str] = set()
    for node in statements_in(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            definitions[min(each.lineno for each in (node, *node.decorator_list)), node.name] = node
        elif isinstance(node, ast.Global):
            rebound.update(node.names)
    return Source(definitions, frozenset(rebound))


def statements_in(node: ast.AST) -> Iterator[ast.AST]:
    for block in ("body", "orelse", "finalbody", "handlers", "cases"):
        children = getattr(node, block, ())
        for child in children if isinstance(children, list) else ():
            yield child
            yield from statements_in(child)


def definition_of(code: CodeType) -> Definition | None:
    if code.co_name == "<lambda>":
        return _lambdas(code.co_filename).get(code.co_firstlineno)
    return source_of(code.co_filename).definitions.get((code.co_firstlineno, code.co_name))


@cache
def _lambdas(file: str) -> dict[int, ast.Lambda]:
    """Those that are alone on their line, since a code object tells no more than the line."""
    by_line = defaultdict(list)
    for node in ast.walk(ast.parse(Path(file).read_bytes())) if Path(file).is_file() else ():
        if isinstance(node, ast.Lambda):
            by_line[node.lineno].append(node)
    return {line: nodes[0] for line, nodes in by_line.items() if len(nodes) == 1}


def module_of(function: FunctionType) -> str:
    """Where its code is, whatever `functools.wraps` made it claim."""
    return str(function.__globals__.get("__name__", ""))


def last_name(node: ast.AST) -> str:
    """`c` for `a.b.c` and for `c`."""
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


@cache
def assignments_to_self(cls: type) -> dict[str, list[tuple[FunctionType, ast.expr]]]:
    """What the methods of this one class assign to each attribute."""
    found = defaultdict(list)
    for member in list(vars(cls).values()):
        while isinstance(member, FunctionType) and "__wrapped__" in vars(member):
            member = vars(member)["__wrapped__"]
        definition = definition_of(member.__code__) if isinstance(member, FunctionType) else None
        for node in statements_in(definition) if definition else ():
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    if isinstance(target, ast.Attribute) and last_name(target.value) == "self":
                        found[target.attr].append((member, node.value))
    return dict(found)


def answers_request(method: FunctionType) -> bool:
    """Whether it ends by returning a response, as far as the name of its last call tells."""
    definition = definition_of(method.__code__)
    match definition.body[-1] if definition and not isinstance(definition, ast.Lambda) else None:
        case ast.Return(ast.Call(callee)):
            return _RESPONDS.search(last_name(callee)) is not None
    return False
