"""Reductions inside statements that stay on the host, such as `print *, sum(a)`.

Each is moved into an assignment just before its statement, where it can be a site.
"""

import re
from dataclasses import dataclass

from kgbuild.frontend.fortran.expressions import Expressions
from kgbuild.frontend.fortran.intrinsics.table import INTRINSICS
from kgbuild.frontend.fortran.symbols import Bounds, Scope, TypeSpec
from kgbuild.frontend.fortran.syntax import parse
from kgbuild.frontend.fortran.text import NAME, SyntaxFault, group_end, names_in
from kgbuild.frontend.fortran.tree import Node
from kgbuild.ir.build import integer_value
from kgbuild.report.remarks import Refusal

REDUCTION = re.compile(
    r"(?<![\w%])(sum|product|m(ax|in)(val|loc)|count|any|all|dot_product|norm2|iall|iany|i?parity)\("
)
_OUTPUT = ("print", "write")
_KEYWORD = re.compile(rf"do,?while|if|write|print\d*|call{NAME}(%{NAME})*")
_DEFINES_A_VARIABLE = re.compile(rf"[(,](?!(unit|fmt|advance|dim|mask)=){NAME}=(?!=)")
_MOST_ELEMENTS = 16


@dataclass(frozen=True)
class Hoisted:
    """`node` is the statement with the calls: `owner`, or the one that `owner` guards."""

    owner: Node
    node: Node
    calls: dict[str, tuple[int, int]]  # each new variable, and its call's span in `node.text`
    declarations: list[str]
    assignments: list[Node]
    scope: Scope

    def text_with_variables(self) -> str:
        text = self.node.text
        for name, (start, end) in reversed(self.calls.items()):
            text = text[:start] + name + text[end:]
        return text


def _is_reached_first(text: str, start: int, end: int, scope: Scope) -> bool:
    """Whether the call is sure to be evaluated, on values that its statement has not changed."""
    keyword = _KEYWORD.match(text)
    before = text[
        keyword.end() if keyword and text[keyword.end() : keyword.end() + 1] != "=" else 0 : start
    ]
    if re.search(r"\.and\.|\.or\.|merge\(", before):
        return False
    for name in re.findall(rf"({NAME})\(", before):
        symbol = scope.find(name)
        if not (symbol.bounds if symbol else name in INTRINSICS):
            return False
    return names_in(text[start:end]).isdisjoint(re.findall(rf",({NAME})=", text[end:]))


def _declare(name: str, call: str, scope: Scope) -> str | None:
    try:
        value = Expressions(scope).value(parse(call))
    except (Refusal, SyntaxFault):
        return None
    extents = [integer_value(extent) for extent in value.shape]
    if extents[1:] or any(n is None or n > _MOST_ELEMENTS for n in extents):
        return None
    symbol = scope.declare(name)
    symbol.type = TypeSpec(value.type.base, str(value.type.kind))
    symbol.bounds = tuple(Bounds("1", str(extent)) for extent in extents)
    symbol.attributes.add("save")  # as far as liveness goes: its statement reads it
    return f"{value.type} :: {name}" + "".join(f"({extent})" for extent in extents)


def _can_edit(owner: Node, node: Node, scope: Scope) -> bool:
    # The statement goes into a BLOCK, which would capture an implicit variable first named there.
    declares_all = any(each.is_implicit_none for each in scope.chain()) and not any(
        each.implicit for each in scope.chain()
    )
    if owner is not node or node.kind == "do":
        rewritten = owner.text.removesuffix(node.text) if owner is not node else owner.text
        if "'" in rewritten:
            return False
    is_while = bool(re.match(r"do,?while\(", node.text))
    known = node.kind in ("call", "assignment", "if", "if-statement") or is_while
    only_reads = node.kind in _OUTPUT and not _DEFINES_A_VARIABLE.search(node.text)
    return only_reads or (declares_all and (known or node.kind in _OUTPUT))


def hoist_reductions(owner: Node, outer: Scope) -> Hoisted | None:
    node, limit = owner, len(owner.text)
    if owner.kind == "if-statement":
        limit -= len(owner.body[0].text)
        if not REDUCTION.search(owner.text[:limit]):
            node, limit = owner.body[0], len(owner.body[0].text)
    if not REDUCTION.search(node.text) or not _can_edit(owner, node, outer):
        return None
    scope, statement = Scope("block", outer.options, outer), node.first
    offset = len(statement.text) - len(node.text)
    calls: dict[str, tuple[int, int]] = {}
    declarations, assignments, position = [], [], 0
    while found := REDUCTION.search(node.text, position, limit):
        start, end = found.start(), group_end(node.text, found.end() - 1)
        name, position = f"kgq_{chr(ord('a') + len(calls))}", found.end()
        first_line, last_line = (statement.position_of(offset + at)[0] for at in (start, end - 1))
        if (
            outer.find(found[1])
            or len(calls) == 26
            or (first_line != last_line and node.kind != "do")
        ):
            continue
        if "'" in node.text[start:end] or not _is_reached_first(node.text, start, end, outer):
            continue
        if declaration := _declare(name, node.text[start:end], scope):
            calls[name], position = (start, end), end
            declarations.append(declaration)
            assignments.append(
                Node("assignment", f"{name}={node.text[start:end]}", statement, statement)
            )
    return Hoisted(owner, node, calls, declarations, assignments, scope) if calls else None
