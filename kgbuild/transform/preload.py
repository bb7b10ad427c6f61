"""Lets the launcher read array elements that act as bounds or offsets, such as `lo(1)`."""

from collections.abc import Set

from kgbuild.analysis import effects
from kgbuild.ir.build import fresh
from kgbuild.ir.nodes import Assign, Body, Expr, Load, Space, Var
from kgbuild.ir.walk import loops, rewrite_expressions, statements, subexpressions, variables


def _index_expressions(body: Body) -> list[Expr]:
    subscripts = [index for element in effects.elements(body) for index in element.indices]
    values = [stmt.value for stmt in statements(body) if isinstance(stmt, Assign)]
    return subscripts + [value for value in values if value.type.is_int]


def preload_indices(body: Body, known: Set[Var]) -> tuple[Body, dict[Var, Load]]:
    if not loops(body):
        return body, {}
    stored = set(effects.stored(body))
    names: dict[Expr, Var] = {}
    preloads: dict[Var, Load] = {}
    for node in subexpressions(*_index_expressions(body)):
        if not isinstance(node, Load) or node in names or not node.type.is_int:
            continue
        fixed = all(effects.is_invariant(i, variables(i) - known) for i in node.indices)
        if fixed and node.array.space is Space.PROGRAM and node.array not in stored:
            names[node] = fresh(node.array.name, node.type)
            preloads[names[node]] = node
    if not preloads:
        return body, {}
    return rewrite_expressions(
        body, lambda e: names.get(e, e) if isinstance(e, Load) else e
    ), preloads
